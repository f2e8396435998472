"""Ranking by the messages of earlier commits."""

import os
import shutil
import subprocess
import threading

import pytest

from brains import Brain
from brains.errors import Unavailable
from brains.files.roots import named_roots
from brains.index import commits
from brains.index.commits import MOST_FILES, CommitHistory
from tests.support.repos import commit, git, make_repo, write

BODY = "".join(f"def step_{number}(order):\n    return order + {number}\n" for number in range(9))
FILES = {"app/a.py": BODY, "app/b.py": "def pack(order):\n    return order\n"}
FIX = "Stop the gateway from billing twice"


@pytest.fixture
def root(tmp_path):
    return make_repo(tmp_path / "shop", FILES)


@pytest.fixture
async def brain(root, tmp_path):
    async with Brain.open(root, state=tmp_path / "state") as opened:
        yield opened


def edit(root, path, message):
    return commit(root, {path: (root / path).read_text() + "\n"}, message)


async def found(brain, query="billing twice"):
    return list(dict.fromkeys(hit.path for hit in (await brain.recall(query)).hits))


@pytest.mark.parametrize("fixed", ["app/a.py", "app/c.py"])
async def test_a_message_decides_between_files_that_match_alike(brain, root, fixed):
    commit(root, {"app/a.py": BODY + "\n", "app/c.py": BODY + "\n"})
    edit(root, fixed, "Count each step of a refund once")
    assert (await found(brain, "refund step"))[0] == fixed


async def test_the_log_follows_head_though_no_file_changes(brain, root):
    write(root, {"app/a.py": BODY + "\n"})
    assert await found(brain) == []
    commit(root, message=FIX)
    assert await found(brain) == ["app/a.py"]
    git(root, "commit", "-q", "--amend", "-m", "Round the totals")
    assert (await found(brain), await found(brain, "round totals")) == ([], ["app/a.py"])
    git(root, "pack-refs", "--all")
    assert await found(brain, "round totals") == ["app/a.py"]
    git(root, "reset", "-q", "--soft", "HEAD~")
    git(root, "pack-refs", "--all")
    assert await found(brain, "round totals") == []


async def test_a_branch_has_its_own_history(brain, root):
    git(root, "switch", "-qc", "fix")
    fix = edit(root, "app/a.py", FIX)
    git(root, "switch", "-q", "main")
    edit(root, "app/b.py", "Round the totals")
    assert (await found(brain), await found(brain, "round totals")) == ([], ["app/b.py"])
    git(root, "switch", "-q", "--detach", fix)
    assert (await found(brain), await found(brain, "round totals")) == (["app/a.py"], [])
    git(root, "rebase", "-q", "main", "fix")
    assert (await found(brain), await found(brain, "round totals")) == (["app/a.py"], ["app/b.py"])


async def test_a_branch_may_be_another_name_for_one(brain, root):
    git(root, "symbolic-ref", "refs/heads/master", "refs/heads/main")
    git(root, "symbolic-ref", "HEAD", "refs/heads/master")
    assert await found(brain) == []
    edit(root, "app/a.py", FIX)
    assert await found(brain) == ["app/a.py"]


async def test_a_file_keeps_its_history_through_renames(brain, root):
    edit(root, "app/a.py", FIX)
    git(root, "mv", "app/a.py", "app/pay.py")
    edit(root, "app/pay.py", "Move")
    git(root, "mv", "app/pay.py", "zahlung für\tM 1.py")
    commit(root, {"app/a.py": "NEW = 1\n"})
    assert await found(brain) == ["zahlung für\tM 1.py"]


