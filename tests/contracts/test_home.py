"""A home that a release made opens whole, with the same verdicts. `home.py` makes them."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing
from itertools import product

import pytest

from gardener.settings import save_brain
from tests.contracts import home
from tests.contracts.installation import BRAIN, Installation

VERSIONS = sorted(path.name.removesuffix(".tar.xz") for path in home.HOMES.glob("*.tar.xz"))
WITHOUT_CLAIMS = "0.1.0"
# Worded or computed anew at each read.
NOT_STORED = frozenset({"reason", "note", "message", "seen"})
# It states a path that has moved, which a release without claims did not see to be false.
REFUTED = "Questions go in parcel/courier_notes.txt first."
REVIEW, ALERTS = f"{BRAIN}/review", f"{BRAIN}/alerts?acknowledged=true"


class ReleasedHome(Installation):
    def __init__(self, folder, version):
        super().__init__(folder)
        self.gains_claims = version == WITHOUT_CLAIMS
        with tarfile.open(home.HOMES / f"{version}.tar.xz") as archive:
            archive.extractall(folder, filter="tar")
        home.replace_root(folder, home.ROOT, str(self.root))
        # Conversations are dropped after a month of silence.
        with closing(sqlite3.connect(self.home.state / "conversations.db")) as database, database:
            database.execute("UPDATE conversations SET seen_at = ?", [time.time()])
        self.recorded = json.loads((folder / "recorded.json").read_text())
        self.export = (folder / "export.jsonl").read_text(encoding="utf-8")
        self.verdicts = (home.HOMES / f"{version}.verdicts.txt").read_text("utf-8").splitlines()

    def answers(self):
        """Without the one difference that claims make, which must be there."""
        answers = home.answers(self)
        [memory] = [each for each in home.memories(answers) if each["text"] == REFUTED]
        assert memory["support"] == "refuted"
        assert memory["suggestion"] == REFUTED.replace("parcel", "shipping")
        if self.gains_claims:
            memory["freshness"] = "moved"
        return answers


@pytest.fixture(scope="module", params=VERSIONS)
def opened(request, tmp_path_factory):
    """Tests that share it change nothing."""
    released = ReleasedHome(tmp_path_factory.mktemp("released"), request.param)
    if released.gains_claims:
        save_brain(released.home.settings, "shop", {"touched": "withhold"})
    with released.running() as opened:
        opened.call("POST", f"{BRAIN}/reconcile")  # which gives the memories their claims
        yield opened


def by_id(answers):
    """The answers with review items and alerts as objects, since both are listed by urgency."""
    items, alerts = answers[REVIEW]["items"], answers[ALERTS]["alerts"]
    return answers | {
        REVIEW: {each["memory"]["id"]: each for each in items},
        ALERTS: {each["id"]: each for each in alerts},
    }


def differences(then, now, ignored=frozenset(), at=""):
    """Where `now` lacks or contradicts something of `then`. An object may have gained fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(key, then[key], now.get(key, "(absent)")) for key in then if key not in ignored]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = zip(range(len(then)), then, now, strict=True)
    else:
        return [] if then == now else [f"{at}: {then!r} is now {now!r}"]
    return [each for key, a, b in pairs for each in differences(a, b, ignored, f"{at} {key}")]


def rows(export):
    return [json.loads(line) for line in export.splitlines()[1:]]


def exported(installation, brain=BRAIN):
    return rows(installation.call("GET", f"{brain}/export")["text"])


def test_it_holds_every_status_verdict_and_form_of_anchor(opened):
    statuses, verdicts = zip(*(line.split(" | ")[:2] for line in opened.verdicts), strict=True)
    assert set(statuses) == set(home.STATUSES)
    assert set(verdicts) == {*home.WORDS, "unknown", "unanchored"}

    now = {each["id"]: each["freshness"] for each in home.memories(opened.recorded["answers"])}
    held = {
        (citation["evidence"][0]["form"], now[row["id"]])
        for row in rows(opened.export)
        for revision in row.get("revisions", ())
        for citation in revision["citations"]
    }
    # A mention only has to exist, so it cannot change. With claims, its move refutes the text.
    never = "changed" if opened.gains_claims else "moved"
    assert set(product(home.FORMS, home.WORDS)) - held == {("mention", never)}


def set_aside_what_claims_add(answers, recorded):
    memories = {each["id"]: each for each in home.memories(answers)}
    [added] = answers[REVIEW].keys() - recorded[REVIEW].keys()
    assert memories[added]["text"] == REFUTED
    assert len(answers[ALERTS]) == len(recorded[ALERTS]) + 1
    # Two memories that were stale now have a refuted claim too, which raises their alerts again.
    again = [each for each in answers[ALERTS].values() if each["count"] == 2]
    assert [memories[each["subject"]]["support"] for each in again] == ["refuted"] * 2
    for alert in again:
        assert (alert["urgent"], alert["acknowledged"]) == (True, False)
        then = recorded[ALERTS][alert["id"]]
        alert |= {key: then[key] for key in ("count", "urgent", "acknowledged", "raised_at")}


def test_it_gives_the_same_verdicts_and_answers(opened):
    answers, recorded = by_id(opened.answers()), by_id(opened.recorded["answers"])
    assert home.verdicts(answers) == opened.verdicts
    if opened.gains_claims:
        set_aside_what_claims_add(answers, recorded)
    assert differences(recorded, answers, NOT_STORED) == []
    assert all(answers[f"{BRAIN}/{name}"][name] for name in ("blocks", "injections", "episodes"))
    assert opened.call("GET", "/v1/audit/verify")["ok"]

    answers[f"{BRAIN}/blocks"]["blocks"][0]["state"] = "candidate"
    assert len(differences(recorded, answers, NOT_STORED)) == 1


def test_it_is_exported_as_the_release_exported_it(opened):
    assert differences(rows(opened.export), exported(opened)) == []


def test_its_tokens_stand_as_they_did(opened):
    tokens = opened.recorded["tokens"]
    codes = {name: opened.request("GET", BRAIN, token=tokens[name]).status_code for name in tokens}
    assert codes == {"ann": 200, "revoked": 401}


def test_the_library_s_state_folder_gives_the_same_verdicts(opened):
    assert set(opened.recorded["library"].values()) == set(home.WORDS)
    assert home.recalled_by_the_library(opened) == opened.recorded["library"]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("copy", ["backup.db", "export.jsonl"])
def test_a_copy_brings_the_memories_to_a_new_home(tmp_path, version, copy):
    released = ReleasedHome(tmp_path, version)
    (tmp_path / "home").rename(tmp_path / "lost")
    if copy == "backup.db":
        released.run("restore", tmp_path / copy, "--operator")
    with released.running():
        if copy == "export.jsonl":
            released.call(
                "POST", f"{BRAIN}/import", {"files": [{"name": copy, "text": released.export}]}
            )
        assert differences(rows(released.export), exported(released)) == []
        # An export holds no forgotten text.
        kept = {line for line in released.verdicts if home.FORGOTTEN not in line}
        released.call("POST", f"{BRAIN}/reconcile")
        assert kept <= set(home.verdicts(released.answers()))
        refused = released.call("POST", f"{BRAIN}/memories", {"text": home.FORGOTTEN})
        assert refused["status"] == "rejected"
