"""The hook adapter for Claude Code: the events to register, their input, and the hook's output.

The hook imports this module, so it stays within the standard library.
"""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

_EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_OWN_TOOLS = "mcp__gardener__"
_TEXT_ENDS = 30_000  # characters from each end of a longer text; a request's size is limited
_TIMEOUT_S = 5

# Each event that `gardener connect` registers, and the tools that it is for.
_MATCHERS: dict[str, str | None] = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "|".join(("Read", *_EDITORS)),
    "PostToolUse": "|".join((*_EDITORS, "Bash", f"{_OWN_TOOLS}.*")),
    "Stop": None,
    "SessionEnd": None,
}


def entries(command: str) -> dict[str, dict[str, Any]]:
    """For each event, the group of hooks that runs the command."""
    hooks = [{"type": "command", "command": command, "timeout": _TIMEOUT_S}]
    return {
        event: {"matcher": matcher, "hooks": hooks} if matcher else {"hooks": hooks}
        for event, matcher in _MATCHERS.items()
    }


def event_of(hook: Mapping[str, Any]) -> dict[str, Any] | None:
    """The body for `POST /v1/context`, or None for an event that Gardener ignores."""
    folder = os.path.abspath(hook.get("cwd") or ".")
    details = _details(hook, folder)
    if details is None:
        return None
    subagent = hook.get("agent_id")
    conversation = f"{hook['session_id']}/{subagent}" if subagent else hook["session_id"]
    return {"folder": folder, "conversation": conversation, "subagent": bool(subagent), **details}


def output_of(hook: Mapping[str, Any], text: str) -> dict[str, Any]:
    """What the hook prints to add the text to the model's context."""
    output = {"hookEventName": hook["hook_event_name"], "additionalContext": text}
    return {"hookSpecificOutput": output}


def _details(hook: Mapping[str, Any], folder: str) -> dict[str, Any] | None:
    match hook["hook_event_name"]:
        case "SessionStart" | "SubagentStart":
            restarts = {"compact": "compacted", "clear": "cleared"}
            return {"event": restarts.get(hook.get("source", ""), "start")}
        case "UserPromptSubmit":
            return {"event": "prompt", "text": _bounded(hook["prompt"])}
        case "PreToolUse":
            return _tool_use(hook, folder, "file")
        case "PostToolUse":
            return _tool_use(hook, folder, "edited" if hook["tool_name"] in _EDITORS else "file")
        case "Stop":
            return {"event": "reply", "text": _bounded(hook.get("last_assistant_message") or "")}
        case "SessionEnd":
            return {"event": "end"}
    return None


def _tool_use(hook: Mapping[str, Any], folder: str, event: str) -> dict[str, Any]:
    given = hook.get("tool_input") or {}
    if path := given.get("file_path") or given.get("notebook_path"):
        return {"event": event, "paths": [os.path.join(folder, path)]}
    if hook["tool_name"].startswith(_OWN_TOOLS):  # what it recalled can go stale too
        labels = re.findall(r"\[(m_\w+) r(\d{1,9}) \|", json.dumps(hook.get("tool_response")))
        return {"event": "tool", "recalled": {id: int(revision) for id, revision in labels[:200]}}
    return {"event": "tool"}


def _bounded(text: str) -> str:
    """Both ends of a long text. The second is marked as quoted: it may begin in pasted text."""
    if len(text) <= 2 * _TEXT_ENDS:
        return text
    return f"{text[:_TEXT_ENDS]}\n> {' '.join(text[-_TEXT_ENDS:].split())}"
