from textwrap import indent

import pytest

from brains.anchors.capture import capture_targets
from brains.anchors.evidence import Verdict, worst
from brains.anchors.references import Target
from brains.files.checkout import Unchecked
from brains.files.roots import FileKey, Place
from tests.support.anchoring import PARSE, RETRY, Project

NET = f"{RETRY}\n\n{PARSE}"
EDITED = RETRY.replace("attempts=3", "attempts=5")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"src/net.py": NET, "src/other.py": "x = 1\n"})


@pytest.fixture
def retry(project):
    return project.cite("src/net.py::retry")


def test_a_text_takes_its_worst_anchor():
    assert worst([]) == "unanchored"
    assert worst(map(Verdict, ["fresh", "unknown", "moved"])) == "unknown"
    assert worst(map(Verdict, ["changed", "missing", "unknown"])) == "missing"


def test_layout_and_neighbours_do_not_count(project, retry):
    relaid = RETRY.replace("(timeout=30)", "(  # slow\n  timeout=30,\n)").replace('"', "'")
    project.write({"src/net.py": f"import os\n\n{relaid}"})
    verdict = project.verdict(retry)
    assert (verdict.freshness, verdict.start_line, verdict.end_line) == ("fresh", 3, 11)


def test_semicolons_between_generic_call_signatures_do_not_count(project):
    code = "interface Box {\n  // one\n  <T>(a: T): T@\n  // two\n  <T>(a: T, b: T): T[]@\n}\n"
    project.write({"box.ts": code.replace("@", "")})
    evidence = project.cite("box.ts::Box")
    project.write({"box.ts": code.replace("@", ";")})
    assert project.verdict(evidence).freshness == "fresh"
    project.write({"box.ts": code.replace("@", "").replace("b: T", "b: U")})
    assert project.verdict(evidence).freshness == "changed"


def test_an_edit_is_flagged_until_it_is_undone(project, retry):
    project.edit("src/net.py", "attempts=3", "attempts=5")
    assert project.outcome(retry) == ("changed", "src/net.py::retry")
    project.write({"src/net.py": NET})
    assert project.outcome(retry) == ("fresh", "src/net.py::retry")


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("Tries 3 times, for 30s each, with backoff_delay", ("backoff_delay", "3")),
        ("Each attempt may take 30 seconds", ()),
        ("See src/net.py:3 or line 3; it raises `GaveUp` after 7 days", ()),
    ],
)
def test_lost_lists_what_the_text_states_and_the_code_dropped(project, retry, text, lost):
    project.write({"src/net.py": EDITED.replace("backoff_delay", "sleep")})
    assert project.verdict(retry, text).lost == lost


def test_seen_follows_the_code_and_not_its_layout(project, retry):
    seen = []
    for code in (EDITED, f"# note\n{EDITED}", EDITED.replace("30", "31")):
        project.write({"src/net.py": code})
        seen.append(project.verdict(retry).seen)
    assert seen[0] == seen[1] != seen[2]


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"src/other.py": RETRY}, ("moved", "src/other.py::retry")),
        ({"src/other.py": EDITED}, ("changed", "src/other.py::retry")),
        ({"a.py": RETRY, "b.py": EDITED}, ("moved", "a.py::retry")),
        ({"a.py": RETRY, "b.py": RETRY}, ("missing", None)),
        ({"a.py": EDITED, "b.py": EDITED}, ("missing", None)),
        ({"a.py": "def retry(job):\n    queue.push(job.id)\n"}, ("missing", None)),
        ({"src/net.py": RETRY.replace("retry", "again")}, ("changed", "src/net.py::again")),
        ({"a.py": "class A:\n" + indent(RETRY, "    ")}, ("changed", "a.py::A.retry")),
        ({}, ("missing", None)),
    ],
)
def test_where_a_symbol_went(project, retry, files, outcome):
    project.write({"src/net.py": PARSE} | files)
    assert project.outcome(retry) == outcome


def test_a_rename_gives_the_new_name_and_loses_the_old(project, retry):
    project.move("src/net.py", "lib/net.py")
    project.edit("lib/net.py", "def retry", "def again")
    verdict = project.verdict(retry, "Use `retry`")
    assert (verdict.reason, verdict.lost) == ("renamed to again in lib/net.py", ("retry",))


@pytest.mark.parametrize(
    "lookalike",
    [
        {"old/net.py": RETRY},
        {"old/copy.py": EDITED},
        {"old/net.py": RETRY.replace("retry", "again")},
        {"old/copy.py": "class A:\n" + indent(RETRY, "    ")},
    ],
)
def test_a_lookalike_that_existed_is_never_the_destination(project, lookalike):
    project.write(lookalike)
    evidence = project.cite("src/net.py::retry")
    project.delete("src/net.py")
    assert project.outcome(evidence) == ("missing", None)
    project.write({"new.py": RETRY})
    assert project.outcome(evidence) == ("moved", "new.py::retry")


