"""How much memory does `afterwit import` take for a large file?

The real command reads made-up conversations and sends them to a loopback stub that discards them.

    uv run python -m benchmarks.importing
    uv run python -m benchmarks.importing --megabytes 100 --layout lines
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from enum import StrEnum
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import typer

TARGET_MEGABYTES = 300
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Layout(StrEnum):
    array = "array"
    lines = "lines"


class _Discard(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b'{"episode_ids": [], "created": 0}')

    def log_message(self, *_: object) -> None:
        pass


def _conversation(order: int) -> str:
    call = {"type": "tool_use", "id": "a", "name": "find_order", "input": {"order": order}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "A line of the order.\n" * 1000}
    messages = [
        {"role": "user", "content": f"Where is order {order}?"},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": "It is on its way."},
    ]
    return json.dumps({"messages": messages, "reward": 1})


def _write(path: Path, count: int, layout: Layout) -> None:
    opening, separator, closing = ("[", ",", "]") if layout is Layout.array else ("", "\n", "\n")
    with path.open("w") as file:
        file.writelines((separator if order else opening) + _conversation(order) for order in range(count))
        file.write(closing)


def main(megabytes: int = 1000, layout: Layout = Layout.array) -> None:
    count = megabytes * 1_000_000 // len(_conversation(0))
    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), _Discard) as stub:
        threading.Thread(target=stub.serve_forever, daemon=True).start()
        _write(path := Path(folder, "runs.json"), count, layout)
        command = [sys.executable, "-m", "afterwit.runtime", "import", str(path), "--agent", "bot", "--json"]
        settings = {"AFTERWIT_URL": f"http://127.0.0.1:{stub.server_port}", "AFTERWIT_API_KEY": "unused"}
        started = time.perf_counter()
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
        seconds = time.perf_counter() - started
        stub.shutdown()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * _MAXRSS_BYTES / 1e6
    runs = json.loads(done.stdout)["runs"]
    print(f"{megabytes:,} MB as {layout}: {runs:,} of {count:,} runs sent in {seconds:.0f} s")
    print(
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU; peak memory {peak:.0f} MB (target {TARGET_MEGABYTES})"
    )
    raise typer.Exit(0 if runs == count and peak < TARGET_MEGABYTES else 1)


if __name__ == "__main__":
    typer.run(main)
