import asyncio

from brains.ledger.ledger import Ledger
from brains.ledger.projects import Clues, Projects


async def register(ledger, name="api", location="/one/api/.git", daemon="mine", **rest):
    rest = {"remote": None, "project": None} | rest
    return await Projects(ledger).register(
        daemon_id=daemon, brain_name=name, location=location, **rest
    )


async def test_registering_again_writes_nothing(ledger):
    first = await register(ledger, remote="example.org/shop/api")
    sequence = await ledger.sequence()
    assert await register(ledger, remote="example.org/shop/api") == first
    assert await ledger.sequence() == sequence > 0


async def test_worktrees_are_separate_brains_of_one_project(ledger):
    main, worktree = await register(ledger), await register(ledger, "api-fix")
    assert (worktree.project_id, worktree.project_name) == (main.project_id, "api")
    assert worktree.brain_id != main.brain_id


async def test_folders_that_only_share_a_name_or_a_path_are_separate_projects(ledger):
    mine, theirs = await register(ledger), await register(ledger, daemon="theirs")
    assert mine.project_id != theirs.project_id
    assert mine.brain_id != theirs.brain_id
    assert [project.name for project in await Projects(ledger).all()] == ["api", "api-2"]


async def test_clones_meet_by_their_remote_but_parts_of_a_monorepo_do_not(ledger):
    mine = await register(ledger, remote="example.org/shop/api")
    remote = "example.org/shop/api"
    theirs = await register(ledger, daemon="theirs", remote=remote)
    web = await register(ledger, "web", clues=Clues("/one/api/.git/web", remote, "web/"))
    assert theirs.project_id == mine.project_id != web.project_id


async def test_an_explicit_project_wins(ledger):
    before = await register(ledger)
    shop = await register(ledger, "web", "/web", project="shop")
    after = await register(ledger, project="shop")
    assert after.project_id == shop.project_id != before.project_id
    assert (await Projects(ledger).by_name("shop")).id == shop.project_id
    assert await Projects(ledger).by_name("nothing") is None


async def test_a_brain_whose_folder_moved_keeps_its_project(ledger):
    before = await register(ledger)
    assert await register(ledger, location="/moved/api/.git") == before


async def test_a_project_outlives_its_brains(ledger):
    first = await register(ledger)
    await Projects(ledger).drop_brain(first.brain_id)
    again = await register(ledger, "renamed")
    assert again.project_id == first.project_id


async def test_daemons_that_start_together_migrate_once_and_make_one_project(ledger_location):
    ledgers = [Ledger(ledger_location) for _ in range(3)]
    found = await asyncio.gather(
        *(
            register(ledger, daemon=f"d{n}", remote="example.org/a/b")
            for n, ledger in enumerate(ledgers)
        )
    )
    assert len({await ledger.identity() for ledger in ledgers}) == 1
    assert len({registration.project_id for registration in found}) == 1
    for ledger in ledgers:
        await ledger.close()
