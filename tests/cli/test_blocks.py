"""The real commands, against a daemon in the test's own loop."""

import asyncio
import re
import shlex
from pathlib import Path

import pytest

from tests.support.daemons import until
from tests.support.repos import write

B = "/v1/brains/shop"
WEB = '[blocks.web]\npurpose = "Le café."\npaths = ["web/"]\n'


@pytest.fixture
async def run(garden, shell, tmp_path):
    tree = write(tmp_path / "shop", {"billing/tax.py": "A = 1\n", "web/cart.py": "B = 1\n"})
    await garden.start()
    await garden.add("shop", tree)
    shell.environment["TMPDIR"] = str(tmp_path)

    async def run(line, **options):
        done = await asyncio.to_thread(shell, *shlex.split(line), cwd=tree, **options)
        return done.stdout + done.stderr

    yield run
    await garden.stop()  # or `shell` would end the lock's holder, which is this process


@pytest.fixture
def editor(shell, tmp_path):
    """Stays open until the test saves, and then appends what was saved."""
    typed = tmp_path / "typed"
    script = tmp_path / "editor"
    script.write_text(
        f"touch {tmp_path}/open; for _ in $(seq 900); do [ -e {typed} ] && break; sleep .05; done\n"
        f'cat {typed} >> "$1"\n'
    )
    shell.environment["VISUAL"] = f"sh {script}"

    def save(text):
        (tmp_path / "typing").write_text(text)
        (tmp_path / "typing").rename(typed)

    return save


async def purposes(garden):
    blocks = (await garden.call("GET", f"{B}/blocks"))["blocks"]
    return {block["name"]: block["purpose"] for block in blocks}


async def test_from_a_proposal_to_an_acknowledged_alert(garden, run, tmp_path):
    assert re.search(r"billing +candidate +1 +billing/", await run("blocks propose"))
    assert "Only an operator" in await run("blocks ratify billing", status=2)
    assert (await run("blocks ratify billing web --operator")).count("ratified") == 2
    await garden.call("POST", f"{B}/reconcile")
    write(tmp_path / "shop", {"web/\x1b[2Jnew.py": "C = 1\n"})
    await garden.call("POST", f"{B}/reconcile")
    assert r"  web/\x1b[2Jnew.py" in await run("blocks show web")
    assert r"added web/\x1b[2Jnew.py" in await run("alerts")
    assert "no brain" in (await run("alerts --brain other ack --all", status=2)).lower()
    assert "Acknowledged 1 alert; 0 still open." in await run("alerts ack --all")


async def test_a_file_saved_on_windows_imports_and_exports(garden, run, tmp_path):
    (tmp_path / "in.toml").write_bytes(WEB.replace("\n", "\r\n").encode("utf-16"))
    await run("blocks put old billing/ --purpose Old.")
    await run("blocks import ../in.toml --prune")
    assert await purposes(garden) == {"web": "Le café."}
    assert 'purpose = "Le café."' in await run("blocks export")


async def test_editing_holds_and_renews_the_lease(garden, run, editor):
    expiries = set()

    async def renewed():
        expiries.add((await garden.call("GET", f"{B}/lease"))["expires_at"])
        return len(expiries - {None}) > 1

    editing = asyncio.create_task(run("blocks edit --ttl 1.5"))
    await until(renewed)
    editor(WEB)
    await editing
    assert await purposes(garden) == {"web": "Le café."}
    assert (await garden.call("GET", f"{B}/lease"))["holder"] is None


async def test_an_edit_that_conflicts_is_kept_and_leaves_another_s_lease(
    garden, run, editor, tmp_path
):
    assert "agent holds the lease" in await run("lease take")
    editing = asyncio.create_task(run("blocks edit --operator", status=2))
    await until((tmp_path / "open").exists)
    theirs = {"store_version": 0, "purpose": "Theirs.", "paths": ["billing/"]}
    await garden.call("PUT", f"{B}/blocks/billing", theirs)
    editor(WEB)
    kept = re.search(r"kept in (\S+),", await editing)[1]
    assert Path(kept).read_text().endswith(WEB)
    assert await purposes(garden) == {"billing": "Theirs."}
    assert (await garden.call("GET", f"{B}/lease"))["holder"] == "agent"


async def test_operator_counts_before_the_subcommand_too(run):
    await run("blocks put web web/ --purpose Shop")
    await run("blocks ratify web", status=2)
    await run("blocks --operator ratify web")
    assert "ratified" in await run("blocks --operator")
