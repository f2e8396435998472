"""A person's decisions on memories, and what each tells them in return."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter

from brains.errors import Conflict, GardenerError, InvalidInput
from brains.memory.model import WAITING, Memory, text_digest
from gardener.api import memories
from gardener.api.operation import Body, Call
from gardener.console.marks import pieces
from gardener.console.pages import BRAIN_PAGES, Done, TheCall, Undo, link
from gardener.wording import shortened

router = APIRouter(prefix=f"{BRAIN_PAGES}/memories/{{id}}")

Verb = Literal[
    "verify", "correct", "accept", "retire", "approve", "reject", "forget", "purge", "restore",
    "keep", "keep_only", "pin", "unpin",
]  # fmt: skip

_DONE: dict[Verb, str] = {
    "verify": "Verified against the code as it is now.",
    "correct": "Saved.",
    "accept": "Saved the suggested text.",
    "retire": "Retired. No agent gets it now.",
    "approve": "Approved.",
    "reject": "Rejected. That text is refused from now on.",
    "forget": "Forgotten.",
    "purge": "Erased.",
    "restore": "Restored.",
    "keep": "Kept.",
    "keep_only": "Kept one, which supersedes the rest.",
    "pin": "Pinned.",
    "unpin": "Unpinned.",
}


class Decision(Body):
    """A person's decision. `revision`, `seen` and `state` are of what the page showed."""

    verb: Verb
    revision: int
    seen: str = ""
    state: str
    text: str = ""
    anchors: str = ""  # one to a line; none: it cites what it did


@dataclass(frozen=True, slots=True)
class AlsoAffected:
    """For a dialog: a line for each other memory, by its id."""

    others: dict[str, str]


@router.post("")
async def decide(call: TheCall, id: str, decision: Decision) -> Done:
    verb, memory = decision.verb, await _carry_out(call, id, decision)
    message = _DONE[verb]
    if verb in ("verify", "correct", "accept") and (memory.id != id or memory.status != "active"):
        raise _turned_down(memory)
    if verb == "correct" and text_digest(memory.text) != text_digest(decision.text):
        said = [each.reason for each in memory.judgements if each.judge == "safety"]
        message = " ".join(["Saved, but not as you typed it.", *said])
    elif verb == "approve" and memory.status == "archived":
        message = _DONE["retire"]
    elif verb == "reject" and memory.proposal:
        message = f"Rejected. {memory.proposal.id} stays as it was."
    elif verb == "restore" and memory.status in WAITING:
        message = "Restored. It waits in Review again."
    elif verb == "purge":
        message = memory.note or message
    undo = Undo(link(call.brain, "memories", id, "undo"), {"decision": memory.decision})
    return Done(message, undo=undo if memory.decision else None)


@router.post("/undo")
async def undo(call: TheCall, id: str, body: memories.Undoing) -> Done:
    await memories.undo(call, id, body)
    return Done("Undone.")


@router.get("/forget")
async def preview_forget(call: TheCall, id: str) -> AlsoAffected:
    others = (await memories.preview_forget(call, id)).memories
    return AlsoAffected({each.id: _in_a_line(each) for each in others})


async def _carry_out(call: Call, id: str, decision: Decision) -> Memory:
    verb = decision.verb
    shown = memories.MemoryChange(
        revision=decision.revision, seen=decision.seen or None, state=decision.state
    )
    basis = shown.model_dump()
    match verb:
        case "verify":
            return await memories.verify(call, id, memories.Verification(**basis))
        case "correct" | "accept":
            anchors = [line.strip() for line in decision.anchors.split("\n") if line.strip()]
            correction = memories.Correction(**basis, text=decision.text, anchors=anchors or None)
            return await memories.correct(call, id, correction)
        case "retire":
            return await memories.retire(call, id, memories.Retirement(**basis))
        case "approve":
            return await memories.approve(call, id, shown)
        case "reject":
            return await memories.reject(call, id, shown)
        case "restore":
            return await memories.restore(call, id, shown)
        case "keep":
            return await memories.keep(call, id, shown)
        case "keep_only":
            return await memories.keep_only(call, id, shown)
        case "forget" | "purge":
            forgetting = memories.Forgetting(**basis, purge=verb == "purge")
            return await memories.forget(call, id, forgetting)
        case "pin" | "unpin":
            return await memories.pin(call, id, memories.Pinning(**basis, pinned=verb == "pin"))


def _turned_down(attempt: Memory) -> GardenerError:
    """The gate answers with a memory whatever it decides. The person must hear that it said no."""
    reasons = [each.reason for each in attempt.judgements if each.verdict != "approve"]
    why = " ".join(reasons) or attempt.note
    if attempt.status in WAITING:  # a conflict, since the page must now show that proposal
        waits = f"Yours is {attempt.status}, and waits in Review as {attempt.id}."
        return Conflict(f"The memory keeps its text. {waits}", why)
    return InvalidInput(f"The memory is unchanged: this text is {attempt.status}.", why)


def _in_a_line(memory: Memory) -> str:
    traits = ", ".join([memory.status, *["pinned"] * memory.pinned, memory.scope])
    text = "".join(piece.text for piece in pieces(shortened(memory.text, 120)))
    return f"{memory.id} ({traits}), by {memory.author}: {text}"
