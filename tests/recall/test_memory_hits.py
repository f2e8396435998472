"""Which memories a recall gives: under filters, and by id."""

import copy
import json
from dataclasses import asdict, replace

import pytest

from brains.blocks.store import put_block, ratify_block
from brains.context import Context, OpenBrain
from brains.files.roots import named_roots
from brains.index.index import Index
from brains.ledger.ledger import Ledger
from brains.memory.model import Draft
from brains.memory.writes import remember, supersede
from brains.project_link import ProjectLink
from brains.recall.answer import Question
from brains.recall.recall import recall
from brains.services import Services
from tests.support.memories import ANN, BOB, FETCH, OTHER, PERSON
from tests.support.repos import write

FAINT = "The nightly job that sends invoices to the bank may hit a timeout"


@pytest.fixture
async def look(tmp_path):
    """A function that gives a person's context in a brain of two roots, as the files are now."""
    shop = write(tmp_path / "shop", {"net.py": FETCH + OTHER, "billing/pay.py": "RATE = 2\n"})
    tools = write(tmp_path / "tools", {"deploy/run.py": "def run():\n    return 1\n"})
    services = Services(Ledger(tmp_path / "ledger.db"), tmp_path / "indexes", "test")
    index = Index(services.indexes / "shop", named_roots([shop, tools]), services.readers)
    brain = OpenBrain(services, ProjectLink(services, "shop", shop, None), index)
    yield lambda: Context(brain, index.checkout(index.ingest()), PERSON)
    index.close()
    await services.close()


async def memories(context, query, **options):
    answer = await recall(context, Question(query, sources=["memory"], **options))
    return [hit.text for hit in answer.hits]


async def test_filters_apply_before_the_limit(look, tmp_path):
    context = look()
    await put_block(context, "billing", store_version=0, purpose="Money.", paths=["billing/"])
    await ratify_block(context, "billing", store_version=1)
    await remember(context, Draft(FAINT, anchors=["net.py::parse"]))
    for number in range(12):
        await remember(context, Draft(f"Timeout {number} is logged", anchors=["net.py::fetch"]))
    await remember(context, Draft(f"{FAINT} on Mondays", anchors=["billing/pay.py"]))
    assert not any(text.startswith(FAINT) for text in await memories(context, "timeout"))
    filters = [{"block": "billing"}, {"paths": ["billing"]}]
    for only in filters:
        assert await memories(context, "timeout", **only) == [f"{FAINT} on Mondays"]

    # Now any memory of net.py may have moved, and more of them than one round of candidates holds.
    write(tmp_path / "shop", {"net.py": FETCH, "billing/text.py": OTHER})
    for only in filters:
        assert FAINT in await memories(look(), "timeout", limit=2, **only)


async def test_a_path_finds_memories_in_every_root(look):
    context = look()
    await remember(context, Draft("Deploys wait", anchors=["@tools/deploy/run.py"]))
    await remember(context, Draft("Deploys are billed", anchors=["billing/pay.py"]))
    for path in ("deploy", "deploy/*.py", "@tools/deploy/run.py"):
        assert await memories(context, "deploys", paths=[path]) == ["Deploys wait"]
    assert await memories(context, "deploys", paths=["@shop/deploy"]) == []


async def test_an_id_gives_that_memory_with_what_changed(look, tmp_path):
    old = await remember(look(), Draft("A fetch is tried 3 times", anchors=["net.py::fetch"]))
    write(tmp_path / "shop", {"net.py": FETCH.replace("3", "5"), "notes.md": f"See {old.id}\n"})
    context = look()
    answer = await recall(context, Question(f" {old.id} "))
    [hit] = answer.hits
    assert (hit.id, hit.freshness, answer.notes) == (old.id, "changed", [])
    assert "retries=5" in hit.anchors[0].diff
    [hit] = (await recall(context, Question(old.id, sources=["document"]))).hits
    assert hit.path == "notes.md"

    new = await remember(context, Draft("Fetching is retried five times"))
    await supersede(context, old.id, by=new.id)
    answer = await recall(context, Question(old.id))
    assert answer.memory.status == "superseded"
    assert answer.notes == [f"{old.id} is superseded, not active."]

    private = await remember(replace(context, caller=ANN), Draft("I use vim", scope="private"))
    for reader, found in ((ANN, ["I use vim"]), (BOB, [])):
        assert await memories(replace(context, caller=reader), private.id) == found


async def test_a_note_is_a_string_with_a_code(look):
    answer = await recall(look(), Question("fetch"))
    assert json.dumps(asdict(answer)["notes"]) == '["Ranked by keywords only: no model is loaded."]'
    assert copy.deepcopy(answer).noted("keywords_only")
    assert not answer.noted("memory_unavailable", "budget")


async def test_beside_files_a_memory_must_be_about_the_query(look):
    about = "A fetch that hits its timeout is retried"
    for text in (about, FAINT):
        await remember(look(), Draft(text))
    query = "is a fetch retried after a timeout"
    assert await memories(look(), query) == [about, FAINT]
    hits = (await recall(look(), Question(query))).hits
    assert [hit.text for hit in hits if hit.id] == [about]
    assert "fetch" in [hit.symbol for hit in hits]
