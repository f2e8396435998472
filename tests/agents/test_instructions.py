import asyncio
import re
import threading

import pytest

from brains.instructions.check import Instructions
from tests.support.conversations import FACT, edit_charge
from tests.support.repos import commit

LINE = "`charge` in `pay.py` makes 3 attempts.\n"
TOLD = "The instruction at CLAUDE.md:2 is no longer true"


@pytest.fixture
def hook(garden, shop):
    commit(shop, {"CLAUDE.md": f"# Shop\n{LINE}See `web/views.py`.\n"}, "Instruct")

    async def hook(event, *paths, client="claude", printed=True):
        body = {"event": event, "folder": str(shop), "conversation": str(client), "client": client}
        body["paths"] = [str(shop / path) for path in paths]
        context = await garden.call("POST", "/v1/context", body, garden.agent)
        if printed and context["text"]:
            await garden.call("POST", f"/v1/context/{context['receipt']}", client=garden.agent)
        return context["text"]

    return hook


async def told(hook, *event, **options):
    """On a busy machine the check may be ready only for a later event."""
    text = await hook(*event, **options)
    async with asyncio.timeout(60):
        while "no longer true" not in text:
            text = await hook("tool", *event[1:], **options)
    return text


async def test_a_start_tells_only_of_what_the_client_loads(garden, shop, hook):
    commit(shop, {"GEMINI.md": LINE, "web/CLAUDE.md": LINE}, "Instruct more")
    edit_charge(shop)
    text = await told(hook, "start")
    assert TOLD in text
    assert f"Suggested text: {LINE.replace('3', '5')}" in text
    assert text.count("no longer true") == 1
    assert await hook("prompt") == ""
    assert "web/CLAUDE.md:1" in await told(hook, "file", "web/views.py")
    assert TOLD in await told(hook, "compacted")

    text = await told(hook, "start", client="gemini")
    assert "GEMINI.md:1" in text
    assert "CLAUDE.md" not in text
    for client in ("codex", None):
        assert "no longer true" not in await hook("start", client=client)


async def test_an_edit_that_refutes_a_line_is_told_once(garden, shop, hook):
    assert await hook("start") == ""
    edit_charge(shop)
    assert TOLD in await told(hook, "edited", "pay.py", printed=False)
    assert TOLD in await told(hook, "tool")
    (shop / "CLAUDE.md").write_text(f"# Shop\n\n{LINE}See `web/views.py`.\n")
    assert await hook("edited", "CLAUDE.md") == ""
    (shop / "web/views.py").unlink()
    text = await told(hook, "tool")
    assert "CLAUDE.md:4" in text
    assert text.count("no longer true") == 1


async def test_a_slow_check_holds_up_no_hook(garden, shop, hook, monkeypatch):
    await garden.remember("shop", "Prices are whole cents.", kind="constraint")
    may_end, reports = threading.Event(), Instructions.reports
    monkeypatch.setattr(Instructions, "reports", lambda *given: may_end.wait() and reports(*given))
    edit_charge(shop)
    try:
        text = await hook("start")
    finally:
        may_end.set()
    assert "whole cents" in text
    assert TOLD not in text
    assert TOLD in await told(hook, "prompt")


async def test_many_refuted_lines_are_counted(garden, shop, hook):
    files = {f"jobs/job{n}.py": f"N = {n}\n" for n in range(7)}
    commit(shop, {**files, "CLAUDE.md": "".join(f"- See `{path}`.\n" for path in files)}, "Jobs")
    for path in files:
        (shop / path).unlink()
    text = await told(hook, "start")
    assert text.count("The instruction at") == 5
    assert "Also no longer true: CLAUDE.md:6, CLAUDE.md:7." in text
    assert await hook("prompt") == ""


async def test_the_files_are_listed_with_their_refuted_lines(garden, shop, hook):
    edit_charge(shop)
    [file] = (await garden.call("GET", "/v1/brains/shop/instructions"))["files"]
    assert (file["path"], file["checkable"]) == ("CLAUDE.md", 2)
    assert "claude" in file["clients"]
    [line] = file["refuted"]
    assert (line["line"], line["suggestion"]) == (2, LINE.replace("3", "5").strip())


async def test_opening_a_file_names_its_refuted_memories_once(shop, talk, fact):
    edit_charge(shop)
    assert await talk.use("Read", "web/views.py", "PreToolUse") == ""
    text = await talk.use("Read", "pay.py", "PreToolUse")
    assert f"[{fact} r1 | agent | changed, refuted] cites this file, and is stale" in text
    assert FACT not in text
    assert await talk.use("Read", "pay.py", "PreToolUse") == ""
    assert await talk.use("Edit", "pay.py") == ""


async def test_a_note_is_not_injected_into_a_client_that_loads_it(garden, shop, hook, tmp_path):
    own = tmp_path / "claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(shop)) / "memory"
    own.mkdir(parents=True)
    (own / "charge.md").write_text(LINE)
    imported = "`refund` in `pay.py` goes by the gateway.\n"
    commit(shop, {"memory-bank/refund.md": imported, "CLAUDE.md": "@memory-bank/refund.md\n"})
    await garden.call("PATCH", "/v1/brains/shop", {"notes": [str(own)]})
    await garden.remember("shop", "Prices are whole cents.", "pay.py")

    text = await hook("file", "pay.py", client="codex")
    assert LINE.strip() in text
    assert imported.strip() in text
    text = await hook("file", "pay.py")
    assert "whole cents" in text
    assert "`pay.py`" not in text

    edit_charge(shop)
    assert f"Its note is at {own}/charge.md:1." in await hook("edited", "pay.py")
