"""Naming a brain after a folder."""

import re
from collections.abc import Collection
from itertools import chain, count


def free_name(wanted: str, taken: Collection[str]) -> str:
    """A valid brain name that is like the one wanted, and is not in use."""
    base = re.sub(r"[^A-Za-z0-9._-]+", "-", wanted).strip("._-")[:56] or "brain"
    names = chain([base], (f"{base}-{number}" for number in count(2)))
    return next(name for name in names if name.lower() not in map(str.lower, taken))
