"""Printing. Users' text stays text: it can neither steer a terminal nor pass for markup."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]
Cell = str | tuple[str, Style | None]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

FRESHNESS_STYLES: dict[str, Style] = {
    "fresh": "green",
    "moved": "green",
    "changed": "yellow",
    "missing": "red",
    "unanchored": "dim",
    "unknown": "dim",
}


def plain(text: str) -> str:
    """Control characters are spelled out. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", r"\n").replace("\t", " ")


def styled(text: str, style: Style | None) -> str:
    """Colour only on a terminal, and not under NO_COLOR."""
    coloured = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_CODES[style]}m{plain(text)}\x1b[0m" if style and coloured else plain(text)


def say(text: str = "", style: Style | None = None) -> None:
    print(styled(text, style))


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
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    unit, size = next((each for each in units if abs(seconds) >= each[1]), units[-1])
    amount = f"{int(abs(seconds) // size)}{unit}"
    return f"{amount} ago" if seconds > -1 else f"in {amount}"


def count(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def plural(number: int, noun: str, nouns: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"
