import shutil

import pytest

from brains.files.git import Repository
from tests.support.repos import commit, git, isolate_git, make_repo


@pytest.fixture
def repo(tmp_path, monkeypatch):
    isolate_git(monkeypatch, tmp_path / "home")
    return make_repo(tmp_path / "repo", {"web/src/a.py": ""})


def test_a_subfolder_finds_its_repository(repo, tmp_path):
    (tmp_path / "link").symlink_to(repo / "web")
    expected = Repository(repo, repo / ".git", repo / ".git", "web/src")
    assert Repository.containing(repo / "web/src") == expected
    assert Repository.containing(tmp_path / "link/src") == expected
    assert Repository.containing(repo).prefix == ""


def test_other_folders_have_none(repo, tmp_path):
    for folder in (tmp_path, tmp_path / "missing", repo / ".git"):
        assert Repository.containing(folder) is None


@pytest.mark.parametrize("name", ["two\nlines", "caf\udce9", " spaced "])
def test_odd_names(repo, name):
    odd = make_repo(repo.parent / name)
    found = Repository.containing(odd)
    assert (found.top, found.worktrees()) == (odd, [odd])


def test_head_follows_commits(repo, tmp_path):
    found = Repository.containing(repo)
    assert commit(repo, {"b.py": ""}) == found.head()
    git(tmp_path, "init", "-q", "unborn")
    assert Repository.containing(tmp_path / "unborn").head() is None


@pytest.mark.parametrize(
    "address",
    [
        "git@example.com:team/api.git",
        "example.com:/team/api",
        "ssh://git@example.com:2222/team/api.git",
        "https://Example.com/Team/API/",
        "https://me:s3cr@t@example.com/team/api.git?token=x",
        "git://example.com/team/api.git/",
    ],
)
def test_every_form_of_an_address_is_the_same(repo, address):
    git(repo, "remote", "add", "origin", address)
    assert Repository.containing(repo).remote() == "example.com/team/api"


@pytest.mark.parametrize("form", ["{}/up.git", "file://{}/up.git", "../up"])
def test_a_local_remote_is_a_path(repo, form):
    git(repo, "remote", "add", "origin", form.format(repo.parent))
    assert Repository.containing(repo).remote() == f"{repo.parent}/up"


def test_the_remote_is_origin_or_the_only_one(repo):
    found = Repository.containing(repo)
    seen = [found.remote()]
    for name in ("fork", "other", "origin"):
        git(repo, "remote", "add", name, f"https://example.com/{name}")
        seen.append(found.remote())
    assert seen == [None, "example.com/fork", None, "example.com/origin"]


def test_worktrees_share_a_common_folder_but_not_a_lock(repo, tmp_path):
    for name in ("linked", "removed"):
        git(repo, "worktree", "add", "-q", tmp_path / name)
    shutil.rmtree(tmp_path / "removed")
    main, linked = Repository.containing(repo), Repository.containing(tmp_path / "linked")
    assert main.common_dir == linked.common_dir
    assert main.worktrees() == linked.worktrees() == [repo, tmp_path / "linked"]
    (linked.git_dir / "index.lock").touch()
    assert (main.busy(), linked.busy()) == (False, True)
