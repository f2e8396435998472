"""Values out of other tools' loosely typed rows, and out of a note's front matter."""

import re
from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import Any

from brains.errors import InvalidInput
from brains.files.text import unify_newlines
from brains.memory.model import in_utc
from brains.memory.transfer.model import SourceRow

_ABSENT = ("", "~", "null")  # YAML is read without types, so that "no" and "1.10" stay text
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def parse_yaml(text: str) -> list[Any]:
    """Each document of the text."""
    import yaml

    try:
        return list(yaml.load_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InvalidInput(
            f"The YAML is broken{f' at line {mark.line + 1}' if mark else ''}."
        ) from None


def field_of(row: SourceRow, *names: str) -> str:
    """The first of these fields that holds something."""
    return next((found for name in names if (found := as_text(row.get(name)))), "")


def as_text(value: object) -> str:
    if not isinstance(value, str | int | float) or value in _ABSENT:
        return ""
    return unify_newlines(str(value)).strip()


def part_of(row: SourceRow, name: str) -> SourceRow:
    value = row.get(name)
    return value if isinstance(value, dict) else {}


def items_of(row: SourceRow, name: str) -> list[Any]:
    """A list, though it may have been written as its only member."""
    value = row.get(name)
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, dict) or as_text(value) else []


def moment_of(row: SourceRow, *names: str) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970."""
    written = field_of(row, *names)
    if not written:
        return None
    try:
        if re.fullmatch(r"\d{9,13}(\.\d+)?", written):
            seconds = float(written)
            return datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        return in_utc(datetime.fromisoformat(written.upper().removesuffix(" UTC")))
    except ValueError:
        name = next(name for name in names if field_of(row, name))
        raise InvalidInput(f"`{name}` is not a date such as 2030-01-31.") from None


def last_moment_of(row: SourceRow, *names: str) -> datetime | None:
    """As `moment_of`, but a day counts to its end: what is valid until a day is valid on it."""
    end = moment_of(row, *names)
    if end and end.year < MAXYEAR and _DAY.fullmatch(field_of(row, *names)):
        return end + timedelta(days=1)
    return end


def recorded_date(row: SourceRow, *names: str) -> tuple[datetime | None, str | None]:
    """The date of recording, or else a remark: a memory is worth having without it."""
    try:
        return moment_of(row, *names), None
    except InvalidInput as error:
        return None, f"{error.message} That date was not kept."


def origin(tool: str, *details: str) -> str:
    return f"{tool}: {', '.join(filter(None, details))}"
