"""Sign-in links and the sessions that they open. Both end with the daemon."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import Forbidden, Unauthorized
from gardener.daemon.tokens import Tokens

LINK_LIFETIME = timedelta(minutes=5)
SESSION_LIFETIME = timedelta(days=7)

_SIGN_IN = "Run `gardener open` in a terminal to sign in."


@dataclass(frozen=True, slots=True)
class _Invitation:
    authorization: str = field(repr=False)
    ends_at: datetime


@dataclass(slots=True, repr=False)
class SignIn:
    """A browser sends a cookie to every port of a host, so the cookie alone only reads.

    A change also needs `key`, which the browser keeps where no other port's page can reach it.
    """

    authorization: str  # checked at each request, so revoking the token ends the session
    ends_at: datetime
    cookie: str = field(default_factory=secrets.token_urlsafe)
    key: str = field(default_factory=secrets.token_urlsafe)
    key_was_given: bool = False

    def give_key(self) -> str | None:
        """Only the first page after signing in carries it."""
        given, self.key_was_given = self.key_was_given, True
        return None if given else self.key

    def require_key(self, offered: str) -> None:
        if not secrets.compare_digest(offered.encode(), self.key.encode()):
            raise Forbidden("This change did not come from the console's own page.", _SIGN_IN)


class SignIns:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._invitations: dict[str, _Invitation] = {}
        self._sessions: dict[str, SignIn] = {}

    def invite(self, authorization: str) -> str:
        """The code of a new link."""
        self._tokens.authenticate(authorization).require_operator("open the console")
        now, code = utc_now(), secrets.token_urlsafe()
        self._invitations = {k: each for k, each in self._invitations.items() if now < each.ends_at}
        self._sessions = {k: each for k, each in self._sessions.items() if now < each.ends_at}
        self._invitations[code] = _Invitation(authorization, now + LINK_LIFETIME)
        return code

    def open(self, code: str) -> SignIn:
        invitation = self._invitations.pop(code, None)
        if invitation is None or invitation.ends_at <= utc_now():
            raise Unauthorized("This link has been used, or has expired.", _SIGN_IN)
        session = SignIn(invitation.authorization, utc_now() + SESSION_LIFETIME)
        self._sessions[session.cookie] = session
        return session

    def find(self, cookie: str) -> tuple[SignIn, Caller]:
        session = self._sessions.get(cookie)
        if session is None or session.ends_at <= utc_now():
            raise Unauthorized("You are not signed in.", _SIGN_IN)
        try:
            return session, self._tokens.authenticate(session.authorization)
        except Unauthorized:
            raise Unauthorized("The token that signed you in was revoked.", _SIGN_IN) from None

    def close(self, cookie: str) -> None:
        self._sessions.pop(cookie, None)
