"""A scripted language model on loopback, for the real clients to call.

    with ScriptedModel() as model:
        model.respond = lambda request: {"lessons": []} if request.schema_title == "Reflection" else Status(503)

`respond` gives a dict or list (sent as JSON text), a str (sent as it is), or a `Stop`, `Status`, `Body` or `Hang`.
Probes reach it too, but only a `Status`, `Body` or `Hang` changes their answer.
Leaving the block fails if a request was invalid or `respond` raised.
"""

import json
import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.model_requests import InvalidRequestError, read_chat_request, read_messages_request

API_KEY = "scripted-key"
SHORTEST_CACHED_PREFIX = 512
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FINISH_REASONS = {
    "end_turn": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "tool_use": "tool_calls",
}


@dataclass
class Stop:
    """A reply that ends for this reason, named as in the Messages API."""

    reason: str
    reply: object = ""


@dataclass
class Status:
    """An error response. `retry_after=0` spares a test the pauses between retries."""

    status: int
    message: str = "Scripted failure."
    code: str | None = None
    retry_after: object = None


@dataclass
class Body:
    """A whole HTTP body in place of the API's, such as a proxy's page."""

    text: str = "<html><body><h1>Please sign in</h1></body></html>"
    status: int = 200
    content_type: str = "text/html"
    headers: dict = field(default_factory=dict)


class Hang:
    """Holds requests until `release()`, then answers with `then`. `reached` is set once one is held."""

    def __init__(self, then=None):
        self.then = Status(503) if then is None else then
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


def in_turn(*replies):
    """A `respond` that gives each reply once and then repeats the last. A probe uses up no turn."""
    waiting = list(replies)
    lock = threading.Lock()

    def respond(request):
        with lock:
            return waiting.pop(0) if len(waiting) > 1 and not request.is_probe else waiting[0]

    return respond


def count_tokens(text):
    return math.ceil(len(text.encode()) / 4)


class ScriptedModel:
    def __init__(self, respond=None, api_key=API_KEY):
        self.respond = respond or _unscripted
        self.api_key = api_key
        self.requests = []
        self.problems = []
        self._cached_prefixes = set()
        self._hangs = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        for hang in self._hangs:
            hang.release()
        if self.problems:
            raise AssertionError(f"The scripted model met {self.problems[0]!r}") from self.problems[0]

    @property
    def calls(self):
        """The requests that were not probes."""
        return [request for request in self.requests if not request.is_probe]

    def answer(self, path, headers, content):
        readers = {"/v1/messages": read_messages_request, "/v1/chat/completions": read_chat_request}
        try:
            if path not in readers:
                raise InvalidRequestError(f"no such path: {path}")
            request = readers[path](headers, json.loads(content))
            self.requests.append(request)
            if not self._is_authorized(request):
                return _error_body(Status(401, "Invalid API key."))
            return self._render(request, self.respond(request))
        except Exception as problem:
            self.problems.append(problem)
            return _error_body(Status(400, str(problem)))

    def _is_authorized(self, request):
        """Chat completions need no key, as on a local server."""
        return request.headers.get("authorization") in (None, f"Bearer {self.api_key}")

    def _render(self, request, reply):
        match reply:
            case Hang():
                self._hangs.append(reply)
                reply.reached.set()
                reply.released.wait()
                return self._render(request, reply.then)
            case Body():
                return reply
            case Status():
                return _error_body(reply)
            case _ if request.is_probe:
                reply = Stop("end_turn", "Hello! How can I help?")
            case str() | dict() | list():
                reply = Stop("end_turn", reply)
        text = reply.reply if isinstance(reply.reply, str) else json.dumps(reply.reply, ensure_ascii=False)
        reason = reply.reason
        if count_tokens(text) > request.max_tokens:
            text, reason = text.encode()[: request.max_tokens * 4].decode(errors="ignore"), "max_tokens"
        self._count(request, text)
        render = _message if request.api == "messages" else _chat_completion
        return Body(json.dumps(render(request, text, reason)), content_type="application/json")

    def _count(self, request, text):
        prefix = request.system + (json.dumps(request.schema) if request.schema else "")
        request.input_tokens = count_tokens(prefix + request.user)
        request.output_tokens = count_tokens(text)
        if request.asks_for_caching and count_tokens(prefix) >= SHORTEST_CACHED_PREFIX:
            if prefix in self._cached_prefixes:
                request.cache_read_tokens = count_tokens(prefix)
            else:
                request.cache_write_tokens = count_tokens(prefix)
                self._cached_prefixes.add(prefix)


def _unscripted(request):
    assert request.is_probe, f"a request for {request.schema_title} with no `respond` set"


def _message(request, text, reason):
    thinking = {"type": "thinking", "thinking": "", "signature": "c2NyaXB0ZWQ="}
    return {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": [thinking, {"type": "text", "text": text}] if text else [],
        "stop_reason": reason,
        "stop_details": {"type": "refusal", "category": None} if reason == "refusal" else None,
        "usage": {
            "input_tokens": request.input_tokens - request.cache_read_tokens - request.cache_write_tokens,
            "cache_read_input_tokens": request.cache_read_tokens or None,
            "cache_creation_input_tokens": request.cache_write_tokens or None,
            "output_tokens": request.output_tokens,
        },
    }


def _chat_completion(request, text, reason):
    message = {"role": "assistant", "content": text or None}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "model": request.model,
        "choices": [{"index": 0, "message": message, "finish_reason": FINISH_REASONS.get(reason, reason)}],
        "usage": {
            "prompt_tokens": request.input_tokens,
            "prompt_tokens_details": {"cached_tokens": request.cache_read_tokens},
            "completion_tokens": request.output_tokens,
            "total_tokens": request.input_tokens + request.output_tokens,
        },
    }


def _error_body(failure):
    """One body serves both APIs: each has its own place for the code."""
    error = {"type": ERROR_TYPES.get(failure.status, "api_error"), "message": failure.message}
    if failure.code:
        error |= {"code": failure.code, "details": {"error_code": failure.code}}
    headers = {} if failure.retry_after is None else {"retry-after": str(failure.retry_after)}
    return Body(json.dumps({"type": "error", "error": error}), failure.status, "application/json", headers)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        body = self.server.model.answer(self.path, headers, content)
        encoded = body.text.encode()
        sent = {"content-type": body.content_type, "content-length": str(len(encoded)), **body.headers}
        with suppress(ConnectionError):  # The client may have timed out.
            self.send_response(body.status)
            for name, value in sent.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(encoded)

    def log_message(self, *arguments):
        pass
