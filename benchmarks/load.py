"""A load generator light enough to share two cores with what it measures.

Requests are encoded before the clock starts and go over bare keep-alive connections. An HTTP client library
would spend about as long on each as the fastest server does.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

import httptools
import httpx
import numpy as np
import uvloop

CLIENTS = 16
PATIENCE_SECONDS = 300

Send = Callable[[bytes], Awaitable[bytes]]
"""Gives the body of the reply to an encoded request. A refusal raises `RuntimeError`."""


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
    authorization = server.headers.get("Authorization")
    requests = [encoded(server.base_url, path, body, authorization) for body in bodies]
    return uvloop.run(_send_all(server.base_url, iter(requests), clients))


def encoded(url: httpx.URL, path: str, body: object, authorization: str | None) -> bytes:
    """A POST, or with no body a GET."""
    content = "" if body is None else json.dumps(body)
    head = [
        f"{'POST' if content else 'GET'} {path} HTTP/1.1",
        f"Host: {url.netloc.decode()}",
        "Content-Type: application/json",
        f"Content-Length: {len(content)}",
        *([f"Authorization: {authorization}"] if authorization else []),
    ]
    return "\r\n".join([*head, "", content]).encode()


@asynccontextmanager
async def connection(url: httpx.URL) -> AsyncIterator[Send]:
    reader, writer = await asyncio.open_connection(url.host, url.port)

    async def send(request: bytes) -> bytes:
        writer.write(request)
        return await _Reply().read(reader)

    with closing(writer):
        yield send


async def _send_all(url: httpx.URL, requests: Iterator[bytes], clients: int) -> Timings:
    latencies = []

    async def client() -> None:
        async with connection(url) as send:
            for request in requests:
                sent = time.perf_counter()
                await send(request)
                latencies.append(time.perf_counter() - sent)

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    return Timings(latencies, time.perf_counter() - started)


class _Reply:
    def __init__(self) -> None:
        self._body = b""
        self._is_complete = False

    async def read(self, reader: asyncio.StreamReader) -> bytes:
        parser = httptools.HttpResponseParser(self)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not self._is_complete:
                if not (data := await reader.read(65536)):
                    raise ConnectionError("The server closed the connection.")
                parser.feed_data(data)
        if parser.get_status_code() >= 300:
            raise RuntimeError(f"A request gave {parser.get_status_code()}: {self._body!r}")
        return self._body

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._is_complete = True
