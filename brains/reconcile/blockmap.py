"""System blocks as values: what one is, and which one a file belongs to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from brains.anchors.evidence import Place
from brains.errors import InvalidInput, NotFound, TooLarge
from brains.reconcile.patterns import Patterns, compiled
from brains.secrets import redact

State = Literal["candidate", "ratified"]

MAX_BLOCKS = 500
MAX_PATHS = 500
MAX_NAME_CHARACTERS = 64
MAX_PURPOSE_CHARACTERS = 1000

_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_CHARACTERS - 1}}}")


@dataclass(frozen=True, slots=True)
class Block:
    """A named part of a codebase. Two are equal when a person would read them as the same."""

    name: str
    purpose: str
    paths: tuple[str, ...]
    state: State = "candidate"
    proposed: bool = field(default=False, compare=False)  # suggested, and not edited since
    id: str = field(default_factory=lambda: uuid4().hex, compare=False)

    @property
    def patterns(self) -> Patterns:
        return compiled(self.paths)

    @property
    def ratified(self) -> bool:
        return self.state == "ratified"


def checked(name: str, purpose: str, paths: list[str], state: State = "candidate") -> Block:
    """A block from a user's words, with its purpose on one line and free of secrets."""
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{name[:100]!r} cannot be a block's name.",
            f"Use up to {MAX_NAME_CHARACTERS} letters, digits, `_`, `-` and `.`.",
        )
    purpose = " ".join(purpose.split())
    if len(purpose) > MAX_PURPOSE_CHARACTERS:
        raise TooLarge(
            f"The purpose of {name} is longer than {MAX_PURPOSE_CHARACTERS} characters.",
            "Say in a sentence or two what belongs there.",
        )
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", purpose):
        raise InvalidInput(f"The purpose of {name} holds a control character.", "Remove it.")
    if len(paths) > MAX_PATHS:
        raise TooLarge(f"{name} has more than {MAX_PATHS} paths.", "Name folders, or use globs.")
    block = Block(name, redact(purpose)[0], tuple(path.strip() for path in paths), state)
    if all(path.startswith("!") for path in block.paths):
        raise InvalidInput(f"{name} has no paths.", "Give at least one folder, file or glob.")
    compiled(block.paths)
    return block


@dataclass(frozen=True, slots=True)
class BlockMap:
    """A project's blocks, by name, at one `store_version`."""

    store_version: int
    blocks: Mapping[str, Block]

    @property
    def ratified(self) -> list[Block]:
        return [block for block in self.blocks.values() if block.ratified]

    def named(self, name: str) -> Block:
        if name not in self.blocks:
            raise NotFound(f"There is no block named {name!r}.", "`gardener blocks` lists them.")
        return self.blocks[name]

    def of(self, file: Place) -> Block | None:
        """The ratified block that names this file most closely."""
        claims = {block: block.patterns.closeness(file) for block in self.ratified}
        held = [block for block, closeness in claims.items() if closeness is not None]
        return max(held, key=lambda block: claims[block] or 0, default=None)
