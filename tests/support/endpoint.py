"""A scripted model on loopback that speaks both providers' formats, and refuses a history that they would refuse.

    with Endpoint([bash("ls"), Refusal(429, wait=1), submit()]) as endpoint:
        forge = Forge(folder, model=endpoint.settings("anthropic"))  # or: *endpoint.options()

The script is a list, played once in order, or a function of the `Request`. An answer is a `Reply`, a string (a reply
with no call), a `Refusal` or a `Stall`. `by_turn(replies)` is a script that any number of episodes can share.
"""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harnessforge.records.messages import Reply, ToolCall

PROVIDERS = ("openai", "anthropic")


def call(tool, text="", reasoning="", **arguments):
    """A reply with one call. The endpoint gives it an id."""
    return Reply(text=text, reasoning=reasoning, calls=(ToolCall("", tool, json.dumps(arguments)),))


def bash(command, text="", reasoning=""):
    return call("bash", text, reasoning, command=command)


def submit(text=""):
    return call("submit", text)


def ask_mentor(question="What next?"):
    return call("ask_mentor", question=question)


def together(*replies):
    """One reply with the calls of all."""
    return Reply(text=replies[0].text, calls=tuple(one for reply in replies for one in reply.calls))


def by_turn(replies):
    """Answers by the number of replies in the history, so it also serves a resumed episode. The last one repeats."""
    return lambda request: replies[min(request.turn, len(replies)) - 1]


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    wait: object = None


@dataclass
class Stall:
    """Half of a body, or a stream with no end; then silence, or with `drip` a space every so many seconds."""

    reply: Reply
    drip: float | None = None


@dataclass
class CutOff:
    """A reply that ran out of tokens."""

    reply: Reply


@dataclass
class Request:
    provider: str
    body: dict
    headers: dict
    size: int
    time: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def turn(self):
        return 1 + sum(message["role"] == "assistant" for message in self.messages)

    @property
    def text(self):
        """Every prompt, reply and result."""
        return _text([self.body.get("system"), self.messages])

    @property
    def last(self):
        return _text(self.messages[-1])


def _text(value):
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return _text(value.get("text") or value.get("content")) if isinstance(value, dict) else value or ""


def signature(reasoning):
    return "sig/+=" + reasoning.encode().hex()[:40]


def _openai_fault(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return "a tool message answers no call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            return "a call has no result"
        waiting = [one["id"] for one in message.get("tool_calls") or ()]
        for one in message.get("tool_calls") or ():
            if ToolCall("", "", one["function"]["arguments"] or "!").parsed() is None:
                return "arguments are not JSON"
    return "a call has no result" if waiting else None


def _anthropic_fault(messages):
    waiting = []
    for message in messages:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "content must not be empty"
        if sorted(block["tool_use_id"] for block in blocks if block["type"] == "tool_result") != sorted(waiting):
            return "calls and results do not pair"
        if any(b["type"] == "thinking" and b["signature"] != signature(b["thinking"]) for b in blocks):
            return "invalid signature"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return None


def _openai_body(reply, ids, usage, cut):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": one.name, "arguments": one.arguments}}
            for call_id, one in zip(ids, reply.calls, strict=True)
        ]
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
        for one in message.get("tool_calls", [])[:1]:
            one["extra_content"] = {"signature": signature(reply.reasoning)}
    finish = "length" if cut else "tool_calls" if reply.calls else "stop"
    counts = {"prompt_tokens": usage["input"], "completion_tokens": usage["output"]}
    counts["prompt_tokens_details"] = {"cached_tokens": usage["cached"], "cache_write_tokens": usage["cache_write"]}
    return {
        "choices": [{"index": 0, "finish_reason": finish, "message": message | (reply.opaque or {})}],
        "usage": counts,
    }


def _anthropic_body(reply, ids, usage, cut):
    blocks = [{"type": "thinking", "thinking": reply.reasoning, "signature": signature(reply.reasoning)}]
    blocks = blocks * bool(reply.reasoning) + [{"type": "text", "text": reply.text}] * bool(reply.text)
    for call_id, one in zip(ids, reply.calls, strict=True):
        blocks.append({"type": "tool_use", "id": call_id, "name": one.name, "input": one.parsed() or {}})
    cut = cut or any(one.parsed() is None for one in reply.calls)
    counts = {
        "input_tokens": usage["input"] - usage["cached"] - usage["cache_write"],
        "output_tokens": usage["output"],
        "cache_read_input_tokens": usage["cached"],
        "cache_creation_input_tokens": usage["cache_write"],
    }
    stop = "max_tokens" if cut else "tool_use" if reply.calls else "end_turn"
    return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": stop, "usage": counts}


