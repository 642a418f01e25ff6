"""A load generator light enough to share two cores with what it measures.

Requests are encoded before the clock starts and go over bare keep-alive connections. An HTTP client library
would spend about as long on each as the fastest server does.
"""

import asyncio
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import httptools
import httpx
import numpy as np
import uvloop

CLIENTS = 16
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Timings:
    latencies: list[float]
    seconds: float

    @property
    def per_second(self) -> float:
        return len(self.latencies) / self.seconds


def percentile_ms(latencies: list[float], percent: int) -> float:
    return 1000 * float(np.percentile(latencies, percent))


def post_all(server: httpx.Client, path: str, bodies: Iterable[object], clients: int = 1) -> Timings:
    """Post each body once, to the address and with the key of `server`. Any refusal raises."""
    requests = [_encoded(server, path, body) for body in bodies]
    return uvloop.run(_send_all(server.base_url, iter(requests), clients))


def _encoded(server: httpx.Client, path: str, body: object) -> bytes:
    content = json.dumps(body)
    head = [
        f"POST {path} HTTP/1.1",
        f"Host: {server.base_url.netloc.decode()}",
        "Content-Type: application/json",
        f"Content-Length: {len(content)}",
        *(f"Authorization: {key}" for key in server.headers.get_list("Authorization")),
    ]
    return "\r\n".join([*head, "", content]).encode()


async def _send_all(url: httpx.URL, requests: Iterator[bytes], clients: int) -> Timings:
    latencies = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        with closing(writer):
            for request in requests:
                sent = time.perf_counter()
                writer.write(request)
                await _Reply().read(reader)
                latencies.append(time.perf_counter() - sent)

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return Timings(latencies, time.perf_counter() - started)


class _Reply:
    def __init__(self) -> None:
        self._body = b""
        self._is_complete = False

    async def read(self, reader: asyncio.StreamReader) -> None:
        parser = httptools.HttpResponseParser(self)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not self._is_complete:
                if not (data := await reader.read(65536)):
                    raise ConnectionError("The server closed the connection.")
                parser.feed_data(data)
        if parser.get_status_code() >= 300:
            raise RuntimeError(f"A request gave {parser.get_status_code()}: {self._body!r}")

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._is_complete = True
