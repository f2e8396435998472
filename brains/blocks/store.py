"""The verbs that read and edit a project's blocks, and the TOML file that a team can commit.

Anyone may draft a candidate. Only an operator makes, changes or removes a ratified block. An edit
names the `store_version` that its author read, and raises `Conflict` if that is no longer current.
An edit of one block may also name that block's `seen`, or "" if there was none. Then only a change
to that block is a conflict.
"""

import asyncio
import hashlib
import tomllib
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import tomlkit
from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from brains.blocks import proposals
from brains.blocks.model import MAX_BLOCKS, Block, BlockMap, checked
from brains.context import Context, OpenBrain
from brains.errors import Conflict, InvalidInput, TooLarge
from brains.ledger.ledger import Transaction
from brains.ledger.tables import blocks, projects

# Each open brain's blocks, with the ledger's sequence when they were read.
_last_read: WeakKeyDictionary[OpenBrain, tuple[int, BlockMap]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class BlocksExport:
    store_version: int
    toml: str


async def block_map(context: Context) -> BlockMap:
    """The blocks as they are now. While the ledger stands still, this reads no table."""
    project = await context.project()
    sequence = await context.ledger.sequence()
    read_at, found = _last_read.get(context.brain, (None, None))
    if found is None or read_at != sequence:
        async with context.ledger.reading() as connection:
            found = await read_blocks(connection, project.project_id)
        _last_read[context.brain] = sequence, found
    return found


async def put_block(
    context: Context,
    name: str,
    *,
    store_version: int,
    purpose: str,
    paths: Sequence[str],
    seen: str | None = None,
) -> None:
    """Create a candidate, or replace a block's purpose and paths and keep its state."""
    block = checked(name, purpose, list(paths))
    async with _editing(context, store_version, name, seen) as (tx, before):
        if name in before.blocks:
            block = replace(block, state=before.blocks[name].state)
        await _save(tx, context.project_id, before, [block])


async def ratify_block(
    context: Context, name: str, *, store_version: int, seen: str | None = None
) -> None:
    context.caller.require_operator("ratify a block")
    async with _editing(context, store_version, name, seen) as (tx, before):
        if not (block := before.named(name)).ratified:
            ratified = replace(block, state="ratified", proposed=False)
            await _save(tx, context.project_id, before, [ratified])


async def remove_block(
    context: Context, name: str, *, store_version: int, seen: str | None = None
) -> None:
    async with _editing(context, store_version, name, seen) as (tx, before):
        await _save(tx, context.project_id, before, [], [before.named(name)])


async def propose_blocks(context: Context, *, store_version: int | None = None) -> None:
    """Replace earlier suggestions with new ones. Blocks that someone wrote stay as they are."""
    read = await block_map(context)
    written = [block for block in read.blocks.values() if not block.proposed]
    candidates = await asyncio.to_thread(proposals.propose, context.citable, written)
    version = read.store_version if store_version is None else store_version
    _require_version(version, read)
    async with _editing(context, version) as (tx, before):
        earlier = [block for block in before.blocks.values() if block.proposed]
        await _merge(tx, context.project_id, before, candidates, earlier)


async def export_blocks(context: Context) -> BlocksExport:
    read = await block_map(context)
    return BlocksExport(read.store_version, dumps(read.blocks.values()))


async def import_blocks(
    context: Context, toml: str, *, store_version: int, prune: bool = False
) -> None:
    """Take in a file's blocks, all or none. With `prune`, remove those that it lacks."""
    loaded = await asyncio.to_thread(loads, toml)
    async with _editing(context, store_version) as (tx, before):
        replaced = before.blocks.values() if prune else ()
        await _merge(tx, context.project_id, before, loaded, replaced)


# The ledger's tables


async def read_blocks(connection: AsyncConnection, project_id: str) -> BlockMap:
    rows = await connection.execute(select(blocks).filter_by(project_id=project_id))
    found = {
        row.name: Block(row.name, row.purpose, tuple(row.paths), row.state, row.proposed, row.id)
        for row in rows
    }
    return BlockMap(await read_store_version(connection, project_id), dict(sorted(found.items())))


async def read_store_version(connection: AsyncConnection, project_id: str) -> int:
    query = select(projects.c.store_version).filter_by(id=project_id)
    version: int = await connection.scalar(query) or 0
    return version


async def raise_store_version(tx: Transaction, project_id: str) -> None:
    raised = update(projects).values(store_version=projects.c.store_version + 1)
    await tx.connection.execute(raised.filter_by(id=project_id))


@asynccontextmanager
async def _editing(
    context: Context, store_version: int, name: str = "", seen: str | None = None
) -> AsyncIterator[tuple[Transaction, BlockMap]]:
    project = await context.project()
    async with context.ledger.writing(context.caller) as tx:
        before = await read_blocks(tx.connection, project.project_id)
        if seen is None:
            _require_version(store_version, before)
        else:
            _require_seen(name, seen, before.blocks.get(name))
        yield tx, before


def _require_seen(name: str, seen: str, found: Block | None) -> None:
    if seen != (found.seen if found else ""):
        news = "removed" if found is None else "changed" if seen else "created"
        raise Conflict(
            f"Someone has {news} the block {name} since you read it, so nothing was saved.",
            "Read it again, and repeat the edit if it still makes sense.",
        )


def _require_version(given: int, found: BlockMap) -> None:
    if given != found.store_version:
        raise Conflict(
            f"The blocks have changed: they are at version {found.store_version}, not {given}.",
            "Read them again, and repeat the edit if it still makes sense.",
        )


async def _merge(
    tx: Transaction,
    project_id: str,
    before: BlockMap,
    wanted: Collection[Block],
    replaced: Iterable[Block],
) -> None:
    names = {block.name for block in wanted}
    changed = [block for block in wanted if block != before.blocks.get(block.name)]
    removed = [block for block in replaced if block.name not in names]
    if changed or removed:
        await _save(tx, project_id, before, changed, removed)


async def _save(
    tx: Transaction,
    project_id: str,
    before: BlockMap,
    changed: Collection[Block],
    removed: Collection[Block] = (),
) -> None:
    if len(before.blocks.keys() | {block.name for block in changed}) - len(removed) > MAX_BLOCKS:
        raise TooLarge(f"A project has at most {MAX_BLOCKS} blocks.", "Merge or remove some.")
    for block in removed:
        if block.ratified:
            tx.caller.require_operator("remove a ratified block")
        await tx.connection.execute(delete(blocks).filter_by(id=block.id))
        await tx.audit("block.remove", project_id=project_id, subject=block.name)
    for block in changed:
        await _save_one(tx, project_id, before.blocks.get(block.name), block)
    await raise_store_version(tx, project_id)


async def _save_one(tx: Transaction, project_id: str, old: Block | None, new: Block) -> None:
    was_ratified = old is not None and old.ratified
    if was_ratified or new.ratified:
        tx.caller.require_operator("change a ratified block" if was_ratified else "ratify a block")
    row = {"state": new.state, "purpose": new.purpose, "paths": new.paths, "proposed": new.proposed}
    if old is None:
        row |= {"id": new.id, "project_id": project_id, "name": new.name}
        await tx.connection.execute(insert(blocks).values(row))
    else:
        await tx.connection.execute(update(blocks).filter_by(id=old.id).values(row))
    await tx.audit(
        "block.ratify" if new.ratified and not was_ratified else "block.put",
        project_id=project_id,
        subject=new.name,
        digest=hashlib.sha256("\n".join([new.purpose, *new.paths]).encode()).hexdigest(),
    )


# The file

_HEADER = """\
# Gardener's system blocks. `gardener blocks import FILE` loads them. For example:
#
#   [blocks.billing]
#   state = "ratified"    # or "candidate"
#   purpose = "Invoices and payments."
#   paths = ["src/billing/", "migrations/*_billing.sql"]

"""
_HINT = "Each block is a table [blocks.NAME] with `purpose`, `paths` and optionally `state`."


def dumps(blocks: Iterable[Block]) -> str:
    """Sorted, and free of versions, so that the file changes only when a block does."""
    tables = {
        block.name: {
            "state": block.state,
            "purpose": block.purpose,
            "paths": tomlkit.item(list(block.paths)).multiline(len(block.paths) > 1),
        }
        for block in sorted(blocks, key=lambda block: block.name)
    }
    return _HEADER + (tomlkit.dumps({"blocks": tables}) if tables else "")


def loads(text: str) -> list[Block]:
    if not text.strip():  # as a failed export leaves it; pruning by it would remove every block
        raise InvalidInput("The blocks file is empty.", _HINT)
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"The blocks file is not valid TOML: {error}.", _HINT) from None
    tables = document.pop("blocks", {})
    if document:
        raise InvalidInput(f"The blocks file has an unknown key {min(document)!r}.", _HINT)
    if not isinstance(tables, dict):
        raise InvalidInput("`blocks` is not a table.", _HINT)
    if len(tables) > MAX_BLOCKS:
        raise TooLarge(f"The file has more than {MAX_BLOCKS} blocks.", "Merge or remove some.")
    return [_block(name, table) for name, table in tables.items()]


def _block(name: str, table: object) -> Block:
    if not isinstance(table, dict):
        raise InvalidInput(f"The block {name!r} is not a table.", _HINT)
    if unknown := table.keys() - {"purpose", "paths", "state"}:
        raise InvalidInput(f"The block {name!r} has an unknown key {min(unknown)!r}.", _HINT)
    purpose, paths = table.get("purpose"), table.get("paths")
    state = table.get("state", "candidate")
    if not isinstance(purpose, str):
        raise InvalidInput(f"The block {name!r} needs a `purpose` that is a string.", _HINT)
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise InvalidInput(f"The block {name!r} needs `paths` that is a list of strings.", _HINT)
    if state not in ("candidate", "ratified"):
        raise InvalidInput(f"The `state` of {name!r} is neither candidate nor ratified.", _HINT)
    return checked(name, purpose, paths, state)
