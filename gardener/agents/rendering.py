"""Memories and tools' results as text for an agent.

The lines state facts and give no orders, since clients distrust injected instructions.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from brains.alerts import STALE_MEMORY
from brains.anchors.evidence import STALE
from brains.clock import utc_now
from brains.files.checkout import Checkout
from brains.files.roots import FileKey, Place
from brains.markers import memory_label
from brains.memory.model import Anchor, Memory, Page
from brains.recall.answer import Hit, Recall, RecallById
from brains.recall.budget import fit, tokens_in
from brains.recall.excerpts import DefinitionLines
from gardener.agents.conversations import Mark
from gardener.agents.episodes import Episode
from gardener.daemon.status import Status
from gardener.wording import commit_name, first_few, plural, shortened, what_is_watched

NOTES_TOKENS = 150  # of a budget, kept for saying what was left out
REVIEW_ITEM_TOKENS = 280
_LEAST_LINE_TOKENS = 5  # so that the largest budget stays within opencode's 2,000 lines
_ON_SUPPORT = {
    "refuted": "A refuted memory no longer matches the code; `verify` corrects or retires it.",
    "touched": "A touched memory cites code that was edited; `verify` confirms or corrects it.",
}


_JOINERS = "\u200c\u200d"  # invisible, but some scripts are spelled with them
_GAP = r"[\W_]{0,8}"
# Gardener's own tag, and the one that Claude Code wraps a hook's output in.
_TAG = re.compile(f"<(?={_GAP}(?:{_GAP.join('gardenermemory')}|system-reminder))", re.IGNORECASE)
_LABEL_START = re.compile(r"\[(?=[^\s\[\]|]{1,64}\s+r\d+\s*\|)")


def without_tags(text: str) -> str:
    return _TAG.sub("‹", text)


def inert(text: str) -> str:
    """Anyone's text on one line, where it can pass for no tag and no label."""
    line = " ⏎ ".join(" ".join(each.split()) for each in text.splitlines() if each.strip())
    if not line.isprintable():
        line = "".join(
            char
            for char in line
            if char in _JOINERS or unicodedata.category(char) not in ("Cc", "Cf", "Cs")
        )
    return _LABEL_START.sub("(", without_tags(line))


# A memory


def label(memory: Memory | Hit) -> str:
    """Its state is its freshness, and its support where that calls for care."""
    author = re.sub(r"[|\[\]]", "_", inert(memory.author or ""))
    state = [str(memory.freshness)]
    if memory.support not in ("supported", "unchecked", memory.freshness):
        state.append(str(memory.support))
    return memory_label(str(memory.id), memory.revision or 0, author, ", ".join(state))


def memory_line(memory: Memory | Hit) -> str:
    """`[m_3f9a1c2b7d r1 | claude | fresh] constraint: The text. (cites src/a.py::f)`"""
    kind = "" if memory.kind == "fact" else f"{memory.kind}: "
    anchors = memory.anchors or ()
    remarks = [f"cites {first_few([_cited(each) for each in anchors])}"] if anchors else []
    if memory.changed_lines:
        remarks.append(_edits(memory.changed_lines))
    elif memory.support_reason:
        remarks.append(f"{memory.support}: {memory.support_reason}")
    if memory.suggestion:
        remarks.append(f"suggested text: {memory.suggestion}")
    written = memory.recorded_at
    if memory.support == "unchecked" and written and (days := (utc_now() - written).days) > 0:
        remarks.append(f"unchecked, and {plural(days, 'day')} old")
    if memory.conflicts:
        remarks.append(f"conflicts with {first_few(list(memory.conflicts))}")
    said = f"{kind}{memory.text}" + (f" ({'; '.join(remarks)})" if remarks else "")
    return f"{label(memory)} {inert(said)}"


def why_stale(memory: Memory) -> str:
    """A retraction's reason, with what would be true or else with what changed."""
    causes = [memory.support_reason] if any(c.holds is False for c in memory.claims) else []
    if memory.suggestion:
        return inert(f"{memory.support_reason}. Suggested text: {memory.suggestion}")
    for anchor in (each for each in memory.anchors if each.freshness in STALE):
        edits = f": {_edits(anchor.diff)}" if anchor.diff and anchor.freshness == "changed" else ""
        commit = f", in {commit_name(anchor.commit)}" if anchor.commit and not causes else ""
        causes.append(f"{citation(anchor)} {_change(anchor)}{edits}{commit}")
    return inert(f"{first_few(list(filter(None, causes)), '; ')}.")


