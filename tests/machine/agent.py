"""Acts as Claude Code does in the current folder, with none of the shell's variables.

It stores its argument through the MCP server that `connect` registered. Then it prints what a
recall gives, and what the registered hook adds to a prompt.
"""

import json
import subprocess
import sys
from pathlib import Path

fact = sys.argv[1]
bare = {"HOME": str(Path.home()), "PATH": "/usr/bin"}
entry = json.loads(Path(".mcp.json").read_text())["mcpServers"]["gardener"]
with subprocess.Popen(
    [entry["command"], *entry["args"]],
    env=bare | entry.get("env", {}),
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    text=True,
) as server:

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def ask(method, **params):
        send(id=method, method=method, params=params)
        answer = json.loads(server.stdout.readline())
        assert not answer.get("result", {"isError": True}).get("isError"), answer
        return answer["result"]

    client = {"name": "agent", "version": "1"}
    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    send(method="notifications/initialized")
    ask("tools/call", name="remember", arguments={"text": fact})
    recalled = ask("tools/call", name="recall", arguments={"query": "refund"})

hooks = json.loads(Path(".claude/settings.local.json").read_text())["hooks"]
command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
event = {"hook_event_name": "UserPromptSubmit", "session_id": fact, "prompt": fact}
injected = subprocess.check_output(
    f"{command} --deadline-ms 120000",  # an emulated CPU cannot start Python in half a second
    shell=True,
    env=bare,
    input=json.dumps(event | {"cwd": str(Path.cwd())}),
    text=True,
)
print(json.dumps({"recalled": recalled["content"][0]["text"], "injected": injected}))
