"""Blocks as a TOML file that a team can commit."""

import tomllib
from collections.abc import Iterable

import tomlkit

from brains.errors import InvalidInput, TooLarge
from brains.reconcile.blockmap import MAX_BLOCKS, Block, checked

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