def alerts_line(counts: Counter[str]) -> str | None:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    if STALE_MEMORY not in counts:
        return f"Open alerts: {kinds}. `gardener alerts` lists them." if counts else None
    rest = ", and `gardener alerts` the rest" if len(counts) > 1 else ""
    return f"Open alerts: {kinds}. The `review` tool lists the memories{rest}."


def citation(anchor: Anchor) -> str:
    """As it was written, less an absolute path, which would lead into its author's checkout."""
    ref = anchor.ref
    if ref.startswith("/") and anchor.path:
        _, unmoved, part = ref.rpartition(f"/{anchor.path}")
        ref = anchor.path + (part if unmoved else f"::{anchor.symbol}" if anchor.symbol else "")
    return shortened(ref, 200)


def _cited(anchor: Anchor) -> str:
    if anchor.freshness == "fresh":
        return citation(anchor)
    commit = f", in {commit_name(anchor.commit)}" if anchor.commit else ""
    return f"{citation(anchor)}, which {_change(anchor)}{commit}"


def _change(anchor: Anchor) -> str:
    if anchor.freshness == "moved":
        return anchor.reason or "moved"
    verbs = {"missing": "is gone", "unknown": "cannot be checked now"}
    change = verbs.get(anchor.freshness, "changed")
    change += f" ({anchor.reason})" if anchor.reason not in (None, "edited") else ""
    if anchor.lost:
        change += f" and lost {first_few([shortened(fact, 60) for fact in anchor.lost])}"
    return change


def _edits(diff: str) -> str:
    edits = []
    for sign, verb in (("-", "removed"), ("+", "added")):
        if lines := [line[1:].strip() for line in diff.split("\n") if line.startswith(sign)]:
            edits.append(f"{verb} `{shortened(' ⏎ '.join(lines), 160)}`")
    return ", ".join(edits)


# A tool's result


@dataclass(frozen=True, slots=True)
class ToolOutput:
    """A tool's text, and what it is made of: the console lays out the same parts for a person."""

    text: str
    shown: Sequence[Mark] = ()
    wrote: bool = False  # the caller itself brought about what `shown` says
    hits: Sequence[Hit | Memory] = ()
    notes: Sequence[str] = ()
    up_to_date: bool = True
    receipt: str | None = None  # of the news that the text opens with


def of_recall(
    answer: Recall,
    excerpts: Sequence[DefinitionLines | None],
    episodes: Sequence[Episode],
    limit: int,
    budget: int,
    first_root: str,
) -> ToolOutput:
    """`excerpts` stand in for the texts of the hits, unless the budget then has room for fewer."""
    if isinstance(answer, RecallById):
        return replace(_of_memory(answer.memory, budget), up_to_date=answer.up_to_date)
    items = [_hit(hit, first_root, each) for hit, each in zip(answer.hits, excerpts, strict=True)]
    notes = [inert(note) for note in answer.notes]
    notes += _on_support(answer.hits)
    if any(each and each.form != "outline" for each in excerpts):
        notes.append("Hits are shortened. Raise `budget` for their whole text.")
    elif sum(map(_cost, items)) > budget - NOTES_TOKENS:
        items = [_hit(hit, first_root, None) for hit in answer.hits]
    items += map(_episode, episodes)
    if len(answer.hits) + answer.omitted >= limit:
        notes.append(f"Only the best {limit}: raise `limit`, or narrow with `paths`.")
    if items or answer.omitted:
        output = _within(items, [] if answer.up_to_date else ["Not up to date."], notes, budget)
    else:
        whole = answer.up_to_date and not answer.noted("memory_unavailable", "root_unavailable")
        text = "\n".join(["Nothing found." if whole else "No answer yet.", *notes])
        output = ToolOutput(text, notes=notes)
    return replace(output, up_to_date=answer.up_to_date)