def _anthropic_events(body):
    yield {
        "type": "message_start",
        "message": body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}},
    }
    for index, block in enumerate(body["content"]):
        empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block.get("text")}]
        if block["type"] == "tool_use":
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": body["usage"]}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def log_message(self, *_):
        pass

    def send(self, status, body, headers=None, length=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (
            {"content-type": "application/json", "content-length": length or len(data)} | (headers or {})
        ).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
        self.wfile.flush()

    def refuse(self, refusal):
        headers = {} if refusal.wait is None else {"retry-after": refusal.wait}
        self.send(refusal.status, {"type": "error", "error": {"type": "error", "message": refusal.message}}, headers)

    def wrong_key(self):
        key = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        return Refusal(401, f"Incorrect API key provided: {key}") if self.server.key not in (None, key) else None

    def do_GET(self):
        endpoint = self.server
        entry = {"id": endpoint.model, "max_model_len": endpoint.window}
        known = {"/v1/models": {"data": [entry]}, f"/v1/models/{endpoint.model}": entry} if endpoint.lists else {}
        if refusal := self.wrong_key() or (self.path not in known and Refusal(404, "not found")):
            return self.refuse(refusal)
        return self.send(200, known[self.path])

    def do_POST(self):
        endpoint, raw = self.server, self.rfile.read(int(self.headers["content-length"]))
        provider = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}.get(self.path.partition("?")[0])
        request = Request(provider, json.loads(raw), {k.lower(): v for k, v in self.headers.items()}, len(raw))
        if provider is None or request.body.get("model") != endpoint.model:
            return self.refuse(self.wrong_key() or Refusal(404, "no such path or model"))
        answer = self.wrong_key() or endpoint.answer(request)
        if isinstance(answer, Refusal):
            return self.refuse(answer)
        body = endpoint.body(request, answer)
        if request.body.get("stream") and provider == "anthropic":
            events = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _anthropic_events(body))
            data, headers = events.encode(), {"content-type": "text/event-stream"}
            half = data.index(b"event: message_delta")
        else:
            data, headers = json.dumps(body).encode(), {}
            half = len(data) // 2
        if isinstance(answer, Stall):
            return self.stall(data[:half], headers, answer.drip)
        return self.send(200, data, headers)

    def stall(self, data, headers, drip):
        self.send(200, data, headers, length=len(data) + 100_000)
        while not self.server.closed.wait(drip):
            self.wfile.write(b" ")
            self.wfile.flush()


class Endpoint(ThreadingHTTPServer):
    """`requests` holds every chat request. Tokens are counted at four bytes each, unless `usage` gives fixed counts.

    `key` is the only key to accept. `window` is a context length to list and enforce; `limit` is one only to enforce.
    """

    request_queue_size = 512

    def __init__(self, script=(), *, model="scripted", key=None, usage=None, window=None, limit=None, lists=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model, self.key, self.usage, self.lists = model, key, usage or {}, lists
        self.window, self.limit = window, limit or window
        self.script = script if callable(script) else list(script)
        self.requests, self.closed = [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def settings(self, provider="openai", **more):
        """The `[model]` table."""
        return {"name": f"{provider}/{self.model}", "base_url": self.url, **more}

    def options(self, provider="openai"):
        """The same for the command line."""
        return ["--model", f"{provider}/{self.model}", "--base-url", self.url]

    def answer(self, request):
        self.requests.append(request)
        if fault := (_openai_fault if request.provider == "openai" else _anthropic_fault)(request.messages):
            return Refusal(400, fault)
        if self.limit and request.size // 4 > self.limit:
            words = "maximum context length exceeded" if request.provider == "openai" else "prompt is too long"
            return Refusal(400, f"{words}: {request.size // 4} tokens > {self.limit}")
        if callable(self.script):
            return self.script(request)
        return self.script.pop(0) if self.script else Refusal(400, "the script has ended")

    def body(self, request, answer):
        reply = Reply(text=answer) if isinstance(answer, str) else getattr(answer, "reply", answer)
        ids = [one.id or f"call_{request.turn}_{index}" for index, one in enumerate(reply.calls)]
        written = len(reply.text + reply.reasoning + "".join(one.arguments for one in reply.calls))
        usage = {"input": request.size // 4, "output": written // 4 + 1, "cached": 0, "cache_write": 0} | self.usage
        build = _openai_body if request.provider == "openai" else _anthropic_body
        return {
            "id": f"reply_{len(self.requests)}",
            "model": self.model,
            **build(reply, ids, usage, isinstance(answer, CutOff)),
        }

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)
