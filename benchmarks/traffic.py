"""Mixed traffic from many tenants, in turns such as an agent takes: recall, record, and now and then the rest."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, cycle, takewhile
from random import Random
from typing import Any

import httpx
import uvloop

from benchmarks.families import Family, load_families
from benchmarks.load import CLIENTS, Send, connection, encoded

USERS = 10
FAILED, WITH_FEEDBACK, WITH_MEMORY, WITH_STATUS = 0.2, 0.1, 0.1, 0.02
"""Shares of the turns."""


@dataclass
class Tally:
    latencies: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By operation. A turn that starts late counts the delay against its recall."""
    errors: Counter[str] = field(default_factory=Counter)
    turns: int = 0
    seconds: float = 0

    @property
    def requests(self) -> int:
        return sum(map(len, self.latencies.values()))


class Traffic:
    """Each tenant has one agent, which does one family's tasks for `USERS` users."""

    def __init__(self, url: httpx.URL, keys: list[str]) -> None:
        self._url, self._random = url, Random(1)
        self._tenants = list(zip(keys, cycle(load_families())))

    def flat_out(self, seconds: float) -> Tally:
        """Each client starts a turn as soon as its last has ended."""
        return uvloop.run(self._run(iter(time.monotonic, None), seconds))

    def steady(self, turns_a_second: float, seconds: float) -> Tally:
        start = time.monotonic()
        return uvloop.run(self._run((start + number / turns_a_second for number in count()), seconds))

    async def _run(self, starts: Iterator[float], seconds: float) -> Tally:
        tally, began = Tally(), time.monotonic()
        due = takewhile(lambda start: max(start, time.monotonic()) < began + seconds, starts)

        async def client() -> None:
            while True:
                async with connection(self._url) as send:
                    try:
                        for start in due:
                            await asyncio.sleep(start - time.monotonic())
                            await self._turn(send, tally, start, *self._random.choice(self._tenants))
                        return
                    except (OSError, RuntimeError) as error:
                        tally.errors[repr(error)] += 1

        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        tally.seconds = time.monotonic() - began
        return tally

    async def _turn(self, send: Send, tally: Tally, since: float, key: str, family: Family) -> None:
        async def call(operation: str, path: str, body: object = None) -> Any:
            nonlocal since
            reply = await send(encoded(self._url, path, body, f"Bearer {key}"))
            tally.latencies[operation].append(time.monotonic() - since)
            since = time.monotonic()
            return json.loads(reply) if reply else None

        random = self._random
        scope = {"user_id": f"user-{random.randrange(USERS)}"}
        run = _run_of(family, random)
        recalled = await call("recall", "/v1/recall", {"scope": scope, "query": run["task"]})
        recorded = await call(
            "record", "/v1/episodes", run | {"scope": scope, "recall_id": recalled["recall_id"]}
        )
        if random.random() < WITH_FEEDBACK:
            score = int(run["verification"]["passed"])
            await call("feedback", "/v1/feedback", {"episode_id": recorded["episode_id"], "score": score})
        if random.random() < WITH_MEMORY:
            await call("remember", "/v1/memories", {"scope": scope, "content": f"Once asked: {run['task']}"})
        if random.random() < WITH_STATUS:
            await call("runtime", "/v1/agents/default/runtime")
        tally.turns += 1


def _run_of(family: Family, random: Random) -> dict[str, Any]:
    kind, details = random.choice(family.kinds), family.draw_details(random)
    task, reply = (text.format(**details) for text in (random.choice(kind.training), kind.reply))
    broken = [random.choice(kind.rules)] if random.random() < FAILED else []
    return {
        "task": task,
        "messages": [{"role": "user", "content": task}, {"role": "assistant", "content": reply}],
        "verification": {
            "passed": not broken,
            "details": family.checker.report(kind, broken, details, random),
        },
    }
