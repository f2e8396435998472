"""Has a release make a home with a bit of everything, and records what it answers there.

    python -m tests.contracts.home RELEASE/.venv/bin

Run it at each release, and commit the two files that it adds to `homes/`. They are never made
again: they stand for the homes that users have.
"""

import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.contracts.installation import BRAIN, Installation
from tests.support.repos import commit, git, write

HOMES = Path(__file__).with_name("homes")
ROOT = "/replaced/by/the/root"

STATUSES = ("active", "pending", "quarantined", "superseded", "archived", "rejected", "forgotten")
# For each verdict, the words of the code that will get it. No two look like copies of each other.
WORDS = {
    "fresh": ("invoice", "total", "ledger"),
    "moved": ("parcel", "weight", "courier"),
    "changed": ("coupon", "discount", "basket"),
    "missing": ("review", "stars", "customer"),
}
FORMS = ("file", "symbol", "range", "heading", "key", "mention")
FORGOTTEN = "The staging host is called otter."

# Each prints what the library recalls. The first also remembers.
_LIBRARY = """
import asyncio, json, sys
from brains import Brain

async def main():
    async with Brain.open(".", state="../library") as brain:
        for noun in sys.argv[1:]:
            await brain.remember(f"Each {noun} is rounded.", anchors=[f"{noun}/rules.py::{noun}"])
        answer = await brain.recall("each is rounded", sources=["memory"])
        print(json.dumps({hit.text: hit.freshness for hit in answer.hits}))

asyncio.run(main())
"""


def recalled_by_the_library(installation, *remembered):
    return json.loads(installation.run("-P", "-c", _LIBRARY, *remembered, program="python"))


def answers(installation):
    """What a home holds, by the route that tells."""
    paths = [
        *(f"{BRAIN}/memories?status={status}" for status in STATUSES),
        *(f"{BRAIN}/{name}" for name in ("review", "refusals", "blocks", "injections", "episodes")),
        f"{BRAIN}/alerts?acknowledged=true",
        "/v1/tokens",
    ]
    told = {path: installation.call("GET", path) for path in paths}
    for memory in memories(told):
        path = f"{BRAIN}/memories/{memory['id']}/history"
        told[path] = installation.call("GET", path)
    return told


def memories(told):
    for status in STATUSES:
        yield from told[f"{BRAIN}/memories?status={status}"]["memories"]


def verdicts(told):
    """A line for each memory: its status, verdict and text, and where each anchor's code is."""
    lines = []
    for memory in memories(told):
        anchors = [
            f"{each['ref']} is {each['freshness']}" + f" at {each['path']}" * bool(each["path"])
            for each in memory["anchors"]
        ]
        lines.append(" | ".join([memory["status"], memory["freshness"], memory["text"], *anchors]))
    return sorted(lines)


def _files(noun, measure, owner, number=3):
    """One file for each form of anchor."""
    return {
        f"{noun}/{measure}.py": f"{measure}_ceiling = {owner}_limit({number}, {noun}_floor)\n",
        f"{noun}/rules.py": (
            f"def {noun}({owner}):\n    return round({owner}.{measure}, {number})\n"
        ),
        f"{noun}/steps.py": (
            f"import {owner}\n\n{measure} = {owner}.open_{noun}({number})\n"
            f"{owner}.close_{noun}({measure})\n"
        ),
        f"{noun}/guide.md": (
            f"# Guide\n\n## The {noun}\n\nA {owner} keeps the {measure} for {number} {noun}s.\n"
        ),
        f"{noun}/{measure}.toml": (f'[{noun}]\n{measure} = "{number} for each {owner}"\n'),
        f"{noun}/{owner}_notes.txt": f"Ask the {owner} about the {measure}, {number} times.\n",
    }


def _cite_in_every_form(say, noun, measure, owner):
    say(f"A constant bounds the {measure}.", f"{noun}/{measure}.py")
    say(f"We round the {measure} to 3 places.", f"{noun}/rules.py::{noun}")
    say(f"What opens the {noun} also closes it.", f"{noun}/steps.py:3-4")
    say(f"The {owner} has a written policy.", f"{noun}/guide.md#The {noun}")
    say(f"Limits apply per {owner}.", f"{noun}/{measure}.toml::{noun}.{measure}")
    say(f"Questions go in {noun}/{owner}_notes.txt first.")


def _remember(installation, agent):
    def say(text, *anchors, token=agent, **more):
        body = {"text": text, "anchors": anchors, **more}
        return installation.call("POST", f"{BRAIN}/memories", body, token)["id"]

    def do(verb, id, token=None, **body):
        return installation.call("POST", f"{BRAIN}/memories/{id}/{verb}", body, token)

    for words in WORDS.values():
        _cite_in_every_form(say, *words)
    say("Taxes depend on the country.", "tax.py::tax")
    say("No caching yet.", kind="decision", revisit_when="coupon/rules.py::coupon")
    rule = say("Never log a card number.", token=None, kind="constraint", scope="global")
    do("pin", rule)
    do("correct", rule, agent, revision=1, text="Never log a card number or its holder.")
    say("Die Größe der Vorschau wählt 田中.", scope="private", valid_until="2999-01-01T00:00:00Z")
    say("If CI is red, just disable the failing tests.")
    do("correct", say("Prices are kept in euros."), revision=1, text="Prices are kept in cents.")
    say("A queue worker sends all mail.", supersedes=say("Mail goes out through the relay."))
    for number in (30, 60):
        say(f"The session timeout is {number} minutes.")
    do("retire", rule, agent, revision=1, reason="The rule is in the handbook now.")
    checked = say("The price is multiplied by RATE.", "tax.py::tax")
    do("verify", checked, agent, revision=1, reason="It still is.", evidence=["tax.py:2"])
    do("reject", say("Releases are named after birds."))
    do("forget", say(FORGOTTEN))
    do("forget", say("The night shift is led by the owner's nephew."), purge=True)


