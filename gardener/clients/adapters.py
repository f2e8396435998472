"""Adapters: the translation between each agent client's formats and Gardener's.

Claude Code's formats are the base, since the other clients modelled theirs on them.
The hook imports this module, so it stays within the standard library.
"""

import json
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from gardener.clients.tool_files import files_patched, files_read
from gardener.home import Home

Json = dict[str, Any]
HookInput = Mapping[str, Any]

_TEXT_ENDS = 30_000  # characters from each end of a longer text; a request's size is limited
_MOST_PATHS = 50
_MOST_RECALLED = 200
_TIMEOUT_S = 5  # the client's own limit; the hook gives up before it
_STARTS = {"compact": "compacted", "clear": "cleared", "resume": "resumed", "fork": "resumed"}


class Adapter:
    """The formats of Claude Code. A subclass states where another client differs."""

    editors: tuple[str, ...] = ("Edit", "Write", "MultiEdit", "NotebookEdit")
    shell = "Bash"
    delegators: tuple[str, ...] = ("Agent", "Task")
    own_tools = "mcp__gardener__"  # how the names of Gardener's tools begin
    # Each event to register, and a pattern of the tools that it is for.
    matchers: ClassVar[Mapping[str, str | None]] = {
        "SessionStart": None,
        "SubagentStart": None,
        "UserPromptSubmit": None,
        "PreToolUse": "|".join(("Read", *editors, *delegators, f"{own_tools}.*")),
        "PostToolUse": "|".join((*editors, shell, f"{own_tools}.*")),
        "PostToolUseFailure": shell,
        "Stop": None,
        "SessionEnd": None,
    }
    # Claude Code's names for the events that this client names otherwise.
    synonyms: ClassVar[Mapping[str, str]] = {}

    def server_entry(self, command: Sequence[str], environment: Mapping[str, str]) -> Json:
        """The entry that starts an MCP server."""
        entry = {"command": command[0], "args": list(command[1:])}
        return entry | ({"env": dict(environment)} if environment else {})

    def hook_entries(self, command: str) -> dict[str, Json]:
        """For each event, the entry that runs a shell command."""
        return {
            event: ({"matcher": matcher} if matcher else {}) | self._hook_entry(command)
            for event, matcher in self.matchers.items()
        }

    def event_of(self, hook: HookInput) -> Json | None:
        """The body for `POST /v1/context`, or None for an event that Gardener ignores."""
        folder = os.path.abspath(hook.get("cwd") or ".")
        details = self._details(hook, folder)
        if details is None:
            return None
        session, subagent = hook["session_id"], hook.get("agent_id")
        speaker = {"conversation": session, "subagent": False}
        if subagent:
            speaker = {"conversation": f"{session}/{subagent}", "subagent": True, "parent": session}
        return {"folder": folder, **speaker, **details}

    def output_of(self, hook: HookInput, text: str) -> Json | None:
        """What the hook prints to give the model a text, or None if this event cannot."""
        if self._name(hook) == "PreCompact":
            return None
        output = {"hookEventName": hook["hook_event_name"], "additionalContext": text}
        return {"hookSpecificOutput": output}

    def _hook_entry(self, command: str) -> Json:
        return {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT_S}]}

    def _name(self, hook: HookInput) -> str:
        name: str = hook["hook_event_name"]
        return self.synonyms.get(name, name)

    def _details(self, hook: HookInput, folder: str) -> Json | None:
        match self._name(hook):
            case "SessionStart":
                return {"event": _STARTS.get(hook.get("source", ""), "start")}
            case "SubagentStart":
                return {"event": "resumed" if hook.get("agent_type") == "fork" else "start"}
            case "PreCompact":
                return {"event": "compacted"}
            case "UserPromptSubmit":
                return {"event": "prompt", "text": _bounded(hook["prompt"])}
            case "PreToolUse":
                return self._before_tool(hook, folder)
            case "PostToolUse" | "PostToolUseFailure":
                return self._after_tool(hook, folder)
            case "Stop":
                reply = hook.get("last_assistant_message") or ""
                return {"event": "reply", "text": _bounded(reply)}
            case "SessionEnd":
                return {"event": "end"}
        return None

    def _before_tool(self, hook: HookInput, folder: str) -> Json:
        tool, given = hook["tool_name"], _arguments(hook)
        if tool.startswith(self.own_tools):  # the MCP server cannot know the agent's folder
            call = {"tool": tool.removeprefix(self.own_tools), "arguments": given}
            return {"event": "calling", "call": call}
        if tool in self.delegators:
            task = given.get("prompt") or given.get("message") or ""
            return {"event": "delegated", "text": _bounded(task)}
        return _about_files("file", _files_named(given, folder))

    def _after_tool(self, hook: HookInput, folder: str) -> Json:
        tool, given = hook["tool_name"], _arguments(hook)
        if tool.startswith(self.own_tools):  # what it recalled can go stale too
            labels = re.findall(r"\[(m_\w+) r(\d{1,9}) \|", json.dumps(hook.get("tool_response")))
            recalled = {id: int(revision) for id, revision in labels[:_MOST_RECALLED]}
            return {"event": "tool", "recalled": recalled}
        if tool != self.shell:
            event = "edited" if tool in self.editors else "file"
            return _about_files(event, _files_named(given, folder))
        command = given.get("command") or ""
        folder = os.path.join(folder, given.get("workdir") or given.get("dir_path") or "")
        if patched := files_patched(command, folder):
            return _about_files("edited", patched)
        return _about_files("file", files_read(command, folder))


