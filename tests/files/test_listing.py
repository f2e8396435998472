import errno
import os
import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from brains.errors import TooLarge, Unavailable
from brains.files.listing import Tree, outermost
from brains.files.roots import Root, Stat
from tests.support.repos import commit, git, isolate_git, make_repo, write


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return isolate_git(monkeypatch, tmp_path / "home")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"a.py": "a"})


def tree_at(folder, **options):
    return Tree(Root("main", folder), **options)


def files(tree):
    """The whole listing, after checking that asking for each path alone agrees with it."""
    top = tree.root.path
    everything = [
        os.path.relpath(os.path.join(folder, name), top)
        for folder, _, names in os.walk(top)
        for name in names
    ]
    listed = set(tree.list().files)
    assert set(tree.list(everything).files) == listed
    return listed


def listed_by_git(folder):
    return set(git(folder, "ls-files", "-zco", "--exclude-standard").split("\0")) - {""}


NAMES = ["a", "b", "ab", "a.log", "b.py", ".env", "a b", "1x", "{a,b}", "#c", "!d", "é"]
GLOBS = [*NAMES, "*", "**", "*.log", "a*", "?", "[ab]", "[!a]*", "[[:digit:]]x", r"\#c", r"\!d"]
GLOBS += ["*a*", "*?*.*g", "**", "**/a/**"]


def random_ignores(rng):
    def line():
        glob = "/".join(rng.choices(GLOBS, k=rng.choice([1, 1, 1, 2, 2, 3])))
        return rng.choice(["", "", "", "/", "!", "!", "!/"]) + glob + rng.choice(["", "", "/", " "])

    return rng.choice(["\n", "\r\n"]).join(line() for _ in range(rng.randint(1, 5))) + "\n"


def grow(rng, folder, depth):
    folder.mkdir(exist_ok=True)
    if rng.random() < 0.6:
        write(folder, {".gitignore": random_ignores(rng)})
    for name in rng.sample(NAMES, 5):
        if depth and rng.random() < 0.5:
            grow(rng, folder / name, depth - 1)
        else:
            (folder / name).touch()


