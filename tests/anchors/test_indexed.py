"""The daemon's index and the lazy work tree must lead to the same verdicts."""

from contextlib import closing

import pytest

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.intake import Readers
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
    evidence = capture(index.checkout(), "", REFS)
    project.move("src", "lib")
    project.move("lib/headers.py", "lib/fields.py")
    project.edit("docs/a.md", "10", "20")
    index.ingest()
    for checkout in (index.checkout(), project.checkout):
        verdicts = [FreshnessChecker().judge(checkout, one, "") for one in evidence]
        assert [(verdict.freshness, verdict.path) for verdict in verdicts] == [
            ("moved", "lib/net.py"),
            ("moved", "lib/net.py"),
            ("moved", "lib/fields.py"),
            ("changed", "docs/a.md"),
        ]
        assert [finding.message for finding in Instructions().findings(checkout)] == [
            "`src/net.py` is now lib/net.py",
            "`docs/a.md#limits` in docs/a.md no longer has `10`",
        ]
