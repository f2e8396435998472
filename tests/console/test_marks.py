import pytest

from gardener.console import health
from gardener.console.marks import MarkedLine, lines, pieces


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        (
            "30 of 300, 1.30, v30 and 30.5; then 30.",
            ["30"],
            "[30] of 300, 1.30, v30 and 30.5; then [30].",
        ),
        ("waits 30s", ["30"], "waits [30]s"),
        ("load and load_all", ["load", "load_all"], "[load] and [load_all]"),
        ("a.b( axb(", ["a.b("], "[a.b(] axb("),
        ("nothing", [""], "nothing"),
        ("safe\u202egnp.exe\U000e0041", [], "safe[U+202E]gnp.exe[U+E0041]"),
        ("می\u200cخواهم\n\tok", [], "می\u200cخواهم\n\tok"),
    ],
)
def test_whole_words_and_hidden_characters_are_marked(text, words, expected):
    shown = (
        each.text if each.kind == "plain" else f"[{each.text}]" for each in pieces(text, words)
    )
    assert "".join(shown) == expected


def test_a_diff_marks_lost_facts_and_the_new_words_of_edited_lines():
    diff = "@@ -1 +1 @@\n def f():\n-    return 3\n+    return 5\n@@ -9 +9 @@\n+all new\n… 2 more"
    assert lines(diff, ("3",)) == [
        MarkedLine("same", "def f():"),
        MarkedLine("removed", "    return 3", ("3",)),
        MarkedLine("added", "    return 5", {"5"}),
        MarkedLine("gap", ""),
        MarkedLine("added", "all new"),
        MarkedLine("gap", "… 2 more"),
    ]


def test_one_stale_memory_among_thousands_can_be_seen():
    counts = {"fresh": 9999, "moved": 0, "changed": 1}
    fresh, changed = health.shares(counts, list(counts))
    assert changed.width > 1
    assert changed.start == fresh.width
    assert changed.start + changed.width == pytest.approx(100)