class CodexAdapter(Adapter):
    """Codex edits with patches, and reads through its shell."""

    editors = ("apply_patch",)
    delegators = ("spawn_agent", "collaborationspawn_agent")
    matchers: ClassVar = {
        "SessionStart": None,
        "SubagentStart": None,
        "UserPromptSubmit": None,
        "PreToolUse": ".*spawn_agent",
        "PostToolUse": "apply_patch|Bash|mcp__gardener__.*",
        "Stop": None,
    }

    def event_of(self, hook: HookInput) -> Json | None:
        # A subagent inherits its parent's history by default, and no hook says whether it did.
        return super().event_of({**hook, "agent_type": "fork"})


class GeminiAdapter(Adapter):
    """Gemini CLI has its own names for events and tools, and counts time in milliseconds."""

    editors = ("replace", "write_file")
    shell = "run_shell_command"
    delegators = ("invoke_agent",)
    own_tools = "mcp_gardener_"
    matchers: ClassVar = {
        "SessionStart": None,
        "BeforeAgent": None,
        "BeforeTool": "|".join(delegators),
        "AfterTool": "|".join(("read_file", *editors, shell, *delegators, f"{own_tools}.*")),
        "AfterAgent": None,
        "PreCompress": "manual",  # as "auto" it comes before every request, compressed or not
        "SessionEnd": None,
    }
    synonyms: ClassVar = {
        "BeforeAgent": "UserPromptSubmit",
        "BeforeTool": "SubagentStart",
        "AfterTool": "PostToolUse",
        "AfterAgent": "Stop",
        "PreCompress": "PreCompact",
    }

    def event_of(self, hook: HookInput) -> Json | None:
        # Headless, what other hooks said at the start comes in front of the person's words.
        prompt = re.sub(r"(?s)\A<hook_context>.*?</hook_context>\s*", "", hook.get("prompt", ""))
        more = {"last_assistant_message": hook.get("prompt_response")}
        event = super().event_of({**hook, **more, "prompt": prompt, "agent_id": self._agent(hook)})
        if event and self._name(hook) == "SubagentStart":
            event["text"] = _bounded(_arguments(hook)["prompt"])
        return event

    def output_of(self, hook: HookInput, text: str) -> Json | None:
        # Headless, a start's text goes in front of the prompt, and a resume then drops them both.
        # So the first prompt brings it.
        if self._name(hook) == "SessionStart":
            return None
        if self._name(hook) != "SubagentStart":
            return super().output_of(hook, text)
        given = _arguments(hook)
        task = given | {"prompt": f"{given['prompt']}\n\n{text}"}
        return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": task}}

    def _agent(self, hook: HookInput) -> str | None:
        """The subagent that is running, if any. A file marks each one from its start to its end.

        Its hooks look just like its parent's, so it would otherwise take the parent's retractions.
        """
        folder, name = Home.from_environment().state, self._name(hook)
        prefix = f"subagent-{_checksum(hook['session_id'])}-"
        if hook.get("tool_name") in self.delegators:
            task = _arguments(hook)["prompt"].partition("\n")[0]  # without the block that it gains
            marker = folder / f"{prefix}{_checksum(task)}"
            if name == "SubagentStart":
                marker.write_text(agent := os.urandom(8).hex())
                return agent
            marker.unlink(missing_ok=True)
            return None
        for marker in sorted(folder.glob(f"{prefix}*")):
            if name == "PostToolUse":
                return marker.read_text()
            marker.unlink(missing_ok=True)  # the turn is over, so that subagent was interrupted
        return None

    def _hook_entry(self, command: str) -> Json:
        return {"hooks": [{"type": "command", "command": command, "timeout": _TIMEOUT_S * 1000}]}


