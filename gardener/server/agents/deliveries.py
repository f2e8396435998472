"""Blocks on their way to a conversation. Nothing counts as given until its receipt is back."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

_MOST_UNDER_WAY = 1000


@dataclass
class _Delivery:
    client: str
    conversation: int
    record: Callable[[], None]
    awaited: bool = False
    confirmed: asyncio.Event = field(default_factory=asyncio.Event)


class Deliveries:
    def __init__(self) -> None:
        self._under_way: dict[str, _Delivery] = {}
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def in_turn(self, conversation: int, patience_s: float) -> AsyncIterator[None]:
        """Hooks of parallel tool calls queue here, or each of them would say the same."""
        async with self._turns.setdefault(conversation, asyncio.Lock()):
            for delivery in list(self._under_way.values()):
                if delivery.conversation == conversation and not delivery.awaited:
                    delivery.awaited = True
                    with suppress(TimeoutError):
                        await asyncio.wait_for(delivery.confirmed.wait(), patience_s)
            yield

    def send(self, client: str, conversation: int, record: Callable[[], None]) -> str:
        receipt = secrets.token_hex(8)
        self._under_way[receipt] = _Delivery(client, conversation, record)
        if len(self._under_way) > _MOST_UNDER_WAY:
            del self._under_way[next(iter(self._under_way))]
        return receipt

    def confirm(self, client: str, receipt: str) -> bool:
        delivery = self._under_way.get(receipt)
        if delivery is None or delivery.client != client:
            return False
        del self._under_way[receipt]
        delivery.record()
        delivery.confirmed.set()
        return True
