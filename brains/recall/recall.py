"""One answer from code, documents and memories, which says what it could not vouch for."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from brains.anchors.evidence import Place
from brains.blocks.model import BlockMap
from brains.callers import Caller
from brains.context import View
from brains.errors import Unavailable
from brains.files.roots import FileKey
from brains.index.embedder import as_words
from brains.index.terms import query_terms
from brains.index.vectors import Vector
from brains.memory.model import Match
from brains.recall.answer import Hit, Question, Recall
from brains.recall.budget import within_budget
from brains.recall.paths import path_filter
from brains.recall.ranking import search_files

# A memory that clearly bears on the query scores 0.5, and should stand with the best code.
_MEMORY_LIFT = 0.5


async def recall(view: View, caller: Caller, question: Question) -> Recall:
    """Without the ledger it still serves files, and says that memory is unavailable."""
    terms = query_terms(question.query)
    vector, model = await query_vector(view, question.query)
    notes: list[str] = []
    blocks, matches = BlockMap(0, {}), []
    try:
        viewpoint = await view.viewpoint()
        blocks = await view.services.blocks.map(viewpoint.project_id)
        if question.wants("memory"):
            matches = await view.services.memories.search(
                viewpoint,
                caller,
                question.query,
                vector=vector,
                limit=question.limit,
                paths=question.paths,
                valid_at=question.valid_at,
                known_at=question.known_at,
                all_projects=question.all_projects,
            )
    except Unavailable as error:
        if question.block:
            raise
        notes.append(f"Memory is unavailable, so only files were searched. {error.message}")

    filters = _filters(view, question, blocks)
    hits = [_memory_hit(match) for match in matches if _concerns(view, match, question, blocks)]
    if question.wants("code") or question.wants("document"):
        comparable = vector if model == view.checkout.snapshot.model else None
        found = await asyncio.to_thread(
            search_files, view.checkout, question, terms, comparable, filters
        )
        hits = _merged(hits, [_with_block(view, hit, blocks) for hit in found], question.limit)
    kept = within_budget(hits, question.budget, terms)
    notes = [*_currency_notes(view), *notes, *_budget_notes(hits, kept)]
    if vector is None:
        notes.append(f"Ranked by keywords only: {view.services.without_model}.")
    up_to_date = view.checkout.lag.up_to_date and not view.knowledge.index.catalogue.damage
    return Recall(kept, up_to_date, view.pending_files, notes, len(hits) - len(kept))


async def query_vector(view: View, query: str) -> tuple[Vector | None, str | None]:
    """The query's vector and its model's identity, if a model is loaded and works."""
    embedder = view.services.embedder
    if embedder is None:
        return None, None
    try:
        return await asyncio.to_thread(embedder.embed, as_words(query)), embedder.identity
    except Exception as error:
        view.services.without_model = f"the model failed ({type(error).__name__})"
        return None, None


def _filters(view: View, question: Question, blocks: BlockMap) -> list[Callable[[FileKey], bool]]:
    filters = [path_filter(question.paths, view.checkout.roots)] if question.paths else []
    if question.block:
        patterns = blocks.named(question.block).patterns
        filters.append(lambda key: _place(view, *key) in patterns)
    return filters


def _concerns(view: View, match: Match, question: Question, blocks: BlockMap) -> bool:
    if not question.block:
        return True
    patterns = blocks.named(question.block).patterns
    places = [_place(view, each.root, each.path) for each in match.memory.anchors if each.path]
    return any(place in patterns for place in places)


def _place(view: View, root: str | None, path: str) -> Place:
    return Place(None if root == view.checkout.roots[0].name else root, path)


def _with_block(view: View, hit: Hit, blocks: BlockMap) -> Hit:
    block = blocks.of(_place(view, hit.root, hit.path or ""))
    return replace(hit, block=block.name, block_purpose=block.purpose) if block else hit


def _memory_hit(match: Match) -> Hit:
    memory = match.memory
    return Hit(
        source="memory",
        text=memory.text,
        score=round(match.score**_MEMORY_LIFT, 4),
        id=memory.id,
        revision=memory.revision,
        freshness=memory.freshness,
        kind=memory.kind,
        author=memory.author,
        anchors=memory.anchors,
        conflicts=memory.conflicts,
    )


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


def _currency_notes(view: View) -> list[str]:
    lag, catalogue = view.checkout.lag, view.knowledge.index.catalogue
    notes = [
        f"The root {root} is unavailable: its hits are from when it was last seen."
        for root in sorted(lag.unreachable)
    ]
    if lag.off:
        notes.append(
            "This brain is off, so this is its last manual ingest. `gardener brain enable` keeps "
            "it fresh."
        )
    elif view.trouble:
        notes.append(f"Indexing is failing, so changed files are left out. {view.trouble}")
    elif lag.behind:
        waiting = (
            f"{view.pending_files:,} files wait, and" if view.pending_files else "changed files"
        )
        notes.append(f"Still indexing: {waiting} are left out. Ask again in a moment.")
    if catalogue.damage:
        notes.append("The index is damaged, and is being rebuilt. Ask again in a moment.")
    if converting := catalogue.states["pending"]:
        notes.append(f"Documents still being converted, and left out: {converting:,}.")
    return notes


def _budget_notes(hits: Sequence[Hit], kept: Sequence[Hit]) -> list[str]:
    omitted, shortened = len(hits) - len(kept), sum(hit.shortened for hit in kept)
    cuts = [f"left out {omitted:,}"] if omitted else []
    cuts += [f"shortened {shortened:,}"] if shortened else []
    if not cuts:
        return []
    return [
        f"The budget {' and '.join(cuts)} of {len(hits):,} hits. "
        "Raise `budget`, or narrow the search with `paths`."
    ]
