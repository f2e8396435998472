"""An agent clears the backlog in a conversation, with `review` and `verify`."""

import re

import pytest

from brains.memory.model import MAX_TEXT_CHARACTERS
from brains.recall.budget import tokens_in
from tests.support.conversations import FACT, PAY, Talk, edit_charge, over_http
from tests.support.repos import write

B = "/v1/brains/shop"
PAGES = "`PAGE_SIZE` in web/pages.py is 50."


def items(text):
    return re.findall(r"(?m)^\[m_.*(?:\n  .*)*", text)


async def remember(garden, text, *anchors, **options):
    return (await garden.remember("shop", text, *anchors, client=garden.agent, **options))["id"]


async def memory(garden, id):
    return await garden.call("GET", f"{B}/memories/{id}")


async def test_twenty_are_cleared_in_few_calls_and_tokens(garden, shop):
    def limits(value):
        write(shop, {f"jobs/job{n}.py": f"JOB{n}_LIMIT = {value}\n" for n in range(20)})

    limits(50)
    for n in range(20):
        await remember(garden, f"`JOB{n}_LIMIT` in jobs/job{n}.py is 50.")
    limits(70)
    await garden.call("POST", f"{B}/reconcile")
    async with over_http(garden, mode="legacy") as tools:
        results = [await tools("review")]
        while batch := items(results[-1]):
            for number, item in enumerate(batch):
                suggested = re.search("suggested text: (.*)", item)[1]
                verdict = {"text": suggested} if number % 2 else {"holds": False}
                results.append(await tools("verify", id=item[1:13], revision=1, **verdict))
            results.append(await tools("review"))
    assert "20 stale_memory. The `review` tool lists" in results[0]
    assert results[-1] == "No memory needs a review."
    assert len(results) <= 25
    assert sum(map(tokens_in, results)) <= 8000
    assert not any("Retracted" in each for each in results)
    assert await garden.alerts("shop") == []
    assert (await garden.call("GET", f"{B}/memories", support="supported"))["total"] == 10


async def test_an_item_has_the_reason_the_lines_and_the_suggestion(garden, shop, fact):
    write(shop, {"web/pages.py": "import os\nPAGE_SIZE = 50\n"})
    id = await remember(garden, PAGES)
    write(shop, {"web/pages.py": "import os\nPAGE_SIZE = 100\n"})
    write(shop, {"pay.py": PAY.replace("    return False", "    audit(order)\n    return False")})
    async with over_http(garden) as tools:
        refuted, touched = items(await tools("review"))
        assert items(await tools("review", paths=["pay.py"], limit=1)) == [touched]
    assert refuted.startswith(f"[{id} r1 | agent | changed, refuted] {PAGES}")
    for part in (
        "is now 100",
        "see: web/pages.py:2",
        PAGES.replace("50", "100"),
        "+PAGE_SIZE = 100",
    ):
        assert part in refuted
    assert touched.startswith(f"[{fact} r1 | agent | changed, touched] {FACT}")
    assert touched.endswith("+audit(order)")


@pytest.mark.parametrize("filler", ["The shelf {} is counted weekly.", "棚{}は毎週数えられます。"])
async def test_a_long_item_is_cut_and_says_so(garden, shop, filler):
    text = " ".join([FACT, *map(filler.format, range(1000, 1400))])[:MAX_TEXT_CHARACTERS]
    id = await remember(garden, text, "pay.py::charge")
    calls = "".join(f"    gateway(order, '{filler.format(n) * 9}')\n" for n in range(9))
    write(shop, {"pay.py": PAY.replace("3", "5").replace("    return False", calls)})
    async with over_http(garden) as tools:
        [item] = items(await tools("review"))
    assert item.startswith(f"[{id} r1")
    assert tokens_in(item) < 300
    assert "why: " in item
    assert item.endswith("`recall` with its id shows all of it.")


async def test_an_item_sends_the_agent_to_no_file_that_is_gone(garden, shop):
    write(shop, {"requirements.txt": "black==24.1\n"})
    await remember(garden, "Formatting is done with black.")
    write(shop, {"requirements.txt": "ruff==0.5\n", "web/requirements.txt": "flask==3.0\n"})
    async with over_http(garden) as tools:
        assert "see: requirements.txt" in await tools("review")
        (shop / "requirements.txt").unlink()
        [item] = items(await tools("review"))
    assert "see: " not in item


async def test_a_brain_that_is_off_does_not_pass_for_one_with_no_backlog(garden, shop, fact):
    await garden.call("PATCH", B, {"enabled": False})
    async with over_http(garden) as tools:
        said = await tools("review")
    assert said.startswith("Not every memory can be checked now.\nThis brain is off")


