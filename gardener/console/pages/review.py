"""What waits for a person, and each decision that a person can make about a memory."""

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Response

from brains.anchors.evidence import HOLDS
from brains.callers import Caller
from brains.errors import InvalidInput, Unavailable
from brains.memory.model import Memory
from brains.memory.store import Memories
from brains.memory.viewpoint import Viewpoint
from brains.reconcile.appraisal import STALE_MEMORY
from gardener.console.rendering import ConsolePage, Done, PageNumber, TheFrame
from gardener.server.dependencies import Body, TheCaller, TheDaemon, TheViewpoint

router = APIRouter(prefix="/console/brains/{name}")

Verb = Literal[
    "verify", "correct", "approve", "reject", "forget", "purge", "keep", "supersede", "pin", "unpin"
]

_PAGE = 25
_DONE: dict[Verb, str] = {
    "verify": "Verified against the code as it is now.",
    "correct": "Saved. Agents get the new text.",
    "approve": "Approved.",
    "reject": "Rejected. That text is refused from now on.",
    "forget": "Forgotten.",
    "purge": "Erased.",
    "keep": "Kept.",
    "supersede": "Kept one. The other is superseded.",
    "pin": "Pinned.",
    "unpin": "Unpinned.",
}


class Decision(Body):
    """`revision` and `seen` are of the text and the code that the page showed."""

    verb: Verb
    revision: int
    seen: str = ""
    text: str = ""
    anchors: str = ""  # one to a line; none: it cites what it did
    by: str = ""


@router.get("/review")
async def review(frame: TheFrame, view: TheViewpoint, page: PageNumber = 1) -> Response:
    leaf = ConsolePage(page, _PAGE)
    memories = frame.daemon.services.memories
    queue = await memories.review(view, frame.caller, limit=leaf.size, offset=leaf.offset)
    return await frame.show("review", queue=queue, leaf=leaf)


@router.post("/memories/{id}")
async def decide(
    id: str, decision: Decision, daemon: TheDaemon, caller: TheCaller, view: TheViewpoint
) -> Done:
    memory = await _carry_out(decision, daemon.services.memories, view, caller, id)
    if decision.verb in ("verify", "correct") and (memory.id != id or memory.status != "active"):
        raise _turned_down(memory)
    if memory.status != "active" or memory.freshness in HOLDS:
        # The next reconcile would close it too, but the person is looking at it now.
        with suppress(Unavailable):
            await daemon.services.alerts.resolve(view.brain_id, STALE_MEMORY, id)
    return Done((decision.verb == "purge" and memory.note) or _DONE[decision.verb])


async def _carry_out(
    decision: Decision, memories: Memories, view: Viewpoint, caller: Caller, id: str
) -> Memory:
    shown, seen = (view, caller, id, decision.revision), decision.seen or None
    match decision.verb:
        case "verify":
            return await memories.verify(*shown, seen=seen)
        case "correct":
            anchors = [line.strip() for line in decision.anchors.split("\n") if line.strip()]
            return await memories.correct(*shown, decision.text, anchors=anchors or None, seen=seen)
        case "approve":
            return await memories.approve(*shown)
        case "reject":
            return await memories.reject(*shown)
        case "forget" | "purge":
            return await memories.forget(*shown, purge=decision.verb == "purge")
        case "keep":
            return await memories.keep(*shown)
        case "supersede":
            return await memories.supersede(*shown, by=decision.by)
        case "pin" | "unpin":
            return await memories.pin(*shown, pinned=decision.verb == "pin")


def _turned_down(attempt: Memory) -> InvalidInput:
    """The gate answers with a memory whatever it decides. The person must hear that it said no."""
    reasons = [each.reason for each in attempt.judgements if each.verdict != "approve"]
    why = " ".join(reasons) or attempt.note
    return InvalidInput(f"The memory is unchanged: this text is {attempt.status}.", why)
