"""What a client meets on a developer's machine: a slow start, and cores that a build keeps busy.

    python -m benchmarks.clients [--runs 20] [--keywords-only]

It times `gardener mcp` up to its list of tools, in turns with a bare start of Python. Then it
counts the prompts that get their memories while a compiler runs on every core. The tree is Flask's.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.hook import HOOK, daemon, prompt, timed
from benchmarks.trees import source_tree
from gardener.home import Home

REQUESTS = [
    {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"id": 2, "method": "tools/list"},
]
BUILD = "import sys\nsource = open(sys.argv[1]).read()\nwhile True: compile(source, '', 'exec')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--keywords-only", action="store_true")
    options = parser.parse_args()
    runs = range(options.runs)
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.at(Path(scratch, "home"))
        os.environ["GARDENER_HOME"] = str(home.data)
        tree = shutil.copytree(source_tree("flask", "3.0.3"), Path(scratch, "flask"))
        with daemon(home, tree, model=not options.keywords_only):
            pairs = [(timed([sys.executable, "-c", ""], b"").wall_ms, listing_ms()) for _ in runs]
            floor, listing = map(statistics.median, zip(*pairs, strict=True))
            print(f"Tools listed in {listing:.0f} ms: {listing / floor:.1f} starts of Python.")
            with build(tree / "flask/app.py"):
                events = [json.dumps({"cwd": str(tree), **prompt(run)}).encode() for run in runs]
                hooks = [timed(HOOK, event) for event in events]
                load = os.getloadavg()[0]
    waits = [run.wall_ms for run in hooks]
    print(
        f"During a build, {sum(run.printed for run in hooks)} of {len(hooks)} prompts got their "
        f"memories. Median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms, "
        f"load average {load:.1f}."
    )


def listing_ms() -> float:
    started_at = time.perf_counter()
    command = [HOOK[0], "mcp"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        for request in REQUESTS:
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **request}).encode() + b"\n")
            process.stdin.flush()
            answer = json.loads(process.stdout.readline())
        elapsed_ms = 1000 * (time.perf_counter() - started_at)
    if not answer["result"]["tools"]:
        raise SystemExit("No tool was listed.")
    return elapsed_ms


@contextmanager
def build(source: Path) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            compiler = stack.enter_context(subprocess.Popen([sys.executable, "-c", BUILD, source]))
            stack.callback(compiler.kill)
        yield


if __name__ == "__main__":
    main()
