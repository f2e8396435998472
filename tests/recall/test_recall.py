"""Recall through the library's public `Brain`, which needs no daemon."""

import pytest
import pytest_asyncio

from brains import Brain, GardenerError
from brains.index.embedder import DEFAULT_MODEL, OnnxEmbedder
from brains.recall import evidence
from brains.recall.budget import tokens_in
from tests.support.memories import WordEmbedder
from tests.support.repos import git, make_repo, write

SHOP = {
    "shop/cart.py": (
        "class Cart:\n"
        "    def add_item(self, item):\n"
        "        self.items.append(item)\n\n"
        "    def total(self):\n"
        "        return sum(item.price for item in self.items)\n"
    ),
    "shop/views.py": "def buy(cart):\n" + "    cart.add_item(add_item)\n" * 5,
    "tests/test_cart.py": "def test_add_item():\n    Cart().add_item(1)\n",
    "docs/guide.md": "# Guide\n\n## Refunds\n\nMoney goes back within a week.\n",
}

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("recall") / "shop", SHOP)


@pytest.fixture
def root(repository):
    yield repository
    git(repository, "clean", "-fdq")
    write(repository, SHOP)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def brain(repository):
    """Shared by the tests that store no memory. It sees each test's files, as any brain does."""
    async with Brain.open(repository, state=repository.parent / "state") as brain:
        yield brain


@pytest_asyncio.fixture(loop_scope="module")
async def own_brain(root, tmp_path):
    async with Brain.open(root, state=tmp_path / "state") as brain:
        yield brain


async def paths(brain, query, **options):
    return [hit.path for hit in (await brain.recall(query, **options)).hits]


@pytest.mark.parametrize("query", ["add_item", "Cart.add_item", "`add_item()`", "Cart::add_item"])
async def test_a_name_finds_its_definition_first(brain, query):
    hit = (await brain.recall(query)).hits[0]
    assert (hit.source, hit.path, hit.symbol) == ("code", "shop/cart.py", "Cart.add_item")
    assert hit.text == "\n".join(SHOP[hit.path].split("\n")[hit.start_line - 1 : hit.end_line])


@pytest.mark.parametrize("query", ["addItem", "adding items", "additem"])
async def test_identifiers_match_split_and_whole(brain, query):
    assert "shop/cart.py" in await paths(brain, query)


@pytest.mark.parametrize("name", ["tax.py", "./fees/Tax.py", "`fees/tax.py`:12", "tax.py."])
async def test_a_file_that_the_query_names_comes_first(brain, root, name):
    write(root, {"fees/tax.py": "def rate(): ...\n", "range.py": "def index_out_of_range(): ...\n"})
    assert (await paths(brain, "index out of range"))[0] == "range.py"
    assert (await paths(brain, f"rate out of range in {name}"))[0] == "fees/tax.py"


async def test_a_document_is_found_by_section(brain):
    [hit] = (await brain.recall("money back")).hits
    assert (hit.source, hit.symbol, hit.start_line) == ("document", "Refunds", 3)


async def test_sources_and_paths_narrow_the_search(brain, root):
    query = "cart refunds"
    assert await paths(brain, query, sources=["document"]) == ["docs/guide.md"]
    for narrow in ("tests", "./tests/", "**/test_*.py", f"{root}/tests", "@shop/tests"):
        assert await paths(brain, query, paths=[narrow]) == ["tests/test_cart.py"]
    assert await paths(brain, query, paths=["test"]) == []


async def test_a_query_is_text_in_any_script(brain, root):
    texts = {
        "连接池": "数据库连接池的大小是十",
        "池": "数据库连接池的大小是十",
        "キャッシュ": "キャッシュは毎晩消去されます",
        "데이터베이스": "데이터베이스를 매일 백업합니다",
        "ฐานข้อมูล": "สำรองฐานข้อมูลทุกวัน",
        "डेटाबेस": "डेटाबेस रोज़ सहेजा जाता है।",
        "СОЕДИНЕНИЕ": "Это соединение закрыто",
        "cafe": "Le cafe\u0301 est ouvert",
        "to be": "To be, or else",
    }
    write(root, {f"notes/{len(text)}{ord(text[0])}.md": text for text in texts.values()})
    for query, text in texts.items():
        assert (await brain.recall(query)).hits[0].text == text


