"""A definition's guards, its order among others of its name, and later assignments all count."""

from dataclasses import replace

import pytest

from tests.support.anchoring import Project

EITHER = "if WIN:\n    f = 1\nelse:\n    f = 2\n"
GUARDED = "if WIN and fast('io'):\n    def f():\n        return 1\n"
ELIF = "if A:\n    pass\nelif B:\n    pass\nelse:\n    f = 1\n"
ONE, TWO = "int f(void) { return 1; }\n", "int f(void) { return 2; }\n"
IFDEF = f"#ifdef WIN\n{ONE}#else\n{TWO}#endif\n"
IOTA = "package p\n\nconst (\n\ta = iota + 1\n\tb\n\tf\n\tz\n)\n"
CFG = "#[cfg(unix)]\nmod m {\n    fn f() {}\n}\n"
GETTER, SETTER = "get f() { return 1 }\n", "set f(v) { this.v = v }\n"

# The file, the symbol, the code, and what it becomes.
CHANGED = [
    ("a.py", "f", EITHER, "if WIN:\n    f = 2\nelse:\n    f = 1\n"),
    ("a.py", "f", EITHER, EITHER.replace("WIN", "not WIN")),
    ("a.py", "f", GUARDED, GUARDED.replace("and", "or")),
    ("a.py", "f", "def f(): pass\n", "if DEBUG:\n    def f(): pass\n"),
    ("a.py", "f", "if A:\n    f = 1\n", "if A:\n    pass\nelse:\n    f = 1\n"),
    ("a.py", "f", ELIF, ELIF.replace("B", "C")),
    ("a.py", "A.f", "if X:\n  class A:\n    f = 1\n", "if Y:\n  class A:\n    f = 1\n"),
    ("a.py", "f", "try: g()\nexcept A: f = 1\n", "try: g()\nexcept B: f = 1\n"),
    ("a.py", "f", "match a:\n  case 1:\n    f = 1\n", "match a:\n  case 2:\n    f = 1\n"),
    ("a.py", "f", "f = 1\nf = 2\n", "f = 2\nf = 1\n"),
    ("a.py", "f", "def f(a): pass\ndef f(): pass\n", "def f(): pass\ndef f(a): pass\n"),
    ("a.py", "f", "f = 1\n", "f = 1\nf += 2\n"),
    ("a.py", "f", "f = 1\nf += 2\n", "f = 1\nf += 3\n"),
    ("a.py", "f", "f = 1\nif A:\n    f += 2\n", "f = 1\nif B:\n    f += 2\n"),
    ("a.py", "f", "f = 1\n", "f = 1\ndel f\n"),
    ("a.py", "A.f", "class A:\n    f = 1\n", "class A:\n    f = 1\nA.f = 2\n"),
    ("a.js", "f", "let f = 1\n", "let f = 1\nf = 2\n"),
    ("a.js", "f", "let f = 1\n", "let f = 1\nif (a) { f++ }\n"),
    ("a.js", "f", "if (a) { function f() {} }\n", "if (!a) { function f() {} }\n"),
    ("a.rb", "F", "if a\n  F = 1\nend\n", "unless a\n  F = 1\nend\n"),
    ("a.rb", "F", "F = 1\n", "F = 1\nF += 2\n"),
    ("A.java", "A.f", "class A { static int f; }", "class A { static int f; static { f = 2; } }"),
    ("a.c", "f", IFDEF, f"#ifdef WIN\n{TWO}#else\n{ONE}#endif\n"),
    ("a.cpp", "f", IFDEF, IFDEF.replace("ifdef", "ifndef")),
    ("a.c", "F", "#if V > 1\n#define F 1\n#endif\n", "#if V > 2\n#define F 1\n#endif\n"),
    ("a.h", "F", "#ifndef F\n#define F 1\n#endif\n", "#define F 1\n"),
    ("a.cs", "A", "#if X\nclass A {}\n#endif\n", "#if !X\nclass A {}\n#endif\n"),
    ("a.rs", "m.f", CFG, CFG.replace("unix", "not(unix)")),
    ("a.go", "f", IOTA, IOTA.replace("\tb\n", "")),
    ("a.go", "f", IOTA, IOTA.replace("+ 1", "+ 2")),
    ("a.go", "a", IOTA, IOTA.replace("(\n", "(\n\t_ = 0\n")),
]
SAME = [
    ("a.py", "f", EITHER, f"import os\n{EITHER}g = f + 1\n"),
    ("a.py", "f", GUARDED, 'if (\n  WIN  # why\n  and fast("io")\n):\n  def f(): return 1\n'),
    ("a.py", "f", GUARDED, f"{GUARDED}    g = 2\nelif MAC:\n    g = 3\n"),
    ("a.py", "f", "f = 1\nf += 0x10\n", "f = 1\n\nf+=16  # more\n"),
    ("a.py", "f", "f = 1\n", "f = 1\ndef g():\n    f = 2\n    f += 1\na.f = h(f=3)\n"),
    ("a.js", "f", "let f = 1;\nf += g('a');\n", 'let f = 1\nf += g(\n"a",\n)\n'),
    ("a.js", "A.f", f"class A {{\n{GETTER}{SETTER}}}", f"class A {{\n{SETTER}{GETTER}}}"),
    ("a.cpp", "f", f"{ONE}int f(int a) {{}}\n", f"int f(int a) {{}}\n{ONE}"),
    ("a.c", "f", IFDEF, IFDEF.replace("#", "#  ").replace("{ ", "{\n")),
    ("a.c", "f", ONE, f"/*\n#if A\n*/\n#if B\n#else\n#endif\n{ONE}"),
    ("a.h", "f", f"#ifndef A_H\n#define A_H\n{ONE}#endif\n", f"#pragma once\n{ONE}"),
    ("a.rs", "m.f", CFG, f"#[allow(unused)]\n{CFG}".replace("(unix)", "( unix )")),
    ("a.go", "f", IOTA, IOTA.replace("\tz\n", "\ty\n\tz\n").replace("iota + 1", "iota+1 // c")),
    ("a.go", "f", "package p\nconst (\nf = 1\n)\n", "package p\nconst (\na = 2\nf = 1\n)\n"),
]


