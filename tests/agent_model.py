"""A stand-in for the model of a user's agent: the Messages API on loopback, with tools and streams."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TASK = "How long do refunds take?"
FACT = "Refunds take five days."
ANSWER = "About five days."
REFUSE = None


def say(text):
    return {"type": "text", "text": text}


def use(name, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}


@contextmanager
def listening(answer):
    """Gives a URL at which `answer(path, body)` gives the status, type and body of the reply to a POST."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, kind, body = answer(self.path, self.rfile.read(int(self.headers["content-length"])))
            self.send_response(status)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class AgentModel:
    """Gives each block of `script` in turn, and then repeats the last. Pass it to `listening`."""

    def __init__(self, *script):
        self.script = script
        self.requests = []

    def __call__(self, _path, body):
        request, block = json.loads(body), self.script[min(len(self.requests), len(self.script) - 1)]
        self.requests.append(request)
        if block is REFUSE:
            error = {"type": "invalid_request_error", "message": "Scripted failure."}
            return 400, "application/json", json.dumps({"type": "error", "error": error})
        message = {
            "id": f"msg_{len(self.requests)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if request.get("stream"):
            events = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _events(message))
            return 200, "text/event-stream", "".join(events)
        return 200, "application/json", json.dumps(message)

    @property
    def system(self):
        return json.dumps(self.requests[0].get("system"))


def _events(message):
    (block,) = message["content"]
    if block["type"] == "text":
        empty, delta = say(""), {"type": "text_delta", "text": block["text"]}
    else:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"]},
        "usage": message["usage"],
    }
    yield {"type": "message_stop"}


def prepare_support(tenant):
    """Paused, so that every episode stays pending and can be counted."""
    tenant.http.patch("/v1/agents/support/settings", json={"paused": True}).raise_for_status()
    tenant.remember(FACT, "ines", "support")
    tenant.author("invoices", "Send an invoice", "Attach the PDF.", agent="support")


def only_episode(tenant):
    assert tenant.runtime("support")["pending"]["live"] == 1
    latest = tenant.get("/v1/episodes/latest", agent_id="support", session_id="chat-1")
    episode = tenant.episode(latest["episode_id"])
    assert (episode["user_id"], episode["messages"][0]["content"]) == ("ines", TASK)
    assert episode["recall_id"]
    return episode
