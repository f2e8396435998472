"""Bearer tokens. They live in the daemon's own folder, so they work while the ledger is away."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from brains.callers import DAEMON, REVIEWER, Caller, Role, qualified
from brains.clock import utc_now
from brains.errors import Conflict, InvalidInput, NotFound, Unauthorized
from gardener.home import write_private

BUILT_IN: tuple[Role, ...] = ("operator", "agent")


@dataclass(frozen=True, slots=True)
class Identity:
    """A token's holder. Revoked and issued again, it is still the author of its memories."""

    name: str
    role: Role
    project_ids: tuple[str, ...] | None  # None: every project
    digest: str | None  # of its token; None once revoked
    issued_at: datetime


_IDENTITIES = TypeAdapter(list[Identity])


class Tokens:
    """The two built-in tokens, which are files, and the digests of the named ones."""

    def __init__(self, folder: Path, member: str | None = None) -> None:
        self._folder = folder
        self._member = member
        self._file = folder / "identities.json"
        self._built_in = {_digest(self._built_in_token(role)): role for role in BUILT_IN}
        try:
            stored = _IDENTITIES.validate_json(self._file.read_bytes())
        except FileNotFoundError:
            stored = []
        except ValidationError:
            raise InvalidInput(
                f"{self._file} is damaged.", "Delete it, then issue the named tokens again."
            ) from None
        self._named = {identity.name: identity for identity in stored}

    @property
    def identities(self) -> list[Identity]:
        return sorted(self._named.values(), key=lambda identity: identity.name)

    def authenticate(self, authorization: str | None) -> Caller:
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthorized(
                "This needs a token.",
                "Send `Authorization: Bearer …`, with a file of Gardener's `tokens` folder.",
            )
        digest = _digest(token.strip())
        if role := self._built_in.get(digest):
            return Caller(qualified(role, self._member), role)
        for identity in self._named.values():
            if identity.digest == digest:
                reach = None if identity.project_ids is None else frozenset(identity.project_ids)
                return Caller(qualified(identity.name, self._member), identity.role, reach)
        raise Unauthorized("The token is unknown, or was revoked.", "Ask an operator for another.")

    def issue(self, name: str, role: Role, project_ids: Sequence[str] | None) -> str:
        """Makes a named token. It is returned this once, and only its digest is kept."""
        known = self._named.get(name)
        if name in (*BUILT_IN, DAEMON.name, REVIEWER):
            raise InvalidInput(f"The name {name} is Gardener's own.", "Choose another.")
        if known and known.role != role:
            raise Conflict(f"{name} is an {known.role}, and stays one.", "Choose another name.")
        if known and known.digest:
            raise Conflict(f"{name} has a token.", f"Run `gardener token revoke {name}` first.")
        token = _new_token()
        reach = None if project_ids is None else tuple(project_ids)
        self._save(Identity(name, role, reach, _digest(token), utc_now()))
        return token

    def revoke(self, name: str) -> None:
        """Ends a token. A built-in one is replaced by a new one, in its file."""
        if name in BUILT_IN:
            write_private(self._folder / name, _new_token())
            self._built_in = {_digest(self._built_in_token(role)): role for role in BUILT_IN}
        elif name in self._named:
            self._save(replace(self._named[name], digest=None))
        else:
            raise NotFound(
                f"There is no token named {name!r}.", "`gardener token list` shows them."
            )

    def _save(self, identity: Identity) -> None:
        named = self._named | {identity.name: identity}
        write_private(self._file, _IDENTITIES.dump_json(list(named.values()), indent=1).decode())
        self._named = named

    def _built_in_token(self, role: Role) -> str:
        file = self._folder / role
        if not file.exists() or not file.read_text().strip():
            write_private(file, _new_token())
        return file.read_text().strip()


def _new_token() -> str:
    return f"gdn_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
