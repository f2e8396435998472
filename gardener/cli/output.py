"""Terminal output. Users' text stays text: it can neither steer a terminal nor pass for markup."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from gardener.wording import largest_unit

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Cell = str | tuple[str, Style | None]
Json = dict[str, Any]
Show = str | Callable[[Any], None]  # a sentence, or a function that prints an answer

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    """The text with its control characters spelled out. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", r"\n").replace("\t", " ")


def styled(text: str, style: Style | None) -> str:
    """The text made plain, and coloured if this is a terminal and NO_COLOR is not set."""
    coloured = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_CODES[style]}m{plain(text)}\x1b[0m" if style and coloured else plain(text)


def say(text: str = "", style: Style | None = None) -> None:
    print(styled(text, style))


def warn(text: str) -> None:
    """Prints a note or an error, on stderr so that a pipe gets only results."""
    print(plain(text), file=sys.stderr)


def report(answer: Any, as_json: bool, show: Show) -> None:
    """Prints a command's result, as JSON or for a person."""
    if as_json:
        print_json(answer)
    elif isinstance(show, str):
        say(show)
    else:
        show(answer)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Aligned columns. Nothing is cut or wrapped, so a pipe gets whole values."""
    lines = [[(title, "bold") for title in header], *rows]
    cells = [[(cell, None) if isinstance(cell, str) else cell for cell in line] for line in lines]
    texts = [[one_line(text) for text, _ in line] for line in cells]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join(
        "  ".join(
            styled(text, style) + " " * (width - len(text))
            for text, (_, style), width in zip(line_texts, line, widths, strict=True)
        ).rstrip()
        for line_texts, line in zip(texts, cells, strict=True)
    )


def age(moment: str | None) -> str:
    """`3m ago` or `in 40s`, from an RFC 3339 time."""
    if moment is None:
        return "-"
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    number, unit = largest_unit(seconds)
    return f"{number}{unit} ago" if seconds > -1 else f"in {number}{unit}"


def count(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"
