"""From what a client says to Gardener's events. `tests/real_clients` has the clients themselves."""

import pytest

from gardener.agents.conversations import ConversationEvent
from gardener.clients.table import CLIENTS
from gardener.clients.tool_files import files_patched, files_read
from tests.support.repos import write


@pytest.mark.parametrize(
    ("script", "read"),
    [
        ("cat a.py", ["a.py"]),
        ("sed -n '1,80p' a.py && head -n 5 \"web/b c.py\"", ["a.py", "web/b c.py"]),
        ("nl -ba a.py | sed -n 1,9p; cat a.py 2>/dev/null", ["a.py"]),
        ("ls\n/usr/bin/tail -3 a.py", ["a.py"]),
        ("cd web && cat b\\ c.py ../a.py", ["web/b c.py", "a.py"]),
        ("cd shop && cat a.py", ["a.py"]),  # reported from the folder that it ended in
        ("bash -lc 'LC_ALL=C cat < a.py'", ["a.py"]),
        ("(cat \\\n a.py)", ["a.py"]),
        ("cat a.py; echo 'never closed", ["a.py"]),
        ("cat missing.py web '' \0", []),
        ("python a.py; rm a.py; echo cat a.py", []),
        ("cat > a.py <<EOF\ncat a.py\nEOF", []),
        ("", []),
    ],
)
def test_the_files_that_a_shell_command_prints(tmp_path, script, read):
    write(tmp_path, {"a.py": "", "web/b c.py": ""})
    assert files_read(script, str(tmp_path)) == [str(tmp_path / each) for each in read]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_files_that_a_patch_changes(newline):
    patch = (
        "*** Begin Patch\n*** Update File: a b.py\n*** Move to: c.py\n@@\n+*** Add File: no.py\n"
        "*** Delete File: /else/d.py\n*** End Patch\n"
    ).replace("\n", newline)
    assert files_patched(patch, "/shop") == ["/shop/a b.py", "/shop/c.py", "/else/d.py"]


CURSOR = {"conversation_id": "one", "workspace_roots": ["/shop"], "cwd": ""}
COPILOT = {"session_id": "one", "cwd": "/shop"}


@pytest.mark.parametrize(
    ("name", "hook", "event", "key"),
    [
        ("cursor", {"hook_event_name": "sessionStart"}, "start", "additional_context"),
        (
            "cursor",
            {"hook_event_name": "postToolUse", "tool_name": "Read"},
            "file",
            "additional_context",
        ),
        (
            "cursor",
            {"hook_event_name": "postToolUse", "tool_name": "Write"},
            "edited",
            "additional_context",
        ),
        ("cursor", {"hook_event_name": "preCompact"}, "compacted", None),
        (
            "copilot",
            {"hook_event_name": "SessionStart", "source": "resume"},
            "resumed",
            "additionalContext",
        ),
        (
            "copilot",
            {"hook_event_name": "PostToolUse", "tool_name": "view"},
            "file",
            "additionalContext",
        ),
        (
            "copilot",
            {"hook_event_name": "PostToolUse", "tool_name": "edit"},
            "edited",
            "additionalContext",
        ),
        ("copilot", {"hook_event_name": "PreCompact"}, "compacted", None),
    ],
)
def test_the_clients_that_are_known_from_their_docs(name, hook, event, key):
    adapter = CLIENTS[name].adapter
    assert hook["hook_event_name"] in adapter.hook_entries("gardener hook")
    if name == "cursor":
        hook = CURSOR | hook | {"tool_input": {"file_path": "/shop/a.py"}}
    else:
        hook = COPILOT | hook | {"tool_input": {"path": "a.py"}}
    sent = ConversationEvent(**adapter.event_of(hook))
    assert (sent.event, sent.folder, sent.conversation) == (event, "/shop", "one")
    assert sent.paths == (["/shop/a.py"] if "tool_name" in hook else [])
    assert adapter.output_of(hook, "text") == (key and {key: "text"})
