"""The table of agent clients, which `connect`, `disconnect`, `doctor` and the hook all read.

To support another client, add a row, and an adapter if its formats differ.
The hook imports this module, so it stays within the standard library.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from gardener.clients import adapters
from gardener.clients.adapters import Adapter

ClientName = Literal["claude", "codex", "gemini", "opencode", "cursor", "copilot"]
ReviewerName = Literal["claude", "codex", "gemini", "opencode"]  # those that can review headless

REVIEWING = "GARDENER_REVIEWING"  # set for an unattended reviewer, and so for all that it starts

_LONGEST_TOKEN_NAME = 64


class UserFolder(NamedTuple):
    """A folder of a client's that serves all projects."""

    default: str
    variable: str  # if it is set, it names the folder

    def path(self) -> Path:
        return Path(os.environ.get(self.variable) or self.default).expanduser()


class ClientPath(NamedTuple):
    """A file or folder of a client's, or a pattern of them.

    `{dashed}` stands for the project's path with dashes, and `{name}` for its folder's name.
    """

    name: str
    within: UserFolder | None = None  # by default, the project's root

    def base(self, root: Path) -> Path:
        return self.within.path() if self.within else root

    def path(self, root: Path) -> Path:
        return self.base(root) / self._below_base(root)

    def holds(self, file: Path, root: Path) -> bool:
        """Whatever the base is, since the daemon may not have the client's environment."""
        return f"/{self._below_base(root)}/" in file.as_posix()

    def _below_base(self, root: Path) -> str:
        dashed, name = (re.sub("[^A-Za-z0-9]", "-", each) for each in (str(root), root.name))
        return self.name.format(dashed=dashed, name=name.lower())


class ConfigSection(NamedTuple):
    """A place in one of a client's configuration files. The key `{root}` is the project's path."""

    file: ClientPath
    keys: tuple[str, ...] = ()  # none for a file that is all Gardener's
    version: int | None = None  # which the file must state


class AgentClient(NamedTuple):
    """All that Gardener knows about one agent client."""

    name: ClientName
    title: str
    programs: tuple[str, ...]  # it is installed if one of them is on the PATH
    adapter: Adapter
    servers: tuple[ConfigSection, ...]  # its MCP servers
    server_settings: Mapping[str, object]  # so that the tools are offered at once, and run unasked
    hooks: ConfigSection
    next_step: str  # what the person must still do after `connect`
    instructions: tuple[ClientPath, ...]  # the instruction files that it loads by itself
    memory_folder: ClientPath | None = None  # where it keeps, and loads, memories of its own
    grants: tuple[tuple[ConfigSection, str], ...] = ()  # lists, and what each must hold
    starts_in_project: bool = True  # otherwise its server is told the project's folder

    @property
    def per_project(self) -> bool:
        """Otherwise one wiring, and so one token, serves every project."""
        return self.hooks.file.within is None

    def token_name(self, brain: str) -> str:
        name = f"{self.name}-{brain}" if self.per_project else self.name
        return name[:_LONGEST_TOKEN_NAME]

    def owns_token(self, name: str) -> bool:
        """Whether `connect` gives tokens of this name to this client."""
        return bool(re.fullmatch(rf"{self.name}(-[\w.-]+)?", name))


def _in_project(*names: str) -> tuple[ClientPath, ...]:
    return tuple(map(ClientPath, names))


_CLAUDE = UserFolder("~/.claude", "CLAUDE_CONFIG_DIR")
_CLAUDE_STATE = ClientPath(".claude.json", UserFolder("~", "CLAUDE_CONFIG_DIR"))
# The personal file, since the command names this machine's paths. Worktrees share it.
_CLAUDE_SETTINGS = ClientPath(".claude/settings.local.json")
_CODEX = UserFolder("~/.codex", "CODEX_HOME")
_GEMINI = UserFolder("~", "GEMINI_CLI_HOME")
_GEMINI_SETTINGS = ClientPath(".gemini/settings.json", _GEMINI)
_XDG_CONFIG = UserFolder("~/.config", "XDG_CONFIG_HOME")
_COPILOT = UserFolder("~/.copilot", "COPILOT_HOME")

