import pytest

from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import commit, git, make_repo

EDITED = RETRY.replace("attempts=3", "attempts=5")


@pytest.fixture
def project(tmp_path):
    return Project(make_repo(tmp_path / "main", {"net.py": PARSE}))


def state(project, evidence):
    verdict = project.verdict(evidence)
    return verdict.freshness, verdict.other_branch


@pytest.mark.parametrize("committed_first", [True, False])
def test_code_of_another_branch_is_labelled(project, committed_first):
    git(project.folder, "switch", "-qc", "feature")
    project.write({"net.py": PARSE + RETRY})
    if committed_first:
        commit(project.folder)
    evidence = project.cite("net.py::retry")
    commit(project.folder)
    git(project.folder, "switch", "-q", "main")
    assert state(project, evidence) == ("missing", True)


def test_uncommitted_code_of_another_worktree_is_labelled(project, tmp_path):
    git(project.folder, "worktree", "add", "-q", tmp_path / "other")
    other = Project(tmp_path / "other", {"net.py": PARSE + RETRY})
    evidence = other.cite("net.py::retry")
    assert state(other, evidence) == ("fresh", False)
    assert state(project, evidence) == ("missing", True)


def test_code_that_this_branch_dropped_is_not_excused(project):
    commit(project.folder, {"net.py": RETRY})
    evidence = project.cite("net.py::retry")
    git(project.folder, "branch", "keeps-it")
    commit(project.folder, {"net.py": PARSE})
    assert state(project, evidence) == ("missing", False)


def test_uncommitted_code_that_was_edited_again_is_not_excused(project):
    project.write({"net.py": RETRY})
    evidence = project.cite("net.py::retry")
    project.write({"net.py": EDITED})
    assert state(project, evidence) == ("changed", False)


def test_code_that_came_by_a_squash_was_had(project):
    git(project.folder, "switch", "-qc", "feature")
    commit(project.folder, {"net.py": RETRY})
    evidence = project.cite("net.py::retry")
    git(project.folder, "switch", "-q", "main")
    commit(project.folder, {"net.py": RETRY}, "Squashed")
    commit(project.folder, {"net.py": EDITED})
    assert state(project, evidence) == ("changed", False)


def test_an_amended_commit_is_not_another_branch(project, tmp_path):
    commit(project.folder, {"net.py": RETRY})
    git(tmp_path, "clone", "-q", project.folder, "clone")
    clone = Project(tmp_path / "clone")
    evidence = clone.cite("net.py::retry")
    clone.write({"net.py": EDITED})
    git(clone.folder, "commit", "-qa", "--amend", "--no-edit")
    assert state(clone, evidence) == ("changed", False)


def test_the_commit_that_changed_the_code_is_named(project):
    commit(project.folder, {"net.py": RETRY})
    evidence = project.cite("net.py::retry")
    commit(project.folder, {"net.py": RETRY + PARSE}, "Add a parser")
    project.write({"net.py": EDITED + PARSE})

    def change():
        return project.checker.explain(project.checkout, evidence, project.verdict(evidence))

    assert change().commit is None
    culprit = commit(project.folder, message="Try harder")
    commit(project.folder, {"net.py": EDITED}, "Drop the parser")
    assert (change().commit, change().subject) == (culprit, "Try harder")
    assert "-def retry(call, attempts=3):\n+def retry(call, attempts=5):" in change().diff


def test_a_long_diff_keeps_the_lines_that_concern_the_text(project):
    def code(helper, timeout):
        steps = "".join(f"    {helper}_{n}()\n" for n in range(40))
        kept = "".join(f"    kept_{n}()\n" for n in range(9))
        return f"def run():\n{steps}{kept}    wait(timeout={timeout})\n"

    project.write({"run.py": code("step", 30)})
    evidence = project.cite("run.py::run")
    project.write({"run.py": code("stage", 60)})
    text = "The timeout is 30."
    change = project.checker.explain(project.checkout, evidence, project.verdict(evidence), text)
    assert "+    wait(timeout=60)" in change.diff


@pytest.mark.parametrize(
    ("text", "old", "new", "lost"),
    [
        ("The salt is `cookie-session`.", '"cookie-session"', '"flask.session"', "cookie-session"),
        ("最多重试3次", "3", "5", "3"),
        ("请使用max_size参数", "max_size", "limit", "max_size"),
    ],
)
def test_what_is_lost_is_named_as_the_text_has_it(project, text, old, new, lost):
    project.write({"sign.py": f"def sign():\n    return signer({old})\n"})
    evidence = project.cite("sign.py::sign")
    project.edit("sign.py", old, new)
    assert project.verdict(evidence, text).lost == (lost,)
