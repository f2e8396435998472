"""Sharing memories through git."""

from pydantic import Field

from brains.errors import InvalidInput
from brains.memory.sharing import Sharing, share
from gardener.api.operation import BRAIN, Body, Call, Operator, operation


class ShareRequest(Body):
    ids: list[str] = Field([], max_length=10_000)
    all: bool = False


@operation(
    "POST", f"{BRAIN}/share", role=Operator("share memories"), opens="barrier", tag="memories"
)
async def share_memories(call: Call, body: ShareRequest) -> Sharing:
    """The note files of memories, for the caller to write. One that is written takes its place."""
    if bool(body.ids) == body.all:
        raise InvalidInput("Name the memories to share, or ask for all, but not both.")
    return await share(call.context, body.ids or None)
