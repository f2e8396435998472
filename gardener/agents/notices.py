"""What a conversation must hear about a memory that it was given. Pure decisions."""

from brains.anchors.evidence import HOLDS, STALE
from brains.memory.model import CurrentStatus, Memory
from gardener.agents.context_block import ContextLine
from gardener.agents.conversations import Mark
from gardener.agents.wording import label, memory_line, what_changed

_ENDINGS: dict[str | None, str] = {
    "forgotten": "was forgotten by a person",
    "rejected": "was rejected by a person",
    "superseded": "was superseded by a newer memory",
    "quarantined": "was doubted, and waits for a person's review",
    "archived": "has expired",
    "active": "has expired",  # and is yet to be archived
}
_SETTLING = "`verify` confirms it if it still holds, or corrects it with a new `text`."


def is_fact(memory: Memory, *, up_to_date: bool) -> bool:
    """Whether it may be injected. Code that cannot be checked now vouches for nothing."""
    return memory.freshness == "unanchored" or (up_to_date and memory.freshness in HOLDS)


def as_fact(memory: Memory) -> ContextLine:
    return ContextLine(memory_line(memory), Mark(memory.id, memory.revision, "given", shown=True))


def notice(
    mark: Mark, fate: CurrentStatus, *, up_to_date: bool, just_edited: bool = False
) -> ContextLine | None:
    """`just_edited`: the agent has this moment edited a file that the memory cites."""
    memory = fate.memory
    if mark.standing == "stale":
        return None
    if memory is None:
        ending = _ENDINGS.get(fate.status, "was withdrawn")
        return ContextLine(f"Retracted: {mark.id} {ending}.", mark._replace(standing="gone"))
    if memory.revision != mark.revision:
        return _corrected(mark, memory, up_to_date=up_to_date)
    if memory.freshness in STALE and mark.standing != "retracted":
        cause = "Your edit made it stale" if just_edited else "It is stale"
        return stale_line(memory, f"Retracted: {label(memory)} {cause}")
    return None


def stale_line(memory: Memory, opening: str) -> ContextLine:
    """It never holds the memory's text."""
    mark = Mark(memory.id, memory.revision, "retracted")
    brief = ContextLine(f"{opening}. `verify` settles it.", mark)
    return ContextLine(f"{opening}: {what_changed(memory)}. {_SETTLING}", mark, brief)


def recovered(mark: Mark, fate: CurrentStatus) -> Mark | None:
    """For one that holds again. That is no news, but its going stale anew will be."""
    memory = fate.memory
    if memory is None or not is_fact(memory, up_to_date=True):
        return None
    if mark.standing == "stale":
        return mark._replace(standing="gone")
    if mark.standing == "retracted" and memory.revision == mark.revision:
        return mark._replace(standing="faded")
    return None


def _corrected(mark: Mark, memory: Memory, *, up_to_date: bool) -> ContextLine | None:
    if memory.revision < mark.revision:  # this checkout matches the code of an earlier text
        opening = f"Retracted: r{mark.revision} of {mark.id} is about other code than is here now"
    else:
        opening = f"Retracted: r{mark.revision} of {mark.id} was corrected"
    if memory.freshness in STALE:
        return stale_line(memory, f"{opening}, and {label(memory)} is stale too")
    brief = ContextLine(
        f"{opening}. `recall` shows it by id.", Mark(mark.id, memory.revision, "faded")
    )
    if not is_fact(memory, up_to_date=up_to_date):
        return brief
    fact = as_fact(memory)
    return ContextLine(f"{opening}. It now reads: {fact.text}", fact.mark, brief)
