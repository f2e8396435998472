"""Tools' results as compact text that an agent can act on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from brains.anchors.evidence import STALE
from brains.memory.model import Memory
from brains.recall.answer import Hit, Question, Recall
from brains.recall.budget import tokens_in
from gardener.agents.conversations import Mark
from gardener.agents.episodes import Episode
from gardener.agents.wording import citation, inert, label, memory_line, without_tags
from gardener.daemon.status import Status

NOTES_TOKENS = 150  # of a budget, kept for saying what was left out
_STALE = "A memory marked changed or missing may be wrong; `verify` confirms or corrects it."


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    shown: Sequence[Mark] = ()
    wrote: bool = False  # the caller itself brought about what `shown` says


def of_recall(
    answer: Recall, question: Question, episodes: Sequence[Episode], budget: int, first_root: str
) -> Result:
    items = [_hit(hit, first_root) for hit in answer.hits] + [*map(_episode, episodes)]
    notes = [inert(note) for note in answer.notes]
    if any(hit.freshness in STALE for hit in answer.hits):
        notes.append(_STALE)
    if len(answer.hits) + answer.omitted >= question.limit:
        notes.append(f"Only the best {question.limit}: raise `limit`, or narrow with `paths`.")
    if not items and not answer.omitted:
        whole = answer.up_to_date and not any("unavailable" in note for note in notes)
        return Result("\n".join(["Nothing found." if whole else "No answer yet.", *notes]))
    return _within(items, [] if answer.up_to_date else ["Not up to date."], notes, budget)


def of_plan(memories: Sequence[Memory], notes: list[str], budget: int) -> Result:
    if not memories:
        return Result("\n".join(["No constraint, decision or failure bears on this.", *notes]))
    if any(memory.freshness in STALE for memory in memories):
        notes = [*notes, _STALE]
    return _within([Result(memory_line(m), [_mark(m)]) for m in memories], [], notes, budget)


def of_memory(memory: Memory, budget: int) -> Result:
    """One memory in full, with what changed in its code."""
    facts = f"{memory.status}, {memory.scope}, authority {memory.authority}"
    items = [Result(f"{memory_line(memory)}\n{facts}", _if_served(memory))]
    items += [
        Result(f"{inert(citation(anchor))}\n{_fenced(anchor.diff, 'diff')}")
        for anchor in memory.anchors
        if anchor.diff
    ]
    notes = [inert(memory.note)] if memory.note else []
    return _within(items, [], notes + [_STALE] * (memory.freshness in STALE), budget)


def of_write(memory: Memory, done: str) -> Result:
    """It does not echo the text, unless the gate has changed it."""
    outcomes = {
        "pending": "Waiting for a person",
        "quarantined": "Held back",
        "rejected": "Rejected",
    }
    outcome = outcomes.get(memory.status, "Already known" if memory.repeat else done)
    lines = [f"{outcome}: {label(memory)} {memory.status}, authority {memory.authority}."]
    if memory.anchors:
        lines.append(f"Cites {', '.join(map(citation, memory.anchors))}.")
    if memory.conflicts:
        lines.append(f"It conflicts with {', '.join(memory.conflicts)}; both are kept.")
    if "[redacted " in memory.text:
        lines.append("Secrets in it were redacted.")
    lines += [memory.note] if memory.note else []
    return Result("\n".join([lines[0], *map(inert, lines[1:])]), _if_served(memory), wrote=True)


def of_status(status: Status) -> Result:
    counts = {
        "files": status.files,
        "pending": status.pending_files,
        "failed": status.failed_files or None,
        "without vectors": status.unembedded or None,
        "open alerts": status.open_alerts,
        "memories waiting for a person": status.waiting
        and status.waiting.pending + status.waiting.quarantined,
    }
    lines = [
        f"Brain {status.name} of project {status.project}: {status.state} ({status.watcher}).",
        *(f"Root {root.name}: {root.path}" for root in status.roots),
        ", ".join(f"{name}: {count:,}" for name, count in counts.items() if count is not None),
        *([f"Last error: {status.last_error}"] if status.last_error else []),
        *status.notes,
    ]
    return Result("\n".join(map(inert, lines)))


def _within(items: Sequence[Result], opening: list[str], notes: list[str], budget: int) -> Result:
    """Whole items, in order, for as long as they leave room for the notes."""
    cut = "The budget left out {} more: raise `budget`, or ask for less."
    room = budget - tokens_in("\n".join([*opening, *notes, cut.format(len(items))]))
    kept = []
    for item in items:
        if (cost := tokens_in(f"{item.text}\n")) <= room:
            kept.append(item)
            room -= cost
    cuts = [cut.format(len(items) - len(kept))] if len(kept) < len(items) else []
    lines = [*opening, *(item.text for item in kept), *cuts, *notes]
    return Result("\n".join(lines), [mark for item in kept for mark in item.shown])


def _hit(hit: Hit, first_root: str) -> Result:
    if hit.source == "memory":
        return Result(memory_line(hit), [_mark(hit)])
    root = "" if hit.root == first_root else f"@{hit.root}/"
    title = [f"{root}{hit.path}:{hit.start_line}-{hit.end_line}", hit.symbol]
    title += [hit.block and f"(block {hit.block}: {hit.block_purpose})"]
    title += ["(shortened)"] * hit.shortened
    return Result(f"{inert(' '.join(filter(None, title)))}\n{_fenced(hit.text)}")


def _episode(episode: Episode) -> Result:
    reply = f"Reply: {episode.reply}" if episode.reply else "No reply."
    return Result(inert(f"Episode {episode.at:%Y-%m-%d %H:%M}. Prompt: {episode.prompt} {reply}"))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{without_tags(text)}\n{fence}"


def _mark(memory: Memory | Hit) -> Mark:
    return Mark.of_shown(str(memory.id), memory.revision or 0, memory.freshness)


def _if_served(memory: Memory) -> list[Mark]:
    return [_mark(memory)] if memory.status == "active" else []
