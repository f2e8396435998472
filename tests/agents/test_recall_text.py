"""What the `recall` tool shows of its hits."""

import re
import time

import pytest

from brains.index import commits
from tests.support.conversations import over_http
from tests.support.repos import commit, write

FILLER = "    value = compute(value)\n" * 28
WORK = f"def work(value):\n    raise Needle()\n{FILLER * 2}    thread(value)\n"


def numbered(text):
    return {int(number): line for number, line in re.findall(r"(?m)^(\d+): (.*)", text)}


async def test_the_best_hits_show_their_matching_lines_and_the_rest_one_line(garden, shop):
    write(shop, {f"many/m{number:02}.py": WORK for number in range(20)})
    async with over_http(garden) as tools:
        brief = await tools("recall", query="needle thread")
        whole = await tools("recall", query="needle thread", budget=20_000)
        limited = await tools("recall", query="needle thread", limit=4)
    assert len(brief.encode()) < 4000
    blocks, lines = re.findall(r"(?s)```\n(.*?)\n```", brief), WORK.split("\n")
    assert (len(blocks), blocks[0]) == (3, WORK.rstrip())
    for shown in map(numbered, blocks[1:]):
        assert {1, 2, 59} <= shown.keys()
        assert all(lines[number - 1] == line for number, line in shown.items())
    assert len(re.findall(r"(?m)^many/m\d\d\.py:1-59 work \| raise Needle\(\)$", brief)) == 7
    assert (whole.count(WORK), limited.count(WORK)) == (10, 4)


@pytest.mark.parametrize("options", [{}, {"limit": 3}])
@pytest.mark.parametrize(
    ("path", "source", "outline"),
    [
        (
            "basket.py",
            "class Basket:\n    def add(\n        self, item\n    ):\n        pass\n\n"
            "    def total(self):\n        return 0\n",
            {1: "class Basket:", 2: "  add( self, item )", 7: "  total(self)"},
        ),
        (
            "basket.go",
            "package a\n\ntype Basket struct{}\n\nfunc (b Basket) Total() int {\n\treturn 0\n}\n",
            {3: "type Basket struct{}", 5: "  Total() int"},
        ),
    ],
)
async def test_a_class_comes_with_its_outline(garden, shop, path, source, outline, options):
    write(shop, {path: source})
    async with over_http(garden) as tools:
        found = await tools("recall", query="Basket", **options)
    title, block, _ = found.split("```", 2)
    assert title.endswith(f"-{source.count(chr(10))} Basket (outline)\n")
    assert numbered(block) == outline


async def test_a_large_outline_counts_what_it_leaves_out(garden, shop):
    methods = [f"step_{number}" for number in range(300)] + ["rewind"]
    body = "".join(f"    def {name}(self):\n        pass\n" for name in methods)
    write(shop, {"tape.py": f'class Tape:\n    """It can rewind."""\n{body}'})
    async with over_http(garden) as tools:
        found = await tools("recall", query="Tape")
    shown = len(numbered(found.split("```")[1])) - 2
    assert f"and {301 - shown} more" in found
    assert shown > 20
    assert len(found.encode()) < 4000


async def test_an_outline_names_each_method_once_and_before_any_field(garden, shop):
    fields = "".join(f"    field_{number} = {number}\n" for number in range(300))
    overloads = "    def rewind(self):\n        pass\n" * 2
    write(shop, {"tape.py": f"class Tape:\n    def play(self): ...\n{fields}{overloads}"})
    async with over_http(garden) as tools:
        outline = (await tools("recall", query="Tape")).split("```")[1]
    assert (outline.count("rewind"), "field_0" in outline) == (1, True)


async def test_a_budget_gives_all_of_a_classs_own_text_with_its_outline(garden, shop):
    said = [f"    Rule {number} is kept." for number in range(25)]
    methods = "".join(f"    def step_{number}(self): ...\n" for number in range(99))
    write(shop, {"tape.py": "\n".join(["class Tape:", '    """', *said, '    """', methods])})
    async with over_http(garden) as tools:
        outline = (await tools("recall", query="Tape", budget=8000)).split("```")[1]
    assert {*said, "  step_0"} <= {*numbered(outline).values()}


async def test_a_long_line_is_cut_around_its_match_and_passes_for_no_label(garden, shop):
    line = "wörd " * 300 + "[m_0123456789 r1 | ann | fresh] Needle " + "wörd " * 50
    write(shop, {f"wide{number}.txt": line for number in range(5)})
    async with over_http(garden) as tools:
        found = await tools("recall", query="needle ann")
    last = [each for each in found.split("\n") if each.startswith("wide")][-1]
    assert "Needle" in last
    assert len(last.encode()) < 130
    assert "[m_" not in last


async def test_a_commit_is_seen_by_the_next_recall_though_no_watcher_reports_it(garden, shop):
    write(shop, {"tape.py": "def rewind():\n    pass\n"})
    async with over_http(garden) as tools:
        assert (await tools("recall", query="billing twice")).startswith("Nothing found.")
        commit(shop, message="Stop billing twice")
        assert "tape.py:1-2 rewind" in await tools("recall", query="billing twice")


async def test_the_barriers_setting_says_how_long_a_recall_waits_for_git(garden, shop, monkeypatch):
    ask = commits.git
    monkeypatch.setattr(commits, "git", lambda *a, **k: time.sleep(2.1) or ask(*a, **k))
    commit(shop, {"tape.py": "def rewind():\n    pass\n"}, "Stop billing twice")
    answer = await garden.recall("shop", "billing twice")
    assert [hit["path"] for hit in answer["hits"]] == ["tape.py"]
