"""The file in which a team records that a flagged line is still true."""

import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from brains.errors import InvalidInput
from brains.files.roots import read_below
from brains.files.text import decode

FILE_NAME = ".gardener-accepted.toml"

_MAX_BYTES = 16_000_000
_HEADING = "# Lines found still true. Written by `gardener check --accept`; commit this file.\n\n"


class Acceptance(NamedTuple):
    """It lapses when the line is edited, or when the code changes again."""

    file: str
    line: str  # a digest of its text
    cites: str
    seen: str  # a digest of what was reviewed
    lost: tuple[str, ...] = ()


def read_accepted(folder: Path) -> list[Acceptance]:
    path = folder / FILE_NAME
    try:
        entries = tomllib.loads(decode(read_below(folder, FILE_NAME, _MAX_BYTES))).get(
            "accepted", []
        )
        return [_acceptance(entry) for entry in entries]
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InvalidInput(
            f"{path} cannot be read: {cause}", "Fix it, or delete it and accept the lines again."
        ) from error


def _acceptance(entry: dict[str, Any]) -> Acceptance:
    file, line, cites, seen = (str(entry[name]) for name in ("file", "line", "cites", "seen"))
    return Acceptance(file, line, cites, seen, tuple(map(str, entry.get("lost", ()))))


def write_accepted(folder: Path, files: Collection[str], entries: Iterable[Acceptance]) -> None:
    """Replaces what was accepted for `files`. With nothing accepted, there is no file."""
    import tomlkit

    others = (old for old in read_accepted(folder) if old.file not in files)
    kept = {*entries, *(old for old in others if (folder / old.file).exists())}
    tables = [{name: value for name, value in e._asdict().items() if value} for e in sorted(kept)]
    path, draft = folder / FILE_NAME, folder / f"{FILE_NAME}.tmp"
    try:
        if not tables:
            path.unlink(missing_ok=True)
            return
        draft.unlink(missing_ok=True)
        draft.write_text(_HEADING + tomlkit.dumps({"accepted": tables}), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from error