@pytest.mark.parametrize(
    "noise", ['"', "NOT", "AND (", "*", "col:", "'; DROP TABLE files;--", "\0"]
)
async def test_a_query_is_never_syntax(brain, noise):
    assert (await paths(brain, f"{noise} refunds"))[0] == "docs/guide.md"


@pytest.mark.parametrize("query", ["", "  ", "x" * 20_001])
async def test_an_empty_or_endless_query_is_refused(brain, query):
    with pytest.raises(GardenerError, match="The query is"):
        await brain.recall(query)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_file_reads_the_same_however_it_was_saved(brain, root, encoding, newline):
    text = 'import os\n\n\ndef greet():\n    return "Voilà, un café très spécial"\n'
    write(root, {"greet.py": text.replace("\n", newline).encode(encoding)})
    hit = (await brain.recall("café")).hits[0]
    assert (hit.symbol, hit.start_line, hit.text) == ("greet", 4, text[12:-1])


async def test_memories_stand_beside_code_and_know_when_it_changed(own_brain, root):
    memory = await own_brain.remember(
        "The total ignores tax.", anchors=["shop/cart.py::Cart.total"]
    )

    async def freshness():
        hits = (await own_brain.recall("cart total tax")).hits
        assert "Cart.total" in [hit.symbol for hit in hits]
        return next(hit.freshness for hit in hits if hit.id == memory.id)

    assert await freshness() == "fresh"
    write(root, {"shop/cart.py": SHOP["shop/cart.py"].replace("item.price", "item.price * 1.2")})
    assert await freshness() == "changed"


async def test_an_answer_keeps_to_its_budget_and_still_holds_the_match(brain, root):
    filler = "    value = compute(value)\n" * 30
    long = f"def work():\n{filler}    raise Needle()\n{filler}"
    write(root, {f"many/m{number}.py": long for number in range(40)})
    write(root, {"wide.txt": "word " * 400 + "Needle " + "word " * 100})
    answer = await brain.recall("Needle", limit=50, budget=1000)
    assert sum(tokens_in(hit.text) for hit in answer.hits) <= 1000
    assert len(answer.hits) + answer.omitted == 41
    assert 10 < answer.omitted < 41
    assert f"left out {answer.omitted} and shortened" in answer.notes[0]
    for hit in answer.hits + (await brain.recall("Needle", paths=["wide.txt"], budget=100)).hits:
        lines = (root / hit.path).read_text().split("\n")[hit.start_line - 1 : hit.end_line]
        assert "Needle" in hit.text
        assert hit.text in "\n".join(lines)


async def test_one_file_does_not_crowd_out_the_rest(brain, root):
    write(root, {"big.py": "".join(f"def f{n}():\n    return widget\n" for n in range(500))})
    write(root, {"small.py": "def other(a, b, c):\n    return a + b + c + widget\n"})
    assert "small.py" in await paths(brain, "widget", limit=5)


async def test_stray_words_make_no_answer_and_weak_hits_are_left_out(brain, root):
    write(root, {"misc.py": "def noop():\n    pass  # a purple one\n"})
    assert await paths(brain, "purple") == ["misc.py"]
    assert await paths(brain, "purple elephants dance tango") == []
    write(root, {"fruit.py": "def ripe_purple_plum(basket):\n    return basket\n"})
    assert await paths(brain, "ripe purple plum basket") == ["fruit.py"]
    assert await paths(brain, "purple") == ["fruit.py", "misc.py"]


async def test_a_constants_name_is_no_stray_word_where_no_model_judges(brain, root):
    write(root, {"colours.py": "purple = 1\n"})
    assert await paths(brain, "purple elephants dance tango") == ["colours.py"]


async def test_a_file_that_uses_a_name_comes_before_one_that_mentions_it(brain, root):
    write(root, {"a.py": "def go():\n    'rewind'\n", "b.py": "def go():\n    rewind()\n"})
    assert await paths(brain, "rewind") == ["b.py", "a.py"]


