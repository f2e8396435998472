"""Every read of memories that a door may ask for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

from brains.anchors.evidence import Freshness
from brains.callers import Caller
from brains.clock import Clock, utc_now
from brains.errors import Forbidden
from brains.index.vectors import Vector
from brains.ledger.ledger import Ledger
from brains.memory import (
    authority,
    listing,
    review,
    search,
)
from brains.memory.history import history_of
from brains.memory.limits import in_utc, one_of
from brains.memory.model import CurrentStatus, History, Kind, Match, Memory, Page, Status, Waiting
from brains.memory.replica import Follower
from brains.memory.serving import Reading
from brains.memory.transaction import visible
from brains.memory.viewpoint import Viewpoint
from brains.memory.views import Scene

_USED = 0.3  # a memory that only trails in an answer keeps fading


class Reader:
    def __init__(self, ledger: Ledger, copy_path: Path, *, clock: Clock = utc_now) -> None:
        self._ledger = ledger
        self._follower = Follower(ledger, copy_path)
        self._clock = clock

    async def search(
        self,
        view: Viewpoint,
        caller: Caller,
        query: str,
        *,
        vector: Vector | None = None,
        limit: int = 10,
        paths: Sequence[str] = (),
        kinds: Collection[Kind] = (),
        valid_at: datetime | None = None,
        known_at: datetime | None = None,
        all_projects: bool = False,
    ) -> list[Match]:
        scene = await self._scene(view, caller)
        reading = replace(
            scene.reading,
            valid_at=in_utc(valid_at),
            known_at=in_utc(known_at),
            all_projects=all_projects,
        )
        matches = await search.search(
            replace(scene, reading=reading),
            query,
            vector=vector,
            limit=limit,
            paths=paths,
            kinds=kinds,
            last_used=self._follower.last_used,
        )
        self._follower.use((m.memory.id for m in matches if m.score >= _USED), reading.now)
        return matches

    async def check_plan(
        self,
        view: Viewpoint,
        caller: Caller,
        text: str,
        paths: Sequence[str] = (),
        *,
        vector: Vector | None = None,
        limit: int = 20,
    ) -> list[Match]:
        """The constraints, decisions and failures that bear on a proposed change."""
        scene = await self._scene(view, caller)
        return await listing.bearing_on(scene, text, paths, vector, limit, self._follower.last_used)

    async def anchored_to(self, view: Viewpoint, caller: Caller, path: str) -> list[Memory]:
        """The current memories that cite a file, or whose code has moved there."""
        scene = await self._scene(view, caller)
        return [scene.show(*each) for each in await search.citing(scene, [path])]

    async def governing(self, view: Viewpoint, caller: Caller) -> list[Memory]:
        """The pinned memories, then the constraints, by authority."""
        scene = await self._scene(view, caller)
        records = filter(scene.admits, scene.holdings.governing())
        return await scene.show_all(sorted(records, key=authority.rank, reverse=True))

    async def fates(
        self, view: Viewpoint, caller: Caller, ids: Iterable[str]
    ) -> list[CurrentStatus]:
        """What became of memories that the caller was given earlier."""
        return await listing.fates(await self._scene(view, caller), ids)

    async def get(self, view: Viewpoint, caller: Caller, id: str) -> Memory:
        scene = await self._scene(view, caller, inspecting=True)
        return await scene.explain(visible(scene.reading, scene.holdings.records.get(id)))

    async def history(self, view: Viewpoint, caller: Caller, id: str) -> History:
        scene = await self._scene(view, caller, inspecting=True)
        record = visible(scene.reading, scene.holdings.records.get(id))
        async with self._ledger.reading() as connection:
            return await history_of(connection, record)

    async def list(
        self,
        view: Viewpoint,
        caller: Caller,
        *,
        status: Status = "active",
        freshness: Collection[Freshness] = (),
        kind: Kind | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Memory]:
        """Newest first. Under a `freshness` filter, those that lost a fact come before the rest."""
        one_of("status", status, get_args(Status))
        scene = await self._scene(view, caller, inspecting=True)
        return await listing.page(scene, status, freshness, kind, limit, offset)

    async def waiting(self, project_id: str) -> Waiting:
        return review.count(await self._follower.follow(), project_id)

    async def _scene(self, view: Viewpoint, caller: Caller, *, inspecting: bool = False) -> Scene:
        require_reach(view, caller)
        holdings = await self._follower.follow()
        reading = Reading(caller, view.project_id, self._clock(), inspecting=inspecting)
        return Scene(holdings, view, reading)


def require_reach(view: Viewpoint, caller: Caller) -> None:
    if not caller.reaches(view.project_id):
        raise Forbidden(
            "This token does not reach this project.", "Ask an operator for one that does."
        )
