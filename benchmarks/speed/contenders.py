"""Gardener and its peers, each as a real server that can be started, asked and stopped."""

import json
import os
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.trees import cached
from gardener.clients.http import Client, brain_path, daemon_url
from gardener.home import Home

GARDENER = Path(sys.executable).with_name("gardener")
_SEMBLE_MODEL = "minishlab/potion-code-16M-v2"


class Contender(ABC):
    name: str
    process: subprocess.Popen[str] | None = None

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def ask(self, query: str) -> str:
        """The hits as text, without any echo of the query."""

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self.process:
                head = psutil.Process(self.process.pid)
                return [head, *head.children(recursive=True)]
        return []

    def resident_mb(self) -> float:
        total = 0
        for member in self.family():
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total / 1e6

    def stop(self) -> None:
        family = self.family()
        if self.process:
            self.process.terminate()
        for survivor in psutil.wait_procs(family, timeout=15)[1]:
            survivor.kill()
        self.process = None


class Gardener(Contender):
    """On its shipped settings, but for the port. An answer that is behind counts as none."""

    name = "Gardener"

    def __init__(self, state: Path, tree: Path, others: Sequence[Path] = ()) -> None:
        self.home = Home.at(state)
        self.home.create()
        brains = (
            f"[brains.{each.name}]\nroots = [{json.dumps(str(each))}]\nenabled = true\n"
            for each in (tree, *others)
        )
        self.home.settings.write_text("\n".join(["[server]\nport = 0\n", *brains]))
        self.environment = os.environ | {"GARDENER_HOME": str(state)}
        self.client = Client(self.home, "agent")
        self.brain = tree.name

    def start(self) -> None:
        with self.home.log.open("a") as log:
            command = [GARDENER, "serve"]
            self.process = subprocess.Popen(command, env=self.environment, stderr=log, text=True)
        while not daemon_url(self.home):
            if self.process.poll() is not None:
                raise RuntimeError(self.home.log.read_text())
            time.sleep(0.005)

    def ask(self, query: str) -> str:
        answer = self.client.call("POST", brain_path(self.brain, "recall"), {"query": query})
        return "\n".join(hit["text"] for hit in answer["hits"]) if answer["up_to_date"] else ""

    def statuses(self) -> list[Any]:
        return list(self.client.call("GET", "/v1/brains")["brains"])


class OverStdio(Contender):
    """An MCP server. The client is bare JSON-RPC, so that little of the time is the client's."""

    def __init__(self, command: Sequence[object], tree: Path, environment: dict[str, str]) -> None:
        self._command = list(map(str, command))
        self._environment = os.environ | environment
        self._requests = 0
        self.tree = tree

    def start(self) -> None:
        self.process = subprocess.Popen(
            self._command,
            cwd=self.tree,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        client = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self._request("initialize", hello)
        self._send(method="notifications/initialized")

    def call(self, tool: str, **arguments: object) -> str:
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        return str(result["content"][0]["text"])

    def results(self, tool: str, **arguments: object) -> str:
        try:
            return json.dumps(json.loads(self.call(tool, **arguments)).get("results"))
        except ValueError:
            return ""

    def _request(self, method: str, params: object) -> Any:
        assert self.process
        assert self.process.stdout
        self._requests += 1
        self._send(id=self._requests, method=method, params=params)
        for line in self.process.stdout:
            if line.startswith("{") and (message := json.loads(line)).get("id") == self._requests:
                return message["result"]
        raise RuntimeError(f"{self.name} has ended")

    def _send(self, **message: object) -> None:
        assert self.process
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)


class GardenerOverStdio(OverStdio):
    name = "Gardener through `gardener mcp`"

    def __init__(self, daemon: Gardener, tree: Path) -> None:
        super().__init__([GARDENER, "mcp"], tree, daemon.environment)

    def ask(self, query: str) -> str:
        return self.call("recall", query=query)


class Semble(OverStdio):
    """With its default content, which is code alone."""

    name = "semble"

    def __init__(self, state: Path, tree: Path) -> None:
        programs = _environment("semble-0.7.0", "semble[mcp]==0.7.0", "tokenizers<1")
        model = cached("semble-model", lambda scratch: _semble_model(programs, scratch))
        self.stand_in = (model / "stand-in").exists()
        variables = {"SEMBLE_MODEL_NAME": str(model), "SEMBLE_CACHE_LOCATION": str(state)}
        super().__init__([programs / "python", "-c", _run("semble.cli")], tree, variables)

    def ask(self, query: str) -> str:
        whole = {"max_snippet_lines": None}  # or a hit may be cut short of what was asked for
        return self.results("search", query=query, repo=str(self.tree), top_k=10, **whole)


class CodeReviewGraph(OverStdio):
    """Without vectors, which it does not build by default."""

    name = "code-review-graph"

    def __init__(self, state: Path, tree: Path) -> None:
        programs = _environment("code-review-graph-2.3.9", "code-review-graph==2.3.9")
        self._program = [str(programs / "python"), "-c", _run("code_review_graph.cli")]
        self._built = False
        variables = {"FASTMCP_CHECK_FOR_UPDATES": "off", "CRG_DATA_DIR": str(state)}
        variables["CRG_HOME"] = str(state)
        super().__init__([*self._program, "serve", "--repo", tree, "--auto-watch"], tree, variables)

    def start(self) -> None:
        if not self._built:
            self.process = subprocess.Popen(
                [*self._program, "build"],
                cwd=self.tree,
                env=self._environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            self._built = self.process.wait() == 0
        super().start()

    def ask(self, query: str) -> str:
        return self.results("semantic_search_nodes_tool", query=query, limit=10)


def _run(module: str) -> str:
    """An environment's scripts name the folder that it was made in, and the cache has moved it."""
    return f"from {module} import main; main()"


def _environment(name: str, *requirements: str) -> Path:
    def install(scratch: Path) -> Path:
        folder = scratch / "environment"
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *requirements], check=True)
        return folder

    return cached(name, install) / "bin"


def _semble_model(programs: Path, scratch: Path) -> Path:
    script = Path(__file__).with_name("static_model.py")
    quiet = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    command = [programs / "python", "-P", script, _SEMBLE_MODEL, scratch / "model"]
    subprocess.run(command, env=quiet, check=True)
    return scratch / "model"