async def test_a_refuted_note_is_listed_with_the_line_to_edit(garden, shop):
    write(shop, {"web/pages.py": "PAGE_SIZE = 50\n", ".gardener/memories/pages.md": PAGES})
    async with over_http(garden) as tools:
        assert await tools("review") == "No memory needs a review."
        write(shop, {"web/pages.py": "PAGE_SIZE = 100\n"})
        [item] = items(await tools("review"))
    assert "It is a note: edit .gardener/memories/pages.md:1." in item


async def test_verify_retires_an_agents_memory_and_proposes_for_a_persons(garden, shop, fact):
    persons = (await garden.remember("shop", "`charge` makes 3 attempts.", "pay.py::charge"))["id"]
    edit_charge(shop)
    async with over_http(garden) as tools:
        assert "text" in await tools("verify", fails=True, id=fact, holds=False, anchors=["pay.py"])
        assert (await tools("verify", id=fact, holds=False, reason="It is 5.")).startswith(
            "Retired"
        )
        assert len(items(await tools("review"))) == 1
        assert "Waiting for a person" in await tools("verify", id=persons, holds=False)
        assert "No memory needs a review." in await tools("review")
    assert [(await memory(garden, id))["status"] for id in (fact, persons)] == [
        "archived",
        "active",
    ]
    history = await garden.call("GET", f"{B}/memories/{fact}/history")
    assert history["events"][-1]["reason"] == "It is 5."


async def test_verify_cites_other_code_for_the_same_text(garden, shop):
    id = await remember(garden, "Money goes back the way that it came.", "pay.py::refund")
    write(shop, {"pay.py": PAY.partition("def refund")[0], "back.py": "class Repayment: ...\n"})
    assert (await memory(garden, id))["support"] == "refuted"
    async with over_http(garden) as tools:
        said = await tools("verify", id=id, anchors=["back.py::Repayment"])
    assert said.startswith(f"Cited anew: [{id} r2 | agent | fresh]")
    assert (await memory(garden, id))["text"] == "Money goes back the way that it came."


@pytest.mark.parametrize("tool", ["Read", "Edit"])
async def test_a_file_names_the_refuted_memories_that_cite_it_once(garden, shop, tool):
    write(shop, {"web/pages.py": "PAGE_SIZE = 50\n"})
    ids = [await remember(garden, f"{PAGES} See rule {n}.", "pay.py::refund") for n in "ABCDE"]
    write(shop, {"web/pages.py": "PAGE_SIZE = 100\n"})
    talk = Talk(garden, shop)
    said = await talk.use(tool, "pay.py")
    assert all(id in said for id in ids)
    assert await talk.use(tool, "pay.py") + await talk.use("Read", "web/pages.py") == ""


@pytest.mark.parametrize(
    ("text", "replaces"),
    [
        ("Pages have a `PAGE_SIZE` of 100 rows.", "pages"),
        ("Formatting is done with ruff.", "black"),
        ("black is no longer used.", "black"),
        ("web/pages.py renders each list as a table.", None),
        ("The exporter reads `PAGE_SIZE` only once.", None),
        ("Linting is done with ruff, before each commit.", None),
        ("Nobody needs `make docs` now.", "docs"),
        ("The docs are written in British English, to make them alike.", None),
    ],
)
async def test_a_new_memory_offers_to_supersede_a_refuted_one(garden, shop, text, replaces):
    write(shop, {"web/pages.py": "PAGE_SIZE = 50\n", "requirements.txt": "black==24.1\n"})
    write(shop, {"Makefile": "docs:\n\ttrue\n"})
    old = {"pages": PAGES, "black": "Formatting is done with black.", "docs": "Run `make docs`."}
    old = {name: await remember(garden, each) for name, each in old.items()}
    write(shop, {"web/pages.py": "PAGE_SIZE = 100\n", "requirements.txt": "ruff==0.5\n"})
    write(shop, {"Makefile": "site:\n\ttrue\n"})
    assert {(await memory(garden, id))["support"] for id in old.values()} == {"refuted"}
    async with over_http(garden) as tools:
        said = await tools("remember", text=text)
        assert said.startswith("Remembered")
        offered = re.findall(r"`supersedes` set to (\w+)", said)
        assert offered == ([old[replaces]] if replaces else [])
        for id in offered:
            assert (await memory(garden, id))["status"] == "active"
            await tools("remember", text=text, supersedes=id)
            assert (await memory(garden, id))["status"] == "superseded"
