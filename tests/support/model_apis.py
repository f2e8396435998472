"""A scripted model behind the APIs of Anthropic, OpenAI and Google. It records what it is sent."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_SIDE_ANSWER = "A summary."  # for a client's own requests, such as for a title
_ids = count(1)


@dataclass
class Step:
    """One answer of the model: a tool call, or else a text. `sent` is the request it answered."""

    tool: str | None = None
    arguments: dict | str | None = None  # a string, for a tool that takes free text
    text: str = "Done."
    namespace: str | None = None
    before: object = None  # a function to call first
    tokens: int = 10  # the request's size, as it is reported; a large one brings on a compaction
    sent: "ModelRequest | None" = field(default=None, repr=False)


@dataclass
class ModelRequest:
    path: str
    body: dict

    @property
    def tools(self):
        """The definitions of the tools on offer, as one text."""
        items = self.body.get("input", [])
        added = [each["tools"] for each in items if each.get("type") == "additional_tools"]
        return "\n".join(_strings([self.body.get("tools"), added]))

    @property
    def text(self):
        """All of the conversation that the model did not write itself."""
        messages = self.body.get("messages") or self.body.get("input") or self.body["contents"]
        return "\n".join(_strings([each for each in messages if not _by_model(each)]))

    def __contains__(self, text):
        return text in self.text


def _by_model(message):
    kind = message.get("type", "")
    return (
        message.get("role") in ("assistant", "model")
        or kind.endswith("_call")
        or kind == "additional_tools"
    )


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class ScriptedModel:
    """Answers on a listening socket, with the steps of its scripts in order."""

    def __init__(self, listener):
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.requests = []
        self._steps, self._tasks = [], {}
        self._server = ThreadingHTTPServer(None, _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket, self._server.model = listener, self
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def script(self, steps, tasks=None):
        """`tasks` has the steps of subagents, each by a text that only its requests hold."""
        self._steps = list(steps)
        self._tasks = {task: list(own) for task, own in (tasks or {}).items()}

    def answer(self, request):
        self.requests.append(request)
        if not request.tools:
            return Step(text=_SIDE_ANSWER)
        own = (steps for task, steps in self._tasks.items() if steps and task in request)
        steps = next(own, self._steps)
        step = steps.pop(0) if steps else Step()
        step.sent = request
        if step.before:
            step.before()
        return step

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
        if route in ("count_tokens", "countTokens"):
            return self._send("application/json", '{"input_tokens": 10, "totalTokens": 10}')
        step = self.server.model.answer(ModelRequest(self.path, body))
        if route == "generateContent":
            return self._send("application/json", json.dumps(next(_gemini(step))))
        api = {"messages": _anthropic, "responses": _openai, "streamGenerateContent": _gemini}
        stream = "".join(
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in api[route](step)
        )
        return self._send("text/event-stream", stream)

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _anthropic(step):
    number, usage = next(_ids), {"input_tokens": step.tokens, "output_tokens": 1}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    if step.tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if step.tool else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(step):
    number = next(_ids)
    call = {"call_id": f"call_{number}", "name": step.tool, "namespace": step.namespace}
    if not step.tool:
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif isinstance(step.arguments, str):
        item = {"type": "custom_tool_call", "input": step.arguments, **call}
    else:
        item = {"type": "function_call", "arguments": json.dumps(step.arguments), **call}
    usage = {"input_tokens": step.tokens, "output_tokens": 1, "total_tokens": step.tokens + 1}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def _gemini(step):
    call = {"functionCall": {"name": step.tool, "args": step.arguments}}
    content = {"role": "model", "parts": [call if step.tool else {"text": step.text}]}
    yield {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": step.tokens, "totalTokenCount": step.tokens + 1},
    }
