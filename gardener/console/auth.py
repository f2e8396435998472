"""Signing in to the console: one-time links, the sessions that they open, and their check.

Links and sessions end with the daemon.
"""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from brains.callers import Caller
from brains.clock import utc_now
from brains.errors import Forbidden, Unauthorized
from gardener.daemon.tokens import Tokens

LINK_LIFETIME = timedelta(minutes=5)
SESSION_LIFETIME = timedelta(days=7)
KEY_HEADER = "Gardener-Console-Key"

_SIGN_IN = "Run `gardener open` in a terminal to sign in."


@dataclass(frozen=True, slots=True)
class _Invitation:
    authorization: str = field(repr=False)
    ends_at: datetime


@dataclass(slots=True, repr=False)
class SignIn:
    """One browser's session.

    A browser sends a cookie to every port of a host, so the cookie alone only reads. A change also
    needs `key`, which the browser keeps where no other port's page can reach it.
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
    """The links that are yet to be used, and the open sessions."""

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


router = APIRouter(prefix="/console")


@dataclass
class Link:
    url: str
    expires_in_s: float


async def sign_in_link(request: Request) -> Link:
    """A link that signs one browser in to the console, once, as the operator who asks."""
    code = _sessions(request).invite(request.headers["authorization"])
    return Link(f"{request.base_url}console/sign-in?code={code}", LINK_LIFETIME.total_seconds())


async def signed_in(request: Request) -> None:
    """The check before every page and change. It leaves the caller in `request.state`."""
    embedded = request.headers.get("sec-fetch-mode", "navigate") != "navigate"
    if embedded and request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Forbidden("Requests from other sites are refused.")
    session, caller = _sessions(request).find(_cookie(request))
    if request.method != "GET":
        session.require_key(request.headers.get(KEY_HEADER, ""))
    request.state.session, request.state.caller = session, caller


@router.get("/sign-in")
async def sign_in(request: Request, code: str = "") -> Response:
    session = _sessions(request).open(code)
    _sessions(request).close(_cookie(request))
    response: Response = RedirectResponse("/", 303)
    if request.headers.get("sec-fetch-site") == "cross-site":
        # As from a terminal in a web page. A redirect would still be that site's, with no cookie.
        response = HTMLResponse(headers={"Refresh": "0; url=/"})
    lifetime_s = int(SESSION_LIFETIME.total_seconds())
    response.set_cookie(
        _cookie_name(request), session.cookie, lifetime_s, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    await signed_in(request)
    _sessions(request).close(_cookie(request))
    response = JSONResponse({"message": "Signed out.", "go": "/"})
    response.delete_cookie(_cookie_name(request))
    return response


def _sessions(request: Request) -> SignIns:
    sessions: SignIns = request.state.sign_ins
    return sessions


def _cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: Request) -> str:
    """Two daemons on one host share a browser's cookies."""
    return f"gardener_{request.url.port or 80}"
