"""Vectors and conversions, which follow behind the barrier."""

import threading

import psutil
import pytest

from brains.errors import Unavailable
from brains.index.index import Index
from brains.recall import recall
from tests.support.daemons import WordEmbedder, until
from tests.support.readings import word_file
from tests.support.repos import commit, git, make_repo, write


def functions(prefix, count):
    return {f"{prefix}{n}.py": f"def {prefix}_{n}():\n    return {n}\n" for n in range(count)}


async def embedded(garden, name="shop"):
    async def done():
        status = await garden.status(name)
        return status["unembedded"] == 0 and status["state"] == "watching"

    await garden.recall(name, "barrier")
    await until(done)


def passages(embedder):
    return [text for text in embedder.texts if text != "barrier"]


async def test_every_way_in_gets_vectors_and_nothing_is_embedded_twice(garden, tmp_path):
    repo, model = make_repo(tmp_path / "shop", functions("shared", 20)), WordEmbedder()
    git(repo, "checkout", "-qb", "feat")
    commit(repo, {"merged.md": "Arrived by merge.\n"})
    git(repo, "checkout", "-q", "main")
    await garden.start(embedder=model)
    await garden.add("shop", repo)
    await embedded(garden)
    write(repo, {"written.md": "Arrived on disk.\n"})
    git(repo, "merge", "-q", "feat")
    await garden.remember("shop", "Arrived by a call to the tool.")
    await embedded(garden)
    await until(lambda: any("call to the tool" in text for text in model.texts))
    await garden.stop()

    write(repo, {"stopped.md": "Arrived while stopped.\n"})
    await garden.start(embedder=model)
    await embedded(garden)
    assert len(passages(model)) == len(set(passages(model))) == 24


async def test_source_is_embedded_before_documents_and_tests(garden, tmp_path):
    files = {"tests/test_a.py": "third = 3\n", "a.py": "first = 1\n", "guide.md": "second\n"}
    model = WordEmbedder()
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", files))
    await garden.stop()
    garden.home.settings.write_text(garden.home.settings.read_text().replace("false", "true"))
    await garden.start(embedder=model)
    await embedded(garden)
    order = [word for text in model.texts for word in ("first", "second", "third") if word in text]
    assert order == ["first", "second", "third"]


async def test_a_new_model_replaces_the_vectors_whatever_its_width(garden, tmp_path):
    repo = make_repo(tmp_path / "shop", functions("f", 10))
    for model in (WordEmbedder("a", 8), WordEmbedder("b", 16), WordEmbedder("c", 16)):
        await garden.start(embedder=model)
        if model.identity == "a":
            await garden.add("shop", repo)
            await garden.remember("shop", "Deploys happen on Fridays.")
        assert await garden.finds("shop", "f_3") == ["f3.py"]
        assert (await garden.recall("shop", "Friday deploys"))["hits"][0]["source"] == "memory"
        await embedded(garden)
        assert sum("return" in text for text in model.texts) == 10
        await garden.stop()


async def test_interrupted_embedding_resumes_where_it_was(garden, tmp_path):
    class Interrupted(WordEmbedder):
        def embed(self, text):
            if len(self.texts) == 60:
                raise RuntimeError("stopped here")
            return super().embed(text)

    first, second = Interrupted(), WordEmbedder()
    await garden.start(embedder=first)
    await garden.add("shop", make_repo(tmp_path / "shop", functions("f", 100)))
    await until(lambda: len(first.texts) == 60)
    answer = await garden.recall("shop", "f_3")
    assert answer["hits"][0]["symbol"] == "f_3"
    assert "keywords only: the model failed" in answer["notes"][-1]
    await garden.stop()
    await garden.start(embedder=second)
    await embedded(garden)
    assert len(passages(second)) == 40


