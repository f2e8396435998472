import pytest

from brains.memory.model import Draft
from brains.memory.transfer.formats import read
from brains.memory.transfer.model import Upload

CLAUDE = """\
---
name: export-plan
description: The CSV export: planned for spring
type: project
---

**Status:** NOT STARTED

- Stream the rows.
"""
BASIC_MEMORY = """\
---
title: Billing
type: note
---
# Billing

## Observations
- [decision] Amounts are whole cents #money
- [risk] Refunds round down

## Relations
- depends_on [[Tax Tables]]
"""


def drafts(name, text):
    found = read(Upload(name, text))[1]
    return [each.content for each in found if isinstance(each.content, Draft)]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "rules.md",
            "# Shop\n## Never do\n- Call the billing API from a migration\n## Do\n- Ask first",
            ["Shop > Never do: Call the billing API from a migration", "Shop > Do: Ask first"],
        ),
        (
            "project_export.md",
            CLAUDE,
            ["The CSV export: planned for spring\n**Status:** NOT STARTED\n\n- Stream the rows."],
        ),
        (
            "MEMORY.md",
            "# Memory\n- [Export](project_export.md) — planned\n- Ann prefers tabs.",
            ["Memory: Ann prefers tabs."],
        ),
        (
            "suggested_commands.md",
            "# Commands\n## Tests\n```sh\nmake test\n```\n## Release\n1. Tag it.\n2. Push it.",
            [
                "Commands > Tests:\n```sh\nmake test\n```",
                "Commands > Release:\n1. Tag it.\n2. Push it.",
            ],
        ),
        (
            "techContext.md",
            "# Stack\n- React\n- Vite\n\n# Export\n**Owner:** Ann\n\n**Status:** off",
            ["Stack: React", "Stack: Vite", "Export: **Owner:** Ann\n\n**Status:** off"],
        ),
        (
            "billing.md",
            BASIC_MEMORY,
            [
                "Billing: Amounts are whole cents #money",
                "Billing: [risk] Refunds round down",
                "Billing: depends on Tax Tables",
            ],
        ),
        (
            "style.mdc",
            "---\ndescription: Style\nglobs: *.ts,*.tsx\nalwaysApply: false\n---\n- Use tabs.",
            ["Style (for *.ts,*.tsx): Use tabs."],
        ),
        (".cursorrules", "Use tabs.\n\nPrefer pnpm.", ["Use tabs.", "Prefer pnpm."]),
    ],
)
def test_a_note_keeps_what_gives_it_its_meaning(name, text, said):
    assert [draft.text for draft in drafts(name, text)] == said


def test_an_observation_names_its_kind():
    assert [each.kind for each in drafts("b.md", BASIC_MEMORY)] == ["decision", "fact", "fact"]


def conflict(ours, theirs):
    return f"<<<<<<< HEAD\n{ours}\n=======\n{theirs}\n>>>>>>> topic\n"


@pytest.mark.parametrize(
    ("middle", "said"),
    [
        (conflict("- Use npm.", "- Use pnpm."), ["Use tabs.", "Use uv.", "CI: It is slow."]),
        (conflict("# Never", "# Always"), ["Use tabs.", "CI: It is slow."]),
    ],
)
def test_a_merge_conflict_fails_alone_with_its_line(middle, said):
    text = f"- Use tabs.\n{middle}- Use uv.\n# CI\nIt is slow."
    assert [draft.text for draft in drafts("a.md", text)] == said
    [failed] = [e for e in read(Upload("a.md", text))[1] if not isinstance(e.content, Draft)]
    assert (failed.where, failed.content.reason) == ("a.md:2", "It has merge conflict markers.")
