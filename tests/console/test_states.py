"""What the pages say in each state of a brain, and about any path."""

import asyncio
import os
import shutil

import lxml.html
import pytest
from jinja2 import TemplateRuntimeError
from starlette.requests import Request

from brains.errors import Unavailable
from gardener.console.pages import render
from gardener.console.wording import STATES
from gardener.daemon import status
from gardener.watch import watchers
from tests.support.consoles import PAGES, B, words
from tests.support.repos import git, make_repo, write

ALL_IS_WELL = ("Memory is healthy", "Nothing to review", "checked against this checkout")


async def test_every_page_is_true_in_every_state(shop, console, monkeypatch, tmp_path):
    garden, met = shop.garden, set()
    await garden.add("blog", write(tmp_path / "blog", {"a.py": "a = 1\n"}))
    docs = write(tmp_path / "docs", {"blob.txt": b"\0\1"})
    await garden.call("PATCH", "/v1/brains/shop", {"roots": [str(shop.root), str(docs)]})
    id = await shop.remember("`retries` gives 3 tries.", "retries")
    await shop.put_block("app", "The limits.")
    paths = [*PAGES, f"{B}/memories/{id}", f"{B}/recall?q=retries", f"{B}/files?path=app"]

    async def read(path, statuses=(200,)):
        response = await console.get(path)
        assert response.status_code in statuses, (path, response.text)
        return words(lxml.html.fromstring(response.text))

    async def all_say(state, paths=paths):
        met.add(state)
        pages = {path: await read(path) for path in (*paths, f"{B}/pulse")}
        for path, said in pages.items():
            assert STATES[state].label in said, (state, path)
            assert not any(raw in said for raw in ("StateLabel", "waits to be")), path
            if state not in ("watching", "cold"):
                assert not any(claim in said for claim in ALL_IS_WELL), (state, path)
        return pages

    await garden.reaches("shop", "watching")
    pages = await all_say("watching")
    assert all(claim in " ".join(pages.values()) for claim in ALL_IS_WELL)
    assert "@docs/blob.txt" in pages[f"{B}/files"]

    garden.supervisor("shop").evict()
    await all_say("cold", ["/", f"{B}/alerts"])  # any other page warms it

    with monkeypatch.context() as fault:
        fault.setattr(status, "is_full", lambda _: True)
        await all_say("disk_full")

    async def cannot_start(*_):
        raise OSError("no watcher today")

    with monkeypatch.context() as fault:
        fault.setattr(watchers, "start_watcher", cannot_start)
        await garden.supervisor("shop").live.watchers["shop"].close()
        await garden.recall("shop", "retries")
        await all_say("degraded")
    await garden.recall("shop", "retries")

    shutil.move(shop.root, tmp_path / "away")
    await garden.recall("shop", "retries")
    await all_say("unavailable", paths[:-1])
    assert "cannot be read" in await read(paths[-1], (503,))
    shutil.move(tmp_path / "away", shop.root)
    shop.edit(retries=5)
    await shop.call("POST", "reconcile")

    await console.post(f"{B}/switch", json={"enabled": False})
    pages = await all_say("off")
    assert "1 memory was stale when last checked" in pages["/"]
    assert "@docs/blob.txt" in pages[f"{B}/files"]

    start, may_start = watchers.start_watcher, asyncio.Event()

    async def slow_start(*given, **named):
        await may_start.wait()
        return await start(*given, **named)

    with monkeypatch.context() as fault:
        fault.setattr(watchers, "start_watcher", slow_start)
        fault.setenv("GARDENER_TENDING__BARRIER_TIMEOUT_MS", "1")
        await console.post(f"{B}/switch", json={"enabled": True})
        await all_say("catching_up")
        may_start.set()
    await console.post(f"{B}/switch", json={"enabled": True})  # reads the settings anew
    await garden.reaches("shop", "watching")
    assert met == set(STATES)

    def unreachable(*_):
        raise Unavailable("The ledger does not answer.")

    monkeypatch.setattr(garden.daemon.services.ledger, "reading", unreachable)
    for path in paths:
        said = await read(path, (200, 503))
        assert "The ledger is out of reach" in said or "The ledger does not answer" in said, path
        assert not any(claim in said for claim in ALL_IS_WELL), path


def test_a_template_may_not_shadow_what_it_is_given():
    request = Request({"type": "http", "path": "/", "headers": []})
    with pytest.raises(TemplateRuntimeError, match=r"files\.html shadows section"):
        render(request, "files", {"section": "mine"})


async def test_a_worktree_whose_parent_is_off_is_not_said_to_be_on(shop, console, tmp_path):
    root = make_repo(tmp_path / "blog", {"a.py": "a = 1\n"})
    git(root, "worktree", "add", "-q", str(tmp_path / "draft"))
    await shop.garden.add("blog", root)
    await shop.garden.call("POST", "/v1/locate", {"folder": str(tmp_path / "draft")})
    await console.post("/console/brains/blog/switch", json={"enabled": False})
    refused = await console.post("/console/brains/blog-draft/switch", json={"enabled": True})
    assert "stays off until blog is on" in refused.json()["error"]["message"]


async def test_any_path_can_be_asked_about(shell, shop, console, tmp_path):
    files = {".gitignore": "# built\nout/\n*.log\n!keep.log\n", "src/.gardenerignore": "größe*\n"}
    root = make_repo(tmp_path / "blog", files | {"src/a.py": "a = 1\n", "keep.log": "kept\n"})
    write(
        root, dict.fromkeys(["out/kept.py", "out/a.js", "a.log", "src/größe.py", "~$a.docx"], "a")
    )
    write(root, {"blob.txt": b"\0\1"})
    git(root, "add", "-f", "out/kept.py")
    git(root, "worktree", "add", "-q", "draft")
    (root / "link").symlink_to("src")
    os.mkfifo(root / "pipe")
    await shop.garden.add("blog", root)

    for path, answer in {
        "out/a.js": "ignored: out/a.js is ignored by out/ in .gitignore:2",
        str(root / "a.log"): "ignored: a.log is ignored by *.log in .gitignore:3",
        "src/größe.py": "is ignored by größe* in src/.gardenerignore:1",
        "link/a.py": "link is a symbolic link",
        "pipe": "not a plain file",
        ".git/config": ".git is git's own",
        "draft/src/a.py": "draft is another worktree",
        "~$a.docx": "lock file",
        "blob.txt": "skipped: ",
        "out/kept.py": "indexed",
        "src/": "folder: 2 of 2 files indexed",
        ".": "folder: ",
        "src/b.py": "missing",
        "src/a.py/b": "missing",
        "../shop": "outside",
    }.items():
        page = await console.page("/console/brains/blog/files", path=path)
        assert answer in words(page.get_element_by_id("explained")), path

    said = await asyncio.to_thread(shell, "files", "../a.log", cwd=root / "src")
    assert "`*.log` in .gitignore:3" in said.stdout
    refused = await shop.garden.agent.get("/v1/brains/blog/files/explain?path=a.log")
    assert refused.status_code == 403
