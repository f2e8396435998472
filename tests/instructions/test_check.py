import json

import pytest
import typer
from typer.testing import CliRunner

from brains.errors import InvalidInput
from gardener.cli.check import check
from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import commit, git, make_repo

AGENTS = "`retry()` tries 3 times.\nUse `parse()`.\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = make_repo(tmp_path / "shop", {"src/net.py": RETRY + PARSE, "AGENTS.md": AGENTS})
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GARDENER_HOME", str(tmp_path / "home"))
    return Project(folder)


def run(*arguments):
    app = typer.Typer()
    app.command()(check)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.stdout


def lose_a_fact(project, message="Try harder"):
    project.edit("src/net.py", "attempts=3", "attempts=5")
    return commit(project.folder, message=message)


def test_fresh_lines_print_nothing_and_a_lost_fact_fails(project):
    assert run() == (0, "")
    culprit = lose_a_fact(project)[:8]
    assert run() == (
        1,
        f"AGENTS.md:1: error: `retry()` in src/net.py no longer has `3` ({culprit}: Try harder)\n",
    )
    assert "    +def retry(call, attempts=5):" in run("--diff")[1]
    assert git(project.folder, "status", "--porcelain") == ""


def test_the_commit_named_is_the_one_that_lost_the_fact_or_removed_the_code(project):
    project.edit("src/net.py", "timeout=30", "timeout=60")
    project.edit("src/net.py", ".lower()", "")
    commit(project.folder, message="Tidy")
    lose_a_fact(project)
    project.write({"src/net.py": RETRY.replace("attempts=3", "attempts=5")})
    commit(project.folder, message="Drop the parser")
    lost, gone = run()[1].splitlines()
    assert lost.endswith(": Try harder)")
    assert gone.endswith(": Drop the parser)")


def test_a_move_does_not_hide_a_lost_fact(project):
    commit(project.folder, {"AGENTS.md": "`retry()` in src/net.py tries 3 times.\n"})
    lose_a_fact(project)
    project.move("src", "lib")
    move = commit(project.folder, message="Rename")[:8]
    assert run()[1] == (
        "AGENTS.md:1: error: `retry()` moved from src/net.py to lib/net.py,"
        f" and no longer has `3` ({move}: Rename)\n"
    )


def test_a_mere_change_fails_only_when_strict(project):
    project.edit("src/net.py", ".lower()", "")
    assert run() == (0, "AGENTS.md:2: warning: `parse()` in src/net.py changed, +1 -1 lines\n")
    assert run("--strict")[0] == 1


def test_json(project):
    baseline = git(project.folder, "rev-parse", "HEAD")
    culprit = lose_a_fact(project)
    report = json.loads(run("--json")[1])
    (finding,) = report["findings"]
    assert (report["files"], report["failures"]) == (["AGENTS.md"], 1)
    assert (finding["line"], finding["lost"], finding["severity"]) == (1, ["3"], "error")
    assert (finding["baseline"], finding["commit"]) == (baseline, culprit)


def test_annotations_carry_others_text_as_text(project):
    lose_a_fact(project, "100%0A::error::\x1b[2J")
    _, output = run("--format", "github")
    assert output.startswith("::error file=AGENTS.md,line=1,title=Stale citation::`retry()`")
    assert output.endswith("100%250A::error::\\x1b[2J)\n")


def test_an_acceptance_holds_until_the_code_changes_again(project):
    lose_a_fact(project)
    assert run("--accept")[0] == 0
    assert run("--strict") == (0, "")
    project.edit("src/net.py", "timeout=30", "timeout = 30")
    assert run("--strict") == (0, "")
    project.edit("src/net.py", "30", "60")
    assert (run()[0], run("--strict")[0]) == (0, 1)
    project.write({"src/net.py": PARSE})
    assert run()[0] == 1
    project.write({"src/net.py": RETRY + PARSE})
    run("--accept")
    assert not (project.folder / ".gardener-accepted.toml").exists()


def test_accepting_one_file_keeps_what_was_accepted_for_another(project):
    commit(project.folder, {"CLAUDE.md": AGENTS})
    lose_a_fact(project)
    run("--accept", "AGENTS.md")
    assert run()[1].startswith("CLAUDE.md:1:")
    run("--accept", "CLAUDE.md")
    assert run() == (0, "")


@pytest.mark.parametrize("text", ["<<<<<<< HEAD\n", "[[accepted]]\nfile = 'a'\n", "accepted = 3"])
def test_a_damaged_acceptance_file_is_named_and_kept(project, text):
    project.write({".gardener-accepted.toml": text})
    with pytest.raises(InvalidInput, match=r"\.gardener-accepted\.toml"):
        run("--accept")
    assert (project.folder / ".gardener-accepted.toml").read_text() == text


def test_any_markdown_file_can_be_named_or_added_in_the_settings(project, tmp_path, monkeypatch):
    commit(project.folder, {"AGENTS.md": "", "src/notes.md": AGENTS})
    lose_a_fact(project)
    monkeypatch.chdir("src")
    assert run() == (0, "")
    assert run("notes.md")[1].startswith("notes.md:1:")
    settings = f'[brains.shop]\nroots = ["{project.folder}/src"]\ninstructions = ["notes.md"]\n'
    Project(tmp_path / "home", {"gardener.toml": settings})
    assert run()[1].startswith("notes.md:1:")


def test_a_path_that_does_not_exist_is_an_error(project):
    with pytest.raises(InvalidInput, match=r"nope\.md"):
        run("nope.md")
