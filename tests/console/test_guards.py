"""Who gets into the console, and what a page from elsewhere can do to it."""

import re
import subprocess
import sys
from datetime import timedelta

import pytest

from brains.clock import utc_now
from gardener.console import auth
from gardener.console.app import ROUTERS
from tests.support.consoles import PAGES, B
from tests.support.repos import write

SWITCH = f"{B}/switch"
CHANGES = [
    route.path.format(name="shop", id="m_0")
    for router in ROUTERS
    for route in router.routes
    if "POST" in route.methods
]


@pytest.fixture
def later(monkeypatch):
    return lambda time: monkeypatch.setattr(auth, "utc_now", lambda: utc_now() + time)


async def test_a_stranger_sees_nothing_and_is_told_how_to_sign_in(stranger, console):
    for path in PAGES:
        refused = await stranger.get(path)
        assert refused.status_code == 401
        assert "gardener open" in refused.text
        assert "shop" not in refused.text
        assert "shop" in (await console.get(path)).text
    assert {(await stranger.post(path, json={})).status_code for path in CHANGES} == {401}


async def test_a_link_works_once_and_not_for_long(shop, stranger, later):
    used, kept = await shop.link(), await shop.link()
    cookie = (await stranger.get(used, follow_redirects=False)).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert cookie.startswith(f"gardener_{stranger.base_url.port}=")
    assert (await stranger.get(used)).status_code == 401

    later(auth.LINK_LIFETIME + timedelta(seconds=1))
    assert (await stranger.get(kept)).status_code == 401
    assert (await stranger.get("/")).status_code == 200
    later(auth.SESSION_LIFETIME + timedelta(seconds=1))
    assert (await stranger.get("/")).status_code == 401


async def test_only_an_operators_token_gets_a_link(shop, console):
    assert (await shop.garden.agent.post("/v1/console/link")).status_code == 403
    assert (await console.post("/v1/console/link")).status_code == 401
    assert (await console.get("/v1/brains")).status_code == 401


async def test_revoking_the_token_ends_its_sessions_and_links(shop, stranger, console):
    garden = shop.garden
    issued = await garden.call("POST", "/v1/tokens", {"name": "lead", "role": "operator"})
    lead = await garden.client(issued["token"])
    await stranger.sign_in(await shop.link(lead))
    unused = await shop.link(lead)

    await garden.call("DELETE", "/v1/tokens/lead")
    await garden.call("POST", "/v1/tokens", {"name": "lead", "role": "operator"})
    assert "revoked" in (await stranger.get("/")).text
    assert (await stranger.get(unused)).status_code == 401
    assert (await console.get("/")).status_code == 200
    await garden.call("DELETE", "/v1/tokens/operator")
    assert (await console.get("/")).status_code == 401


async def test_a_session_reaches_only_its_tokens_projects(shop, stranger, tmp_path):
    garden = shop.garden
    await garden.add("payroll", write(tmp_path / "payroll", {"a.py": "a = 1\n"}), enabled=False)
    token = {"name": "lead", "role": "operator", "projects": ["shop"]}
    issued = await garden.call("POST", "/v1/tokens", token)
    await stranger.sign_in(await shop.link(await garden.client(issued["token"])))

    for path in PAGES:
        page = (await stranger.get(path)).text
        assert "shop" in page
        assert "payroll" not in page
    for path in PAGES[1:]:
        assert (await stranger.get(path.replace("shop", "payroll"))).status_code == 403
    switched = await stranger.post(SWITCH.replace("shop", "payroll"), json={"enabled": True})
    assert switched.status_code == 403


async def test_the_cookie_alone_changes_nothing_and_never_learns_the_key(shop, stranger, console):
    """Every other server on this host is sent the cookie too."""
    stranger.cookies = console.cookies
    key = console.headers["Gardener-Console-Key"]
    for path in PAGES:
        page = await stranger.get(path)
        assert page.status_code == 200
        assert key not in page.text
    for path in (*CHANGES, "/console/sign-out"):
        assert (await stranger.post(path, json={})).status_code == 403
    assert (await console.post(SWITCH, json={"enabled": False})).status_code == 200


async def test_other_sites_are_refused(shop, console):
    for origin in ("https://example.invalid", "null", "http://127.0.0.1:1"):
        refused = await console.post(SWITCH, json={"enabled": False}, headers={"Origin": origin})
        assert refused.status_code == 403
    as_an_image = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}
    assert (await console.get(f"{B}/review", headers=as_an_image)).status_code == 403
    assert (await shop.garden.status("shop"))["enabled"]


async def test_signing_out_ends_the_session_at_the_daemon(stranger, console):
    stranger.cookies = dict(console.cookies)
    assert (await stranger.get("/")).status_code == 200
    await console.post("/console/sign-out", json={})
    assert (await stranger.get("/")).status_code == 401


async def test_every_answer_has_the_policy_and_no_page_is_cached(stranger, console):
    pages = [await console.get(path) for path in (*PAGES, "/console/nowhere")]
    pages.append(await stranger.get("/"))
    script = await stranger.get("/console/static/console.js")
    assert script.headers["content-type"].startswith("text/javascript")
    for response in (*pages, script):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    for response in pages:
        assert response.headers["cache-control"] == "no-store"
        addresses = re.findall(r'(?:src|href|action)="([^"]*)"', response.text)
        assert addresses
        assert all(re.match(r"[#?]|/(?!/)", address) for address in addresses)


async def test_mistakes_get_a_page_that_names_them(console):
    for path, status, said in (
        ("/console/brains/shpo/review", 404, "Did you mean shop?"),
        (f"{B}/memories/m_0", 404, "memory"),
        (f"{B}/memories?status=lost", 422, "status"),
        (f"{B}/review?page=0", 422, "page"),
        ("/console/static/%2e%2e/app.py", 404, "no such page"),
    ):
        response = await console.get(path)
        assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html")
        assert said in response.text


async def test_only_the_link_is_in_the_openapi_document(stranger):
    paths = (await stranger.get("/openapi.json")).json()["paths"]
    assert [path for path in paths if "console" in path or path == "/"] == ["/v1/console/link"]


def test_a_daemon_starts_without_the_templates():
    code = "import sys, gardener.server.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "gardener.console.auth" in loaded
    assert "jinja2" not in loaded
