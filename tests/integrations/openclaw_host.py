"""The real OpenClaw, offline in a folder of its own, and a model on loopback for it to call."""

import json
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from tests.server import eventually, free_port


class Model(ThreadingHTTPServer):
    """Streams chat completions. A step is a text, a (tool, arguments) pair or an HTTP status, or gives one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Completions)
        self.will()

    def will(self, *steps):
        """The last step repeats."""
        self.steps, self.requests = list(steps or ["Done."]), []

    def saw(self):
        return json.dumps([request["messages"] for request in self.requests])


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        model.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        step = model.steps.pop(0) if len(model.steps) > 1 else model.steps[0]
        match step() if callable(step) else step:
            case int(status):
                self._send(status, "application/json", '{"error": {"message": "the model is unwell"}}')
            case str(text):
                self._stream({"content": text}, "stop")
            case (name, arguments):
                function = {"name": name, "arguments": json.dumps(arguments)}
                call = {
                    "index": 0,
                    "id": f"call{len(model.requests)}",
                    "type": "function",
                    "function": function,
                }
                self._stream({"tool_calls": [call]}, "tool_calls")

    def _stream(self, delta, finish_reason):
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish_reason}
        self._send(200, "text/event-stream", f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n")

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def running_model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


@dataclass
class OpenClaw:
    program: Path
    path: str
    home: Path

    @property
    def state(self):
        return self.home / ".openclaw"

    @property
    def environment(self):
        return {
            "PATH": self.path,
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "OPENCLAW_STATE_DIR": str(self.state),
            "OPENCLAW_CONFIG_PATH": str(self.state / "openclaw.json"),
            **dict.fromkeys(["CI", "DO_NOT_TRACK", "OPENCLAW_OFFLINE", "OPENCLAW_NO_AUTO_UPDATE"], "1"),
            "OPENCLAW_DISABLE_BONJOUR": "1",
        }

    def set_up(self, model):
        models = [{"id": name, "name": name, "contextWindow": 120_000, "maxTokens": 8192} for name in "ab"]
        provider = {
            "baseUrl": f"http://127.0.0.1:{model.server_port}/v1",
            "api": "openai-completions",
            "apiKey": "unused",
            "models": models,
        }
        defaults = {
            "model": {"primary": "local/a", "fallbacks": ["local/b"]},
            "skipBootstrap": True,
            "heartbeat": {"every": "0m"},
        }
        config = {
            "update": {"checkOnStart": False},
            "logging": {"file": str(self.home / "openclaw.log")},
            "gateway": {"mode": "local", "bind": "loopback", "auth": {"mode": "none"}},
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"local": provider}},
            "agents": {"defaults": defaults},
            "tools": {"toolSearch": False},
            "plugins": {
                "allow": ["test-chat"],
                "slots": {"memory": "none"},
                "load": {"paths": [str(Path(__file__).with_name("openclaw_chat"))]},
            },
        }
        self.state.mkdir(parents=True)
        (self.state / "openclaw.json").write_text(json.dumps(config))

    def run(self, *arguments, check=True):
        done = subprocess.run(
            [self.program, *arguments], env=self.environment, cwd=self.home, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    @contextmanager
    def gateway(self):
        """Gives a function that posts one message to a group chat and returns the replies."""
        port, log = free_port(), self.home / "gateway.log"
        command = [self.program, "gateway", "run", "--port", str(port)]
        with (
            log.open("ab") as output,
            subprocess.Popen(command, env=self.environment, stdout=output, stderr=output) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=150) as http,
        ):

            def is_ready():
                assert process.poll() is None, log.read_text()
                try:
                    return http.get("/readyz").is_success
                except httpx.TransportError:
                    return False

            def say(text, sender, group, channel="irc"):
                message = {"text": text, "sender": sender, "group": group, "channel": channel}
                return http.post("/chat", json=message).raise_for_status().json()

            try:
                eventually(is_ready, timeout=200)
                yield say
            finally:
                process.terminate()
                process.wait(60)
