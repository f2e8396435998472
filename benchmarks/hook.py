"""How long `gardener hook` takes, against starting Python and importing json and http.client.

    python -m benchmarks.hook [--runs 60] [--keywords-only]

The hook and the floor take turns, so that a busy machine slows both alike. The tree is Flask's.
"""

import argparse
import ast
import json
import os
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
from typing import Any

from benchmarks.trees import source_tree
from gardener import lock
from gardener.clients import launch
from gardener.clients.http import Client
from gardener.home import Home

FLOOR = [sys.executable, "-c", "import json, http.client"]
HOOK = [str(Path(sys.executable).with_name("gardener")), "hook"]
BRAIN = "/v1/brains/flask"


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
        print("| Case | Median | Floor | Ratio | Slowest | Printed a block |")
        print("|---|---|---|---|---|---|")

        def case(name: str, event: Callable[[int], dict[str, Any]]) -> None:
            events = [{"cwd": str(tree), **event(run)} for run in range(options.runs)]
            print(f"| {name} | {compared(events)} |", flush=True)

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


def compared(events: list[dict[str, Any]]) -> str:
    floors, hooks, printed = [], [], 0
    for event in events:
        floors.append(timed(FLOOR, b"")[0])
        took, output = timed(HOOK, json.dumps(event).encode())
        hooks.append(took)
        printed += bool(output)
    floor, median = statistics.median(floors), statistics.median(hooks)
    return (
        f"{median:.0f} ms | {floor:.0f} ms | {median / floor:.2f} | {max(hooks):.0f} ms | "
        f"{printed} of {len(events)}"
    )


def timed(command: list[str], given: bytes) -> tuple[float, bytes]:
    started_at = time.perf_counter()
    done = subprocess.run(command, input=given, capture_output=True, check=True)
    return 1000 * (time.perf_counter() - started_at), done.stdout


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
