"""The daemon's index and the lazy work tree must lead to the same verdicts."""

from contextlib import closing

import pytest

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import GitRevision
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.parsing import Readers
from brains.instructions.check import Instructions
from tests.support.anchoring import PARSE, RETRY, Project
from tests.support.repos import make_repo

FILES = {
    "src/net.py": RETRY,
    "src/headers.py": PARSE,
    "old/net.py": RETRY,
    "docs/a.md": "# Limits\n\nEach upload holds at most 10 files.\n",
    "AGENTS.md": "`parse()` splits.\nSee src/net.py and [limits](docs/a.md#limits): 10 files.\n",
}
REFS = ["src/net.py::retry", "src/net.py:3-6", "src/headers.py", "docs/a.md#Limits"]


@pytest.fixture
def project(tmp_path):
    return Project(make_repo(tmp_path / "shop", FILES))


@pytest.fixture
def index(project, tmp_path):
    with (
        closing(Readers()) as readers,
        closing(Index(tmp_path / "index", [Root("shop", project.folder)], readers)) as index,
    ):
        index.ingest()
        yield index


def test_both_checkouts_agree(project, index):
    evidence = capture(index.checkout(), REFS)
    project.move("src", "lib")
    project.move("lib/headers.py", "lib/fields.py")
    project.edit("docs/a.md", "10", "20")
    index.ingest()
    for checkout in (index.checkout(), project.checkout):
        verdicts = [FreshnessChecker().check(checkout, one, "") for one in evidence]
        assert [(verdict.freshness, verdict.path) for verdict in verdicts] == [
            ("moved", "lib/net.py"),
            ("moved", "lib/net.py"),
            ("moved", "lib/fields.py"),
            ("changed", "docs/a.md"),
        ]
        assert [finding.message for finding in Instructions().findings(checkout)] == [
            "src/net.py is gone",
            "docs/a.md#limits no longer has 10",
        ]


def test_every_checkout_finds_the_files_that_hold_a_word(project, index):
    revision = GitRevision(Root("shop", project.folder), "HEAD")
    for checkout in (index.checkout(), project.checkout, revision):
        assert {key.path for key in checkout.containing("backoff_delay")} == {
            "src/net.py",
            "old/net.py",
        }
        assert [key.path for key in checkout.defining("parse")] == ["src/headers.py"]
        assert not checkout.defining("backoff_delay")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
def test_a_definition_is_found_in_any_encoding_and_layout(tmp_path, encoding):
    code = "# Die Größe der Datei\nx = 1; größe = 2\n"
    (tmp_path / "a.py").write_bytes(code.encode(encoding))
    assert [key.path for key in Project(tmp_path).checkout.defining("größe")] == ["a.py"]