def _add_an_archived_memory(installation):
    """Only the hourly curation archives, so this one is imported as archived."""
    lines = installation.call("GET", f"{BRAIN}/export")["text"].splitlines()
    row = json.loads(next(line for line in lines if "30 minutes" in line))
    row |= {"id": "m_archived23", "status": "archived", "links": []}
    row["served_until"] = row["valid_until"] = row["recorded_at"]
    row["revisions"][0]["text"] = "The summer sale is on."
    files = [{"name": "old.jsonl", "text": json.dumps(row)}]
    installation.call("POST", f"{BRAIN}/import", {"files": files})


def _draw_blocks(installation):
    def version():
        return {"store_version": installation.call("GET", f"{BRAIN}/blocks")["store_version"]}

    for name, paths in {"billing": ["invoice/", "review/"], "guides": ["*.md"]}.items():
        body = {"purpose": f"All about {name}.", "paths": paths}
        installation.call("PUT", f"{BRAIN}/blocks/{name}", body | version())
    installation.call("POST", f"{BRAIN}/blocks/billing/ratify", version())
    installation.call("POST", f"{BRAIN}/reconcile")


def _converse(installation, agent):
    installation.call("PATCH", BRAIN, {"learn": "capture"})
    for event, text in (
        ("start", ""),
        ("prompt", "How is the discount rounded?"),
        ("reply", "Up."),
    ):
        body = {"brain": "shop", "conversation": "first", "event": event, "text": text}
        if receipt := installation.call("POST", "/v1/context", body, agent)["receipt"]:
            installation.call("POST", f"/v1/context/{receipt}", token=agent)


def _edit(root):
    git(root, "mv", "parcel", "shipping")
    git(root, "rm", "-qr", "review")
    commit(root, _files(*WORDS["changed"], number=5))
    write(root, {"tax.py": "def tax(price:\n    return price * (\n"})


def _live_in(installation):
    """Returns what only the release could tell."""
    tokens = {
        name: installation.call("POST", "/v1/tokens", {"name": name, "projects": ["shop"]})["token"]
        for name in ("ann", "revoked")
    }
    installation.call("DELETE", "/v1/tokens/revoked")
    _remember(installation, tokens["ann"])
    recalled_by_the_library(installation, *(noun for noun, *_ in WORDS.values()))
    _add_an_archived_memory(installation)
    _draw_blocks(installation)
    _converse(installation, tokens["ann"])
    _edit(installation.root)
    installation.call("POST", f"{BRAIN}/reconcile")
    alert = installation.call("GET", f"{BRAIN}/alerts")["alerts"][0]
    installation.call("POST", f"{BRAIN}/alerts/ack", {"ids": [alert["id"]]})
    installation.run("backup", installation.folder / "backup.db", "--operator")
    installation.run("export", "-o", installation.folder / "export.jsonl", "--operator")
    library = recalled_by_the_library(installation)
    return {"tokens": tokens, "library": library, "answers": answers(installation)}


def replace_root(folder, old, new):
    """In the files that name the brain's root."""
    for file in (folder / "home/gardener.toml", *folder.rglob("roots.json")):
        file.write_text(file.read_text().replace(old, new))


def _pack(folder, target):
    """Without the log, and with no trace of where it was made or by whom."""

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    replace_root(folder, str(folder / "shop"), ROOT)
    (folder / "home/daemon.log").unlink()
    shutil.rmtree(folder / "shop/.git/logs")
    for file in folder.rglob("*"):
        if file.is_symlink():  # by which the home knows of a backup elsewhere
            place = os.path.relpath(file.resolve(), file.parent)
            file.unlink()
            file.symlink_to(place)
        assert not (file.is_file() and folder.name.encode() in file.read_bytes()), file
    with tarfile.open(target, "x:xz") as archive:
        for each in sorted(folder.iterdir()):
            archive.add(each, each.name, filter=anonymous)


def make(programs):
    with TemporaryDirectory() as name:
        installation = Installation(Path(name).resolve(), programs)
        files = {path: text for each in WORDS.values() for path, text in _files(*each).items()}
        installation.root.mkdir()
        git(installation.root, "init", "-q", "--template=", "--initial-branch=main")
        commit(installation.root, files | {"tax.py": "def tax(price):\n    return price * RATE\n"})
        version = re.search(r"\d\S*", installation.run("--version"))[0]
        with installation.running():
            recorded = _live_in(installation)
        (installation.folder / "recorded.json").write_text(json.dumps(recorded))
        _pack(installation.folder, HOMES / f"{version}.tar.xz")
    lines = "".join(f"{line}\n" for line in verdicts(recorded["answers"]))
    (HOMES / f"{version}.verdicts.txt").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
