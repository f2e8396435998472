"""A project is known by its repository, whatever becomes of the folder."""

import asyncio
import shutil

import pytest

from brains.callers import Caller
from brains.ledger.ledger import Ledger
from brains.memory.restoring import restore
from brains.project_link import ProjectLink
from brains.services import Services
from tests.support.repos import commit, git, make_repo, write

ACME, OTHER = "git@git.example.org:acme/api.git", "https://git.example.org/other/blog"
FACT = "Invoices are numbered yearly."


def repository(folder, remote=None):
    make_repo(folder, {"a.py": f"NAME = {remote!r}\n"})
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def clone(source, folder, remote=None, *options):
    git(source, "clone", "-q", *options, source.as_uri(), folder)
    git(folder, "remote", *(("set-url", "origin", remote) if remote else ("remove", "origin")))
    return folder


class Machine:
    """The links of one daemon's brains, which last from one question to the next."""

    def __init__(self, ledger, home):
        self.ledger, self.home = ledger, home
        home.mkdir()
        self.restart()

    def restart(self):
        self.services = Services(self.ledger, self.home / "indexes", self.home.name)
        self.links = {}

    async def project(self, root, brain=None, setting=None):
        name = brain or root.name
        if (name, root) not in self.links:
            self.links[name, root] = ProjectLink(self.services, name, root, setting)
        return (await self.links[name, root].registration()).project_name

    async def remove(self, root):
        await self.services.projects.drop_brain(self.links.pop((root.name, root)).known.brain_id)

    async def register_as_released(self, root, remote):
        found = await self.services.projects.register(
            daemon_id=self.home.name,
            brain_name=root.name,
            location=str(root / ".git"),
            remote=remote,
            project=None,
        )
        return found.project_name


@pytest.fixture
async def ledger(tmp_path):
    ledger = Ledger(tmp_path / "ledger.db")
    yield ledger
    await ledger.close()


@pytest.fixture
def mine(ledger, tmp_path):
    return Machine(ledger, tmp_path / "mine")


@pytest.fixture(params=[True, False], ids=["birth times", "no birth times"])
def any_file_system(request, monkeypatch):
    if not request.param:
        for module in ("brains.ledger.identity", "brains.project_link"):
            monkeypatch.setattr(f"{module}.birth", lambda path: None)


async def test_a_plain_folder_in_the_place_of_a_repository_that_began_as_one_is_new(mine, tmp_path):
    root = write(tmp_path / "acme", {"a.py": ""})
    assert await mine.project(root) == "acme"
    assert await mine.project(repository(root)) == "acme"
    shutil.rmtree(root)
    assert await mine.project(write(root, {"b.py": ""})) == "acme-2"
    assert await mine.project(repository(root)) == "acme-2"


@pytest.mark.usefixtures("any_file_system")
@pytest.mark.parametrize("removed", [True, False], ids=["brain removed", "brain kept"])
@pytest.mark.parametrize(("old", "new"), [(ACME, OTHER), (ACME, None), (None, OTHER)])
async def test_another_repository_in_an_old_place_is_a_new_project(
    mine, ledger, tmp_path, removed, old, new
):
    root = repository(tmp_path / "acme", old)
    assert await mine.project(root) == "acme"
    if removed:
        await mine.remove(root)
        mine.restart()
    shutil.rmtree(root)
    assert await mine.project(repository(root, new)) == "acme-2"
    if new:
        theirs = Machine(ledger, tmp_path / "theirs")
        assert await theirs.project(clone(root, tmp_path / "blog", new)) == "acme-2"


@pytest.mark.parametrize("remote", [ACME, None])
@pytest.mark.parametrize("options", [(), ("--depth", "1")], ids=["whole", "shallow"])
@pytest.mark.parametrize("copied", [False, True], ids=["renamed", "to another disk"])
async def test_a_moved_repository_keeps_its_project(mine, tmp_path, remote, options, copied):
    commit(source := repository(tmp_path / "source"))
    root, moved = clone(source, tmp_path / "acme", remote, *options), tmp_path / "moved"
    assert await mine.project(root) == "acme"
    if copied:
        shutil.copytree(root, moved)
        shutil.rmtree(root)
    else:
        root.rename(moved)
    assert await mine.project(root) == "acme"  # while its root is missing
    assert await mine.project(repository(root, OTHER)) == "acme-2"
    mine.restart()
    assert await mine.project(moved) == "acme"


async def test_a_repository_keeps_its_project_as_it_grows_up(mine, ledger, tmp_path):
    root = tmp_path / "acme"
    root.mkdir()
    for step in (
        lambda: None,
        lambda: write(root, {"a.py": "x = 1\n"}),
        lambda: git(root, "init", "-q"),
        lambda: commit(root),
        lambda: git(root, "commit", "-q", "--amend", "-m", "Another first commit"),
        lambda: git(root, "remote", "add", "origin", OTHER),
        lambda: git(root, "remote", "set-url", "origin", ACME),
    ):
        step()
        assert await mine.project(root) == "acme"
    theirs = Machine(ledger, tmp_path / "theirs")
    assert await theirs.project(clone(root, tmp_path / "api", ACME)) == "acme"


async def test_a_template_s_copies_are_apart_also_in_one_place(mine, tmp_path):
    template = repository(tmp_path / "template")
    root = clone(template, tmp_path / "acme", ACME)
    assert await mine.project(template) == "template"
    assert await mine.project(root) == "acme"
    assert await mine.project(clone(template, tmp_path / "copy")) == "copy"
    for remote, project in ((OTHER, "acme-2"), (ACME, "acme")):
        shutil.rmtree(root)
        assert await mine.project(clone(template, root, remote)) == project


