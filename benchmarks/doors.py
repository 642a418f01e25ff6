"""What do MCP and the adapters add to a recall over plain HTTP, and how long does the SDK take to import?

uv run python -m benchmarks.doors
"""

import asyncio
import subprocess
import sys
from collections.abc import Awaitable, Callable
from random import Random
from statistics import median

import httpx
import httpx2
import typer
from agent_framework import AgentSession, BaseAgent, Message, SessionContext
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from afterwit import GatewayClient, SelfLearning
from afterwit.adapters.maf import SelfLearningProvider
from afterwit.home import KEY_FILE
from benchmarks.harness import running_service
from benchmarks.interfaces import Stopwatch

QUERY = "How long does a refund take?"
PLAIN = "plain HTTP"
IMPORTS = ("import afterwit", "from afterwit import GatewayClient")


async def time_doors(url: str, key: str, passes: int) -> Stopwatch:
    """In a new order each pass, so that a change in the machine's load falls on all of them."""
    headers, watch, random = {"Authorization": f"Bearer {key}"}, Stopwatch(), Random(1)
    async with (
        httpx.AsyncClient(base_url=url, headers=headers) as plain,
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http)) as mcp,
        GatewayClient(url, key) as client,
    ):
        memories = [{"content": f"A refund in region {n} takes {n % 9 + 2} days."} for n in range(50)]
        (await plain.post("/v1/memories:batch", json=memories, timeout=60)).raise_for_status()
        learning = SelfLearning(client, fail_open=False)
        provider, agent = SelfLearningProvider(client, fail_open=False), BaseAgent()

        async def over_http() -> None:
            (await plain.post("/v1/recall", json={"query": QUERY})).raise_for_status().json()

        async def over_mcp() -> None:
            if (result := await mcp.call_tool("recall", {"query": QUERY})).is_error:
                raise RuntimeError(result.content)

        doors: dict[str, Callable[[], Awaitable[object]]] = {
            PLAIN: over_http,
            "MCP, official client": over_mcp,
            "SelfLearning": lambda: learning.begin(QUERY),
            "SelfLearningProvider": lambda: provider.before_run(
                agent=agent,  # type: ignore[arg-type]
                session=AgentSession(),
                context=SessionContext(input_messages=[Message("user", [QUERY])]),
                state={},
            ),
        }
        for _ in range(passes):
            for name in random.sample(list(doors), len(doors)):
                with watch.timing(name):
                    await doors[name]()
    return watch


def import_ms(statement: str) -> float:
    code = f"import time; started = time.perf_counter(); {statement}; print(time.perf_counter() - started)"
    return 1000 * median(float(subprocess.check_output([sys.executable, "-P", "-c", code])) for _ in range(5))


def main(passes: int = 200) -> None:
    """Print median milliseconds."""
    with running_service() as service:
        key = (service.home / KEY_FILE).read_text()
        watch = asyncio.run(time_doors(str(service.client.base_url).rstrip("/"), key, passes))
    typer.echo("  recall    added")
    for name in sorted(watch.seconds, key=watch.median_ms):
        typer.echo(
            f"{watch.median_ms(name):8.1f} {watch.median_ms(name) - watch.median_ms(PLAIN):8.1f}  {name}"
        )
    for statement in IMPORTS:
        typer.echo(f"{import_ms(statement):8.1f}           {statement}")


if __name__ == "__main__":
    typer.run(main)
