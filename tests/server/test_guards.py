"""Who gets in, and what a bad request is told."""

import stat

import pytest

from brains.errors import Conflict, InvalidInput
from gardener.server.serve import serving
from gardener.settings import load_settings, save_brain
from tests.support.repos import make_repo


@pytest.fixture
async def shop(garden, tmp_path):
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", {"a.py": "alpha = 1\n"}))
    return tmp_path / "shop"


def error(response, status):
    assert response.status_code == status, response.text
    problem = response.json()["error"]
    assert problem.keys() == {"code", "message", "hint"}
    return f"{problem['message']} {problem['hint']}"


async def test_only_health_and_metrics_are_open(garden, shop):
    stranger = await garden.client("guess")
    for path in ("/healthz", "/metrics", "/openapi.json"):
        assert (await stranger.get(path)).status_code == 200
    for path in ("/v1/brains", "/v1/nothing", "/mcp"):
        assert "token is unknown" in error(await stranger.get(path), 401)
    del stranger.headers["Authorization"]
    assert "needs a token" in error(await stranger.get("/v1/brains"), 401)


async def test_a_web_page_cannot_reach_it(garden, shop):
    def get(**headers):
        return garden.operator.get("/v1/brains", headers=headers)

    assert "allowed_hosts" in error(await get(Host="rebound.example"), 403)
    for origin in ("https://site.example", "null", "http://127.0.0.1:1", "http://["):
        assert "other sites" in error(await get(Origin=origin), 403)
    assert (await get(Origin=garden.daemon.url)).is_success
    assert (await get(Host="localhost:7447")).is_success


async def test_state_is_private_and_one_daemon_holds_it(garden, shop):
    home = garden.home
    files = [*home.tokens.iterdir(), home.ledger, home.address, home.indexes / "shop/index.db"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    with pytest.raises(Conflict, match="already running"):
        async with serving(home):
            pass
    assert home.address.exists()


async def test_agents_may_read_and_may_not_steer(garden, shop):
    agent = garden.agent
    assert (await garden.recall("shop", "alpha", agent))["hits"]
    for response in (
        await agent.post("/v1/brains", json={"name": "more", "roots": [str(shop)]}),
        await agent.patch("/v1/brains/shop", json={"review": "risky"}),
        await agent.delete("/v1/brains/shop"),
        await agent.post("/v1/tokens", json={"name": "boss", "role": "operator"}),
        await agent.get("/v1/tokens"),
        await agent.delete("/v1/tokens/operator"),
    ):
        assert "Only an operator" in error(response, 403)


async def test_a_named_token_reaches_its_projects_until_it_is_revoked(garden, shop, tmp_path):
    await garden.add("blog", make_repo(tmp_path / "blog", {"b.py": "beta = 1\n"}))
    body = {"name": "helper", "role": "agent", "projects": ["shop"]}
    token = (await garden.call("POST", "/v1/tokens", body))["token"]
    assert all(token not in file.read_text() for file in garden.home.tokens.iterdir())
    await garden.stop()
    await garden.start()
    helper = await garden.client(token)

    memory = await garden.remember("shop", "Deploys are weekly.", client=helper, scope="private")
    assert memory["author"] == "helper"
    listed = await garden.call("GET", "/v1/brains", client=helper)
    assert [brain["name"] for brain in listed["brains"]] == ["shop"]
    error(await helper.post("/v1/brains/blog/recall", json={"query": "beta"}), 403)
    assert "blog" not in error(await helper.get("/v1/brains/blogg"), 404).replace("blogg", "")

    error(await garden.operator.post("/v1/tokens", json=body), 409)
    await garden.call("DELETE", "/v1/tokens/helper")
    error(await helper.get("/v1/brains"), 401)
    again = await garden.client((await garden.call("POST", "/v1/tokens", body))["token"])
    assert (await garden.recall("shop", "deploys", again))["hits"][0]["id"] == memory["id"]


async def test_a_mistake_is_told_its_cause_and_remedy(garden, shop, tmp_path, monkeypatch):
    post = garden.operator.post

    def add(name, *roots, **more):
        return post("/v1/brains", json={"name": name, "roots": list(map(str, roots)), **more})

    assert "Did you mean shop?" in error(await garden.operator.get("/v1/brains/shpo"), 404)
    assert "does not exist" in error(await add("new", tmp_path / "nowhere"), 422)
    assert "absolute" in error(await add("new", "relative"), 422)
    assert "overlap" in error(await add("new", shop, shop / ".git"), 422)
    assert "name" in error(await add("../escape", shop), 422)
    assert "already a brain" in error(await add("Shop", shop), 409)
    assert "colour: unknown key" in error(await add("new", shop, colour="red"), 422)
    assert "Bad request" in error(await post("/v1/brains/shop/recall", content=b"{"), 422)
    assert "limit" in error(await garden.operator.get("/v1/brains?limit=10001"), 422)

    monkeypatch.setenv("HOME", str(shop))
    for root in ("/", "~", shop):
        assert "--force" in error(await add("everything", root), 422)
    assert (await add("everything", "~", force=True)).json()["state"] == "off"


async def test_a_request_past_the_limit_is_refused_declared_or_not(garden, shop):
    async def stream():
        for _ in range(20):
            yield b" " * 65536

    for content in (b" " * (20 * 65536), stream()):
        response = await garden.operator.post("/v1/brains/shop/recall", content=content)
        assert "max_request_bytes" in error(response, 413)


async def test_lists_are_paged(garden, shop):
    for name in "bcd":
        (shop / f"{name}.py").touch()
    page = await garden.call("GET", "/v1/brains/shop/files", limit=2, offset=1)
    assert ([file["path"] for file in page["files"]], page["total"]) == (["b.py", "c.py"], 4)


def test_the_environment_overrides_a_key_and_is_checked_too(tmp_path, monkeypatch):
    file = tmp_path / "gardener.toml"
    file.write_text("[tending]\ndebounce_ms = 0.5\nmax_delay_ms = 70\n")
    monkeypatch.setenv("GARDENER_TENDING__MAX_DELAY_MS", "90")
    tending = load_settings(file).tending
    assert (tending.debounce_ms, tending.max_delay_ms, tending.quiet_window_s) == (0.5, 90, 45)
    monkeypatch.setenv("GARDENER_TENDNIG__MAX_DELAY_MS", "90")
    with pytest.raises(InvalidInput, match="GARDENER_TENDNIG__MAX_DELAY_MS: unknown key"):
        load_settings(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[server\n", "not valid TOML.*line 1"),
        ("[sever]\nport = 1\n", "sever: unknown key"),
        ("[server]\nport = 70000\n", "server.port"),
        ("[tending]\nbackend = 'magic'\n", "tending.backend.*'inotify'"),
        ("[brains.shop]\nenabled = true\n", "brains.shop.roots"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, cause):
    (tmp_path / "gardener.toml").write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        load_settings(tmp_path / "gardener.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saving_a_brain_keeps_comments_and_a_link(tmp_path, encoding):
    real, link = tmp_path / "dotfiles.toml", tmp_path / "gardener.toml"
    real.write_bytes("# Réglages\r\n[server]\r\nport = 1\r\n".encode(encoding))
    link.symlink_to(real)
    save_brain(link, "my.shop", {"roots": ['/a "b"']})
    assert real.read_text().startswith("# Réglages\n")
    assert load_settings(link).brains["my.shop"].roots == ['/a "b"']