async def test_a_clone_that_is_seen_half_made_still_finds_its_project(mine, tmp_path):
    root = repository(tmp_path / "acme", ACME)
    assert await mine.project(root) == "acme"
    shutil.rmtree(root)
    root.mkdir()
    assert await mine.project(root) == "acme"
    git(root, "init", "-q")
    assert await mine.project(root) == "acme-2"
    git(root, "remote", "add", "origin", ACME)
    assert await mine.project(root) == "acme"


async def test_subfolders_move_with_their_repository_and_stay_apart(mine, tmp_path):
    root = make_repo(tmp_path / "mono", {"web/a.py": "", "api/a.py": ""})
    assert [await mine.project(root / part) for part in ("web", "api")] == ["web", "api"]
    moved = root.rename(tmp_path / "moved")
    assert await mine.project(moved / "api", "second") == "api"
    assert await mine.project(moved / "web", "first") == "web"


@pytest.mark.parametrize("is_repository", [False, True], ids=["no git", "no commits"])
async def test_a_folder_with_no_history_is_known_as_itself(mine, tmp_path, is_repository):
    def make(folder):
        write(folder, {"a.md": "Notes\n"})
        if is_repository:
            git(folder, "init", "-q")
        return folder

    root = make(tmp_path / "notes")
    for _ in range(2):
        assert await mine.project(root) == "notes"
        await mine.remove(root)
    moved = root.rename(tmp_path / "moved")
    assert await mine.project(make(root)) == "notes-2"
    assert await mine.project(moved) == "notes"


async def test_what_the_last_release_registered_stays_bound(mine, ledger, tmp_path):
    await Machine(ledger, tmp_path / "theirs").project(repository(tmp_path / "team", ACME))
    root = repository(tmp_path / "acme", ACME)
    assert await mine.register_as_released(root, None) == "acme"  # its remote came later
    assert await mine.project(root) == "acme"
    shutil.rmtree(root)
    assert await mine.project(repository(root, OTHER)) == "acme-2"


async def test_a_place_that_the_last_release_knew_gives_way_to_a_new_remote(mine, tmp_path):
    root = repository(tmp_path / "acme", OTHER)
    await mine.register_as_released(root, "git.example.org/acme/api")
    assert await mine.project(root, "blog") == "blog"


async def memories(garden, brain, client=None):
    found = await garden.recall(brain, "invoices", client, sources=["memory"])
    return [hit["text"] for hit in found["hits"]]


async def test_a_repository_replaced_under_a_running_daemon_and_a_binding(garden, shell, tmp_path):
    root = repository(tmp_path / "acme", ACME)
    await garden.start()
    await garden.add("acme", root)
    await garden.remember("acme", FACT)
    issued = await garden.call("POST", "/v1/tokens", {"name": "ci", "projects": ["acme"]})
    shutil.rmtree(root)
    repository(root, OTHER)
    assert await memories(garden, "acme") == []
    limited = await garden.client(issued["token"])
    assert (await limited.get("/v1/brains/acme")).status_code == 403

    shell.environment["GARDENER_HOME"] = str(garden.home.data)

    async def run(*arguments, **options):
        return await asyncio.to_thread(shell, "project", *arguments, cwd=root, **options)

    listed = [line.split() for line in (await run("list")).stdout.splitlines()[1:]]
    assert listed == [["acme", "1", "-"], ["acme-2", "0", "acme"]]
    assert "no project named 'acne'" in (await run("bind", "acne", status=2)).stderr
    assert "already a project" in (await run("bind", "acme", "--new", status=2)).stderr
    await run("bind", "acme")
    assert await memories(garden, "acme", limited) == [FACT]


async def test_a_binding_undoes_a_wrong_one_for_worktrees_and_later_clones(garden, tmp_path):
    root = repository(tmp_path / "blog", OTHER)
    git(root, "worktree", "add", "-q", "../wt")
    await garden.start()
    await garden.add("acme", repository(tmp_path / "acme", ACME))
    await garden.remember("acme", FACT)
    await garden.add("blog", root, project="acme")
    await garden.add("wt", tmp_path / "wt")
    assert await memories(garden, "wt") == [FACT]

    bound = await garden.call("POST", "/v1/brains/blog/project", {"project": "blog", "new": True})
    assert (bound["project"], bound["settings"]["project"]) == ("blog", None)
    assert await memories(garden, "wt") == []
    await garden.stop()
    await garden.start()
    await garden.add("later", clone(root, tmp_path / "later", OTHER))
    listed = (await garden.call("GET", "/v1/projects"))["projects"]
    assert [(each["name"], each["memories"], each["brains"]) for each in listed] == [
        ("acme", 1, ["acme"]),
        ("blog", 0, ["blog", "later", "wt"]),
    ]


@pytest.mark.parametrize("settings", [{}, {"project": "shop"}])
async def test_a_token_works_after_a_restore_from_before_its_project(garden, tmp_path, settings):
    await garden.start()
    (backup := tmp_path / "early.db").write_bytes((await garden.operator.get("/v1/backup")).content)
    await garden.add("shop", repository(tmp_path / "shop"), **settings)
    issued = await garden.call("POST", "/v1/tokens", {"name": "ci", "projects": ["shop"]})
    await garden.stop()
    await restore(backup, garden.home.ledger, Caller("operator", "operator"), "any")
    await garden.start()
    limited = await garden.client(issued["token"])
    await garden.remember("shop", FACT, client=limited)
    assert await memories(garden, "shop", limited) == [FACT]