def of_plan(memories: Sequence[Memory], budget: int, *, up_to_date: bool) -> ToolOutput:
    notes = [] if up_to_date else ["The index is not up to date."]
    if not memories:
        return ToolOutput("\n".join(["No constraint, decision or failure applies.", *notes]))
    notes += _on_support(memories)
    return _within([ToolOutput(memory_line(m), [_mark(m)]) for m in memories], [], notes, budget)


def of_inspection(
    lines: Sequence[str], memories: Sequence[Memory], notes: Sequence[str], budget: int
) -> ToolOutput:
    """The memories come first. A line keeps its indentation."""
    items = [ToolOutput(memory_line(memory), [_mark(memory)]) for memory in memories]
    items += [ToolOutput(" " * (len(each) - len(each.lstrip(" "))) + inert(each)) for each in lines]
    return _within(items, [], [*map(inert, notes)], budget)


def of_backlog(page: Page[Memory], checkout: Checkout, lags: Sequence[str]) -> ToolOutput:
    """`lags` say why some memories cannot be checked now."""
    notes = ["Not every memory can be checked now.", *map(inert, lags)] if lags else []
    if not page.items:
        return ToolOutput("\n".join(notes) or "No memory needs a review.")
    lines = [
        f"{len(page.items)} of {page.total:,} to review. With `verify`, confirm one that is true, "
        "give `text` to correct it, or `holds`: false to retire it.",
        *(_review_item(memory, checkout) for memory in page.items),
    ]
    return ToolOutput("\n".join([*lines, *notes]), [_mark(memory) for memory in page.items])


def _review_item(memory: Memory, checkout: Checkout) -> str:
    """A memory, the doubt about it, where to look and the lines there, within its budget."""
    kind = "" if memory.kind == "fact" else f"{memory.kind}: "
    text = inert(kind + memory.text)
    said = _cut(text, 130)
    lines = [f"{_cut(label(memory), 35)} {said}"]
    details = [_cut(inert(f"why: {memory.support_reason}"), 70)]
    if memory.file:
        details.append(_cut(inert(f"It is a note: edit {memory.file}."), 40))
    elif places := _places_to_check(memory, checkout):
        details.append(_cut(inert(f"see: {first_few(places, most=2)}"), 40))
    if memory.suggestion:
        details.append(inert(f"suggested text: {memory.suggestion}"))
    details = [f"  {each}" for each in details]
    code = [f"  {_cut(inert(line), 40)}" for line in (memory.changed_lines or "").splitlines()]
    # A text is never given in part without saying so, as a correction would lose the rest.
    rest = "  `recall` with its id shows all of it."
    room = REVIEW_ITEM_TOKENS - tokens_in(f"{lines[0]}\n{rest}\n")
    lines += fit([*details, *code], room, lambda line: tokens_in(f"{line}\n"))
    is_whole = said == text and {*details} <= {*lines}
    return "\n".join(lines if is_whole else [*lines, rest])


def _places_to_check(memory: Memory, checkout: Checkout) -> list[str]:
    """One place in each file that has a failed claim or edited code, and still exists."""
    found = [(c.root, c.path, c.line) for c in memory.claims if not c.holds]
    found += [(a.root, a.path, a.start_line) for a in memory.anchors if a.freshness in STALE]
    lines: dict[FileKey, int | None] = {}
    for root, path, line in found:
        if root and path and checkout.digest(key := FileKey(root, path)):
            lines[key] = lines.get(key) or line
    return [f"{Place.of(checkout.roots, key)}{f':{n}' if n else ''}" for key, n in lines.items()]


def _cut(text: str, tokens: int) -> str:
    characters = min(len(text), 3 * tokens)
    while tokens_in(shortened(text, characters)) > tokens:
        characters -= 1
    return shortened(text, characters)


def of_write(memory: Memory, done: str, *, of_text: bool = True) -> ToolOutput:
    """It does not echo the text. `of_text`: the write stored or confirmed one."""
    outcomes = {
        "pending": "Waiting for a person",
        "quarantined": "Held back",
        "rejected": "Rejected",
    }
    outcome = outcomes.get(memory.status, "Already known" if memory.repeat else done)
    lines = [f"{outcome}: {label(memory)} {memory.status}, authority {memory.authority}."]
    if of_text and memory.status != "rejected":
        lines.append(what_is_watched(memory.watched, memory.suggested_anchors))
    if memory.conflicts:
        lines.append(f"It conflicts with {', '.join(memory.conflicts)}; both are kept.")
    if "[redacted " in memory.text:
        lines.append("Secrets in it were redacted.")
    lines += [memory.note] if memory.note else []
    # What the agent has itself retired needs no retraction.
    retired = [Mark(memory.id, memory.revision, "gone")] if memory.status == "archived" else []
    marks = [*_if_served(memory), *retired]
    return ToolOutput("\n".join([lines[0], *map(inert, lines[1:])]), marks, wrote=True)


