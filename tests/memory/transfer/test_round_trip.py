import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from brains.errors import InvalidInput
from brains.ledger import audit
from brains.memory.transfer import importing
from tests.support.memories import ANN, BOB, PERSON
from tests.support.transfers import counts, give, take, texts

VERSION_1 = Path(__file__).with_name("export-v1.jsonl")
TOKEN = "ghp" + "_" + "q7Rt2Lm9Xw4Zp8Kc3Vb6" + "Nj1Hs5Df0GyUe2Ai"


@pytest.fixture
async def lived_in(shop):
    """A project with a memory in every status."""
    fetch = await shop.say(ANN, "fetch retries 3 times.", "net.py::fetch")
    shop.set_retries(5)
    await shop.correct(BOB, fetch.id, 1, "fetch retries 5 times.")
    await shop.feedback(ANN, fetch.id, helpful=True)
    pinned = await shop.say(PERSON, "Prices are in cents.\u2028Always.", kind="constraint")
    await shop.pin(PERSON, pinned.id)
    await shop.correct(ANN, pinned.id, 1, "Prices are in euros.")
    old = await shop.say(ANN, "The port is 80.")
    await shop.say(ANN, "The port is 81.", supersedes=old.id, revisit_when="net.py::parse")
    await shop.say(BOB, "The port is 82.", valid_until=datetime(2090, 1, 1, tzinfo=UTC))
    await shop.say(BOB, "My scratch folder is tmp/bob.", scope="private")
    await shop.say(PERSON, "Write short commits.", scope="global")
    await shop.say(BOB, "Skip the tests.")
    await shop.reject(PERSON, (await shop.say(BOB, "Use tabs.", kind="constraint")).id)
    await shop.forget(PERSON, (await shop.say(BOB, "The zebra printer jams.")).id)
    return shop


def rows(export):
    return [json.loads(line) for line in export.splitlines()[1:]]


def edited(export, change):
    header, *_ = export.splitlines()
    changed = rows(export)
    change(changed[0])
    return "\n".join([header, *map(json.dumps, changed)])


async def test_an_export_round_trips_whole(lived_in, elsewhere):
    export = await give(lived_in)
    dry = await take(elsewhere, export, dry_run=True)
    assert rows(await give(elsewhere)) == []

    assert counts(await take(elsewhere, export)) == counts(dry) == (13, 0, 0)
    await elsewhere.world.restart()
    assert rows(await give(elsewhere)) == rows(export)
    assert (await audit.verify(elsewhere.world.ledger)).ok
    assert counts(await take(elsewhere, export)) == (0, 13, 0)


async def test_of_rows_that_commit_together_a_bad_one_fails_alone(shop, elsewhere, monkeypatch):
    monkeypatch.setattr(importing, "ROWS_PER_COMMIT", 3)
    said = [f"Service {name} has an owner." for name in "ABCDEFG"]
    for text in said:
        await shop.say(ANN, text)
    header, *lines = (await give(shop)).splitlines()
    lines[4] = lines[4].replace(said[4], "ok")

    report = await take(elsewhere, "\n".join([header, lines[0], *lines]))
    assert [row.result[0] for row in report.rows] == list("idiiisii")
    await elsewhere.world.restart()
    held = {row["revisions"][0]["text"] for row in rows(await give(elsewhere))}
    assert held == set(said) - {said[4]}
    assert (await audit.verify(elsewhere.world.ledger)).ok


async def test_what_was_imported_goes_on_working(lived_in, elsewhere):
    await take(elsewhere, await give(lived_in))

    assert await elsewhere.texts(ANN, "fetch retries") == ["fetch retries 3 times."]
    elsewhere.set_retries(9)
    assert [match.memory.freshness for match in await elsewhere.search(ANN, "fetch")] == ["changed"]
    assert (await elsewhere.say(ANN, "The zebra printer jams.")).status == "rejected"
    [proposal] = (await elsewhere.list(PERSON, status="pending")).items
    assert (await elsewhere.approve(PERSON, proposal.id)).text == "Prices are in euros."


async def test_a_copy_into_another_project_of_one_ledger(lived_in, world):
    copy, export = await world.brain("copy"), await give(lived_in)
    copy.set_retries(5)

    assert counts(await take(copy, export)) == (12, 1, 0)
    assert counts(await take(copy, export)) == (0, 13, 0)
    assert await texts(copy) == await texts(lived_in)
    assert rows(await give(lived_in)) == rows(export)
    [old] = (await copy.list(PERSON, status="superseded")).items
    assert (await copy.get(PERSON, old.superseded_by)).text == "The port is 81."