async def test_without_its_model_it_ranks_by_keywords_says_so_and_backfills(garden, tmp_path):
    await garden.start(embedder=WordEmbedder())
    await garden.stop()
    models = [WordEmbedder(), None]

    def load(_):
        if models[-1] is None:
            raise Unavailable("The download was cut short.")
        return models[-1]

    await garden.start(load_model=load)
    await garden.add("shop", make_repo(tmp_path / "shop", functions("f", 3)))
    await until(lambda: "cut short" in garden.daemon.services.without_model)
    answer = await garden.recall("shop", "f_1")
    assert answer["hits"][0]["symbol"] == "f_1"
    assert "keywords only" in answer["notes"][0]
    assert (await garden.status("shop"))["unembedded"] is None

    models.pop()
    await embedded(garden)
    assert (await garden.recall("shop", "f_1"))["notes"] == []


@pytest.fixture
def converting(monkeypatch):
    """Conversions wait while this is clear."""
    go, convert = threading.Event(), Index.convert_next
    go.set()
    monkeypatch.setattr(Index, "convert_next", lambda self: go.wait() and convert(self))
    yield go
    go.set()


async def test_a_slow_conversion_delays_no_code_and_serves_no_old_text(
    garden, tmp_path, converting
):
    repo = make_repo(tmp_path / "shop", {"plan.docx": word_file("Launch on Monday")})
    write(repo, {"~$plan.docx": b"lock", "broken.docx": b"PK\x03\x04 damaged"})
    await garden.start()
    await garden.add("shop", repo)
    assert await until(lambda: garden.finds("shop", "Monday")) == ["plan.docx"]
    await until(lambda: garden.supervisor("shop").live.index.states["failed"])

    converting.clear()
    write(repo, {"plan.docx": word_file("Launch on Tuesday"), "a.py": "def launch(): ...\n"})
    answer = await garden.recall("shop", "launch")
    assert [hit["path"] for hit in answer["hits"]] == ["a.py"]
    assert answer["up_to_date"]
    assert any("being converted" in note for note in answer["notes"])
    assert (await garden.status("shop"))["pending_documents"] == 1

    converting.set()
    assert await until(lambda: garden.finds("shop", "Tuesday")) == ["plan.docx"]
    files = (await garden.call("GET", "/v1/brains/shop/files"))["files"]
    assert {file["path"]: file["state"] for file in files} == {
        "a.py": "indexed",
        "broken.docx": "failed",
        "plan.docx": "indexed",
    }


async def test_a_document_converted_during_a_search_is_said_to_be_left_out(
    garden, tmp_path, converting, monkeypatch
):
    files = {"plan.docx": word_file("Launch on Monday"), "a.py": "def launch(): ...\n"}
    converting.clear()
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", files))
    index, search = garden.supervisor("shop").live.index, recall.search_files

    def convert_first(*arguments):
        converting.set()
        index.convert_next()
        return search(*arguments)

    monkeypatch.setattr(recall, "search_files", convert_first)
    answer = await garden.recall("shop", "launch")
    assert [hit["path"] for hit in answer["hits"]] == ["a.py"]
    assert "being converted, and left out: 1." in str(answer["notes"])
    assert await garden.finds("shop", "Monday") == ["plan.docx"]


async def test_the_documents_switch_acts_at_once(garden, tmp_path):
    repo = make_repo(tmp_path / "shop", {"guide.md": "# Launch\n", "a.py": "Launch = 1\n"})
    await garden.start()
    await garden.add("shop", repo, documents=False)
    assert await garden.finds("shop", "Launch") == ["a.py"]
    await garden.call("PATCH", "/v1/brains/shop", {"documents": True})
    assert await garden.finds("shop", "Launch") == ["a.py", "guide.md"]


async def test_a_long_silence_ends_the_last_worker_and_a_read_readies_one(
    garden, tmp_path, advance
):
    async def after(seconds, workers):
        await advance(seconds)
        return len(set(psutil.Process().children()) - others) == workers

    garden.own_workers = True
    others = set(psutil.Process().children())
    await garden.start()
    await garden.add("shop", make_repo(tmp_path / "shop", functions("pay", 3)))
    await until(lambda: after(60, workers=0))
    assert await garden.finds("shop", "pay_1") == ["pay1.py"]
    await until(lambda: after(0.1, workers=1))