@pytest.mark.parametrize(("path", "name", "old", "new"), CHANGED)
def test_what_decides_a_names_meaning_counts(tmp_path, path, name, old, new):
    project = Project(tmp_path, {path: old})
    evidence = project.cite(f"{path}::{name}")
    project.write({path: new})
    verdict = project.verdict(evidence)
    assert verdict.freshness == "changed"
    assert project.checker.explain(project.checkout, evidence, verdict).diff


@pytest.mark.parametrize(("path", "name", "old", "new"), SAME)
def test_layout_and_neighbours_do_not_count_with_or_without_a_record(
    tmp_path, path, name, old, new
):
    project = Project(tmp_path, {path: old})
    evidence = project.cite(f"{path}::{name}")
    project.write({path: new})
    assert project.verdict(evidence).freshness == "fresh"
    assert project.verdict(replace(evidence, surroundings=None)).freshness == "fresh"


@pytest.mark.parametrize(
    ("path", "name", "old", "new"), [case for case in CHANGED if case[2] in (EITHER, IFDEF)][::2]
)
def test_evidence_without_surroundings_still_has_an_order(tmp_path, path, name, old, new):
    project = Project(tmp_path, {path: old})
    evidence = replace(project.cite(f"{path}::{name}"), surroundings=None)
    project.write({path: new})
    assert project.verdict(evidence).freshness == "changed"


def test_a_changed_guard_shows_in_the_diff_and_in_what_was_seen(tmp_path):
    project = Project(tmp_path, {"a.py": EITHER})
    evidence = project.cite("a.py::f")
    project.edit("a.py", "WIN", "MAC")
    first = project.verdict(evidence)
    assert "-[if WIN]\n+[if MAC]" in project.checker.explain(project.checkout, evidence, first).diff
    project.edit("a.py", "MAC", "BSD")
    assert project.verdict(evidence).seen != first.seen


def test_a_half_written_guard_is_unknown(tmp_path):
    project = Project(tmp_path, {"a.py": GUARDED})
    evidence = project.cite("a.py::f")
    project.edit("a.py", "fast('io')", "")
    assert project.verdict(evidence).freshness == "unknown"


def test_a_secret_in_a_guard_is_masked_and_still_counts(tmp_path):
    project = Project(tmp_path, {"a.py": 'if login(password="hunter2-Zq8"):\n    f = 1\n'})
    evidence = project.cite("a.py::f")
    assert "MASKED_" in evidence.surroundings
    assert "hunter" not in str(evidence)
    project.edit("a.py", "if", "# why\nif")
    assert project.verdict(evidence).freshness == "fresh"
    project.edit("a.py", "hunter2", "hunter3")
    assert project.verdict(evidence).freshness == "changed"
