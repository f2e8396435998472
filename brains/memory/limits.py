"""What a draft must be like before any judge reads it. Nothing is ever cut to fit."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from brains.errors import InvalidInput, TooLarge
from brains.memory.model import Draft, Kind, Scope

MAX_TEXT_CHARACTERS = 8000
MAX_LABEL_CHARACTERS = 2000  # an anchor, an origin or a reason


def checked(draft: Draft) -> Draft:
    """The draft with its times in UTC, or an error that names what is wrong with it."""
    one_of("kind", draft.kind, get_args(Kind))
    one_of("scope", draft.scope, get_args(Scope))
    check_text("A memory's text", draft.text, MAX_TEXT_CHARACTERS)
    for ref in draft.anchors:
        check_text("An anchor", ref, MAX_LABEL_CHARACTERS)
    for name in ("revisit_when", "origin", "hold"):
        check_text(f"`{name}`", getattr(draft, name) or "", MAX_LABEL_CHARACTERS)
    return replace(
        draft,
        valid_from=in_utc(draft.valid_from),
        valid_until=in_utc(draft.valid_until),
        recorded_at=in_utc(draft.recorded_at),
    )


def one_of(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InvalidInput(f"{value!r} is not a {name}.", f"Use one of: {', '.join(allowed)}.")


def check_text(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise TooLarge(
            f"{what} has {len(text):,} characters, and the limit is {limit:,}.",
            "Shorten it. A memory should state one fact, and cite longer material by an anchor.",
        )
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidInput(
            f"{what} holds a NUL or bytes that are not text.", "Send it as UTF-8, without them."
        )


def in_utc(moment: datetime | None) -> datetime | None:
    """A time without a zone is taken to be UTC already."""
    if moment is None or moment.tzinfo is None:
        return moment and moment.replace(tzinfo=UTC)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise InvalidInput(f"{moment.isoformat()} is out of range.") from None
