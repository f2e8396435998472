import os
import random
import sqlite3
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from brains.errors import TooLarge
from brains.files.listing import Listing
from brains.files.roots import FileKey, Root, Stat
from brains.index import parsing
from brains.index.content import prepare
from brains.index.embedder import EmbedQueue
from brains.index.index import INDEX_FILE, Index
from brains.index.parsing import Policy, Readers
from brains.index.postings import Postings
from brains.index.scan import FileRecord, ScanBatch, compare, is_racy
from brains.index.snapshot import SearchIndex
from brains.index.terms import TermCounts, count_terms, query_terms, split_identifier
from brains.index.vectors import Vectors
from tests.support import readers as faulty
from tests.support.daemons import WordEmbedder
from tests.support.readings import word_file
from tests.support.repos import write


@pytest.fixture(scope="module")
def readers():
    with closing(Readers()) as readers:
        yield readers


@pytest.fixture
def build(tmp_path, readers):
    opened = []

    def build(files=None, *, name="index", policy=None, readers=readers):
        root = write(tmp_path / "root", files or {})
        opened.append(Index(tmp_path / name, [Root("root", root)], readers, policy))
        opened[-1].ingest()
        return opened[-1]

    yield build
    for index in opened:
        index.close()


def states(index):
    return {key.path: record.state for key, record in index.files.items()}


def reason(index, path):
    return index.files[FileKey("root", path)].reason


def test_each_file_that_is_left_out_says_why(build, tmp_path):
    key = "-----BEGIN " + "PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END " + "PRIVATE KEY-----\n"
    index = build(
        {
            "large.py": "".join(f"def f{n}():\n    return {n}\n" for n in range(8000)),
            "huge.json": "[" + "1," * 2_500_000 + "1]",
            "bundle.js": "var a=1;" * 100_000,
            "picture.py": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
            "server.pem": key,
            "empty.py": "",
            os.fsdecode(b"caf\xe9.py"): "x = 1\n",
        }
    )
    assert [path for path, state in states(index).items() if state == "indexed"] in (
        ["large.py", "empty.py"],
        ["empty.py", "large.py"],
    )
    assert "raise [limits] max_file_bytes" in reason(index, "huge.json")
    assert "minified" in reason(index, "bundle.js")
    assert "binary" in reason(index, "picture.py")
    assert "private key" in reason(index, "server.pem")
    assert "UTF-8" in reason(index, os.fsdecode(b"caf\xe9.py"))


def test_raising_a_limit_reads_the_file_without_an_edit(build):
    files = {"a.py": "x = 1\n" * 100}
    assert states(build(files, policy=Policy(max_file_bytes=100))) == {"a.py": "skipped"}
    assert states(build()) == {"a.py": "indexed"}


def test_too_many_files_are_refused_with_the_remedy(build):
    with pytest.raises(TooLarge, match="more than 2 files"):
        build(dict.fromkeys("abc", ""), policy=Policy(max_files=2))


def test_links_are_not_followed(build, tmp_path):
    write(tmp_path, {"outside/secret.md": "marker", "root/a.md": "inside"})
    (tmp_path / "root/out.md").symlink_to(tmp_path / "outside/secret.md")
    (tmp_path / "root/folder").symlink_to(tmp_path / "outside")
    (tmp_path / "root/dangling").symlink_to(tmp_path / "nowhere")
    assert states(build()) == {"a.md": "indexed"}


@pytest.mark.parametrize(("content", "cause"), [("hang", "timed out"), ("crash", "crashed")])
def test_a_parser_that_hangs_or_crashes_costs_one_file(build, monkeypatch, content, cause):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.setattr(parsing, "prepare", faulty.prepare_or_fail)
    with closing(Readers(parse_timeout_s=3, clock=lambda: 0)) as readers:
        index = build({"a.txt": "fine", "bad.txt": content, "z.txt": "also"}, readers=readers)
        assert states(index) == {"a.txt": "indexed", "bad.txt": "failed", "z.txt": "indexed"}
        assert cause in reason(index, "bad.txt")

        monkeypatch.setattr(parsing, "prepare", prepare)
        index.ingest()
        assert states(index)["bad.txt"] == "failed"
        index.retry_failed()
        index.ingest()
        assert states(index)["bad.txt"] == "indexed"


