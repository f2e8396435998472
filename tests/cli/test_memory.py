"""`remember`, `memory`, `review` and `audit`, as real processes."""

import sqlite3
from contextlib import closing
from functools import partial

from tests.support.memories import FETCH
from tests.support.repos import make_repo, write


def test_an_agent_remembers_and_a_person_reviews(shell, tmp_path):
    root = make_repo(tmp_path / "shop", {"src/net.py": FETCH})
    run, report = partial(shell, cwd=root), partial(shell.json, cwd=root)
    run("up")
    text = "Downloads are tried 3 times \x1b[31m"
    cited = report("remember", text, "--anchor", "net.py::fetch", cwd=root / "src")
    assert (cited["author"], cited["anchors"][0]["ref"]) == ("agent", "src/net.py::fetch")
    assert "gardener review" in run("remember", "Never log cards", "--kind", "constraint").stdout
    run("remember", "The pool size is 8")
    newer = report("remember", "The pool size is 16")
    assert "empty" in run("remember", " ", status=1).stdout
    assert "operator" in run("memory", "forget", cited["id"], status=2).stderr

    write(root, {"src/net.py": FETCH.replace("3", "5")})
    worklist = run("memory", "list", "--freshness", "changed").stdout
    assert "changed (lost 3)" in worklist
    assert "\x1b" not in worklist

    walk = run("review", "--operator", input="a1cDownloads are tried 5 times\n").stdout
    assert "+    return get(url, retries=5)" in walk
    assert walk.endswith("Nothing waits for review.\n")
    served = {each["text"]: each["freshness"] for each in report("memory", "list")["memories"]}
    assert served == {
        "Never log cards": "unanchored",
        newer["text"]: "unanchored",
        "Downloads are tried 5 times": "fresh",
    }
    shown = run("memory", "show", cited["id"]).stdout
    assert "r1 by agent" in shown
    assert "operator  correct" in shown

    run("memory", "retire", newer["id"])
    assert "pending: retire" in run("review", "list", "--operator").stdout
    assert f"a proposal to retire {newer['id']}" in run("review", "--operator", input="q").stdout

    assert "sound" in run("audit", "verify").stdout
    with closing(sqlite3.connect(shell.home.ledger)) as ledger, ledger:
        ledger.execute("UPDATE audit SET actor = 'nobody' WHERE sequence = 3")
    assert report("audit", "verify", status=1)["broken_at"] == 3
