import json
from datetime import UTC, datetime

import pytest

from brains.errors import InvalidInput
from brains.files.text import decode
from brains.memory.model import Draft
from brains.memory.transfer.formats import read
from brains.memory.transfer.model import Upload

PLUR = """\
engrams:
  - id: ENG-2026-0301-001
    status: active
    type: architectural
    scope: project:shop
    statement: >-
      Prices are kept in cents,
      as the café asked.
    contraindications: [the legacy feed]
    knowledge_anchors: [{path: net.py}]
    temporal: {learned_at: 2026-03-01, valid_until: "2090-06-30"}
  - {id: ENG-2, status: retired, statement: Prices are floats.}
  - {id: ENG-3, status: candidate, statement: no}
  - {id: ENG-4, statement: null}
  - {id: ENG-5, statement: Sales end., temporal: {valid_until: 01/02/2027}}
"""
MEM0 = {
    "results": [
        {
            "id": "a1",
            "memory": "Likes café",
            "created_at": "2025-09-14T12:00:00-07:00",
            "user_id": "u",
        },
        {"id": "a2", "memory": "Ships weekly", "created_at": "last week"},
        {"id": "a3"},
    ],
    "relations": [{"source": "ana", "relationship": "works_on", "target": "shop"}],
}
GRAPH = """\
{"type":"entity","name":"Café","entityType":"app","observations":["On port 80","Café is new",""]}
{"type":"entity","name":"Till","entityType":"service","observations":[]}

{"type":"entity","name":
{"type":"relation","from":"Café","to":"Till","relationType":"depends_on"}
"""
NOTE = """\
---
date: 2026-02-03
kind: decision
---
# Café

We bill in cents,
never in floats.

**Why:** rounding.

## Deploys

- Deploy on Mondays
  - never after four
- [Runbook](runbook.md)

To release:

1. Tag it.
2. Push it.

```sh
make release

make announce
```

<!-- private -->
"""
SAMPLES = {
    "engrams.yaml": PLUR,
    "export.json": json.dumps(MEM0, indent=2, ensure_ascii=False),
    "memory.jsonl": GRAPH,
    "note.md": NOTE,
}


def entries(name, text=None, format=None):
    return read(Upload(name, SAMPLES[name] if text is None else text), format)[1]


def said(found):
    return [e.content.text if isinstance(e.content, Draft) else e.content.reason for e in found]


def test_plur():
    found = entries("engrams.yaml")
    assert found[0].content == Draft(
        "Prices are kept in cents, as the café asked.\nDoes not apply: the legacy feed",
        kind="decision",
        anchors=["net.py"],
        valid_until=datetime(2090, 7, 1, tzinfo=UTC),
        origin="PLUR: engrams.yaml, ENG-2026-0301-001, project:shop",
        recorded_at=datetime(2026, 3, 1, tzinfo=UTC),
    )
    assert said(found[1:]) == [
        "It was retired in PLUR.",
        "no",
        "It has no `statement`.",
        "`valid_until` is not a date such as 2030-01-31.",
    ]
    assert found[2].content.hold
    assert found[4].where == "engrams.yaml, item 5 (ENG-5)"


def test_mem0():
    found = entries("export.json")
    assert said(found) == ["Likes café", "Ships weekly", "It has no `memory`.", "ana works on shop"]
    assert found[0].content.recorded_at == datetime(2025, 9, 14, 19, tzinfo=UTC)
    assert found[0].content.origin == "mem0: export.json, a1, user_id u"
    assert "`created_at`" in found[1].remark


@pytest.mark.parametrize(
    "text",
    [
        '[{"memory": "Likes tea"}]',
        '{"memory": "Likes tea"}\n',
        '{"memories": [{"content": "Likes tea", "user_id": "u", "created_at": 1757851200}]}',
    ],
)
def test_mem0_in_its_other_shapes(text):
    assert said(entries("x", text)) == ["Likes tea"]


def test_mem0_s_javascript_spelling_of_a_date():
    [entry] = entries("x", '[{"memory": "Likes tea", "createdAt": "2025-09-14T19:00:00.000Z"}]')
    assert entry.content.recorded_at == datetime(2025, 9, 14, 19, tzinfo=UTC)


def test_the_mcp_graph_and_a_broken_line_in_it():
    found = entries("memory.jsonl")
    assert said(found) == [
        "Café: On port 80",
        "Café is new",
        "It is empty, or not text.",
        "The entity has no observations.",
        "The JSON is broken at column 25.",
        "Café depends on Till",
    ]
    assert found[4].where == "memory.jsonl:4"


def test_a_note_is_split_where_its_parts_stand_alone():
    found = entries("note.md")
    assert said(found) == [
        "Café: We bill in cents,\nnever in floats.\n\n**Why:** rounding.",
        "Café > Deploys: Deploy on Mondays\n- never after four",
        "It is only a link, a comment or markup.",
        "Café > Deploys: To release:\n\n1. Tag it.\n2. Push it.\n\n"
        "```sh\nmake release\n\nmake announce\n```",
        "It is only a link, a comment or markup.",
    ]
    assert [entry.where for entry in found[:2]] == ["note.md:7", "note.md:14"]
    draft = found[1].content
    assert (draft.kind, draft.origin) == ("decision", "notes: note.md, Deploys")
    assert draft.recorded_at == datetime(2026, 2, 3, tzinfo=UTC)


def test_broken_front_matter_costs_only_itself():
    saved = datetime(2026, 1, 1, tzinfo=UTC)
    _, [entry] = read(Upload("A.MD", "---\ntitle: a: [b\n---\nUse uv.", saved))
    assert (entry.content.text, entry.content.recorded_at) == ("Use uv.", saved)
    assert "front matter" in entry.remark


@pytest.mark.parametrize(
    ("name", "format"), [("engrams.yaml", "plur"), ("export.json", "mem0"), ("memory.jsonl", "mcp")]
)
def test_the_contents_tell_the_format(name, format):
    assert read(Upload("backup.txt", SAMPLES[name]))[0] == format


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_the_same(name, encoding):
    saved = SAMPLES[name].replace("\n", "\r\n").encode(encoding)
    assert entries(name, decode(saved)) == entries(name) != []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,fact\nana,likes tea\n", "not one that Gardener knows"),
        ('{"dependencies": {}}', "not one that Gardener knows"),
        (SAMPLES["export.json"][:-30], "JSON is broken at line"),
        ("engrams:\n  - statement: [a\n", "YAML is broken at line 3"),
        (" \n", "empty"),
        ("// from mem0\n" + SAMPLES["export.json"], "JSON is broken at line 1,"),
        ("[" * 100_000, "nested too deeply"),
        ('{"format": "gardener-export", "version": 2, "exported_at": ""}', "version 2"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_cannot_be_read_says_why(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        entries("x", text)