def test_a_file_that_crashes_its_parser_is_tried_ever_less_often_and_can_heal(build, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.setattr(parsing, "prepare", faulty.prepare_or_fail)
    now = 0
    with closing(Readers(clock=lambda: now)) as readers:
        index = build({"bad.txt": "crash"}, readers=readers)
        for wait_s in (1, 2, 4):
            assert not index.retry_due()
            assert index.retry_in_s == wait_s
            now += wait_s
            assert not index.retry_due()

        monkeypatch.setattr(parsing, "prepare", prepare)
        now += 8
        assert index.retry_due()
        assert (states(index), index.retry_in_s) == ({"bad.txt": "indexed"}, None)


def test_a_batch_does_not_undo_what_was_read_in_the_background_meanwhile(
    build, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    monkeypatch.setattr(parsing, "prepare", faulty.prepare_or_fail)
    now, read = 0, Readers.read
    with closing(Readers(clock=lambda: now)) as readers:
        index = build({"bad.txt": "crash"}, readers=readers)
        write(tmp_path / "root", {"plan.docx": word_file("Launch on Monday")})
        batch = ScanBatch([FileKey("root", "bad.txt"), FileKey("root", "plan.docx")])
        index.apply(batch)
        assert states(index) == {"bad.txt": "failed", "plan.docx": "pending"}

        def after_the_background(*arguments):
            assert index.convert_next()
            assert index.retry_due()
            return read(*arguments)

        monkeypatch.setattr(parsing, "prepare", prepare)
        monkeypatch.setattr(Readers, "read", after_the_background)
        now += 1
        index.apply(batch)
        assert states(index) == {"bad.txt": "indexed", "plan.docx": "indexed"}


def test_a_file_counts_as_indexed_only_once_it_can_be_found(build, tmp_path, monkeypatch):
    index, seen, updated = build({"a.py": "alpha = 1\n"}), [], SearchIndex.updated
    index.snapshot()

    def noting(*arguments):
        seen.append((states(index), index.states["indexed"]))
        return updated(*arguments)

    monkeypatch.setattr(SearchIndex, "updated", noting)
    write(tmp_path / "root", {"b.py": "beta = 1\n"})
    index.ingest()
    assert seen == [({"a.py": "indexed"}, 1)]
    assert index.states["indexed"] == len(index.snapshot().search.numbers) == 2


def test_a_file_as_new_as_its_last_check_is_read_again():
    now, key = time.time_ns(), FileKey("root", "a.py")
    stat = Stat(5, now, now, 1)
    assert is_racy(stat, now + 1000)
    assert not is_racy(stat, now + 3 * 10**9)
    listing = Listing({"a.py": stat}, set(), {})
    for racy in (True, False):
        known = {key: FileRecord("indexed", None, "digest", stat, racy)}
        assert bool(compare("root", [""], listing, known, known).to_read) == racy


def test_a_file_that_cannot_be_examined_is_not_a_deleted_one():
    closed, gone = FileKey("root", "closed/a.py"), FileKey("root", "gone.py")
    known = dict.fromkeys([closed, gone], FileRecord("indexed"))
    changes = compare("root", [""], Listing({}, set(), {"closed": "denied"}), known, known)
    assert (changes.gone, changes.unreadable[closed]) == ({gone}, "denied")


def test_an_edit_that_keeps_size_and_mtime_is_seen(build, tmp_path):
    index = build({"a.py": "alpha = 1\n"})
    file = tmp_path / "root/a.py"
    before = file.stat()
    file.write_text("gamma = 1\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    index.ingest()
    assert index.checkout().defining("gamma") == [FileKey("root", "a.py")]


def test_translations_and_vendored_files_are_found_by_words_and_get_no_vector(build):
    index = build(
        {
            "cart.py": "total = 'basket'\n",
            "locale/de.po": 'msgid "basket"\n',
            "vendor/lib.py": "other = 'basket'\n",
        }
    )
    while index.embed_next(WordEmbedder()):
        pass
    search = index.snapshot().search
    embedded = search.owners[search.vectors.near(WordEmbedder().embed("basket"))]
    assert [search.entries[number].key.path for number in embedded] == ["cart.py"]
    assert index.unembedded(WordEmbedder()) == 0
    assert len(index.checkout().containing("basket")) == 3


def test_the_index_stays_near_the_size_of_a_fresh_one(build, tmp_path):
    def files(round_number):
        body = "".join(f"def f{n}():\n    return 'round {round_number} {{}}'\n" for n in range(40))
        return {f"m{n}.py": body.replace("{}", str(n)) for n in range(100)}

    def embed_and_compact(index):
        while index.embed_next(WordEmbedder()):
            pass
        index.compact()

    index = build(files(0))
    for round_number in range(1, 8):
        if round_number == 2:
            embed_and_compact(index)
        write(tmp_path / "root", files(round_number))
        index.ingest()
    for number in range(50):
        (tmp_path / f"root/m{number}.py").unlink()
    index.ingest()
    embed_and_compact(index)
    embed_and_compact(build(name="fresh"))

    worn, fresh = (tmp_path / name / INDEX_FILE for name in ("index", "fresh"))
    assert worn.stat().st_size <= 2 * fresh.stat().st_size
    assert worn.with_name(f"{INDEX_FILE}-wal").stat().st_size == 0
    with closing(sqlite3.connect(worn)) as database:
        assert database.execute("SELECT count(*) FROM vectors").fetchone() == (50 * 40,)
    assert len(index.snapshot().search.chunks) < 4 * 100 * 40


def test_a_rest_leaves_one_worker_and_not_one_that_read_a_tree(build, tmp_path):
    def workers():
        return set(psutil.Process().children()) - others

    others = set(psutil.Process().children())
    with closing(Readers()) as readers:
        index = build({f"m{n}.py": f"x = {n}\n" for n in range(300)}, readers=readers)
        worn = workers()
        readers.rest()
        (spare,) = workers()
        assert worn
        assert spare not in worn
        write(tmp_path / "root", {"new.py": "y = 1\n"})
        index.ingest()
        readers.rest()
        assert workers() == {spare}
        assert states(index)["new.py"] == "indexed"


def test_scores_depend_only_on_the_documents_that_are_alive():
    chance = random.Random(7)
    vocabulary = [f"word{chr(97 + number)}" for number in range(20)]
    postings, alive = Postings(), {}
    for _ in range(60):
        texts = [" ".join(chance.choices(vocabulary, k=chance.randrange(30))) for _ in range(5)]
        removed = chance.sample(sorted(alive), min(3, len(alive)))
        alive = {slot: text for slot, text in alive.items() if slot not in removed}
        alive |= enumerate(texts, len(postings))
        postings = postings.updated(TermCounts.of(map(count_terms, texts)), removed)
    fresh = Postings().updated(TermCounts.of(map(count_terms, alive.values())))
    terms = query_terms("worda wordk wordt")
    assert np.array_equal(postings.scores(terms)[list(alive)], fresh.scores(terms))
    assert np.count_nonzero(postings.scores(terms)) == np.count_nonzero(fresh.scores(terms)) > 50


def test_similarities_are_cosines_as_the_store_grows():
    matrix = np.random.default_rng(7).integers(-127, 128, (9000, 32), dtype=np.int8)
    vectors = Vectors()
    for start in (0, 4500):
        vectors.add(
            range(start + 1, start + 4501), [row.tobytes() for row in matrix[start:][:4500]]
        )
    units = matrix / np.linalg.norm(matrix.astype(float), axis=1, keepdims=True)
    slots = np.flatnonzero(vectors.held(8800))
    cosines = vectors.cosines_at(matrix[8500], slots)
    assert slots.tolist() == list(range(1, 8800))
    assert np.allclose(cosines, (units @ units[8500])[:8799], atol=1e-5)


@pytest.mark.parametrize(
    ("word", "parts"),
    [
        ("parseHTTPHeader", "parse http header"),
        ("__init__", "init"),
        ("MAX_RETRIES", "max retries"),
        ("sha256", "sha 256"),
        ("URLs", "urls"),
    ],
)
def test_identifiers_are_split(word, parts):
    assert split_identifier(word) == parts.split()


WORDS = {
    "stop.py": ("if the is not None: pass", ["the", "is", "if"]),
    "short.py": ("for i in q: X = 7", ["i", "q", "X", "7"]),
    "dotted.py": ("os.path.join(self._max_retries)", ["os.path.join", "_max_retries", "retries"]),
    "style.css": (".nav-bar { --main-color: $gap }", ["nav-bar", "--main-color", "$gap"]),
    "scripts.md": (
        "größe цена מחיר कीमत 我的user名字很长 ราคาสินค้า",
        ["größe", "цена", "מחיר", "कीमत", "名字", "名", "user名", "สินค้า"],
    ),
    "cut.txt": ("ab;" * 998 + "splitAcrossChunks;" + "cd;" * 100, ["splitAcrossChunks"]),
}


def test_a_word_leads_to_the_files_that_hold_it(build, tmp_path):
    index = build({path: text for path, (text, _) in WORDS.items()})
    checkout = index.checkout()
    for path, (_, words) in WORDS.items():
        for word in words:
            assert checkout.containing(word) == [FileKey("root", path)], word
    assert checkout.containing("absent") == []
    for without_terms in ("_", "<=>", "x" * 300):
        assert len(checkout.containing(without_terms)) == len(WORDS)

    write(tmp_path / "root", {"stop.py": "absent = 1\n"})
    index.ingest()
    assert index.checkout().containing("the") == []
    assert index.checkout().containing("absent") == [FileKey("root", "stop.py")]


def test_a_slot_without_a_vector_has_no_cosine():
    vectors, query = Vectors(), np.array([3, 4], np.int8)
    slots = np.array([5, 0, 2, 900], np.int32)
    assert np.isnan(vectors.cosines_at(query, slots)).all()
    vectors.add([5, 2], [query, np.array([4, -3], np.int8)])
    assert np.allclose(vectors.cosines_at(query, slots), [1, np.nan, 0, np.nan], equal_nan=True)


def test_a_job_that_fails_goes_behind_the_others_of_its_priority():
    queue = EmbedQueue()
    queue.put("later", "later", priority=1)
    queue.put("bad", "bad", texts=3)
    queue.put("good", "good")
    assert len(queue) == 5
    with pytest.raises(ValueError, match="bad"), queue.next() as job:
        raise ValueError(job)
    order = []
    while queue:
        with queue.next() as job:
            order.append(job)
        queue.discard(job, job)
    assert order == ["good", "bad", "later"]