def test_a_similar_neighbour_is_not_a_rename(project):
    sibling = EDITED.replace("retry", "retry_more")
    project.write({"src/net.py": RETRY + sibling})
    evidence = project.cite("src/net.py::retry")
    project.write({"src/net.py": sibling})
    assert project.outcome(evidence) == ("missing", None)


@pytest.mark.parametrize("path", ["src/net.py", "lib/net.py"])
def test_a_neighbour_that_took_over_the_body_is_not_a_rename(project, retry, path):
    project.delete("src/net.py")
    project.write({path: RETRY.replace("retry", "parse")})
    assert project.outcome(retry) == ("missing", None)


@pytest.mark.parametrize("part", ["", "::retry", ":2-6"])
def test_copies_in_a_renamed_folder_each_follow_their_own(project, part):
    project.write({"src/a/m.py": RETRY, "src/b/m.py": RETRY})
    evidence = project.cite(f"src/a/m.py{part}")
    project.move("src", "lib")
    verdict = project.verdict(evidence)
    assert (verdict.freshness, verdict.path) == ("moved", "lib/a/m.py")
    project.delete("lib/a/m.py")
    assert project.outcome(evidence) == ("missing", None)


def test_a_common_name_is_followed_without_reading_every_file(project):
    method = "class C{0}:\n    def run(self):\n        return step_{0}(self.input_{0})\n"
    project.write({f"jobs/j{n}.py": method.format(n) for n in range(60)})
    evidence = project.cite("jobs/j7.py::C7.run")
    project.move("jobs/j7.py", "tasks/seven.py")
    assert project.outcome(evidence) == ("moved", "tasks/seven.py::C7.run")


def test_a_hint_follows_code_through_a_rewrite_and_past_later_copies(project, retry):
    hint = Place(None, "a.py", "retry")
    project.write({"src/net.py": PARSE, "a.py": RETRY, "b.py": RETRY})
    assert project.outcome(retry, hint) == ("moved", "a.py::retry")
    assert not project.verdict(retry, hint=hint).searched
    project.write({"a.py": "def retry(job):\n    pass\n", "b.py": ""})
    assert project.outcome(retry, hint) == ("changed", "a.py::retry")
    project.write({"src/net.py": NET})
    assert project.outcome(retry, hint) == ("fresh", "src/net.py::retry")


def test_overloads_are_cited_together_in_any_order(project):
    one, two = "int size(int a) { return a; }", "int size(String s) { return s.length(); }"
    project.write({"A.java": f"class A {{\n{one}\nint other;\n{two}\n}}\n"})
    evidence = project.cite("A.java::A.size")
    project.write({"A.java": f"class A {{\n{two}\n{one}\n}}\n"})
    assert project.verdict(evidence).freshness == "fresh"
    project.edit("A.java", "s.length()", "0")
    assert project.verdict(evidence).freshness == "changed"


@pytest.mark.parametrize("ref", ["src/net.py", "src/net.py::retry", "src/net.py:2-6"])
@pytest.mark.parametrize(
    ("old", "new"), [("call(timeout=30)", "call(timeout="), ("    try:", "    try")]
)
def test_an_unfinished_edit_is_unknown(project, ref, old, new):
    evidence = project.cite(ref)
    project.edit("src/net.py", old, new)
    assert project.verdict(evidence).freshness == "unknown"


def test_an_unfinished_edit_elsewhere_in_the_file_hides_nothing(project, retry):
    project.edit("src/net.py", "value.strip()", "value.strip(")
    assert project.verdict(retry).freshness == "fresh"
    project.edit("src/net.py", "attempts=3", "attempts=5")
    assert project.verdict(retry).freshness == "changed"


def test_code_that_never_parsed_can_still_change_and_go(project):
    other = "int other(void) { FOR_EACH(x) { y z w; } }\n"
    project.write({"a.c": "int count(void) {\n  int n = 3 @ 4;\n  return n;\n}\n" + other})
    evidence = project.cite("a.c::count")
    project.edit("a.c", "return n", "return n + 1")
    assert project.verdict(evidence).freshness == "changed"
    project.write({"a.c": other})
    assert project.verdict(evidence).freshness == "missing"


def test_finding_nothing_proves_nothing_while_changes_wait(project, retry):
    parse = project.cite("src/net.py::parse")
    project.write({"src/net.py": PARSE})
    checkout = project.checkout
    checkout.settled = False
    verdicts = [project.checker.check(checkout, evidence, "") for evidence in (retry, parse)]
    assert [verdict.freshness for verdict in verdicts] == ["unknown", "fresh"]
    assert project.verdict(retry).freshness == "missing"