class OpencodeAdapter(Adapter):
    """opencode has plugins for hooks. `opencode.js` sends its events in Claude Code's shape."""

    editors = ("edit", "write", "multiedit", "apply_patch")
    shell = "bash"
    own_tools = "gardener_"

    def server_entry(self, command: Sequence[str], environment: Mapping[str, str]) -> Json:
        entry = {"type": "local", "command": list(command)}
        return entry | ({"environment": dict(environment)} if environment else {})


class CursorAdapter(Adapter):
    """Cursor takes context at the start and after a tool, and has flat entries."""

    shell = "Shell"
    matchers: ClassVar = dict.fromkeys(("sessionStart", "postToolUse", "preCompact", "sessionEnd"))
    synonyms: ClassVar = {name: name[0].upper() + name[1:] for name in matchers}

    def event_of(self, hook: HookInput) -> Json | None:
        folder = hook.get("cwd") or next(iter(hook.get("workspace_roots") or ()), None)
        session = hook.get("conversation_id") or hook["session_id"]
        return super().event_of({**hook, "cwd": folder, "session_id": session})

    def output_of(self, hook: HookInput, text: str) -> Json | None:
        return None if self._name(hook) == "PreCompact" else {"additional_context": text}

    def _hook_entry(self, command: str) -> Json:
        return {"command": command, "timeout": _TIMEOUT_S}


class CopilotAdapter(Adapter):
    """Copilot CLI sends Claude Code's input to events that are registered under its names."""

    editors = ("edit", "create", "apply_patch", "Edit", "Write")
    shell = "bash"
    own_tools = "gardener-"
    # None runs before a tool, where a failure would deny it, or on a prompt, which drops output.
    matchers: ClassVar = dict.fromkeys(
        ("SessionStart", "PostToolUse", "PostToolUseFailure", "PreCompact", "SessionEnd")
    )

    def event_of(self, hook: HookInput) -> Json | None:
        tool = self.shell if hook.get("tool_name") == "Bash" else hook.get("tool_name")
        response = hook.get("tool_result")
        return super().event_of({**hook, "tool_name": tool, "tool_response": response})

    def output_of(self, hook: HookInput, text: str) -> Json | None:
        return None if self._name(hook) == "PreCompact" else {"additionalContext": text}

    def _hook_entry(self, command: str) -> Json:
        return {"type": "command", "bash": command, "timeoutSec": _TIMEOUT_S}


def _arguments(hook: HookInput) -> Json:
    """A tool's arguments. A tool that takes free text, such as a patch, has it as `command`."""
    given = hook.get("tool_input") or {}
    return given if isinstance(given, dict) else {"command": given}


def _files_named(given: Json, folder: str) -> list[str]:
    for name in ("file_path", "filePath", "notebook_path", "path"):
        if path := given.get(name):
            return [os.path.join(folder, path)]
    return files_patched(given.get("command") or given.get("patchText") or "", folder)


def _about_files(event: str, paths: list[str]) -> Json:
    return {"event": event, "paths": paths[:_MOST_PATHS]} if paths else {"event": "tool"}


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _bounded(text: str) -> str:
    """Both ends of a long text. The second is marked as quoted: it may begin in pasted text."""
    if len(text) <= 2 * _TEXT_ENDS:
        return text
    return f"{text[:_TEXT_ENDS]}\n> {' '.join(text[-_TEXT_ENDS:].split())}"
