"""Which brain a client's folder finds, and whose memories it then gets."""

import shutil

import pytest

from tests.support.conversations import FACT, FILES, QUESTION, Talk, edit_charge
from tests.support.repos import git, make_repo


async def tool(garden, folder, name, **arguments):
    body = {"folder": str(folder), "arguments": arguments}
    return (await garden.call("POST", f"/v1/tools/{name}", body, garden.agent))["text"]


async def brains(garden):
    return [each["name"] for each in (await garden.call("GET", "/v1/brains"))["brains"]]


async def locate(garden, folder):
    response = await garden.agent.post("/v1/locate", json={"folder": str(folder)})
    return response.json().get("name")


@pytest.mark.parametrize("place", ["../wt", ".claude/worktrees/wt"])
async def test_worktrees_and_subfolders_share_one_memory(garden, shop, fact, place):
    git(shop, "worktree", "add", "-q", place)
    worktree = (shop / place).resolve()
    edit_charge(worktree)
    for folder, freshness, tries in (
        (shop, "fresh", 3),
        (shop / "web", "fresh", 3),
        (worktree / "web", "changed, refuted", 5),
        (worktree, "changed, refuted", 5),
    ):
        found = await tool(garden, folder, "recall", query="charge gateway")
        assert f"[{fact} r1 | agent | {freshness}]" in found
        assert found.count("pay.py:1-5") == found.count(f"range({tries})") == 1
    assert await brains(garden) == ["shop", "shop-wt"]
    assert garden.supervisor("shop-wt").stats.files_parsed == 1  # only what differs

    await tool(garden, worktree, "remember", text="Invoices are numbered yearly.")
    git(shop, "worktree", "remove", "--force", place)
    await garden.daemon.patrol()
    assert not (garden.home.indexes / "shop-wt").exists()
    assert await brains(garden) == ["shop"]
    assert "numbered yearly" in await tool(garden, shop, "recall", query="invoices")


async def test_an_edit_is_judged_in_the_worktree_that_holds_the_file(shop, talk, fact):
    git(shop, "worktree", "add", "-q", "../wt")
    assert FACT in await talk.use("Read", "../wt/pay.py")
    edit_charge(shop.with_name("wt"))
    assert "Your edit made it stale" in await talk.use("Edit", "../wt/pay.py")


async def test_a_worktree_needs_the_opt_in_and_stays_while_git_lists_it(garden, shop):
    git(shop, "worktree", "add", "-q", "../wt")
    worktree = shop.with_name("wt")
    for refusal in ({"worktrees": False}, {"worktrees": True, "enabled": False}):
        await garden.call("PATCH", "/v1/brains/shop", refusal)
        assert await locate(garden, worktree) is None
    await garden.call("PATCH", "/v1/brains/shop", {"enabled": True})
    assert await locate(garden, worktree) == "shop-wt"

    await garden.stop()
    await garden.start()
    shutil.rmtree(worktree)  # as if its disk were unmounted
    assert await brains(garden) == ["shop", "shop-wt"]
    git(shop, "worktree", "prune")
    assert await brains(garden) == ["shop"]


async def test_a_removed_worktree_is_dropped_though_its_folder_is_back(garden, shop):
    git(shop, "worktree", "add", "-q", "../wt")
    assert await locate(garden, shop.with_name("wt")) == "shop-wt"
    git(shop, "worktree", "remove", "../wt")
    make_repo(shop.with_name("wt"), {"other.py": "x = 1\n"})
    assert await locate(garden, shop.with_name("wt")) is None
    assert await brains(garden) == ["shop"]


async def test_a_worktree_of_a_brain_that_is_part_of_a_repository(garden, tmp_path):
    repository = make_repo(tmp_path / "mono", FILES)
    await garden.start()
    await garden.add("web", repository / "web")
    git(repository, "worktree", "add", "-q", "../wt")
    assert await locate(garden, tmp_path / "wt") is None
    assert await locate(garden, tmp_path / "wt" / "web") == "web-wt"
    await garden.daemon.brain_config.drop_removed_worktrees()
    assert (await garden.status("web-wt"))["project"] == "web"


async def test_two_projects_with_one_folder_name_share_nothing(garden, tmp_path):
    await garden.start()
    one, two = (make_repo(tmp_path / name / "api", FILES) for name in ("one", "two"))
    await garden.add("api", one)
    await garden.add("api-2", two)
    await garden.remember("api", FACT, "pay.py::charge", kind="constraint")

    async def every_read(folder):
        return [
            await tool(garden, folder, "recall", query=QUESTION),
            await tool(garden, folder, "wakeup"),
            await tool(garden, folder, "check_plan", text=QUESTION, paths=["pay.py"]),
            await Talk(garden, folder, f"start {folder.parent.name}").start(),
            await Talk(garden, folder, f"ask {folder.parent.name}").ask(),
            await Talk(garden, folder, f"read {folder.parent.name}").use("Read", one / "pay.py"),
        ]

    assert all(FACT in each for each in await every_read(one))
    assert not any(FACT in each for each in await every_read(two))
    assert FACT in await tool(garden, two, "recall", query=QUESTION, all_projects=True)


async def test_an_absolute_citation_leads_no_agent_into_its_authors_checkout(garden, shop):
    await tool(garden, shop, "remember", text=FACT, anchors=[f"{shop}/pay.py::charge"])
    git(shop, "worktree", "add", "-q", "../wt")
    told = await Talk(garden, shop.with_name("wt")).ask()
    assert "(cites pay.py::charge)" in told
    assert str(shop) not in told


async def test_tools_follow_the_agent_into_a_worktree_and_out(garden, shop, tmp_path):
    git(shop, "worktree", "add", "-q", "../wt")
    worktree = shop.with_name("wt")
    edit_charge(worktree)
    await garden.add("other", make_repo(tmp_path / "other", {"pay.py": "charge = 0\n"}))
    call = {"tool": "recall", "arguments": {"query": "charge"}}

    async def recall_from(folder):
        if folder:
            event = {"event": "calling", "folder": str(folder), "call": call, "client": "claude"}
            await garden.call("POST", "/v1/context", event, garden.agent)
        body = {"folder": str(shop), "conversation": "mcp/1", "arguments": call["arguments"]}
        return (await garden.call("POST", "/v1/tools/recall", body, garden.agent))["text"]

    for folder in (worktree / "web", None):  # the second call's hook gave up
        found = await recall_from(folder)
        assert found.startswith(f"In the worktree {worktree}:\n")
        assert "range(5)" in found
    for folder in (shop, tmp_path / "other", tmp_path):
        found = await recall_from(folder)
        assert "In the worktree" not in found
        assert "range(3)" in found