@pytest.mark.parametrize("ref", ["src/net.py::retry", "src/"])
def test_what_cannot_be_checked_is_unknown(project, ref):
    evidence = project.cite(ref)
    checkout = project.checkout
    checkout.digest = lambda key: Unchecked("the root is unreachable")
    verdict = project.checker.check(checkout, evidence, "")
    assert (verdict.freshness, verdict.reason) == ("unknown", "the root is unreachable")


def test_only_a_verdict_that_searched_depends_on_other_files(project, retry):
    parse = project.cite("src/net.py::parse")
    assert project.checker.cached(project.checkout, parse, "").freshness == "fresh"
    project.write({"src/net.py": PARSE})
    checkout = project.checkout
    assert project.checker.cached(checkout, parse, "") is None
    verdicts = [project.checker.check(checkout, evidence, "") for evidence in (parse, retry)]
    assert [project.checker.cached(checkout, e, "") for e in (parse, retry)] == verdicts
    project.write({"src/other.py": RETRY})
    assert project.checker.cached(project.checkout, parse, "") == verdicts[0]
    assert project.checker.cached(project.checkout, retry, "") is None


def test_a_file_is_followed_to_a_new_name_and_through_an_edit(project):
    evidence = project.cite("src/net.py")
    project.move("src/net.py", "lib/http.py")
    assert project.outcome(evidence) == ("moved", "lib/http.py")
    project.edit("lib/http.py", "30", "60")
    assert project.outcome(evidence) == ("changed", "lib/http.py")


def test_a_mention_only_has_to_exist(project):
    mention = Target("mention", FileKey(project.folder.name, "src/net.py"))
    (evidence,) = capture_targets(project.checkout, {mention: "net.py"}, given=False)
    project.write({"src/net.py": EDITED + PARSE})
    assert project.outcome(evidence) == ("fresh", "src/net.py")
    project.move("src/net.py", "lib/net.py")
    assert project.outcome(evidence) == ("moved", "lib/net.py")
    project.write({"lib/net.py": "def unrelated(): ...\n"})
    assert project.outcome(evidence) == ("missing", None)


def test_a_folder_is_followed(project):
    evidence = project.cite("src/")
    project.move("src", "app/src")
    assert project.outcome(evidence) == ("moved", "app/src/")
    project.move("app/src", "lib")
    assert project.outcome(evidence) == ("changed", "lib/")


def test_a_section_is_compared_without_its_wrapping(project):
    body = "Each upload holds at most 10 files and is kept for one week."
    project.write({"a.md": f"# Limits\n\n{body}\n\n# Other\n\nMore.\n"})
    evidence = project.cite("a.md#Limits")
    project.edit("a.md", "10 files ", "10\nfiles\n")
    assert project.outcome(evidence) == ("fresh", "a.md::Limits")
    project.edit("a.md", "10", "20")
    assert project.verdict(evidence, "Uploads take 10 files").lost == ("10",)
    project.edit("a.md", "Limits", "Quotas")
    assert project.outcome(evidence) == ("changed", "a.md::Quotas")
    project.write({"a.md": "# Other\n\nMore.\n", "b.md": f"# Limits\n\n{body}\n"})
    assert project.outcome(evidence) == ("moved", "b.md::Limits")


def test_a_key_is_compared_as_data(project):
    project.write({"p.toml": '[project]\nname = "a"\nrequires-python = ">=3.11"\n'})
    evidence = project.cite("p.toml::project.requires-python")
    project.write({"p.toml": "project = { requires-python = '>=3.11', name = 'b' }\n"})
    assert project.verdict(evidence).freshness == "fresh"
    project.move("p.toml", "app/p.toml")
    assert project.verdict(evidence).freshness == "moved"
    project.move("app/p.toml", "p.toml")
    project.edit("p.toml", "3.11", "3.12")
    assert project.verdict(evidence, "Needs Python 3.11").lost == ("3.11",)
    project.write({"p.toml": "[project\n"})
    assert project.verdict(evidence).freshness == "unknown"
    project.write({"p.toml": "[project]\n"})
    assert project.verdict(evidence).freshness == "missing"


def test_the_diff_is_short(project):
    project.write({"a.py": "".join(f"a{n} = {n}\n" for n in range(200))})
    evidence = project.cite("a.py")
    project.write({"a.py": "".join(f"a{n} = -{n}\n" for n in range(200))})
    diff = project.checker.explain(project.checkout, evidence, project.verdict(evidence)).diff
    assert diff.split("\n")[1] == "-a0 = 0"
    assert diff.count("\n") == 40
