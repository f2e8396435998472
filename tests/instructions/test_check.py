import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from brains.errors import InvalidInput
from gardener.cli.check import check
from gardener.home import Home
from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import commit, git, make_repo, write

AGENTS = "`retry()` tries 3 times.\nUse `parse()`.\n"
RELEASED_BEFORE = {
    "lib/kept.py": "x = 1\n",
    "lib/pay.py": "def charge_card(card):\n    return gateway.charge(card, currency='EUR')\n",
    "lib/old.py": "def old_way(a):\n    return a + 1\n",
    "AGENTS.md": "`retry()` tries 3 times.\nSee lib/pay.py.\n`charge_card()` is in `lib/pay.py`.\n"
    "Use `old_way()` from lib/old.py.\n\n```\nlib/\n└── old.py  # going\n```\n",
}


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
        f"AGENTS.md:1: error: attempts is now 5 ({culprit}: Try harder)\n"
        "    suggestion: `retry()` tries 5 times.\n",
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
    lost, _, gone = run()[1].splitlines()
    assert lost.endswith(": Try harder)")
    assert gone.endswith(": Drop the parser)")


def test_a_move_does_not_hide_a_lost_fact(project):
    commit(project.folder, {"AGENTS.md": "`retry()` in src/net.py tries 3 times.\n"})
    loss = lose_a_fact(project)[:8]
    project.move("src", "lib")
    move = commit(project.folder, message="Rename")[:8]
    assert run()[1].splitlines() == [
        f"AGENTS.md:1: error: src/net.py is now lib/net.py ({move}: Rename)",
        f"AGENTS.md:1: error: attempts is now 5 ({loss}: Try harder)",
        "    suggestion: `retry()` in lib/net.py tries 5 times.",
    ]


def test_a_mere_edit_is_shown_only_when_asked_for_and_fails_only_when_strict(project):
    project.edit("src/net.py", ".lower()", "")
    assert run() == (0, "")
    status, output = run("--json")
    [finding] = json.loads(output)["findings"]
    assert (status, finding["kind"], finding["severity"]) == (0, "changed", "warning")
    assert run("--strict") == (
        1,
        "AGENTS.md:2: error: parse() in src/net.py was edited, +1 -1 lines\n",
    )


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
    assert output.startswith("::error file=AGENTS.md,line=1,title=Stale citation::attempts")
    assert output.endswith("100%250A::error::\\x1b[2J)%0ASuggestion: `retry()` tries 5 times.\n")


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


def test_a_file_outside_the_repository_is_checked_against_it(project, tmp_path):
    note = tmp_path / "note.md"
    note.write_text("Retries are in `src/net.py`.\n")
    assert run(str(note)) == (0, "")
    project.delete("src/net.py")
    commit(project.folder)
    assert run(str(note))[1].startswith("../note.md:1: error: src/net.py is gone")


def test_a_file_that_git_does_not_have_dates_from_its_time(project):
    saved = int(git(project.folder, "log", "-1", "--format=%ct"))
    commit(project.folder, {"AGENTS.md": "", ".gitignore": "CLAUDE.local.md\n"})
    project.edit("src/net.py", "attempts=3", "attempts=5")
    git(project.folder, "add", ".")
    later = os.environ | {"GIT_COMMITTER_DATE": f"{saved + 100} +0000"}
    identity = ("-c", "user.name=a", "-c", "user.email=a@example.com")
    subprocess.run(["git", *identity, "commit", "-qm", "Later"], env=later, check=True)
    project.write({"CLAUDE.local.md": AGENTS})
    os.utime("CLAUDE.local.md", (saved + 50, saved + 50))
    assert run()[1].startswith("CLAUDE.local.md:1: error: attempts is now 5")


