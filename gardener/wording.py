"""Phrases that the commands, the console and the text for agents share.

Every command imports this module, so it stays within the standard library, and it takes plain
values: a command has JSON where the daemon has dataclasses.
"""

from collections.abc import Sequence


def plural(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[: characters - 1]}…"


def first_few(items: Sequence[str], separator: str = ", ", most: int = 4) -> str:
    more = len(items) - most
    return separator.join(items[:most]) + (f" and {more} more" if more > 0 else "")


def largest_unit(seconds: float) -> tuple[int, str]:
    """A span of time in whole days, hours, minutes or seconds: `(3, "m")`."""
    units = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
    unit, size = next((each for each in units if abs(seconds) >= each[1]), units[-1])
    return int(abs(seconds) // size), unit


def commit_name(commit: str) -> str:
    return f"commit {commit[:10]}"


def anchor_remarks(
    freshness: str,
    reason: str | None,
    path: str | None,
    symbol: str | None,
    lost: Sequence[str] = (),
    commit: str | None = None,
) -> list[str]:
    """For a person: why an anchor has its verdict, where its code is now, and what it lost."""
    remarks = [reason] if reason else []
    now = "::".join(filter(None, (path, symbol)))
    if freshness == "moved" and now not in (reason or ""):
        remarks.append(f"now {now}")
    if lost:
        remarks.append(f"lost {', '.join(lost)}")
    if commit:
        remarks.append(commit_name(commit))
    return remarks


def claim_remarks(
    holds: bool | None, reason: str | None, path: str | None, line: int | None, commit: str | None
) -> list[str]:
    """For a person: a claim's verdict, where it was found, and the commit that broke it."""
    verdict = reason or {True: "holds", False: "no longer holds", None: "cannot be checked"}[holds]
    place = f"{path}:{line}" if path and line else path
    return list(filter(None, (verdict, place, commit and commit_name(commit))))


def what_is_watched(watched: Sequence[str], suggested_anchors: Sequence[str]) -> str:
    """The answer to a write: what will show that the memory has become false."""
    if watched:
        return f"Watching: {first_few(watched, '; ', most=8)}."
    nothing = "Nothing in it can be checked against the code, so nothing will flag it."
    if suggested_anchors:
        return f"{nothing} Anchors that may fit: {', '.join(suggested_anchors)}."
    return f"{nothing} If it is about code, name a path, symbol, value or command in it."
