"""Recall: one answer from code, documents and memories, which says what it may have missed."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from brains.blocks.model import BlockMap
from brains.blocks.store import block_map
from brains.context import Context
from brains.errors import NotFound, StillLoading, Unavailable
from brains.files.paths import PathMatcher
from brains.files.roots import FileKey, Place
from brains.index.terms import query_terms
from brains.index.vectors import Vector
from brains.memory.model import MEMORY_ID, Memory, in_utc
from brains.memory.reads import get_memory
from brains.memory.search import (
    BESIDE_FILES,
    BY_THEMSELVES,
    NO_THRESHOLD,
    Threshold,
    query_vector,
    search,
)
from brains.recall.answer import Hit, Note, Question, Recall, RecallById
from brains.recall.budget import within_budget
from brains.recall.evidence import Wording, wording_of
from brains.recall.ranking import search_files

# A clearly relevant memory scores 0.5, and should stand with the best code.
_MEMORY_LIFT = 0.5


async def recall(context: Context, question: Question) -> Recall:
    """The best hits for a question or, if the query is a memory's id, that memory.

    Without the ledger it still serves files, and says that memory is unavailable.
    """
    if question.wants("memory") and MEMORY_ID.fullmatch(id := question.query.strip()):
        with suppress(NotFound, Unavailable):
            return _by_id(context, question, await get_memory(context, id))

    vector, wording = await asyncio.gather(
        query_vector(context, question.query), _wording(context, question)
    )
    has_meaning = vector is not None and bool(vector.any())
    notes: list[Note] = []
    if wording and not wording.whole_history:
        notes.append(Note("history", "Ranked without the commits that are still to be read."))
    blocks, memories, found = BlockMap(0, {}), [], None
    try:
        if _is_urgent(context, question) and not question.block:
            context.ledger.refuse_long_wait()
        blocks = await block_map(context)
        found = await _file_hits(context, question, wording, vector, blocks)
        if question.wants("memory"):
            contested = not all(_is_of_notes(context, hit) for hit in found)
            threshold = (
                BESIDE_FILES if contested else BY_THEMSELVES if has_meaning else NO_THRESHOLD
            )
            memories = await _memory_hits(context, question, vector, blocks, threshold)
            notes += _memory_notes(context, vector)
    except StillLoading:
        said = "Memories are still being loaded, and are left out. Ask again in a moment."
        notes.append(Note("memory_unavailable", said))
    except Unavailable as error:
        if question.block:
            raise
        said = f"Memory is unavailable, so only files were searched. {error.message}"
        notes.append(Note("memory_unavailable", said))

    if found is None:
        found = await _file_hits(context, question, wording, vector, blocks)
    if question.wants("memory"):  # as a document, a note would come with no label
        found = [
            hit
            for hit in found
            if not _is_of_notes(context, hit) or (not memories and _is_asked_for(question, hit))
        ]
    hits = _merged(memories, found, question.limit)
    kept = within_budget(hits, question.budget, query_terms(question.query))
    notes += _budget_notes(hits, kept)
    if not has_meaning:
        why = context.services.without_model if vector is None else "the model cannot read this"
        notes.append(Note("keywords_only", f"Ranked by keywords only: {why}."))
    return Recall(
        kept,
        context.up_to_date,
        context.pending_files,
        [*index_notes(context), *notes],
        omitted=len(hits) - len(kept),
    )


def _is_urgent(context: Context, question: Question) -> bool:
    """Whether there are files to give, which must not wait for a large ledger to be loaded."""
    return bool(context.patience) and (question.wants("code") or question.wants("document"))


def _by_id(context: Context, question: Question, memory: Memory) -> RecallById:
    hits = [_memory_hit(memory, 1.0)]
    kept = within_budget(hits, question.budget, ())
    notes: list[str] = [*index_notes(context), *_budget_notes(hits, kept)]
    if memory.status != "active":  # a hit has no status
        notes.append(Note("not_active", f"{memory.id} is {memory.status}, not active."))
    omitted = len(hits) - len(kept)
    return RecallById(
        kept, context.up_to_date, context.pending_files, notes, omitted, memory=memory
    )


async def _wording(context: Context, question: Question) -> Wording | None:
    if not (question.wants("code") or question.wants("document")):
        return None
    search, histories = context.checkout.snapshot.search, context.brain.histories
    patience_s = context.patience.seconds if context.patience else None
    return await asyncio.to_thread(wording_of, search, histories, question.query, patience_s)


async def _file_hits(
    context: Context,
    question: Question,
    wording: Wording | None,
    vector: Vector | None,
    blocks: BlockMap,
) -> list[Hit]:
    if wording is None:
        return []
    embedder, checkout = context.services.embedder, context.checkout
    if embedder is None or embedder.identity != checkout.snapshot.model:
        vector = None
    filters = _file_filters(context, question, blocks)
    found = await asyncio.to_thread(search_files, checkout, question, wording, vector, filters)
    return [_with_block(context, hit, blocks) for hit in found] if blocks.ratified else found


async def _memory_hits(
    context: Context,
    question: Question,
    vector: Vector | None,
    blocks: BlockMap,
    threshold: Threshold,
) -> list[Hit]:
    matches = await search(
        replace(
            context,
            valid_at=in_utc(question.valid_at),
            known_at=in_utc(question.known_at),
            all_projects=question.all_projects,
        ),
        question.query,
        vector=vector,
        limit=question.limit,
        paths=question.paths,
        within=blocks.named(question.block).patterns.__contains__ if question.block else None,
        threshold=threshold,
        at_once=_is_urgent(context, question),
    )
    return [_memory_hit(memory, score) for memory, score in matches]


def _memory_hit(memory: Memory, score: float) -> Hit:
    return Hit(
        source="memory",
        text=memory.text,
        score=round(score**_MEMORY_LIFT, 4),
        id=memory.id,
        revision=memory.revision,
        freshness=memory.freshness,
        kind=memory.kind,
        author=memory.author,
        anchors=memory.anchors,
        conflicts=memory.conflicts,
        recorded_at=memory.recorded_at,
        support=memory.support,
        support_reason=memory.support_reason,
        suggestion=memory.suggestion,
        changed_lines=memory.changed_lines,
        file=memory.file,
    )


def _file_filters(
    context: Context, question: Question, blocks: BlockMap
) -> list[Callable[[FileKey], bool]]:
    roots = context.checkout.roots
    filters: list[Callable[[FileKey], bool]] = []
    if question.paths:
        filters.append(PathMatcher.for_search(question.paths, roots).__contains__)
    if question.block:
        patterns = blocks.named(question.block).patterns
        filters.append(lambda key: Place.of(roots, key) in patterns)
    return filters


def _is_of_notes(context: Context, hit: Hit) -> bool:
    first = context.checkout.roots[0]
    return hit.root == first.name and context.brain.notes.serves(hit.path or "")


def _is_asked_for(question: Question, hit: Hit) -> bool:
    return bool(question.paths) or (hit.path or "").rpartition("/")[2] in question.query


def _with_block(context: Context, hit: Hit, blocks: BlockMap) -> Hit:
    block = blocks.of(Place.of(context.checkout.roots, FileKey(hit.root or "", hit.path or "")))
    return replace(hit, block=block.name, block_purpose=block.purpose) if block else hit


def _merged(memories: Sequence[Hit], files: Sequence[Hit], limit: int) -> list[Hit]:
    """By score, each list in its own order. Neither kind can push the other out altogether."""
    memories, files = list(memories), list(files)
    share = limit // 3
    most_memories = limit - min(share, len(files))
    most_files = limit - min(share, len(memories))
    memories, files = memories[:most_memories], files[:most_files]
    merged: list[Hit] = []
    while (memories or files) and len(merged) < limit:
        file_first = not memories or (files and files[0].score >= memories[0].score)
        merged.append((files if file_first else memories).pop(0))
    return merged


def index_notes(context: Context) -> Iterator[Note]:
    """How the snapshot that was searched falls short of the files."""
    lag, states = context.checkout.lag, context.checkout.snapshot.states
    for root in sorted(lag.unreachable):
        yield Note(
            "root_unavailable",
            f"The root {root} is unavailable: its hits are from when it was last seen.",
        )
    if lag.off:
        yield Note(
            "brain_off",
            "This brain is off, so this is its last manual ingest. `gardener brain enable` keeps "
            "it fresh.",
        )
    elif context.trouble:
        yield Note(
            "indexing_failed",
            f"Indexing is failing, so changed files are left out. {context.trouble}",
        )
    elif lag.behind:
        pending = context.pending_files
        waiting = f"{pending:,} files wait, and" if pending else "changed files"
        yield Note("indexing", f"Still indexing: {waiting} are left out. Ask again in a moment.")
    if lag.restless:
        paths = sorted(str(Place.of(context.checkout.roots, key)) for key in lag.restless)
        named = ", ".join(paths[:3]) + (f" and {len(paths) - 3:,} more" if paths[3:] else "")
        yield Note(
            "restless_files",
            f"Written without rest, and searched as last read: {named}. No other file is affected.",
        )
    if context.index.damage:
        yield Note(
            "index_damaged", "The index is damaged, and is being rebuilt. Ask again in a moment."
        )
    if failed := states["failed"]:
        yield Note(
            "failed_files",
            f"Unreadable files that are left out: {failed:,}. `gardener files` says why.",
        )
    if converting := states["pending"]:
        yield Note("converting", f"Documents still being converted, and left out: {converting:,}.")


def _memory_notes(context: Context, vector: Vector | None) -> Iterator[Note]:
    if context.brain.notes.left_out(context.now):
        said = "Note files are still being read, and are left out. Ask again in a moment."
        yield Note("indexing", said)
    if vector is not None and context.replica.lacks_many_vectors:
        said = "Many memories have no vector yet, and are found by keywords only."
        yield Note("keywords_only", said)


def _budget_notes(hits: Sequence[Hit], kept: Sequence[Hit]) -> Iterator[Note]:
    omitted, shortened = len(hits) - len(kept), sum(hit.shortened for hit in kept)
    cuts = [f"left out {omitted:,}"] if omitted else []
    cuts += [f"shortened {shortened:,}"] if shortened else []
    if cuts:
        yield Note(
            "budget",
            f"The budget {' and '.join(cuts)} of {len(hits):,} hits. "
            "Raise `budget`, or narrow the search with `paths`.",
        )
