"""Reviewers: programs that are given a task on stdin, and print verdicts on memories.

One is an agent client, started headless and able only to read, or else a command of the user's.
"""

import asyncio
import json
import os
import shlex
import shutil
import signal
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import psutil

from brains.errors import InvalidInput, Unavailable
from gardener.clients.table import CLIENTS, REVIEWING, ReviewerName

TIME_LIMIT_S = 900

_LARGEST_OUTPUT_BYTES = 8 * 1024 * 1024
_POLL_S = 0.5
_SECRETS = ("GARDENER_TOKEN", "GARDENER_LEDGER__URL")
_VERDICT_FIELDS = ("id", "verdict", "text", "reason", "evidence")


class Reviewer(NamedTuple):
    """A command, with what is added to its environment."""

    words: Sequence[str]
    environment: Mapping[str, str] = {}


def _claude(_: Path) -> Reviewer:
    # Headless it trusts any folder, so the folder's own settings must not be loaded.
    isolated = ["--safe-mode", "--setting-sources", "user", "--strict-mcp-config"]
    reading = ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"]
    return Reviewer(["claude", "--print", "--no-session-persistence", *isolated, *reading])


def _codex(folder: Path) -> Reviewer:
    """Its sandbox does not hold MCP servers, and an untrusted folder can add none."""
    servers: Mapping[str, object] = {}
    with suppress(OSError, ValueError):  # Codex reports a file that it cannot read
        settings = CLIENTS["codex"].servers[0].file.path(folder)
        servers = tomllib.loads(settings.read_text()).get("mcp_servers", {})

    def for_each(table: str, keys: Sequence[object], setting: str) -> str:
        entries = (f"{json.dumps(str(key), ensure_ascii=False)}={{{setting}}}" for key in keys)
        return f"--config={table}={{{','.join(entries)}}}"

    return Reviewer(
        [
            *("codex", "exec", "--sandbox=read-only", "--ignore-rules"),
            '--config=approval_policy="never"',  # so that nothing is run outside the sandbox
            *("--ephemeral", "--skip-git-repo-check", '--config=web_search="disabled"'),
            *(f"--config=features.{name}=false" for name in ("hooks", "plugins", "apps")),
            for_each("mcp_servers", list(servers), "enabled=false"),
            for_each("projects", [folder, *folder.parents], 'trust_level="untrusted"'),
        ]
    )


def _gemini(_: Path) -> Reviewer:
    policy = Path(__file__).with_name("gemini_review.toml")
    isolated = ["--extensions=none", "--allowed-mcp-server-names=none"]
    # It passes over the first flag on a machine that has a central policy.
    reading = [f"--admin-policy={policy}", f"--policy={policy}", "--approval-mode=default"]
    return Reviewer(["gemini", *isolated, *reading, "--prompt=Do the task above."])


def _opencode(_: Path) -> Reviewer:
    read = {"*": "allow", "*.env": "deny", "*.env.*": "deny"}
    permission = {"*": "deny", "read": read, "grep": "allow", "glob": "allow"}
    settings = {
        "agent": {"gardener-review": {"mode": "primary", "permission": permission}},
        "share": "disabled",
        "lsp": False,
    }
    environment = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        "OPENCODE_PURE": "1",  # no plugins
    }
    return Reviewer(["opencode", "run", "--agent=gardener-review"], environment)


REVIEWERS: Mapping[ReviewerName, Callable[[Path], Reviewer]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
"""For each client, how it is started in a folder."""


def reviewer_for(client: str | None, command: str | None, folder: Path) -> Reviewer:
    """The reviewer that `--agent` or `--agent-command` names."""
    if command is None:
        for name, start in REVIEWERS.items():
            if name == client:
                return start(folder)
        hint = f"Use one of: {', '.join(REVIEWERS)}. Or give --agent-command."
        raise InvalidInput(f"{client!r} is not a client that can review.", hint)
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        raise InvalidInput("--agent-command is empty, or has an open quote.") from None
    return Reviewer([program, *arguments])


async def ask(reviewer: Reviewer, folder: Path, task: str) -> list[dict[str, Any]]:
    """Runs a reviewer, and returns the verdicts that it printed, as yet unchecked.

    `Unavailable` if it fails. However this ends, what the reviewer started ends with it.
    """
    name, *arguments = reviewer.words
    inherited = {key: value for key, value in os.environ.items() if key not in _SECRETS}
    # A relative entry would find programs in the folder under review.
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    program = name if os.sep in name else shutil.which(name, path=path)
    if program is None:
        raise Unavailable(f"The reviewer {name} is not installed, or not on the PATH.")
    own = {REVIEWING: "1", "PATH": path, "PWD": str(folder), **reviewer.environment}
    # Files, since a child that is left behind would hold a pipe open.
    with TemporaryFile() as given, TemporaryFile() as printed, TemporaryFile() as errors:
        given.write(task.encode(errors="replace"))
        given.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                program,
                *arguments,
                cwd=folder,
                env=inherited | own,
                stdin=given,
                stdout=printed,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"The reviewer {name} cannot start: {error.strerror}.") from error
        descendants: set[psutil.Process] = set()
        try:
            problem = await _watch(process, [printed, errors], descendants)
        finally:
            await _end(process, descendants)
        if problem:
            said = _last_line(errors) or _last_line(printed)
            raise Unavailable(
                f"The reviewer {name} {problem}, so nothing was changed.",
                f"It said: {said}" if said else None,
            )
        printed.seek(0)
        return _verdicts_in(printed.read(_LARGEST_OUTPUT_BYTES))


async def _watch(
    process: asyncio.subprocess.Process,
    outputs: Sequence[IO[bytes]],
    descendants: set[psutil.Process],
) -> str | None:
    """Waits for its end, or for a limit. Returns what went wrong."""
    clock = asyncio.get_running_loop().time
    deadline = clock() + TIME_LIMIT_S
    while process.returncode is None:
        descendants |= await asyncio.to_thread(_descendants_of, process)
        if clock() > deadline:
            return f"was stopped after {TIME_LIMIT_S // 60} minutes"
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _POLL_S)
        if sum(map(_size, outputs)) > _LARGEST_OUTPUT_BYTES:
            return f"printed more than {_LARGEST_OUTPUT_BYTES >> 20} MiB"
    return f"ended with status {process.returncode}" if process.returncode else None


async def _end(process: asyncio.subprocess.Process, descendants: set[psutil.Process]) -> None:
    """Kills its process group, and the descendants that have left that."""
    descendants |= _descendants_of(process)
    with suppress(ProcessLookupError, PermissionError):  # macOS's answer for a group that is gone
        os.killpg(process.pid, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    await process.wait()


def _descendants_of(process: asyncio.subprocess.Process) -> set[psutil.Process]:
    with suppress(psutil.Error):
        if process.returncode is None:
            return set(psutil.Process(process.pid).children(recursive=True))
    return set()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _last_line(file: IO[bytes]) -> str:
    file.seek(max(0, _size(file) - 300))
    return file.read(300).decode(errors="replace").strip().rpartition("\n")[2]


def _verdicts_in(output: bytes) -> list[dict[str, Any]]:
    verdicts = []
    for line in output.split(b"\n"):
        if b'"verdict"' in line:
            with suppress(ValueError, RecursionError):
                if isinstance(found := json.loads(line), dict) and "verdict" in found:
                    verdicts.append({key: found[key] for key in _VERDICT_FIELDS if key in found})
    return verdicts
