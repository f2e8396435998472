import asyncio
import re
import sys
from pathlib import Path

import pytest

import gardener
from gardener.clients.loop import with_block
from tests.support.conversations import FACT, QUESTION, edit_charge, environment

GUIDE = Path(__file__).parents[2] / "docs" / "agent-loops.md"
OLD, NEW = (f"<gardener-memory>\n{text}\n</gardener-memory>" for text in ("old", r"new \1"))


@pytest.mark.parametrize(
    ("prompt", "replaced", "stripped"),
    [
        ("A", f"A\n\n{NEW}", "A"),
        (f"A\n\n{OLD}", f"A\n\n{NEW}", "A"),
        (f"A\n{OLD}\nB{OLD}", f"A\n{NEW}\nB", "A\n\nB"),
        ("A <gardener-memory></gardener-memory> B", f"A {NEW} B", "A  B"),
        (f"See <gardener-memory> below. {OLD}", f"See <gardener-memory> below. {NEW}", None),
    ],
)
def test_the_block_is_replaced_in_place(prompt, replaced, stripped):
    assert with_block(prompt, NEW) == replaced
    assert with_block(prompt, "") == (stripped or prompt.replace(OLD, ""))


async def test_each_turn_stands_alone_and_a_failure_strips(garden, shop, fact, monkeypatch):
    monkeypatch.setenv("GARDENER_HOME", str(garden.home.data))

    async def turn(prompt):
        options = {"conversation": "mine", "folder": shop, "timeout_s": 120}
        return await asyncio.to_thread(gardener.inject, prompt, QUESTION, **options)

    first = await turn("Be brief.")
    assert FACT in first
    assert await turn(first) == first
    edit_charge(shop)
    second = await turn(first)
    assert f"Retracted: [{fact}" in second
    assert FACT not in second
    assert await turn(second) == "Be brief."

    edit_charge(shop, 3)
    assert await turn("Be brief.") == first
    await garden.stop()
    assert await turn(first) == "Be brief."


async def test_the_example_in_the_guide_runs(garden, shop, fact):
    example = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    patient = "import gardener; gardener.inject.__kwdefaults__['timeout_s'] = 120\n"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", patient + example),
        cwd=shop,
        env=environment(garden.home),
        stdin=-1,
        stdout=-1,
    )
    out, _ = await process.communicate(f"{QUESTION}\n".encode())
    assert process.returncode == 0
    assert FACT in out.decode()
