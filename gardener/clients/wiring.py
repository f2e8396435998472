"""Registering Gardener in a client's own files, and taking it out again. All else in them stays."""

import copy
import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import tomlkit

from brains.errors import InvalidInput
from brains.files.text import decode
from gardener.clients.claude import HOOKS
from gardener.home import Home, write_private

ClientName = Literal["claude", "codex", "cursor"]
Document = MutableMapping[str, Any]

_SERVER = "gardener"
_HOOK_TIMEOUT_S = 5
_OUR_HOOK = re.compile(r"(?:^|[\s/])gardener'? hook(?: --[\w-]+ \S+)*$")
_FOR_A_URL = ("url", "type", "headers", "bearer_token_env_var")
_XDG = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class FileChange:
    path: Path
    text: str | None  # None: nothing is left in the file, so it goes
    diff: str

    def apply(self) -> None:
        if self.text is None:
            self.path.unlink()
            if self.path.parent.name in (".claude", ".cursor"):
                with suppress(OSError):
                    self.path.parent.rmdir()
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else 0o644
        write_private(self.path, self.text)
        self.path.chmod(mode)


def servers_file(client: ClientName, root: Path) -> Path:
    if client == "codex":
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex") / "config.toml"
    return root / (".mcp.json" if client == "claude" else ".cursor/mcp.json")


def connecting(client: ClientName, root: Path, identity: str) -> list[FileChange]:
    """What must change. Every file is read before any is written, so a bad one stops all."""
    program, *arguments = _command()
    environment = _environment()
    # Cursor does not start a server in the project's folder.
    folder = ["--folder", str(root)] if client == "cursor" else []
    server = {"command": program, "args": [*arguments, "mcp", "--as", identity, *folder]}
    settings = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
    hook = " ".join([*settings, shlex.join([program, *arguments, "hook", "--as", identity])])
    return _changes(client, root, server | ({"env": environment} if environment else {}), hook)


def disconnecting(client: ClientName, root: Path) -> list[FileChange]:
    return _changes(client, root, None, None)


def registered_identity(client: ClientName, root: Path) -> str | None:
    """The name of the token that a client's server is registered with."""
    path = servers_file(client, root)
    document = _parsed(path, _read(path))
    with suppress(LookupError, TypeError):
        entry = document[_servers_key(client)][_SERVER]
        return str(dict(pairwise(entry["args"])).get("--as", "agent"))
    return None


def _changes(
    client: ClientName, root: Path, server: Mapping[str, Any] | None, hook: str | None
) -> list[FileChange]:
    key = _servers_key(client)
    changes = [_edited(servers_file(client, root), lambda each: _set_server(each, key, server))]
    if client == "claude":  # the personal file, since the command names this machine's paths
        hooks_file = root / ".claude" / "settings.local.json"
        changes.append(_edited(hooks_file, lambda each: _set_hooks(each, hook)))
    return list(filter(None, changes))


def _set_server(document: Document, key: str, server: Mapping[str, Any] | None) -> None:
    if server is None:
        if document.get(key, {}).pop(_SERVER, None) is not None and not document[key]:
            del document[key]
    elif (entry := document.get(key, {}).get(_SERVER)) is None:
        document.setdefault(key, {})[_SERVER] = dict(server)
    else:  # what a person has added to the entry stays
        for name in _FOR_A_URL if "url" in entry else ():
            entry.pop(name, None)
        for name, value in server.items():
            wanted = {**entry.get("env", {}), **value} if name == "env" else value
            if entry.get(name) != wanted:
                entry[name] = wanted


def _set_hooks(document: Document, command: str | None) -> None:
    hooks = document.get("hooks", {})
    before = copy.deepcopy(hooks)
    for event in dict.fromkeys([*hooks, *HOOKS]):
        wanted = _hook_group(event, command) if command and event in HOOKS else None
        groups = []
        for group in hooks.get(event, []):
            theirs = [
                h for h in group.get("hooks", []) if not _OUR_HOOK.search(h.get("command", ""))
            ]
            if (group == wanted and wanted not in groups) or theirs == group.get("hooks", []):
                groups.append(group)
            elif theirs:
                groups.append(group | {"hooks": theirs})
        groups += [wanted] if wanted and wanted not in groups else []
        if groups:
            hooks[event] = groups
        elif hooks.get(event):
            del hooks[event]
    if hooks:
        document["hooks"] = hooks
    elif before:
        del document["hooks"]


def _hook_group(event: str, command: str) -> dict[str, Any]:
    matcher = {"matcher": HOOKS[event]} if HOOKS[event] else {}
    return {
        **matcher,
        "hooks": [{"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_S}],
    }


def _edited(path: Path, edit: Callable[[Document], None]) -> FileChange | None:
    text = _read(path)
    document = _parsed(path, text)
    before, old = _written(path, document, text), list(_entries(document))
    try:
        edit(document)
    except (AttributeError, TypeError):
        raise InvalidInput(
            f"{path} is not laid out as the client documents it. Nothing was changed.",
            "Mend the file, then run this again.",
        ) from None
    after = _written(path, document, text)
    if after == before:
        return None
    new = list(_entries(document))  # those that stay are not shown: they may hold secrets
    diff = "\n".join(
        [f"- {each}" for each in old if each not in new]
        + [f"+ {each}" for each in new if each not in old]
    )
    if _is_empty(after) and not path.is_symlink():
        return FileChange(path, None, diff)
    crlf = path.exists() and b"\r\n" in path.read_bytes()
    return FileChange(path, after.replace("\n", "\r\n") if crlf else after, diff)


def _entries(value: Any, key: str = "") -> Iterator[str]:
    """A line for each setting, and for each group of hooks."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _entries(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and any(isinstance(each, Mapping) for each in value):
        yield from (f"{key}[] = {_on_one_line(each)}" for each in value)
    else:
        yield f"{key} = {_on_one_line(value)}"


def _on_one_line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _is_empty(text: str) -> bool:
    return text.strip() in ("", "{}")


def _read(path: Path) -> str:
    return decode(path.read_bytes()) if path.exists() else ""


def _parsed(path: Path, text: str) -> Document:
    try:
        document = (
            tomlkit.parse(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
        )
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise InvalidInput(
            f"{path} cannot be read: {error}. Nothing was changed.",
            "Mend the file (JSON has no comments or trailing commas), then run this again.",
        ) from None
    if not isinstance(document, MutableMapping):
        raise InvalidInput(f"{path} does not hold an object. Nothing was changed.")
    return document


def _written(path: Path, document: Document, original: str) -> str:
    if path.suffix == ".toml":
        return tomlkit.dumps(document).rstrip("\n") + "\n"
    indent = re.search(r"^[ \t]+", original, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _servers_key(client: ClientName) -> str:
    return "mcp_servers" if client == "codex" else "mcpServers"


def _command() -> list[str]:
    """By its full path: a client that is started from a desktop has another PATH."""
    script = Path(sys.executable).with_name("gardener")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "gardener"]


def _environment() -> dict[str, str]:
    """What leads to this home. Clients do not pass their whole environment on."""
    if os.environ.get("GARDENER_HOME"):
        return {"GARDENER_HOME": str(Home.from_environment().data)}
    return {name: os.environ[name] for name in _XDG if os.environ.get(name)}