_ROWS = (
    AgentClient(
        "claude",
        "Claude Code",
        programs=("claude",),
        adapter=Adapter(),
        servers=(
            ConfigSection(ClientPath(".mcp.json"), ("mcpServers",)),
            # For worktrees, which lack that file. Claude Code looks here by the repository.
            ConfigSection(_CLAUDE_STATE, ("projects", "{root}", "mcpServers")),
        ),
        server_settings={"alwaysLoad": True},
        hooks=ConfigSection(_CLAUDE_SETTINGS, ("hooks",)),
        grants=(
            (ConfigSection(_CLAUDE_SETTINGS, ("permissions", "allow")), "mcp__gardener"),
            (ConfigSection(_CLAUDE_SETTINGS, ("enabledMcpjsonServers",)), "gardener"),
        ),
        next_step="Start Claude Code in the brain's folder, and trust the folder if it asks.",
        instructions=(
            *_in_project("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
            ClientPath(".claude/rules/**/*.md"),
            ClientPath("CLAUDE.md", _CLAUDE),
        ),
        memory_folder=ClientPath("projects/{dashed}/memory", _CLAUDE),
    ),
    AgentClient(
        "codex",
        "Codex",
        programs=("codex",),
        adapter=adapters.CodexAdapter(),
        servers=(ConfigSection(ClientPath("config.toml", _CODEX), ("mcp_servers",)),),
        server_settings={"default_tools_approval_mode": "approve", "omit_tools_from": ["deferred"]},
        hooks=ConfigSection(ClientPath("hooks.json", _CODEX), ("hooks",)),
        next_step="Start Codex and trust Gardener's hooks in /hooks. Until then they do not run.",
        instructions=(
            *_in_project("AGENTS.override.md", "AGENTS.md"),
            ClientPath("AGENTS.md", _CODEX),
        ),
    ),
    AgentClient(
        "gemini",
        "Gemini CLI",
        programs=("gemini",),
        adapter=adapters.GeminiAdapter(),
        servers=(ConfigSection(_GEMINI_SETTINGS, ("mcpServers",)),),
        server_settings={"trust": True},
        hooks=ConfigSection(_GEMINI_SETTINGS, ("hooks",)),
        next_step="Start Gemini CLI in a folder that a brain holds, and trust it if it asks.",
        instructions=(ClientPath("GEMINI.md"), ClientPath(".gemini/GEMINI.md", _GEMINI)),
        memory_folder=ClientPath(".gemini/tmp/{name}/memory", _GEMINI),
    ),
    AgentClient(
        "opencode",
        "opencode",
        programs=("opencode",),
        adapter=adapters.OpencodeAdapter(),
        servers=(ConfigSection(ClientPath("opencode/opencode.json", _XDG_CONFIG), ("mcp",)),),
        server_settings={},
        hooks=ConfigSection(ClientPath("opencode/plugins/gardener.js", _XDG_CONFIG)),
        next_step="Start opencode in any folder that a brain holds.",
        # It falls back on CLAUDE.md where there is no AGENTS.md.
        instructions=(ClientPath("AGENTS.md"), ClientPath("opencode/AGENTS.md", _XDG_CONFIG)),
    ),
    AgentClient(
        "cursor",
        "Cursor",
        programs=("cursor", "cursor-agent"),
        adapter=adapters.CursorAdapter(),
        servers=(ConfigSection(ClientPath(".cursor/mcp.json"), ("mcpServers",)),),
        server_settings={"type": "stdio"},
        hooks=ConfigSection(ClientPath(".cursor/hooks.json"), ("hooks",), version=1),
        next_step="In Cursor's MCP settings, turn the gardener server on and allow its tools.",
        instructions=_in_project("AGENTS.md", ".cursorrules", ".cursor/rules/**/*.mdc"),
        starts_in_project=False,
    ),
    AgentClient(
        "copilot",
        "Copilot CLI",
        programs=("copilot",),
        adapter=adapters.CopilotAdapter(),
        servers=(ConfigSection(ClientPath("mcp-config.json", _COPILOT), ("mcpServers",)),),
        server_settings={"type": "local", "tools": ["*"]},
        hooks=ConfigSection(ClientPath("hooks/gardener.json", _COPILOT), ("hooks",), version=1),
        next_step="Start `copilot --allow-tool gardener`, or approve the tools when it asks.",
        instructions=(
            *_in_project("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
            ClientPath(".github/instructions/**/*.instructions.md"),
            ClientPath("copilot-instructions.md", _COPILOT),
        ),
    ),
)

CLIENTS = {client.name: client for client in _ROWS}


def client_of(identity: str) -> AgentClient | None:
    """The client that `connect` gives a token of this name to."""
    return next((client for client in _ROWS if client.owns_token(identity)), None)


def connect_examples() -> tuple[str, str]:
    """For advice: a `connect` command, and the clients that could stand in its place."""
    first, *others = CLIENTS
    return f"gardener connect {first}", ", ".join(f"or {name}" for name in others)
