import pytest

from brains.claims.history import explained
from tests.support.anchoring import RETRY, Project
from tests.support.claiming import Said
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def project(tmp_path):
    files = {"src/net.py": RETRY, "ci/run.sh": "set -e\nmake lint\nmake test\n"}
    return Project(make_repo(tmp_path / "shop", files))


def failure(statement):
    judged = zip(statement.claims, statement.verdicts, strict=True)
    [(claim, verdict)] = [each for each in judged if each[1].state == "fails"]
    return explained(statement.project.checkout, claim, verdict)


def test_the_commit_named_is_the_one_that_broke_the_claim(project):
    statement = Said(project, "`retry()` tries 3 times.")
    project.edit("src/net.py", "timeout=30", "timeout=60")
    commit(project.folder, message="Wait longer")
    project.edit("src/net.py", "attempts=3", "attempts=5")
    assert (failure(statement).reason, failure(statement).commit) == (
        "attempts is now 5",
        None,
    )
    breaking = commit(project.folder, message="Try harder")
    project.edit("src/net.py", "too many", "no more")
    commit(project.folder)
    assert (failure(statement).commit, failure(statement).subject) == (breaking, "Try harder")


def test_a_move_is_not_blamed_for_a_later_deletion(project):
    statement = Said(project, "Waits come from backoff_delay.")
    project.move("src/net.py", "lib/http.py")
    commit(project.folder, message="Move")
    project.delete("lib/http.py")
    commit(project.folder, message="Delete")
    assert failure(statement).subject == "Delete"


@pytest.mark.parametrize(("text", "now"), [("ci/run.sh", "tools/all.sh"), ("ci/", "tools/")])
def test_git_traces_a_path_that_took_another_name(project, text, now):
    statement = Said(project, f"CI is `{text}`.")
    project.move("ci/run.sh", "tools/run.sh" if text == "ci/" else now)
    commit(project.folder)
    assert failure(statement).successor == (text, now)


def test_a_claim_of_another_branch_is_told_from_one_that_was_broken_here(project):
    here = Said(project, "See src/net.py.")
    git(project.folder, "checkout", "-qb", "feature")
    commit(project.folder, {"src/pay.py": "FEE_CENTS = 30\n"})
    there = Said(project, "FEE_CENTS is the fee.")
    git(project.folder, "checkout", "-q", "main")
    project.delete("src/net.py")
    assert (failure(here).other_branch, failure(there).other_branch) == (False, True)
