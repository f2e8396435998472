"""Freshness, speed and memory on Django. It needs ripgrep, and installs the peers by itself."""

import argparse
import compileall
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import corpus, report, trials
from benchmarks.speed.contenders import CodeReviewGraph, Gardener, Semble

_PARTS = ("Gardener", "semble", "code-review-graph", "ten copies", "at rest")


def measure(part: str, tree: Path, scratch: Path) -> trials.Figures:
    state = scratch / f"{part} state"
    if part == "ten copies":
        copies = corpus.ten_copies(scratch / "copies")
        return trials.at_scale(Gardener(state, copies), copies / "copy0" / corpus.EDITED)
    if part == "at rest":
        return trials.at_rest(Gardener(state, tree, corpus.small_trees(scratch / "small")))
    kind = {"Gardener": Gardener, "semble": Semble, "code-review-graph": CodeReviewGraph}[part]
    contender = kind(state, tree)
    figures = trials.side_by_side(contender, tree, tree / corpus.EDITED)
    return figures | (
        {"stand_in_model": contender.stand_in} if isinstance(contender, Semble) else {}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=_PARTS, help="may be repeated")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("The benchmark needs ripgrep (`rg`) on the PATH.")
    for package in ("brains", "gardener"):  # as pip has done for the peers
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        tree = corpus.two_branches(Path(scratch, "django"))
        results = {"ripgrep": {"pass": trials.ripgrep_pass_s(tree)}}
        print("ripgrep", json.dumps(results["ripgrep"]), file=sys.stderr)
        for part in arguments.only or _PARTS:
            results[part] = measure(part, tree, Path(scratch))
            print(part, json.dumps(results[part]), file=sys.stderr)
    print(report.tables(results))
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))


main()
