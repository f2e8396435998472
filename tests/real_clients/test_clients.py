"""What each real client sends to its model, after nothing but `gardener connect`.

A client is slow to start, so each run covers several events.
"""

import pytest

from tests.support.model_apis import Step
from tests.support.real_clients import DRIVERS
from tests.support.repos import git

QUESTION = "How often does charging try the gateway?"
TASK = "Find out when vouchers expire."


def arrives(text, before, after):
    return text not in before and text in after


@pytest.mark.parametrize("name", DRIVERS)
def test_a_conversation_is_told_and_then_untold(wired, name):
    shop, client = wired(name)
    first, read, edited, failed, recalled = client.run(
        QUESTION,
        client.read("tax.py"),
        client.edit("tax.py", "    return 3", "    return 5"),
        client.shell("sed -i s/3/5/ pay.py; head ship.py; exit 1"),
        client.tool("recall", query="Newsletters bounce"),
    )
    assert "check_plan" in first.tools
    assert shop.rule in first
    assert shop.facts["pay"] in first
    assert arrives(shop.facts["tax"], first, read)
    assert arrives(shop.retraction("tax"), read, edited)
    assert arrives(shop.retraction("pay"), edited, failed)
    assert arrives(shop.facts["ship"], edited, failed)
    assert arrives(shop.facts["mail"], failed, recalled)
    assert recalled.text.count(shop.rule) == 1

    shop.change("mail")
    [resumed] = client.run("Go on.", past="resume")
    assert QUESTION in resumed
    assert shop.retraction("mail") in resumed

    if name != "gemini":  # it has no fork
        shop.change("ship")
        [forked] = client.run("Try it another way.", past="fork")
        assert shop.facts["ship"] in forked
        assert shop.retraction("ship") in forked

    shop.gardener("disconnect", name)
    assert shop.wired_files
    assert not any(each.exists() and "--as" in each.read_text() for each in shop.wired_files)
    assert git(shop.folder, "status", "--short", "--ignored", "--", ":!*.py") == ""


@pytest.mark.parametrize("name", DRIVERS)
def test_a_subagent_gets_its_own_memories_and_leaves_its_parents_retractions(wired, name):
    shop, client = wired(name)
    own = [client.read("stock.py"), client.shell("sed -i s/3/5/ pay.py"), client.finish_task()]
    first, *_, last = client.run(QUESTION, *client.delegate(TASK), tasks={TASK: own})
    started, read, _ = (step.sent for step in own)
    assert shop.rule in started
    assert arrives(shop.facts["coupon"], first, started)
    assert arrives(shop.facts["stock"], started, read)
    [later] = client.run("Go on.", past="resume")
    assert shop.facts["stock"] not in last
    assert arrives(shop.retraction("pay"), first, later)


# Gemini CLI has no hook that tells of an automatic compaction, and no headless /compress.
@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_after_a_compaction_the_rules_and_memories_come_again(wired, name):
    shop, client = wired(name)
    *_, before = client.run(QUESTION, client.shell("echo $((6000 + 1))x"))
    assert "6001x" in before
    client.compact()
    first, read = client.run("Go on.", client.read("pay.py"), past="resume")
    assert "6001x" not in first
    assert shop.rule in first
    assert shop.facts["pay"] in read


@pytest.mark.parametrize("name", DRIVERS)
def test_a_new_worktree_needs_no_second_connect(wired, name):
    shop, client = wired(name)
    worktree = shop.folder.with_name("feature")
    git(shop.folder, "worktree", "add", "--quiet", str(worktree))
    first, answered = client.run(QUESTION, client.tool("recall", query="tax"), cwd=worktree)
    assert shop.rule in first
    assert f"In the worktree {worktree}" in answered


def test_claude_codes_tools_follow_it_into_a_worktree(wired):
    _, client = wired("claude")
    *_, before, answered = client.run(
        "Begin.",
        Step("EnterWorktree", {"name": "feature"}),
        client.shell("echo 'def only_here(): return 41 + 1' > new.py"),
        client.tool("recall", query="only_here"),
    )
    assert arrives("return 41 + 1", before, answered)
    assert "In the worktree" in answered


def test_claude_codes_forked_subagent_is_untold_what_its_parent_was_told(wired):
    shop, client = wired("claude")
    shop.sandbox.environment["CLAUDE_CODE_FORK_SUBAGENT"] = "1"
    [fork], own = client.delegate(TASK, "fork"), Step()
    fork.before = lambda: shop.change("pay")
    client.run(QUESTION, fork, client.shell("true"), tasks={TASK: [own]})
    assert shop.facts["pay"] in own.sent
    assert shop.retraction("pay") in own.sent
