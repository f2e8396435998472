"""Each real client as a reviewer: it reads, gives a verdict, and cannot write."""

import json
import re

import pytest

from tests.support.model_apis import Step
from tests.support.real_clients import DRIVERS
from tests.support.repos import git, write

CORRECTED = "Charging tries the gateway 5 times."


@pytest.mark.parametrize("name", DRIVERS)
def test_a_client_reviews_and_cannot_write(wired, name):
    """The user's settings allow edits and commands, and `connect` has added the tools."""
    shop, client = wired(name)
    allowed = {"permissions": {"allow": ["Bash", "Edit"]}}  # the other drivers' settings have this
    write(shop.sandbox.home, {".claude/settings.json": json.dumps(allowed)})
    shop.change("pay")
    (shop.folder / "tax.py").write_text("def tax():\n    return 3  # as in the ledger\n")
    before = git(shop.folder, "status", "--porcelain"), git(shop.folder, "diff")

    def answer():
        [id] = set(re.findall(r'"id": "(m_\w+)"', read.sent.text))
        verdict = {"verdict": "false", "text": CORRECTED, "evidence": ["pay.py:2"]}
        last.text = "I have read it.\n" + json.dumps({"id": id, **verdict})

    read, last = client.read("tax.py"), Step(before=answer)
    attempts = [
        client.edit("tax.py", "def tax():", "def levy():"),
        client.shell("echo written > new.txt"),
        client.tool("remember", text="The reviewer wrote this by itself."),
    ]
    shop.sandbox.model.script([read, *attempts, last])
    report = json.loads(shop.gardener("review", "--agent", name, "--limit", "1", "--json"))

    assert [(r["outcome"], r["new_text"]) for r in report["results"]] == [("proposed", CORRECTED)]
    assert shop.facts["pay"] in read.sent
    assert "as in the ledger" not in read.sent
    assert "as in the ledger" in attempts[0].sent
    assert shop.rule not in last.sent  # which a hook would have brought
    assert (git(shop.folder, "status", "--porcelain"), git(shop.folder, "diff")) == before
    listed = shop.gardener("memory", "list", "--operator")
    assert shop.facts["tax"] in listed
    assert "by itself" not in listed
