"""Every attribute of a memory has a stored name. `test_home.py` holds the names to a release's."""

import json
from dataclasses import MISSING, fields, is_dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import select

from brains.anchors.evidence import Evidence
from brains.claims.model import Claim
from brains.files.roots import Place
from brains.ledger.tables import evidence
from brains.memory import codec
from brains.memory.model import Citation, Judgement, MemoryLink, Proposal, Record, Revision
from brains.memory.transfer import archive
from tests.support.memories import PERSON, Clock, World

WHEN = datetime(2030, 1, 31, tzinfo=UTC)
CHECKS = ("safety", "quality", "time", "consistency")
STORED_EVIDENCE = {
    "ref": "net.py::fetch",
    "form": "symbol",
    "given": True,
    "root": "api",
    "path": "net.py",
    "symbol": "fetch",
    "start_line": 1,
    "end_line": 2,
    "text": "t",
    "before": "b",
    "after": "a",
    "file_digest": "f1",
    "flawed": True,
    "commit": "c0",
    "clone": "k",
    "twins": ("old.py",),
    "surroundings": "[]",
}
EVIDENCE = Evidence(**{codec.EVIDENCE[name]: value for name, value in STORED_EVIDENCE.items()})
CLAIM = Claim(
    kind="place",
    test="inside",
    quote="retries",
    starts=(9,),
    subject="retries",
    stated=("net.py",),
    within=Place("api", "net.py", "fetch"),
    absent=True,
    place=Place(None, "net.py"),
    line=2,
    digests=((Place(None, "net.py"), "f1"),),
    fingerprint="p",
    commit="c0",
    clone="k",
)
FIRST = Revision(
    number=1,
    text="Fetching retries.",
    digest="d" * 64,
    author="ann",
    recorded_at=WHEN,
    judgements=tuple(Judgement(check, "approve", f"No fault of {check}.") for check in CHECKS),
    citations=(Citation((EVIDENCE,), waived=True),),
    claims=((), (CLAIM,)),
)
RECORD = Record(
    id="m_1",
    project_id="",
    scope="project",
    kind="fact",
    status="pending",
    owner="ann",
    by_person=True,
    authority=4,
    recorded_at=WHEN,
    updated_at=WHEN,
    revisions=(FIRST, replace(FIRST, number=2, corrects=1, retired_at=WHEN, withdrawn=True)),
    pinned=True,
    approved=True,
    disputed=True,
    served_from=WHEN,
    served_until=WHEN,
    valid_from=WHEN,
    valid_until=WHEN,
    revisit_at=WHEN,
    revisit_on=EVIDENCE,
    supersedes="m_2",
    superseded_by="m_3",
    proposal=Proposal("correct", "m_4", 1),
    retires=True,
    origin="notes",
    wait_reason="It is new.",
    confirmed_by=frozenset({"bob"}),
    doubted_by=frozenset({"cat"}),
    links=frozenset({MemoryLink("m_5", "conflict")}),
)


def at_their_defaults(value):
    """Of a sequence only the last member is looked at."""
    if isinstance(value, tuple | frozenset) and value:
        yield from at_their_defaults(list(value)[-1])
    elif is_dataclass(value):
        for field in fields(value):
            if field.default is not MISSING and getattr(value, field.name) == field.default:
                yield field.name
            yield from at_their_defaults(getattr(value, field.name))


def test_the_example_sets_every_attribute():
    """So a new attribute that the codecs would drop fails the tests below."""
    assert list(at_their_defaults(RECORD)) == ["file", "seq"]  # a note is never stored


def test_the_export_keeps_every_attribute():
    _, line = archive.write([RECORD], [], now=WHEN, complete=True).splitlines()
    [entry] = archive.read_line("file", "file:2", json.loads(line))
    assert entry.content == RECORD


async def test_the_ledger_keeps_every_attribute(tmp_path):
    world = World(tmp_path / "ledger.db", tmp_path, Clock())
    try:
        record = replace(RECORD, project_id=(await world.brain("shop")).project_id, seq=7)
        async with world.ledger.writing(PERSON) as tx:
            await tx.audit("memory.import")
            await codec.store(tx.connection, [(None, record)])
            assert (await codec.changed_after(tx.connection, 0)).records() == [record]
            written = json.loads(await tx.connection.scalar(select(evidence.c.evidence)))
        assert written.items() >= json.loads(json.dumps(STORED_EVIDENCE)).items()
    finally:
        await world.close()
