"""What a check says."""

import shlex
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "note", "problem"]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    check: str
    level: Level
    message: str
    remedy: str | None = None  # a shell command, with any advice as its comment


def quoted(path: object) -> str:
    return shlex.quote(str(path))


def editing(path: object) -> str:
    return f"${{EDITOR:-vi}} {quoted(path)}"
