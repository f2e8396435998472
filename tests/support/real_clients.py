"""The real agent clients, run headless against a scripted model, with no way out of the machine.

`.ci/install-clients` installs them. A `Sandbox` is a network namespace that has only loopback,
with a scratch HOME and an otherwise empty environment. Each driver knows how its client is pointed
at the model, how it is started, and how its model calls tools.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.model_apis import ScriptedModel, Step
from tests.support.repos import write

_DEFAULT = Path(__file__).parents[2] / ".ci/clients"
PROGRAMS = Path(os.environ.get("GARDENER_TEST_CLIENTS", _DEFAULT)) / "node_modules/.bin"
KEY = "made-up"

_UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
_RUN_TIMEOUT_S = 240
# Keeps the namespace until its socket closes, and hands out a listener on the loopback within.
_HOLDER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


def require(program):
    """Skips the test, with the reason, unless a client can be run here."""
    if not (PROGRAMS / program).exists():
        pytest.skip(f"{program} is not installed: run .ci/install-clients")
    if not shutil.which("unshare") or subprocess.run([*_UNSHARE, "true"]).returncode:
        pytest.skip("this user cannot make a network namespace")


class Sandbox:
    """Runs programs where they reach only each other and `model`."""

    def __init__(self, folder):
        self.home = folder
        (folder / "tmp").mkdir(parents=True)
        self._link, theirs = socket.socketpair()
        with theirs:
            self._holder = subprocess.Popen(
                [*_UNSHARE, sys.executable, "-c", _HOLDER], stdin=theirs
            )
        [listener] = socket.recv_fds(self._link, 1, 1)[1]
        self.model = ScriptedModel(socket.socket(fileno=listener))
        node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
        path = os.pathsep.join([str(PROGRAMS), node, os.defpath])
        self.environment = {"HOME": str(folder), "TMPDIR": str(folder / "tmp"), "PATH": path}

    def command(self, *words):
        """The command that runs another in the namespace."""
        enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net"]
        return [*enter, "--preserve-credentials", *map(str, words)]

    def run(self, *words, cwd=None):
        """What a program prints. It must succeed. What it leaves in its process group is ended."""
        streams = [self.home / "tmp" / name for name in ("stdout", "stderr")]
        with streams[0].open("w") as out, streams[1].open("w") as errors:
            process = subprocess.Popen(
                self.command(*words),
                cwd=cwd,
                env=self.environment | {"PWD": str(cwd or Path.cwd())},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            )
        try:
            process.wait(_RUN_TIMEOUT_S)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        printed, said = (stream.read_text() for stream in streams)
        assert process.returncode == 0, printed[-3000:] + said[-3000:]
        return printed

    def close(self):
        self.model.close()
        self._link.close()
        self._holder.wait()


class Driver:
    """One client in a sandbox. Making one configures the client, and trusts the folder."""

    name: str

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.configure(sandbox.model.url)

    def run(self, prompt, *steps, past=None, tasks=None, cwd=None):
        """Runs one turn, in which the model takes these steps and then answers.

        It returns the model's requests: the first, and the one after each step.
        `past` is "resume" or "fork", to go on from the earlier conversation.
        """
        steps = [*steps, Step()]
        self.sandbox.model.script(steps, tasks)
        printed = self.sandbox.run(self.name, *self.arguments(prompt, past), cwd=cwd or self.folder)
        assert steps[-1].sent, f"the script was not finished:\n{printed}"
        return [step.sent for step in steps]

    def compact(self):
        """Has the last conversation replaced by a summary."""
        step = self.shell("true")
        step.tokens = 5_000_000
        self.run("Go on.", step, past="resume")

    def finish_task(self):
        """The last step of a subagent."""
        return Step()

    def _command(self, command):
        self.sandbox.model.script([])
        self.sandbox.run(self.name, *self.arguments(command, "resume"), cwd=self.folder)

    def _write_json(self, path, document):
        write(self.sandbox.home, {path: json.dumps(document, indent=2) + "\n"})


class ClaudeDriver(Driver):
    name = "claude"

    def configure(self, url):
        self.sandbox.environment |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        trust = {str(self.folder): {"hasTrustDialogAccepted": True}}
        self._write_json(".claude.json", {"projects": trust})

    def arguments(self, prompt, past):
        going_on = {None: [], "resume": ["--continue"], "fork": ["--continue", "--fork-session"]}
        allowed = ["--permission-mode", "default", "--allowedTools", "Bash,Edit,EnterWorktree"]
        return ["-p", prompt, *going_on[past], *allowed]

    def read(self, path):
        return Step("Read", {"file_path": str(self.folder / path)})

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new}
        return Step("Edit", {"file_path": str(self.folder / path), **change})

    def shell(self, command):
        return Step("Bash", {"command": command})

    def tool(self, name, **arguments):
        return Step(f"mcp__gardener__{name}", arguments)

    def delegate(self, task, kind="general-purpose"):
        about = {"description": "A task", "subagent_type": kind, "run_in_background": False}
        return [Step("Agent", {"prompt": task, **about})]

    def compact(self):
        self._command("/compact")


class CodexDriver(Driver):
    name = "codex"

    def configure(self, url):
        self.sandbox.environment["SCRIPTED_KEY"] = KEY
        settings = f"""\
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "workspace-write"
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"

