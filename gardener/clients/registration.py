"""Gardener's entries in an agent client's configuration files: adding and removing them.

Everything else in those files stays as it is.
"""

import copy
import errno
import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit

from brains.errors import InvalidInput
from brains.files.text import decode
from gardener.clients.adapters import Json
from gardener.clients.table import AgentClient, ClientPath, ConfigSection
from gardener.home import Home, write_private

Document = MutableMapping[str, Any]
Edit = Callable[[Any], Any]  # from a section's value, or None, to its new value
WiringState = Literal["current", "older", "broken"]

_SERVER = "gardener"
# A shell that cannot find the command fails, and some clients then deny the prompt or the tool.
_NEVER_FAIL = " 2>/dev/null || true"
_OUR_HOOK = re.compile(
    rf"(?:^|[\s/])gardener'? hook(?: --[\w-]+ \S+)*(?:{re.escape(_NEVER_FAIL)})?$"
)
_PLUGIN = Path(__file__).with_name("opencode.js")
_URL_SETTINGS = ("url", "type", "headers", "bearer_token_env_var")
_ENVIRONMENTS = ("env", "environment")
_XDG = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")


@dataclass(frozen=True)
class FileChange:
    """The new content of one file, with a diff to show."""

    path: Path
    text: str | None  # None: nothing is left in the file, so it goes
    diff: str
    base: Path  # folders below this one go too, once they are empty
    new_mode: int = 0o644

    def check(self) -> None:
        """Raises PermissionError if `apply` would."""
        folder = next(each for each in self.path.resolve().parents if each.exists())
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))

    def apply(self) -> None:
        if self.text is None:
            self.path.unlink()
            with suppress(OSError):
                for folder in self.path.relative_to(self.base).parents[:-1]:
                    (self.base / folder).rmdir()
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(self.path.stat().st_mode) if self.path.exists() else self.new_mode
        write_private(self.path, self.text)
        self.path.chmod(mode)


class _Syntax(NamedTuple):
    """How the files of one format are read and written."""

    parse: Callable[[str], object]
    dump: Callable[[Document, str], str]  # also given the original text, for its indentation


