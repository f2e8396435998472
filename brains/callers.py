"""Who is asking. In the daemon this comes from the token, never from the request."""

from dataclasses import dataclass
from typing import Literal

from brains.errors import Forbidden

Role = Literal["agent", "operator"]


@dataclass(frozen=True, slots=True)
class Caller:
    """An identity, its role, and the ids of the projects that it reaches (None: all of them)."""

    name: str
    role: Role = "agent"
    projects: frozenset[str] | None = None

    @property
    def is_operator(self) -> bool:
        return self.role == "operator"

    @property
    def member(self) -> str | None:
        """Whose daemon it calls, if that shares a team's ledger."""
        return self.name.partition("@")[2] or None

    def reaches(self, project_id: str) -> bool:
        return self.projects is None or project_id in self.projects

    def require_operator(self, action: str) -> None:
        if not self.is_operator:
            raise Forbidden(
                f"Only an operator may {action}.",
                "Ask a person to run it from a terminal, or with --operator.",
            )


DAEMON = Caller("gardener", "operator")
"""The author of Gardener's own upkeep in the audit chain."""

REVIEWER = "gardener-reviewer"
"""The name under which the verdicts of an unattended review are written."""


def qualified(name: str, member: str | None) -> str:
    """Every daemon has an `agent`, so in a team's ledger that of ada's daemon is `agent@ada`."""
    return name if member is None or "@" in name else f"{name}@{member}"
