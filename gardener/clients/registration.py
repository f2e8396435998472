"""Gardener's entries in an agent client's configuration files: adding and removing them.

Everything else in those files stays as it is.
"""

import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from brains.errors import InvalidInput
from brains.files.text import decode
from gardener.clients.table import AgentClient, ConfigSection, FileFormat, Json
from gardener.home import Home, write_private

Document = MutableMapping[str, Any]
Edit = Callable[[Document, str], None]  # changes what a document holds under a key

_SERVER = "gardener"
_OUR_HOOK = re.compile(r"(?:^|[\s/])gardener'? hook(?: --[\w-]+ \S+)*$")
_URL_SETTINGS = ("url", "type", "headers", "bearer_token_env_var")
_XDG = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class FileChange:
    """The new content of one file, with a diff to show."""

    path: Path
    text: str | None  # None: nothing is left in the file, so it goes
    diff: str
    remove_empty_folder: bool = False

    def apply(self) -> None:
        if self.text is None:
            self.path.unlink()
            if self.remove_empty_folder:
                with suppress(OSError):
                    self.path.parent.rmdir()
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else 0o644
        write_private(self.path, self.text)
        self.path.chmod(mode)


class _Syntax(NamedTuple):
    """How the files of one format are read and written."""

    parse: Callable[[str], object]
    dump: Callable[[Document, str], str]  # also given the original text, for its indentation


def _dump_json(document: Document, original: str) -> str:
    indent = re.search(r"^[ \t]+", original, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


_SYNTAXES: dict[FileFormat, _Syntax] = {
    "json": _Syntax(lambda text: json.loads(text.strip() or "{}"), _dump_json),
    "toml": _Syntax(tomlkit.parse, lambda document, _: tomlkit.dumps(document).rstrip("\n") + "\n"),
}


def changes_to_connect(client: AgentClient, root: Path, identity: str) -> list[FileChange]:
    """What must change. Every file is read before any is written, so a bad one stops all."""
    program, *arguments = _command()
    environment = _environment()
    folder = [] if client.starts_in_project else ["--folder", str(root)]
    server = {"command": program, "args": [*arguments, "mcp", "--as", identity, *folder]}
    settings = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
    hook = " ".join([*settings, shlex.join([program, *arguments, "hook", "--as", identity])])
    return _changes(client, root, server | ({"env": environment} if environment else {}), hook)


def changes_to_disconnect(client: AgentClient, root: Path) -> list[FileChange]:
    return _changes(client, root, None, None)


def registered_identity(client: AgentClient, root: Path) -> str | None:
    """The name of the token that a client's server is registered with."""
    path = client.servers.path(root)
    document = _parsed(path, _read(path), _SYNTAXES[client.servers.format])
    with suppress(LookupError, TypeError):
        entry = document[client.servers.key][_SERVER]
        return str(dict(pairwise(entry["args"])).get("--as", "agent"))
    return None


def _changes(
    client: AgentClient, root: Path, server: Json | None, hook_command: str | None
) -> list[FileChange]:
    edits: list[tuple[ConfigSection, Edit]] = [(client.servers, partial(_set_server, server))]
    if client.hooks:
        entries = client.hooks.adapter.entries(hook_command) if hook_command else {}
        edits.append((client.hooks.section, partial(_set_hooks, entries)))
    changes = (_edited(section, root, edit) for section, edit in edits)
    return [change for change in changes if change]


def _set_server(server: Json | None, document: Document, key: str) -> None:
    """Adds or updates Gardener's MCP server, or with None removes it."""
    if server is None:
        if document.get(key, {}).pop(_SERVER, None) is not None and not document[key]:
            del document[key]
    elif (entry := document.get(key, {}).get(_SERVER)) is None:
        document.setdefault(key, {})[_SERVER] = dict(server)
    else:  # what a person has added to the entry stays
        for name in _URL_SETTINGS if "url" in entry else ():
            entry.pop(name, None)
        for name, value in server.items():
            wanted = {**entry.get("env", {}), **value} if name == "env" else value
            if entry.get(name) != wanted:
                entry[name] = wanted


def _set_hooks(entries: Mapping[str, Json], document: Document, key: str) -> None:
    """Leaves exactly these entries of Gardener's, by event, among the person's own hooks."""
    hooks = document.get(key, {})
    had_hooks = bool(hooks)
    for event in dict.fromkeys([*hooks, *entries]):
        wanted = entries.get(event)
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
        document[key] = hooks
    elif had_hooks:
        del document[key]


def _edited(section: ConfigSection, root: Path, edit: Edit) -> FileChange | None:
    path, syntax = section.path(root), _SYNTAXES[section.format]
    text = _read(path)
    document = _parsed(path, text, syntax)
    before, old = syntax.dump(document, text), list(_diff_lines(document))
    try:
        edit(document, section.key)
    except (AttributeError, TypeError):
        raise InvalidInput(
            f"{path} is not laid out as the client documents it. Nothing was changed.",
            "Fix the file, then run this again.",
        ) from None
    after = syntax.dump(document, text)
    if after == before:
        return None
    new = list(_diff_lines(document))  # those that stay are not shown: they may hold secrets
    diff = "\n".join(
        [f"- {each}" for each in old if each not in new]
        + [f"+ {each}" for each in new if each not in old]
    )
    if _is_empty(after) and not path.is_symlink():
        in_subfolder = section.in_project and path.parent != root
        return FileChange(path, None, diff, remove_empty_folder=in_subfolder)
    crlf = path.exists() and b"\r\n" in path.read_bytes()
    return FileChange(path, after.replace("\n", "\r\n") if crlf else after, diff)


def _diff_lines(value: Any, key: str = "") -> Iterator[str]:
    """A line for each setting, and for each group of hooks."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _diff_lines(inner, f"{key}.{name}" if key else name)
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


def _parsed(path: Path, text: str, syntax: _Syntax) -> Document:
    try:
        document = syntax.parse(text)
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise InvalidInput(
            f"{path} cannot be read: {error}. Nothing was changed.",
            "Fix the file (JSON has no comments or trailing commas), then run this again.",
        ) from None
    if not isinstance(document, MutableMapping):
        raise InvalidInput(f"{path} does not hold an object. Nothing was changed.")
    return document


def _command() -> list[str]:
    """The `gardener` command, by its full path: a desktop client has another PATH."""
    script = Path(sys.executable).with_name("gardener")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "gardener"]


def _environment() -> dict[str, str]:
    """The variables that select this home. Clients do not pass their whole environment on."""
    if os.environ.get("GARDENER_HOME"):
        return {"GARDENER_HOME": str(Home.from_environment().data)}
    return {name: os.environ[name] for name in _XDG if os.environ.get(name)}
