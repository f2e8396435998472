"""The table of agent clients, which `connect`, `disconnect`, `doctor` and the hook all read.

To support another client, add a row, and a module like `claude` if its hooks have another shape.
The hook imports this module, so it stays within the standard library.
"""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from gardener.clients import claude

ClientName = Literal["claude", "codex", "cursor"]
FileFormat = Literal["json", "toml"]
Json = dict[str, Any]

_LONGEST_TOKEN_NAME = 64


class ConfigSection(NamedTuple):
    """A top-level key in one of a client's configuration files."""

    file: str  # from the project's root, or from `~`
    key: str
    format: FileFormat = "json"
    folder_variable: str | None = None  # if it is set, it names the folder that holds the file

    def path(self, root: Path) -> Path:
        if self.folder_variable and (folder := os.environ.get(self.folder_variable)):
            return Path(folder, Path(self.file).name)
        return root / Path(self.file).expanduser()

    @property
    def in_project(self) -> bool:
        return not self.file.startswith("~")


class HookAdapter(NamedTuple):
    """The translation between a client's hooks and Gardener's events."""

    # From the hook's shell command: the entry to register for each of the client's events.
    entries: Callable[[str], Mapping[str, Json]]
    # From the client's input: the body for `POST /v1/context`, or None to ignore the event.
    event_of: Callable[[Mapping[str, Any]], Json | None]
    # From the client's input and the text to inject: what the hook prints.
    output_of: Callable[[Mapping[str, Any], str], Json]


class Hooks(NamedTuple):
    """Where a client's hooks are registered, and their shape."""

    section: ConfigSection
    adapter: HookAdapter


class AgentClient(NamedTuple):
    """All that Gardener knows about one agent client."""

    name: ClientName
    servers: ConfigSection  # its MCP servers
    token_scope: Literal["project", "all"]  # a file that serves all projects needs "all"
    next_step: str  # what the person must still do after `connect`
    hooks: Hooks | None = None
    starts_in_project: bool = True  # otherwise its server is told the project's folder

    def token_name(self, brain: str) -> str:
        name = f"{self.name}-{brain}" if self.token_scope == "project" else self.name
        return name[:_LONGEST_TOKEN_NAME]

    def owns_token(self, name: str) -> bool:
        """Whether `connect` gives tokens of this name to this client."""
        return bool(re.fullmatch(rf"{self.name}(-[\w.-]+)?", name))


_CLAUDE_ADAPTER = HookAdapter(claude.entries, claude.event_of, claude.output_of)

_ROWS = (
    AgentClient(
        "claude",
        servers=ConfigSection(".mcp.json", "mcpServers"),
        token_scope="project",
        next_step="Start Claude Code in the brain's folder, and approve the gardener server.",
        # The personal file, since the command names this machine's paths.
        hooks=Hooks(ConfigSection(".claude/settings.local.json", "hooks"), _CLAUDE_ADAPTER),
    ),
    AgentClient(
        "codex",
        servers=ConfigSection("~/.codex/config.toml", "mcp_servers", "toml", "CODEX_HOME"),
        token_scope="all",
        next_step="Start Codex in any folder that a brain holds.",
    ),
    AgentClient(
        "cursor",
        servers=ConfigSection(".cursor/mcp.json", "mcpServers"),
        token_scope="project",
        next_step="Turn the gardener server on in Cursor's MCP settings.",
        starts_in_project=False,
    ),
)

CLIENTS = {client.name: client for client in _ROWS}


def hook_adapter(identity: str) -> HookAdapter:
    """The adapter for a hook that acts with this token.

    The token's name tells which client `connect` wrote the hook for. A hook that a person
    registered with another token gets Claude Code's shape, which several clients share.
    """
    for client in _ROWS:
        if client.hooks and client.owns_token(identity):
            return client.hooks.adapter
    return _CLAUDE_ADAPTER


def connect_examples() -> tuple[str, str]:
    """For advice: a `connect` command, and the clients that could stand in its place."""
    first, *others = CLIENTS
    return f"gardener connect {first}", ", ".join(f"or {name}" for name in others)
