"""Anchors in each language, and those taken before their file had a grammar."""

import json
from pathlib import Path

import pytest

from brains.anchors.evidence import Evidence
from brains.errors import InvalidInput
from tests.support.anchoring import Project

FIXTURES = Path(__file__).with_name("fixtures")
# Evidence that Gardener 0.1 took, with the verdicts that it gave after each of `EDITS`.
RELEASED = json.loads((FIXTURES / "taken_as_text.json").read_text())
EDITS = {
    "untouched": lambda text: text,
    "shifted": lambda text: text.replace("\n", "\n\n", 1),
    "edited": lambda text: text.replace("30", "45"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_evidence_taken_as_plain_text_keeps_its_verdict(tmp_path, edit):
    project = Project(tmp_path / "shop", {p: EDITS[edit](t) for p, t in RELEASED["files"].items()})
    for anchor in RELEASED["anchors"]:
        evidence = Evidence(**anchor["evidence"], known_copies=tuple(anchor["known_copies"]))
        assert project.verdict(evidence).freshness == anchor["verdicts"][edit], evidence.ref


@pytest.mark.parametrize(
    ("path", "symbol", "code", "laid_out"),
    [
        (
            "a.php",
            "A.f",
            "<?php class A {\nfunction f() { g('a', array(30)); }\n}",
            '<?php\nclass A\n{\n  function f()\n  {\n    g("a", [30,]); // why\n  }\n}',
        ),
        (
            "a.kt",
            "f",
            "\nfun <A, B> f() { g(1, 30); h() }\n",
            "fun <\n  A,\n  B,\n> f() {\n  g(1, 30,) // why\n  h()\n}\n",
        ),
        (
            "a.swift",
            "f",
            "\nfunc f() { g(a: 30); h() }\n",
            "func f() {\n  g(\n a: 30) /* why */\n  h()\n}\n",
        ),
        (
            "a.scala",
            "f",
            "\ndef f = { g(1, 30); h() }\n",
            "def f = {\n  g(1,\n 30) // why\n  h()\n}\n",
        ),
        ("a.sh", "f", "\nf() { g 30 `h`; }\n", "f()\n{\n  # why\n  g \\\n 30 $(h)\n}\n"),
        (
            "a.lua",
            "f",
            "\nfunction f() g{'a', 30} end\n",
            'function f()\n  g({ "a", 30, }) -- why\nend\n',
        ),
        (
            "a.ex",
            "A.f",
            "defmodule A do\ndef f do g 1, 30 end\nend\n",
            'defmodule A do\n  @doc "Why."\n  def f do\n    g(1, 30) # why\n  end\nend\n',
        ),
        (
            "a.zig",
            "f",
            "\nfn f() void { g(1, 30); }\n",
            "fn f() void {\n  // why\n  g(\n 1,\n 30,\n );\n}\n",
        ),
        (
            "a.tf",
            "var.f",
            '\nvariable "f" { default=[1,30] }\n',
            'variable "f" {\n  # why\n  default = [\n 1,\n 30,\n ]\n}\n',
        ),
        (
            "a.vue",
            "f",
            "<b>a</b><script>\nfunction f() { g('a', 30); }\n</script>",
            '<b>\n a\n</b>\n<!-- c -->\n<script>\nfunction f() {\n  g("a", 30) // c\n}\n</script>',
        ),
        (
            "a.astro",
            "f",
            "---\nconst f = g('a', 30);\n---\n<b/>",
            '---\n// why\nconst f = g("a", 30)\n---\n\n<b />',
        ),
        (
            "a.cu",
            "f",
            "\nvoid f() { g<<<1,30>>>(); }\n",
            "void f()\n{\n  g<<<1, 30>>>(); // why\n}\n",
        ),
        (
            "tool",
            "f",
            "#!/usr/bin/python3\ndef f(): g('a', 30)\n",
            '#!/usr/bin/python3\ndef f():\n    g("a", 30)  # why\n',
        ),
    ],
)
def test_layout_flags_nothing_and_an_edit_does(tmp_path, path, symbol, code, laid_out):
    project = Project(tmp_path / "shop", {path: code})
    cited = [project.cite(ref) for ref in (path, f"{path}::{symbol}", f"{path}:2")]
    project.write({path: laid_out})
    assert [project.verdict(each).freshness for each in cited] == ["fresh"] * 3
    project.edit(path, "30", "45")
    assert [project.verdict(each).freshness for each in cited] == ["changed"] * 3


@pytest.mark.parametrize(
    ("path", "code", "ref", "old", "new"),
    [
        ("a.vue", "<b>one</b>\n<script>f()</script>", "", "one", "two"),
        ("a.vue", "<b>one</b>\n<script>f()</script>", ":1", "one", "two"),
        ("a.php", "<b>one</b>\n<?php f();", "", "one", "two"),
        ("a.php", "<?php\nfunction f() {\n  save($a);\n}", ":3", "save", "return save"),
        ("a.php", "<?php f('a\\n');", "", "'a\\n'", '"a\\n"'),
        ("a.php", "<?php [, $a] = f();", "", ", ", ""),
        ("a.sh", "a b\nc\n", "", "b\nc", "b c"),
        ("a.sh", 'a "b c"\n', "", "b c", "b  c"),
        ("a.sh", "a b c\n", "", "b c", "bc"),
        ("a.sh", "cat <<E\n a\nE\n", "", " a", "  a"),
        ("a.sh", "if a; then\n  X=1\nfi\n", "::X", "if a", "if b"),
        ("a.lua", "return (f())", "", "(f())", "f()"),
        ("a.lua", "local X = 1\nX = 2\n", "::X", "2", "3"),
        ("a.kt", "val a = (b + c) * d\n", "", "(b + c)", "b + c"),
        ("a.scala", "def f =\n  if a then\n    b\n    c\n", "", "    c", "  c"),
        ("a.tf", 'a = "b ${c} d"\n', "", " d", "  d"),
        ("a.rs", "cfg_if! { if #[cfg(a)] { fn f() {} } }", "::f", "cfg(a)", "cfg(b)"),
        ("a.h", "UCLASS()\nclass A_API B : C {\n UPROPERTY(d)\n int e;\n};", "::B", "(d)", "(f)"),
    ],
)
def test_a_small_edit_is_a_change(tmp_path, path, code, ref, old, new):
    project = Project(tmp_path / "shop", {path: code})
    evidence = project.cite(path + ref)
    project.edit(path, old, new)
    assert project.verdict(evidence).freshness == "changed"


def test_a_symbol_in_a_language_with_no_grammar_is_refused_as_such(tmp_path):
    project = Project(tmp_path / "shop", {"a.dart": "void run() {}\n"})
    with pytest.raises(InvalidInput, match="no grammar"):
        project.cite("a.dart::run")
    assert project.cite("a.dart:1").text == "void run() {}"
