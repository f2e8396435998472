"""How one audit row is bound to the one before it."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC
from typing import Any

_HASHED = ("sequence", "actor", "role", "action", "project_id", "subject", "detail")


def link_hash(previous_hash: str, row: Mapping[Any, Any]) -> str:
    """Every ledger ever written depends on this formula: it cannot change."""
    at = row["at"].astimezone(UTC).isoformat(timespec="microseconds")
    fields = [previous_hash, at, *(row[name] for name in _HASHED)]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()