async def test_a_sweeping_commit_and_a_signature_count_for_nothing(brain, root):
    commit(root, {f"many/m{number}.py": "" for number in range(MOST_FILES)} | {"c.py": BODY}, FIX)
    edit(root, "app/b.py", "Round the totals\n\nSigned-off-by: Billing Twice <b@example.invalid>")
    git(root, "commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    assert (await found(brain), await found(brain, "round totals")) == ([], ["app/b.py"])


@pytest.mark.parametrize("declared", ["ISO-8859-1", "UTF-8"])
async def test_a_message_may_have_any_encoding(brain, root, declared):
    git(root, "config", "i18n.commitEncoding", declared)
    edit(root, "app/a.py", os.fsdecode("Gebühr für\r\nM\r\n\r\nRückgabe".encode("latin-1")))
    assert await found(brain, "Gebühr") == ["app/a.py"]


async def test_only_the_latest_commits_count(brain, root, monkeypatch):
    monkeypatch.setattr(commits, "MOST_COMMITS", 3)
    edit(root, "app/a.py", FIX)
    for expected in (["app/a.py"], ["app/a.py"], []):
        edit(root, "app/b.py", "Round the totals")
        assert await found(brain) == expected


async def test_worktrees_folders_and_several_roots(root, tmp_path):
    git(root, "worktree", "add", "-qb", "fix", tmp_path / "tree")
    edit(tmp_path / "tree", "app/a.py", FIX)
    tools = make_repo(tmp_path / "tools", FILES)
    edit(tools, "app/b.py", FIX)
    async with Brain.open(tmp_path / "tree/app", state=tmp_path / "state") as brain:
        assert await found(brain) == ["a.py"]
    async with Brain.open(root, tools, tmp_path / "tree", state=tmp_path / "all") as brain:
        for expected in (["tools", "tree"], ["tools"]):
            hits = (await brain.recall("billing twice")).hits
            assert sorted(hit.root for hit in hits) == expected
            git(tmp_path / "tree", "reset", "-q", "--soft", "main")


@pytest.mark.parametrize(
    ("option", "at_first"), [("--depth=1", []), ("--filter=blob:none", ["app/pay.py"])]
)
async def test_a_clone_that_lacks_history_or_contents(root, tmp_path, option, at_first):
    git(root, "config", "uploadpack.allowFilter", "true")
    git(root, "mv", "app/a.py", "app/pay.py")
    edit(root, "app/pay.py", "Move")
    edit(root, "app/pay.py", FIX)
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", option, f"file://{root}", clone)
    async with Brain.open(clone, state=tmp_path / "state") as brain:
        assert (await found(brain), await found(brain, "pack")) == (at_first, ["app/b.py"])
        git(clone, "fetch", "-q", "--depth=9")
        assert await found(brain) == ["app/pay.py"]


async def test_a_repository_may_go_and_come(brain, root):
    edit(root, "app/a.py", FIX)
    assert await found(brain) == ["app/a.py"]
    shutil.rmtree(root / ".git")
    assert (await found(brain), await found(brain, "pack")) == ([], ["app/b.py"])
    make_repo(root)
    edit(root, "app/b.py", FIX)
    assert await found(brain) == ["app/b.py"]


def test_git_is_asked_only_about_what_is_new(root, monkeypatch):
    history, asked, run = CommitHistory(*named_roots([root])), [], subprocess.run
    assert history.catch_up()
    fix = edit(root, "app/a.py", FIX)

    def recorded(command, **options):
        asked.append(os.fsdecode(options["input"]))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", recorded)
    assert history.catch_up()
    assert "".join(asked).split() == [fix]
    asked.clear()
    assert history.catch_up()
    assert (asked, list(history.log.paths)) == ([], [("app/a.py",), tuple(FILES)])


def test_a_slow_git_holds_no_hurried_read_and_a_failed_one_is_asked_again(root, monkeypatch):
    history, may_answer, now = CommitHistory(*named_roots([root])), threading.Event(), [0.0]
    history._retries.clock = lambda: now[0]

    def stuck(*_, **__):
        may_answer.wait()
        raise Unavailable("Git did not answer.")

    with monkeypatch.context() as patch:
        patch.setattr(commits, "git", stuck)
        assert not history.catch_up(0.01)
        may_answer.set()
        assert not history.catch_up()
    assert history.start() is None
    now[0] += 1000
    assert history.catch_up()
    assert list(history.log.paths) == [tuple(FILES)]