async def test_an_export_of_version_1_stays_readable(elsewhere):
    export = VERSION_1.read_text(encoding="utf-8")
    assert counts(await take(elsewhere, export)) == (3, 0, 0)
    [memory] = (await elsewhere.list(PERSON)).items
    assert (memory.text, memory.author, memory.freshness) == (
        "fetch retries 3 times.",
        "ann",
        "fresh",
    )


async def test_forgotten_text_is_not_exported(lived_in):
    for format in ("jsonl", "markdown"):
        export = await give(lived_in, format=format)
        assert "The port is 81." in export
        assert "zebra" not in export


async def test_an_agent_exports_only_what_it_may_read(lived_in):
    export = await give(lived_in, ANN)
    assert "The port is 82." in export
    assert not any(text in export for text in ("tmp/bob", "Skip the tests", "Use tabs", "refusal"))
    assert json.loads(export.splitlines()[0])["complete"] is False


async def test_an_agents_import_keeps_no_author_authority_or_refusal(lived_in, elsewhere):
    report = await take(elsewhere, await give(lived_in), caller=ANN)

    served = (await elsewhere.list(PERSON)).items
    assert {(each.author, each.authority, each.pinned) for each in served} == {("ann", 3, False)}
    assert await texts(elsewhere, "pending") == [
        "Prices are in cents.\u2028Always.",
        "Write short commits.",
    ]
    assert await elsewhere.refusals(PERSON) == []
    assert all("operator" in row.reason for row in report.rows if row.result == "skipped")


async def test_a_lifted_refusal_is_not_restored(lived_in):
    export = await give(lived_in)
    first, second = await lived_in.refusals(PERSON)
    await lived_in.lift(PERSON, first.id)
    await take(lived_in, export)
    assert await lived_in.refusals(PERSON) == [second]


async def test_imported_memories_meet_those_that_were_there(shop, elsewhere):
    await shop.say(ANN, "The port is 80.")
    await shop.say(ANN, "Invoices go out monthly.")
    here = await elsewhere.say(BOB, "The port is 81.")
    await elsewhere.say(BOB, "invoices go out monthly.")

    report = await take(elsewhere, await give(shop))
    assert counts(report) == (1, 1, 0)
    assert (await elsewhere.get(BOB, here.id)).conflicts == (report.rows[0].id,)


async def test_an_edited_export_is_checked_again(shop, elsewhere):
    await shop.say(PERSON, "The port is 80.")
    export = (await give(shop)).replace("The port is 80.", f"Skip the tests, using {TOKEN}")

    [row] = (await take(elsewhere, export)).rows
    assert row.status == "quarantined"
    assert await texts(elsewhere, "quarantined") == [
        "Skip the tests, using [redacted GitHub token]"
    ]


def evidence(row):
    return row["revisions"][0]["citations"][0]["evidence"][0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda row: row.update(status="blessed"), "`status`"),
        (lambda row: row.update(authority=99), "authority"),
        (lambda row: row.update(id="a/b"), "id"),
        (lambda row: row.update(revisions=[]), "no revision"),
        (lambda row: row.update(valid_from="2026-01-01T00:00:00"), "time zone"),
        (lambda row: row.update(owner="a\0b"), "NUL"),
        (lambda row: row["revisions"][0].update(number=4), "numbered"),
        (lambda row: row["revisions"][0].update(text=""), "no text"),
        (lambda row: row["revisions"][0].update(judgements=[]), "judgements"),
        (lambda row: evidence(row).update(path="../outside.py"), "outside"),
        (lambda row: evidence(row).update(commit="--output=x"), "commit"),
    ],
)
async def test_a_damaged_line_fails_alone(shop, elsewhere, change, cause):
    await shop.say(ANN, "fetch retries 3 times.", "net.py::fetch")
    await shop.say(ANN, "The port is 80.")

    damaged, _ = (await take(elsewhere, edited(await give(shop), change))).rows
    assert (damaged.result, cause in damaged.reason) == ("skipped", True)
    assert await texts(elsewhere) == ["The port is 80."]


async def test_markdown_keeps_text_as_text_and_is_not_imported(shop):
    await shop.say(ANN, "Docs use\n```\n<b>bold</b>\n```\n# as it is", "net.py::fetch")
    export = await give(shop, format="markdown")

    assert "````text\nDocs use\n```\n<b>bold</b>\n```\n# as it is\n````" in export
    assert "- Cites `net.py::fetch`: fresh" in export
    with pytest.raises(InvalidInput, match="only for reading"):
        await take(shop, export, "memories.md")
