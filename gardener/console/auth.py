"""Signing in and out, and the check before every page and every change."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from brains.errors import Forbidden
from gardener.console.sessions import SESSION_LIFETIME, SignIns

KEY_HEADER = "Gardener-Console-Key"

router = APIRouter(prefix="/console")


async def signed_in(request: Request) -> None:
    """It leaves the caller in `request.state.caller`, as a bearer token does."""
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
    sessions: SignIns = request.state.console_sessions
    return sessions


def _cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: Request) -> str:
    """Two daemons on one host share a browser's cookies."""
    return f"gardener_{request.url.port or 80}"