[projects.{json.dumps(str(self.folder))}]
trust_level = "trusted"
"""
        write(self.sandbox.home, {".codex/config.toml": settings})

    def arguments(self, prompt, past):
        # The flag stands for the person's trust in /hooks, which has no headless form.
        sessions = sorted(self.sandbox.home.glob(".codex/sessions/**/rollout-*.jsonl"))
        going_on = [past, sessions[0].stem[-36:]] if past else []  # later ones may be subagents'
        return ["exec", "--dangerously-bypass-hook-trust", *going_on, prompt]

    def read(self, path):
        return self.shell(f"sed -n '1,80p' {path}")

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return self._through_javascript("apply_patch", patch)

    def shell(self, command):
        return self._through_javascript("exec_command", {"cmd": command, "login": False})

    def tool(self, name, **arguments):
        return self._through_javascript(f"mcp__gardener__{name}", arguments)

    def delegate(self, task):
        spawn = Step("spawn_agent", {"task_name": "task", "message": task})
        steps = [spawn, Step("wait_agent", {"timeout_ms": 120_000})]
        return [replace(step, namespace="collaboration") for step in steps]

    def _through_javascript(self, tool, arguments):
        return Step("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")


class GeminiDriver(Driver):
    name = "gemini"

    def configure(self, url):
        self.sandbox.environment |= {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_NO_RELAUNCH": "1",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-pro"},
            "tools": {"allowed": ["run_shell_command", "replace", "invoke_agent"]},
        }
        self._write_json(".gemini/settings.json", settings)
        self._write_json(".gemini/trustedFolders.json", {str(self.folder.parent): "TRUST_FOLDER"})

    def arguments(self, prompt, past):
        return ["-p", prompt, *(["--resume", "latest"] if past else [])]

    def read(self, path):
        return Step("read_file", {"file_path": path})

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Change it."}
        return Step("replace", {"file_path": path, **change})

    def shell(self, command):
        return Step("run_shell_command", {"command": command})

    def tool(self, name, **arguments):
        return Step(f"mcp_gardener_{name}", arguments)

    def delegate(self, task):
        return [Step("invoke_agent", {"agent_name": "generalist", "prompt": task})]

    def finish_task(self):
        return Step("complete_task", {"result": {"response": "Done."}})


class OpencodeDriver(Driver):
    name = "opencode"

    def configure(self, url):
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
            self.sandbox.environment[f"OPENCODE_DISABLE_{feature}"] = "1"
        # Before it loads any plugin it tries to fetch its own package for them, with long retries.
        self.sandbox.environment["npm_config_offline"] = "true"
        provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": provider}}
        self._write_json(".config/opencode/opencode.json", settings)

    def arguments(self, prompt, past):
        going_on = {None: [], "resume": ["--continue"], "fork": ["--continue", "--fork"]}
        return ["run", *going_on[past], prompt]

    def read(self, path):
        return Step("read", {"filePath": str(self.folder / path)})

    def edit(self, path, old, new):
        return Step(
            "edit", {"filePath": str(self.folder / path), "oldString": old, "newString": new}
        )

    def shell(self, command):
        return Step("bash", {"command": command, "description": "A command"})

    def tool(self, name, **arguments):
        return Step(f"gardener_{name}", arguments)

    def delegate(self, task):
        return [Step("task", {"description": "A task", "prompt": task, "subagent_type": "general"})]


DRIVERS = {each.name: each for each in (ClaudeDriver, CodexDriver, GeminiDriver, OpencodeDriver)}