async def test_neighbouring_words_find_their_identifier(brain, root):
    write(root, {"a.py": "x = time_sheet\n", "b.py": "x = sheet_time\n"})
    assert await paths(brain, "sheet time") == ["b.py", "a.py"]


async def test_a_class_comes_before_its_constructor(brain, root):
    write(root, {"Tape.java": "class Tape {\n  Tape(Tape tape) {\n    this.tape = tape;\n  }\n}\n"})
    assert [hit.symbol for hit in (await brain.recall("Tape")).hits] == ["Tape", "Tape.Tape"]


async def test_the_watched_tree_is_never_written(own_brain, root):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in root.rglob("*")}

    before = stamps()
    await own_brain.remember("Refunds take a week.", anchors=["docs/guide.md#Refunds"])
    assert await paths(own_brain, "refunds", sources=["document"]) == ["docs/guide.md"]
    assert stamps() == before
    assert git(root, "status", "--porcelain") == ""


async def test_the_real_model_finds_by_meaning_and_invents_nothing(root, tmp_path):
    async with Brain.open(root, state=tmp_path / "state", model=DEFAULT_MODEL) as brain:
        await brain.ingest()
        answer = await brain.recall("reimbursement policy")
        assert (answer.hits[0].symbol, answer.notes) == ("Refunds", [])
        await brain.remember("Gift wrapping costs extra.")
        await brain.ingest()
        assert (await brain.recall("price of packing a present")).hits[0].id
        for nonsense in (
            "volcanic eruptions",
            "xqzvk wplmr",
            "asdfghjkl",
            "zebras have extra legs",
        ):
            assert (await brain.recall(nonsense)).hits == []


async def test_a_defined_identifier_is_an_answer_among_any_other_words(root, tmp_path):
    write(root, {"pipes.py": "def _nulltap(stream):\n    return stream\n"})
    async with Brain.open(root, state=tmp_path / "state", model=DEFAULT_MODEL) as brain:
        await brain.ingest()
        around = "volcanic eruptions {} frighten zebras in the northern desert"
        assert await paths(brain, around.format("_nulltap")) == ["pipes.py"]
        assert await paths(brain, around.format("_nullcap")) == []


async def test_a_note_file_is_found_by_its_name(own_brain, root):
    note, text = ".gardener/memories/rota.md", "Weekends are covered by the Lisbon team."
    write(root, {note: text})
    assert (await paths(own_brain, "rota.md"))[0] == note
    hits = (await own_brain.recall("Lisbon rota.md")).hits
    assert [hit.source for hit in hits if hit.text == text] == ["memory"]


async def test_a_large_index_finds_by_meaning_alone_also_under_a_filter(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "_COMPARED_IN_FULL", 1000)
    embedder = WordEmbedder(synonyms={"reimbursement": "refund"})
    monkeypatch.setattr("brains.brain.OnnxEmbedder", lambda _: embedder)
    files = {
        f"{word}/{number}.md": "".join(
            f"# {word} {number}x{each}\n\n{word}\n\n" for each in range(30)
        )
        for word in ("refund", "parcel")
        for number in range(45)
    }
    root = write(tmp_path / "big", files | {"faint.md": "refund within one week\n"})
    async with Brain.open(root, state=tmp_path / "state", model="words") as brain:
        await brain.ingest()
        found = await paths(brain, "reimbursement")
        assert [path.partition("/")[0] for path in found] == ["refund"] * 10
        assert await paths(brain, "reimbursement", paths=["faint.md"]) == ["faint.md"]


async def test_a_stray_word_in_a_file_without_vectors_makes_no_answer(root, tmp_path):
    write(root, {"vendor/3.py": "def version_3():\n    return 3\n"})
    async with Brain.open(root, state=tmp_path / "state", model=DEFAULT_MODEL) as brain:
        await brain.ingest()
        assert await paths(brain, "version 3") == ["vendor/3.py"]
        assert await paths(brain, "fjdk3 29xkq vv0p") == []


async def test_a_model_that_is_cut_short_is_refused(tmp_path):
    write(tmp_path, {"model.onnx": b"\x08\x07", "tokenizer.json": "{}"})
    with pytest.raises(GardenerError, match="cannot be loaded"):
        OnnxEmbedder(str(tmp_path))
