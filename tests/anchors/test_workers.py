"""Anchors parse in worker processes, where a file that runs past the limits fails alone."""

import subprocess
import sys
from contextlib import closing

import pytest

from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.anchors.checkouts import Readings, WorkTree
from brains.errors import Unavailable
from brains.files.checkout import Parser
from brains.files.roots import Root
from brains.readers.workers import Workers
from tests.support.anchoring import RETRY
from tests.support.repos import commit, make_repo, write

FILES = {"net.py": RETRY, "p.toml": "[a]\nb = 1\n", "c.yaml": "a:\n  b: 1\n"}

EVERY_KIND_OF_CHECK = """
import sys
from pathlib import Path
from brains.anchors.capture import capture
from brains.anchors.checker import FreshnessChecker
from brains.files.roots import Root
from brains.index.index import Index
from brains.index.parsing import Readers
from brains.instructions.check import Instructions

folder, readers, checker = Path(sys.argv[1]), Readers(), FreshnessChecker()
index = Index(Path(sys.argv[2]), [Root("shop", folder)], readers)
index.ingest()
refs = ["net.py::retry", "net.py:1-4", "net.py", "p.toml::a.b", "c.yaml::a.b", "c.yaml"]
cited = capture(index.checkout(), refs)
for name in ("net.py", "p.toml", "c.yaml"):
    (folder / name).write_text((folder / name).read_text().replace("1", "2").replace("=3", "=5"))
index.ingest()
checkout = index.checkout()
verdicts = [checker.check(checkout, evidence, "") for evidence in cited]
assert {verdict.freshness for verdict in verdicts} == {"changed"}, verdicts
assert all(checker.explain(checkout, *each).diff for each in zip(cited, verdicts))
assert Instructions().findings(checkout)
index.close()
readers.close()
print(*sys.modules)
"""


def test_the_process_that_asks_never_loads_a_parser(tmp_path):
    folder = make_repo(tmp_path / "shop", FILES)
    commit(folder, {"AGENTS.md": "`retry()` tries 3 times.\n"})
    command = [sys.executable, "-c", EVERY_KIND_OF_CHECK, folder, tmp_path / "index"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert {"tree_sitter", "yaml", "numpy"} & set(done.stdout.split()) == {"numpy"}


def test_a_file_past_the_limits_is_unknown_alone_and_is_not_tried_again(tmp_path):
    roots, calls = [Root("shop", write(tmp_path, FILES))], []
    with closing(Workers(1, timeout_s=60, memory_bytes=128 << 20)) as workers:

        def call(function, path, *args):
            calls.append(path)
            return workers.call(function, path, *args)

        readings, checker = Readings(Parser(call)), FreshnessChecker()
        key, symbol = capture(WorkTree(roots, readings), ["p.toml::a.b", "net.py::retry"])
        write(tmp_path, {"p.toml": "a." * 20_000 + "b = 1\n", "net.py": RETRY.replace("3", "5")})
        checkout = WorkTree(roots, readings)
        verdict = checker.check(checkout, key, "")
        assert verdict.freshness == "unknown"
        assert "p.toml could not be parsed" in verdict.reason
        assert "128 MB" in verdict.reason

        calls.clear()
        assert checker.check(checkout, symbol, "").freshness == "changed"
        assert checker.check(checkout, key, "") == verdict
        with pytest.raises(Unavailable, match="128 MB"):
            capture(checkout, ["p.toml::a.b"])
        assert set(calls) == {"net.py"}

        write(tmp_path, {"p.toml": "a.b = 1\n"})
        assert checker.check(WorkTree(roots, readings), key, "").freshness == "fresh"
