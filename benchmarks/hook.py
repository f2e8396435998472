"""How long `gardener hook` takes, against starting Python and importing json and http.client.

    python -m benchmarks.hook [--runs 60] [--keywords-only]

The hook and the floor take turns, so that a busy machine slows both alike. The tree is Flask's.
The CPU ratio counts the daemon's work too, and depends less on what else runs.
"""

import argparse
import ast
import json
import os
import resource
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.trees import source_tree
from gardener import lock
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home

FLOOR = [sys.executable, "-c", "import json, http.client"]
HOOK = [str(Path(sys.executable).with_name("gardener")), "hook"]
BRAIN = "/v1/brains/flask"


class Run(NamedTuple):
    wall_ms: float
    cpu_s: float
    printed: bool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--keywords-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.at(Path(scratch, "home"))
        os.environ["GARDENER_HOME"] = str(home.data)
        tree = shutil.copytree(source_tree("flask", "3.0.3"), Path(scratch, "flask"))
        print(f"{len(notes(tree))} memories, each citing a function.\n")
        print("| Case | Median | Floor | Ratio | CPU ratio | Slowest | Printed a block |")
        print("|---|---|---|---|---|---|---|")

        def case(name: str, event: Callable[[int], dict[str, Any]]) -> None:
            events = [{"cwd": str(tree), **event(run)} for run in range(options.runs)]
            print(f"| {name} | {compared(events, home)} |", flush=True)

        with daemon(home, tree, model=not options.keywords_only):
            case("A prompt, in a new conversation", prompt)
            case("A prompt, in one long conversation", lambda n: prompt(n) | {"session_id": "long"})
            case("Reading a cited file", lambda run: reading(run, tree / "flask/app.py"))
            with paused(lock.holder(home)):
                case("The daemon is paused", prompt)
        case("No daemon", prompt)
        with lock.holding(home), socket.create_server(("127.0.0.1", 0)) as silent:
            case("The daemon is starting", prompt)
            url = f"http://127.0.0.1:{silent.getsockname()[1]}"
            home.address.write_text(json.dumps({"url": url}))
            case("A listener that never replies", prompt)


def prompt(run: int) -> dict[str, Any]:
    topics = ("session cookie", "url rule", "error handler", "template filter", "request context")
    text = f"What do I need to know before changing the {topics[run % len(topics)]}?"
    return {"hook_event_name": "UserPromptSubmit", "session_id": f"prompt {run}", "prompt": text}


def reading(run: int, file: Path) -> dict[str, Any]:
    tool = {"tool_name": "Read", "tool_input": {"file_path": str(file)}}
    return {"hook_event_name": "PreToolUse", "session_id": f"read {run}", **tool}


def compared(events: list[dict[str, Any]], home: Home) -> str:
    floors, hooks, daemon_before_s = [], [], daemon_cpu_s(home)
    for event in events:
        floors.append(timed(FLOOR, b""))
        hooks.append(timed(HOOK, json.dumps(event).encode()))
    cpu_s = sum(run.cpu_s for run in hooks) + daemon_cpu_s(home) - daemon_before_s
    floor, median = (statistics.median(run.wall_ms for run in runs) for runs in (floors, hooks))
    return (
        f"{median:.0f} ms | {floor:.0f} ms | {median / floor:.2f} | "
        f"{cpu_s / sum(run.cpu_s for run in floors):.2f} | "
        f"{max(run.wall_ms for run in hooks):.0f} ms | "
        f"{sum(run.printed for run in hooks)} of {len(events)}"
    )


def timed(command: list[str], given: bytes) -> Run:
    started_at = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        before_s = children_cpu_s()  # only now: starting a process reaps a daemon that has ended
        output, _ = process.communicate(given)
    wall_ms = 1000 * (time.perf_counter() - started_at)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}.")
    return Run(wall_ms, children_cpu_s() - before_s, bool(output))


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def daemon_cpu_s(home: Home) -> float:
    holder = lock.holder(home)
    if holder in (None, os.getpid()):  # this process holds the lock for a daemon that is starting
        return 0.0
    return float(sum(psutil.Process(holder).cpu_times()[:2]))


@contextmanager
def daemon(home: Home, tree: Path, *, model: bool) -> Iterator[None]:
    home.create()
    home.settings.write_text(f"[server]\nport = 0\n[embedding]\nenabled = {json.dumps(model)}\n")
    launch.ensure_running(home)
    try:
        client = Client(home, "operator")
        client.call("POST", "/v1/brains", {"name": "flask", "roots": [str(tree)], "enabled": True})
        client.call("POST", f"{BRAIN}/ingest")
        for text, anchor in notes(tree):
            client.call("POST", f"{BRAIN}/memories", {"text": text, "anchors": [anchor]})
        deadline = time.monotonic() + 600
        while model and client.call("GET", BRAIN)["unembedded"] != 0:
            if time.monotonic() > deadline:
                raise SystemExit("The model did not load. Try --keywords-only.")
            time.sleep(0.5)
        yield
    finally:
        launch.stop(home)


def notes(tree: Path) -> list[tuple[str, str]]:
    """A memory for each top-level function and method with a docstring: its first paragraph."""
    found = {}
    for file in sorted(tree.rglob("*.py")):
        module = ast.parse(file.read_text())
        scopes = [
            ("", module),
            *((f"{c.name}.", c) for c in module.body if type(c) is ast.ClassDef),
        ]
        for prefix, scope in scopes:
            for node in scope.body:
                if isinstance(node, ast.FunctionDef) and (said := ast.get_docstring(node)):
                    anchor = f"{file.relative_to(tree)}::{prefix}{node.name}"
                    found[anchor] = " ".join(said.partition("\n\n")[0].split())
    return [(text, anchor) for anchor, text in found.items()]


@contextmanager
def paused(process_id: int | None) -> Iterator[None]:
    assert process_id is not None
    os.kill(process_id, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process_id, signal.SIGCONT)


if __name__ == "__main__":
    main()