def _dump_json(document: Document, original: str) -> str:
    indent = re.search(r"^[ \t]+", original, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


_SYNTAXES: dict[str, _Syntax] = {
    ".json": _Syntax(lambda text: json.loads(text.strip() or "{}"), _dump_json),
    ".toml": _Syntax(
        tomlkit.parse, lambda document, _: tomlkit.dumps(document).rstrip("\n") + "\n"
    ),
}


def changes_to_connect(client: AgentClient, root: Path, identity: str) -> list[FileChange]:
    """What must change. Every file is read before any is written, so a bad one stops all."""
    settings = [f"{name}={shlex.quote(value)}" for name, value in _environment().items()]
    hook = " ".join([*settings, shlex.join([*_command(), "hook", "--as", identity])])
    server = _server_entry(client, root, identity) | dict(client.server_settings)
    return _changes(client, root, server, hook + _NEVER_FAIL)


def changes_to_disconnect(client: AgentClient, root: Path) -> list[FileChange]:
    return _changes(client, root, None, None)


def registered_identity(client: AgentClient, root: Path) -> str | None:
    """The name of the token that a client's server is registered with."""
    for section in client.servers:
        with suppress(LookupError, TypeError):
            entry = _value(section, root)[_SERVER]
            words = entry["command"] if isinstance(entry["command"], list) else entry["args"]
            return str(dict(pairwise(words)).get("--as", "agent"))
    return None


def wiring_state(client: AgentClient, root: Path, identity: str) -> WiringState:
    """Whether a connected client's files are what `connect` writes now, or still work, or not."""
    if not changes_to_connect(client, root, identity):
        return "current"
    found = _value(client.servers[0], root) or {}

    def has(settings: Mapping[str, object]) -> bool:
        return _with_server(dict(settings), copy.deepcopy(found)) == found

    if not has(_server_entry(client, root, identity)):
        return "broken"  # it runs another installation, or in another home
    has_hooks = " hook --as " in _read(client.hooks.file.path(root))
    return "older" if has_hooks or not has(client.server_settings) else "broken"


def _server_entry(client: AgentClient, root: Path, identity: str) -> Json:
    folder = [] if client.starts_in_project else ["--folder", str(root)]
    command = [*_command(), "mcp", "--as", identity, *folder]
    return client.adapter.server_entry(command, _environment())


def _changes(
    client: AgentClient, root: Path, server: Json | None, hook_command: str | None
) -> list[FileChange]:
    edits: list[tuple[ConfigSection, Edit]] = [
        *((section, partial(_with_server, server)) for section in client.servers),
        *((section, partial(_with_item, item, bool(server))) for section, item in client.grants),
    ]
    changes = []
    if client.hooks.keys:
        entries = client.adapter.hook_entries(hook_command) if hook_command else {}
        edits.append((client.hooks, partial(_with_hooks, entries)))
    else:
        changes.append(_plugin(client.hooks.file, root, hook_command))
    for file in dict.fromkeys(section.file for section, _ in edits):
        changes.append(_edited(file, root, [each for each in edits if each[0].file == file]))
    return [change for change in changes if change]


def _with_server(server: Json | None, servers: Document | None) -> Document:
    """The MCP servers with Gardener's added or updated, or with None removed."""
    servers = {} if servers is None else servers
    if server is None:
        servers.pop(_SERVER, None)
    elif (entry := servers.get(_SERVER)) is None:
        servers[_SERVER] = dict(server)
    else:  # what a person has added to the entry stays
        for name in _URL_SETTINGS if "url" in entry else ():
            entry.pop(name, None)
        for name, value in server.items():
            wanted = {**entry.get(name, {}), **value} if name in _ENVIRONMENTS else value
            if entry.get(name) != wanted:
                entry[name] = wanted
    return servers


def _with_item(item: str, wanted: bool, items: list[str] | None) -> list[str]:
    items = [] if items is None else items.copy()
    if not wanted:
        return [each for each in items if each != item]
    if item not in items:
        items.append(item)
    return items


def _with_hooks(entries: Mapping[str, Json], hooks: Document | None) -> Document:
    """The person's own hooks, and exactly these entries of Gardener's, by event."""
    hooks = {} if hooks is None else hooks
    for event in dict.fromkeys([*hooks.keys(), *entries]):
        wanted = entries.get(event)
        kept = []
        for entry in hooks.get(event, []):
            if entry == wanted and wanted not in kept:
                kept.append(entry)
            elif (theirs := _without_our_hooks(entry)) is not None:
                kept.append(theirs)
        kept += [wanted] if wanted and wanted not in kept else []
        if kept:
            hooks[event] = kept
        elif hooks.get(event):
            del hooks[event]
    return hooks


def _without_our_hooks(entry: Json) -> Json | None:
    """What is the person's own of a hook, or of a group of hooks."""
    if group := entry.get("hooks"):
        theirs = [hook for hook in group if _without_our_hooks(hook) is not None]
        return entry | {"hooks": theirs} if theirs else None
    return None if _OUR_HOOK.search(entry.get("command") or entry.get("bash") or "") else entry


def _plugin(file: ClientPath, root: Path, hook_command: str | None) -> FileChange | None:
    path, template = file.path(root), _PLUGIN.read_text()
    present = _read(path)
    if present and not present.startswith("// Gardener's plugin"):
        if hook_command is None:
            return None
        raise InvalidInput(
            f"{path} is not Gardener's plugin. Nothing was changed.", "Give it another name."
        )
    if hook_command is None:
        return FileChange(path, None, "- the plugin", file.base(root)) if present else None
    text = template.replace("COMMAND = null", f"COMMAND = {json.dumps(hook_command)}")
    diff = f"+ a plugin that runs {hook_command}"
    return None if text == present else FileChange(path, text, diff, file.base(root))


def _edited(
    file: ClientPath, root: Path, edits: Sequence[tuple[ConfigSection, Edit]]
) -> FileChange | None:
    path = file.path(root)
    text, dump = _read(path), _SYNTAXES[path.suffix].dump
    document = _parsed(path, text)
    before, old = dump(document, text), list(_diff_lines(document))
    for section, edit in edits:
        try:
            _edit_within(document, _keys(section, root), edit)
        except (AttributeError, TypeError):
            raise InvalidInput(
                f"{path} is not laid out as the client documents it. Nothing was changed.",
                "Fix the file, then run this again.",
            ) from None
        if section.version and dump(document, text) != before:
            document.setdefault("version", section.version)
            if len(document) == 1:
                document.clear()
    after = dump(document, text)
    if after == before:
        return None
    new = list(_diff_lines(document))  # those that stay are not shown: they may hold secrets
    diff = "\n".join(
        [f"- {each}" for each in old if each not in new]
        + [f"+ {each}" for each in new if each not in old]
    )
    if _is_empty(after) and not path.is_symlink():
        return FileChange(path, None, diff, file.base(root))
    if path.exists() and b"\r\n" in path.read_bytes():
        after = after.replace("\n", "\r\n")
    # A client keeps its secrets in its own folder's files.
    return FileChange(path, after, diff, file.base(root), 0o600 if file.within else 0o644)


def _edit_within(table: Document, keys: Sequence[str], edit: Edit) -> None:
    """Edits a nested value. Tables on the way are made as needed, and go once this empties them."""
    key, *deeper = keys
    old = table.get(key)
    had_content = bool(old)
    if deeper:
        _edit_within(new := {} if old is None else old, deeper, edit)
    else:
        new = edit(old)
    if new and new is not old:
        table[key] = new
    elif had_content and not new:
        del table[key]


def _keys(section: ConfigSection, root: Path) -> list[str]:
    return [key.format(root=root) for key in section.keys]


def _value(section: ConfigSection, root: Path) -> Any:
    path = section.file.path(root)
    value: Any = _parsed(path, _read(path))
    for key in _keys(section, root):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _diff_lines(value: Any, key: str = "") -> Iterator[str]:
    """A line for each setting, and for each item of a list that is not a command."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _diff_lines(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and not key.endswith((".args", ".command")):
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
        document = _SYNTAXES[path.suffix].parse(text)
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
    """The variables that select this daemon. Clients do not pass their whole environment on."""
    url = {"GARDENER_URL": os.environ["GARDENER_URL"]} if os.environ.get("GARDENER_URL") else {}
    if os.environ.get("GARDENER_HOME"):
        return url | {"GARDENER_HOME": str(Home.from_environment().data)}
    return url | {name: os.environ[name] for name in _XDG if os.environ.get(name)}