def test_with_a_base_only_what_went_wrong_since_is_reported(project):
    commit(project.folder, {"ci/run.sh": "true\n"})
    project.delete("ci/run.sh")
    lose_a_fact(project)
    git(project.folder, "checkout", "-qb", "feature")
    assert (run()[0], run("--base", "main")) == (1, (0, ""))
    project.edit("src/net.py", PARSE, "")
    commit(project.folder, {"AGENTS.md": AGENTS + "Run `ci/run.sh`.\n"})
    findings = json.loads(run("--base", "main", "--json")[1])["findings"]
    assert [(each["line"], each["ref"]) for each in findings] == [(2, "parse()"), (3, "ci/run.sh")]
    with pytest.raises(InvalidInput, match="nowhere"):
        run("--base", "nowhere")


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_a_fix_changes_no_other_byte(project, encoding, end):
    text = f"`retry()` tries 3 times – déjà vu.  {end}Use `parse()`.\n\tCafé 3"
    commit(project.folder, {"AGENTS.md": text.encode(encoding)})
    lose_a_fact(project)
    assert run("--fix")[0] == 0
    fixed = text.replace("3 times", "5 times").encode(encoding)
    assert (project.folder / "AGENTS.md").read_bytes() == fixed
    project.edit("src/net.py", PARSE, "")
    assert run("--fix")[0] == 1
    assert (project.folder / "AGENTS.md").read_bytes() == fixed


def test_what_the_last_release_accepted_stays_accepted(project):
    commit(project.folder, RELEASED_BEFORE)
    project.edit("src/net.py", "attempts=3", "attempts=5")
    project.move("lib/pay.py", "src/pay.py")
    project.delete("lib/old.py")
    commit(project.folder)
    assert {each["line"] for each in json.loads(run("--json")[1])["findings"]} >= {1, 2, 3, 4, 8}
    shutil.copy(Path(__file__).with_name("released-accepted.toml"), ".gardener-accepted.toml")
    assert run() == (0, "")


def test_a_path_that_does_not_exist_is_an_error(project):
    with pytest.raises(InvalidInput, match=r"nope\.md"):
        run("nope.md")


def test_notes_are_checked_and_a_base_covers_those_in_commits(project, tmp_path):
    note = "`retry()` tries 3 times.\n"
    commit(project.folder, {".gardener/memories/retry.md": note, "memory-bank/net.md": note})
    (personal := tmp_path / "personal").mkdir()
    (personal / "gone.md").write_text("The client is in `src/wire.py`.\n")
    commit(project.folder, {"src/wire.py": "x = 1\n"})
    (tmp_path / "home").mkdir()
    settings = f'[brains.shop]\nroots = ["{project.folder}"]\nnotes = ["{personal}"]\n'
    Home.from_environment().settings.write_text(settings)
    git(project.folder, "checkout", "-qb", "feature")
    project.delete("src/wire.py")
    lose_a_fact(project)

    def failing(*arguments):
        findings = json.loads(run("--json", *arguments)[1])["findings"]
        return {each["path"] for each in findings if each["severity"] == "error"}

    committed = {".gardener/memories/retry.md", "memory-bank/net.md", "AGENTS.md"}
    assert failing() == committed | {str(personal / "gone.md")}
    assert failing("--base", "main") == committed
    assert failing("memory-bank") == {"memory-bank/net.md"}


def test_a_baseline_is_read_again_only_if_git_has_gained_a_file_of_it(project, tmp_path):
    def errors():
        return [line.partition(" (")[0] for line in run()[1].splitlines() if "error" in line]

    blob = git(project.folder, "rev-parse", "HEAD:src/net.py")
    baseline, aside = project.folder / ".git/objects" / blob[:2] / blob[2:], tmp_path / "aside"
    lose_a_fact(project)
    baseline.rename(aside)
    assert errors() == []
    aside.rename(baseline)
    assert errors() == ["AGENTS.md:1: error: attempts is now 5"]

    [saved] = Home.from_environment().indexes.iterdir()
    saved.write_bytes(saved.read_bytes()[:-9] + b"\xff")
    assert errors() == ["AGENTS.md:1: error: attempts is now 5"]
    baseline.rename(aside)
    project.edit("src/net.py", "attempts=5", "attempts=7")
    assert errors() == ["AGENTS.md:1: error: attempts is now 7"]


def test_what_was_saved_for_another_tree_is_removed_after_a_month(project):
    indexes = write(Home.from_environment().indexes, {".check-old.json": "", ".check-new.json": ""})
    os.utime(indexes / ".check-old.json", (0, 0))
    run()
    left = {file.name for file in indexes.iterdir()}
    assert (len(left), ".check-new.json" in left, ".check-old.json" in left) == (2, True, False)