@pytest.mark.parametrize("seed", range(30))
def test_a_random_tree_is_listed_as_git_lists_it(tmp_path, home, seed):
    rng, top = random.Random(seed), tmp_path / "repo"
    grow(rng, top, 3)
    git(top, "init", "-q")
    everything = sorted(git(top, "ls-files", "-zo").split("\0")[:-1])
    git(top, "--literal-pathspecs", "add", "-f", "--", *rng.sample(everything, 4))
    write(top, {".git/info/exclude": random_ignores(rng)})
    write(home, {".config/git/ignore": random_ignores(rng)})

    assert files(tree_at(top)) == listed_by_git(top) != set()
    for folder in sorted(tree_at(top).list().folders - {""})[:3]:
        assert files(tree_at(top / folder)) == listed_by_git(top / folder)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf.env\r\n",
        b"# caf\xe9\n.env",
        b"[a\nb\\\n!\n/\n[z-a]\n[[]\n.env  \n",
    ],
)
def test_an_ignore_file_as_people_save_it(repo, content):
    write(repo, {".gitignore": content, ".env": ""})
    assert files(tree_at(repo)) == listed_by_git(repo) == {"a.py", ".gitignore"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_gardenerignore_is_text_however_it_was_saved(repo, encoding, end):
    content = f"café.txt{end}.*{end}".encode(encoding)
    write(repo, {".gardenerignore": content, ".env": "", "café.txt": ""})
    assert files(tree_at(repo)) == {"a.py"}


def test_a_name_in_its_old_case_is_gone_where_case_is_folded(repo, monkeypatch):
    git(repo, "config", "core.ignoreCase", "true")
    write(repo, {"src/b.py": ""})
    tree, lstat = tree_at(repo), os.lstat
    folded = {f"{repo}/A.py": repo / "a.py", f"{repo}/src/B.py": repo / "src/b.py"}
    monkeypatch.setattr(os, "lstat", lambda path: lstat(folded.get(path, path)))
    assert set(tree.list(["A.py", "a.py", "src/B.py", "src/b.py"]).files) == {"a.py", "src/b.py"}


def test_a_tracked_file_counts_although_ignored(repo):
    tree = tree_at(repo)
    write(repo, {".gitignore": "out/", "out/deep/kept": "", "out/deep/no": "", "out/x/no": ""})
    assert tree.list().folders == {""}
    git(repo, "add", "-f", "out/deep/kept")
    assert files(tree) == {"a.py", ".gitignore", "out/deep/kept"}
    assert tree.list().folders == {"", "out", "out/deep"}
    write(repo, {".git/index": "damaged"})
    assert "out/deep/kept" in files(tree)


def test_gardenerignore_beats_tracked_and_dot_ignore_means_nothing(repo):
    commit(repo, {"docs/x.md": "", "docs/keep.md": "", "vendor/v.py": "", ".ignore": "a.py"})
    write(repo, {".gardenerignore": "vendor/\n*.md\n.*", "docs/.gardenerignore": "!keep.md"})
    assert files(tree_at(repo)) == {"a.py", "docs/keep.md"}
    assert files(tree_at(repo / "docs")) == {"keep.md"}


def test_changed_settings_take_effect(repo, home):
    tree = tree_at(repo)
    write(repo, {"b.py": "", "c.py": ""})
    write(home, {"one": "b.py", "two": "C.PY"})
    assert files(tree) == {"a.py", "b.py", "c.py"}
    git(repo, "config", "--global", "core.excludesFile", "~/one")
    assert files(tree) == {"a.py", "c.py"}
    git(repo, "config", "core.excludesFile", "~/two")
    git(repo, "config", "core.ignoreCase", "true")
    assert files(tree) == listed_by_git(repo) == {"a.py", "b.py"}


def test_submodules_and_nested_repositories_have_their_own_rules(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.py": "", "kept.tmp": ""})
    commit(library, {".gitignore": "*.tmp"})
    git(repo, "submodule", "add", "-q", library, "deps/lib")
    make_repo(repo / "nested", {"n.py": ""})
    write(repo, {".gitignore": "*.log\ndeps/", "no.log": "", "deps/no.py": ""})
    write(repo, {"deps/lib/no.tmp": "", "deps/lib/yes.log": "", "nested/yes.log": ""})
    assert files(tree_at(repo)) == {
        *("a.py", ".gitignore", ".gitmodules", "nested/n.py", "nested/yes.log"),
        *(f"deps/lib/{name}" for name in ("lib.py", "kept.tmp", ".gitignore", "yes.log")),
    }


def test_a_worktree_is_a_root_of_its_own_and_no_part_of_another(repo):
    git(repo, "worktree", "add", "-q", "trees/one")
    write(repo, {".git/info/exclude": "*.log", "trees/one/b.py": "", "trees/one/x.log": ""})
    assert files(tree_at(repo)) == {"a.py"}
    assert files(tree_at(repo / "trees/one")) == {"a.py", "b.py"}


def test_a_folder_outside_git_honours_only_its_own_ignore_files(tmp_path):
    write(tmp_path, {".gitignore": "*", "notes/.gitignore": "*.log"})
    tree = tree_at(write(tmp_path / "notes", {"a.md": "", "x.log": "", ".git/stray": ""}))
    assert files(tree) == {".gitignore", "a.md"}
    assert tree.repository is None
    git(tmp_path / "notes", "init", "-q")
    git(tmp_path / "notes", "add", "-f", "x.log")
    assert files(tree) == {".gitignore", "a.md", "x.log"}
    assert tree.repository.top == tmp_path / "notes"


def test_a_root_that_its_repository_ignores_is_a_plain_folder(repo):
    write(repo, {".gitignore": "*", "notes/deep/a.md": ""})
    assert files(tree_at(repo / "notes/deep")) == {"a.md"}


def test_links_and_special_files_are_never_followed(repo, tmp_path):
    outside = write(tmp_path / "outside", {"secret.md": "a.py"})
    (repo / "folder").symlink_to(outside)
    (repo / "file.md").symlink_to(outside / "secret.md")
    (repo / ".gardenerignore").symlink_to(outside / "secret.md")
    (repo / "dangling").symlink_to("/no/such/place")
    commit(repo)
    os.mkfifo(repo / "pipe")
    os.mkfifo(repo / ".gitignore")
    tree = tree_at(repo)
    assert files(tree) == {"a.py"}
    asked = ["a.py", "folder/secret.md", "../outside", str(outside), ".git/config", "a\0"]
    listing = tree.list(asked)
    assert (set(listing.files), listing.folders, listing.unreadable) == ({"a.py"}, set(), {})


def test_a_root_may_be_a_link_and_be_pointed_elsewhere(repo, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(repo)
    tree = tree_at(link)
    assert files(tree) == {"a.py"}
    link.unlink()
    link.symlink_to(make_repo(tmp_path / "other", {"b.py": ""}))
    assert (files(tree), tree.repository.top) == ({"b.py"}, tmp_path / "other")


def test_names_that_are_not_utf8(repo):
    commit(repo, {"caf\udce9/\udcff.py": "", "two\nlines": ""})
    write(repo, {".gitignore": "*"})
    assert files(tree_at(repo)) == {"a.py", "caf\udce9/\udcff.py", "two\nlines"}


def test_excluded_folders(repo, tmp_path):
    write(repo, {"state/index.db": "", "statement.md": ""})
    tree = tree_at(repo, exclude=[repo / "state", tmp_path / "elsewhere"])
    assert files(tree) == {"a.py", "statement.md"}


def test_a_path_is_a_file_a_folder_or_gone(repo):
    write(repo, {"p/q/x.py": "", "p/y.py": "", "pq/z.py": ""})
    listing = tree_at(repo).list(["a.py", "p/q", "p/q/x.py", "gone", "gone/too", "p/y.py/under"])
    assert listing.files == {path: Stat.of(os.stat(repo / path)) for path in ("a.py", "p/q/x.py")}
    assert (listing.folders, listing.unreadable) == ({"p/q"}, {})
    assert outermost(["p/q", "p-q", "p", "pq/z"]) == ["p", "p-q", "pq/z"]


def test_unreadable_is_not_deleted(repo, monkeypatch):
    write(repo, {"closed/x.py": ""})

    def refusing(real):
        def call(path, **options):
            if "/closed" in str(path):
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return real(path, **options)

        return call

    tree = tree_at(repo)
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    monkeypatch.setattr(os, "lstat", refusing(os.lstat))
    assert set(tree.list().files) == {"a.py"}
    assert tree.list().unreadable == {"closed": "Permission denied"}
    assert tree.list(["closed/x.py"]).unreadable == {"closed/x.py": "Permission denied"}


def test_a_missing_root_is_unavailable_not_empty(repo, tmp_path):
    tree = tree_at(repo)
    identity = tree.identity()
    repo.rename(tmp_path / "away")
    assert tree.identity() is None
    for paths in ([""], ["a.py"]):
        with pytest.raises(Unavailable, match="cannot be read"):
            tree.list(paths)
    repo.mkdir()
    assert tree.identity() not in (None, identity)
    shutil.rmtree(repo)
    (tmp_path / "away").rename(repo)
    assert (tree.identity(), files(tree), tree.repository.top) == (identity, {"a.py"}, repo)


def test_several_threads(repo):
    make_repo(repo / "nested", {"n.py": ""})
    tree = tree_at(repo)
    with ThreadPoolExecutor(4) as pool:
        listings = list(pool.map(lambda _: set(tree.list().files), range(20)))
    assert listings == [{"a.py", "nested/n.py"}] * 20


@pytest.mark.timeout(60)
def test_a_pattern_of_many_stars_takes_no_time(repo):
    lines = ["*a" * 30 + "*b", "**/a/" * 30 + "**/b"]
    near, deep = "a" * 200, "a/" * 100
    write(repo, {".gitignore": "\n".join(lines)})
    write(repo, dict.fromkeys([near, f"{near}b", f"{deep}c", f"{deep}b"], ""))
    assert files(tree_at(repo)) == {"a.py", ".gitignore", near, f"{deep}c"}


def test_a_listing_stops_at_the_limit_on_files(repo, monkeypatch):
    write(repo, {f"data/{number}": "" for number in range(50)})
    assert len(files(tree_at(repo, max_files=51))) == 51
    examined, of = [], Stat.of
    monkeypatch.setattr(Stat, "of", lambda found: examined.append(found) or of(found))
    with pytest.raises(TooLarge, match="more than 5 files"):
        tree_at(repo, max_files=5).list()
    in_the_tree = {file.stat().st_ino for file in (repo / "a.py", *(repo / "data").iterdir())}
    assert sum(found.st_ino in in_the_tree for found in examined) == 6


@pytest.mark.parametrize("command", ["rev-parse", "config", "ls-files"])
@pytest.mark.parametrize(
    "failure",
    [
        OSError(errno.EMFILE, "Too many open files"),
        subprocess.TimeoutExpired("git", 60),
        subprocess.CalledProcessError(-9, "git"),
    ],
)
def test_a_git_that_could_not_answer_is_not_taken_for_a_no(repo, monkeypatch, command, failure):
    write(repo, {".git/info/exclude": "*.env", "secret.env": "", "kept.env": ""})
    git(repo, "add", "-f", "kept.env")
    tree, run = tree_at(repo), subprocess.run

    def run_or_fail(arguments, **options):
        if command in arguments:
            raise failure
        return run(arguments, **options)

    with monkeypatch.context() as fault:
        fault.setattr(subprocess, "run", run_or_fail)
        with pytest.raises(Unavailable, match="Git could not be asked"):
            tree.list()
    assert files(tree) == {"a.py", "kept.env"}


def test_without_git_a_repository_is_a_plain_folder(repo, monkeypatch):
    write(repo, {".gitignore": "*.env", "secret.env": ""})
    monkeypatch.setenv("PATH", str(repo / "nowhere"))
    assert files(tree_at(repo)) == {"a.py", ".gitignore"}


def test_a_folder_whose_ignore_file_is_too_large_to_heed_is_not_listed(repo):
    write(repo, {"data/.gitignore": "secret\n" * 1_000_000, "data/secret": ""})
    listing = tree_at(repo).list()
    assert set(listing.files) == {"a.py"}
    assert listing.unreadable == {"data": ".gitignore: larger than 4 MiB"}


def test_so_large_a_file_of_gits_own_is_not_read_either(repo):
    write(repo, {"vendor/.git": "", "vendor/b.py": "b"})
    os.truncate(repo / "vendor/.git", 2**40)  # all a hole, which takes no room
    assert set(tree_at(repo).list().files) == {"a.py", "vendor/b.py"}
    (repo / "vendor/.git").rename(repo / ".git/huge")
    git(repo, "config", "core.excludesFile", ".git/huge")
    with pytest.raises(Unavailable, match="huge: larger than 4 MiB"):
        tree_at(repo).list()
    (repo / ".git/huge").unlink()