def of_status(status: Status) -> ToolOutput:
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
    return ToolOutput("\n".join(map(inert, lines)))


def _of_memory(memory: Memory, budget: int) -> ToolOutput:
    """One memory in full, with what changed in its code."""
    facts = f"{memory.status}, {memory.scope}, authority {memory.authority}"
    items = [ToolOutput(f"{memory_line(memory)}\n{facts}", _if_served(memory), hits=[memory])]
    items += [
        ToolOutput(f"{inert(citation(anchor))}\n{_fenced(anchor.diff, 'diff')}")
        for anchor in memory.anchors
        if anchor.diff
    ]
    notes = [inert(memory.note)] if memory.note else []
    return _within(items, [], notes + _on_support([memory]), budget)


def _on_support(memories: Sequence[Memory | Hit]) -> list[str]:
    supports = {memory.support for memory in memories}
    return [note for support, note in _ON_SUPPORT.items() if support in supports]


def _within(
    items: Sequence[ToolOutput], opening: list[str], notes: list[str], budget: int
) -> ToolOutput:
    """Whole items, in order, for as long as they leave room for the notes."""
    cut = "The budget left out {} more: raise `budget`, or ask for less."
    room = budget - tokens_in("\n".join([*opening, *notes, cut.format(len(items))]))
    kept = fit(items, room, _cost)
    if len(kept) < len(items):
        notes = [cut.format(len(items) - len(kept)), *notes]
    return ToolOutput(
        "\n".join([*opening, *(item.text for item in kept), *notes]),
        [mark for item in kept for mark in item.shown],
        hits=[hit for item in kept for hit in item.hits],
        notes=notes,
    )


def _cost(item: ToolOutput) -> int:
    return max(tokens_in(f"{item.text}\n"), _LEAST_LINE_TOKENS * (item.text.count("\n") + 1))


def _hit(hit: Hit, first_root: str, excerpt: DefinitionLines | None) -> ToolOutput:
    if hit.source == "memory":
        return ToolOutput(memory_line(hit), [_mark(hit)], hits=[hit])
    root = "" if hit.root == first_root else f"@{hit.root}/"
    title = [f"{root}{hit.path}:{hit.start_line}-{(excerpt or hit).end_line}", hit.symbol]
    if excerpt and excerpt.form == "line":
        title += [hit.block and f"(block {hit.block})", f"| {excerpt.lines[0].text}"]
        return ToolOutput(inert(" ".join(filter(None, title))), hits=[hit])
    title += [hit.block and f"(block {hit.block}: {hit.block_purpose})"]
    title += [f"({excerpt.form})"] if excerpt else ["(shortened)"] * hit.shortened
    text = _numbered(excerpt) if excerpt else hit.text
    return ToolOutput(f"{inert(' '.join(filter(None, title)))}\n{_fenced(text)}", hits=[hit])


def _numbered(excerpt: DefinitionLines) -> str:
    lines = [f"{number}: {text}" for number, text in excerpt.lines]
    if excerpt.more_members:
        lines.append(f"and {excerpt.more_members:,} more, which `inspect` lists")
    return "\n".join(lines)


def _episode(episode: Episode) -> ToolOutput:
    reply = f"Reply: {episode.reply}" if episode.reply else "No reply."
    return ToolOutput(
        inert(f"Episode {episode.at:%Y-%m-%d %H:%M}. Prompt: {episode.prompt} {reply}")
    )


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{without_tags(text)}\n{fence}"


def _mark(memory: Memory | Hit) -> Mark:
    return Mark.of_shown(str(memory.id), memory.revision or 0, memory.support)


def _if_served(memory: Memory) -> list[Mark]:
    return [_mark(memory)] if memory.status == "active" else []
