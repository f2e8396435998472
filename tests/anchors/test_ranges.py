import pytest

from tests.support.anchoring import PARSE, RETRY, Project

TWICE = "def a(x):\n    log(x)\n    return None\n\n\ndef b(y):\n    send(y)\n    return None\n"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"net.py": f"{RETRY}\n\n{PARSE}", "twice.py": TWICE})


def where(project, evidence):
    verdict = project.verdict(evidence)
    return verdict.freshness, verdict.path, verdict.start_line, verdict.end_line


def test_a_range_follows_its_code_as_lines_shift(project):
    evidence = project.cite("net.py:3-6")
    project.write({"net.py": f"{PARSE}\n\n{RETRY}"})
    project.edit("net.py", "attempts=3", "attempts=5")
    assert where(project, evidence) == ("fresh", "net.py", 8, 11)
    project.edit("net.py", "timeout=30", "timeout=60")
    assert where(project, evidence) == ("changed", "net.py", 8, 11)


@pytest.mark.parametrize("lines", ["1-3", "2-4", "1-5"])
def test_a_range_may_take_in_the_comments_and_blank_lines_around_a_function(project, lines):
    project.write({"tax.py": "# Rounded up.\ndef tax(net):\n    return ceil(net / 5)\n\n\nA = 1\n"})
    evidence = project.cite(f"tax.py:{lines}")
    project.edit("tax.py", "A = 1", "A = 2")
    assert where(project, evidence) == ("fresh", "tax.py", 2, 3)
    project.edit("tax.py", "/ 5", "/ 4")
    assert project.verdict(evidence).freshness == "changed"


def test_a_range_outlives_the_name_of_its_function(project):
    evidence = project.cite("net.py:3-6")
    project.edit("net.py", "def retry", "def again")
    assert where(project, evidence) == ("fresh", "net.py", 3, 6)


def test_a_range_follows_its_code_to_another_file_and_through_an_edit(project):
    evidence = project.cite("net.py:3-6")
    project.write({"net.py": PARSE, "new.py": f"import os\n{RETRY}"})
    assert where(project, evidence) == ("moved", "new.py", 4, 7)
    project.edit("new.py", "timeout=30", "timeout=60")
    assert where(project, evidence) == ("changed", "new.py", 4, 7)
    project.delete("new.py")
    assert where(project, evidence) == ("missing", None, None, None)


def test_the_same_line_elsewhere_does_not_hide_an_edit(project):
    evidence = project.cite("twice.py:3")
    project.edit("twice.py", "return None", "return x")
    assert where(project, evidence) == ("changed", "twice.py", 3, 3)


def test_an_edit_to_the_same_line_elsewhere_is_no_alarm(project):
    evidence = project.cite("twice.py:8")
    project.edit("twice.py", "return None", "return x")
    assert where(project, evidence) == ("fresh", "twice.py", 8, 8)


def test_one_of_two_equal_lines_in_a_function_cannot_vouch_for_the_other(project):
    project.write({"a.py": "def f(x):\n    flush(x)\n    work(x)\n    flush(x)\n"})
    evidence = project.cite("a.py:2")
    project.edit("a.py", "flush(x)", "flush(x, 1)")
    assert where(project, evidence) == ("changed", "a.py", 2, 2)


def test_similar_lines_of_another_function_are_not_what_a_range_became(project):
    sibling = RETRY.replace("retry", "retry_slowly").replace("30", "90")
    project.write({"net.py": RETRY + sibling})
    evidence = project.cite("net.py:3-6")
    project.write({"net.py": sibling})
    assert where(project, evidence) == ("missing", None, None, None)


def test_a_range_of_comments_is_compared_by_its_words(project):
    project.write({"a.py": "# Keep this list sorted,\n# or lookups fail.\nx = [1]\n"})
    evidence = project.cite("a.py:1-2")
    project.write({"a.py": "import os\n# Keep this list sorted, or lookups fail.\nx = [1]\n"})
    assert where(project, evidence) == ("fresh", "a.py", 2, 2)
    project.edit("a.py", "sorted", "short")
    assert where(project, evidence) == ("changed", "a.py", 2, 2)


def test_a_range_in_a_file_of_no_known_language(project):
    project.write({"Makefile": "all: test\n\ntest:\n\tpytest -q --maxfail 3\n"})
    evidence = project.cite("Makefile:3-4")
    project.edit("Makefile", "all: test\n", "all: lint test\n\nlint:\n\truff\n")
    assert where(project, evidence) == ("fresh", "Makefile", 6, 7)
    project.edit("Makefile", "3", "4")
    assert project.verdict(evidence, "Stops after 3 failures").lost == ("3",)
