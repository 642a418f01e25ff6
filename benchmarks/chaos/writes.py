"""What the clients write, and how they keep trying."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from afterwit.models import OpCounts
from benchmarks.harness import START_SECONDS, new_tenant_key

THRIFTY = "thrifty"
"""The tenant that starts with its token budget nearly spent."""
TENANTS = ("amber", "birch", "cedar", THRIFTY)
AGENTS = ("depot", "desk")
CAPS = OpCounts(split=1, merge=1, prune=1, connect=1)
SKILLS_LOADED = 2
_USERS = ("ines", "tomasz", "zed")
_EPISODES, _FAILED = 0.7, 0.15
_WRITES_FOR_A_PAIR = 300
_PAIRS_IN_USE = 3
_TOWNS = ("Leipzig", "Lyon", "Ghent", "Porto", "Turin", "Graz")
_RULES = ("The label must name the carrier", "The weight must be in kilograms", "A customs form is missing")


@dataclass(frozen=True)
class Write:
    tenant: str
    path: str
    body: dict[str, Any]
    text: str
    """No two writes have the same, and it names the tenant."""

    @property
    def is_episode(self) -> bool:
        return self.path == "/v1/episodes"

    @property
    def is_failure(self) -> bool:
        return self.is_episode and not self.body["verification"]["passed"]


def planned_writes(count: int, random: Random) -> list[Write]:
    return [_write(number, random) for number in range(count)]


def _write(number: int, random: Random) -> Write:
    tenant = random.choice(TENANTS)
    scope = {"agent_id": random.choice(AGENTS), "user_id": random.choice(_USERS)}
    text = f"Parcel {number} of {tenant} goes to {random.choice(_TOWNS)}"
    if random.random() > _EPISODES:
        return Write(tenant, "/v1/memories", {"scope": scope, "content": text}, text)
    # Skills are used in pairs that change as the run goes on, so there is always more to connect.
    pair = number // _WRITES_FOR_A_PAIR + random.randrange(_PAIRS_IN_USE)
    broken = random.choice(_RULES) if random.random() < _FAILED else None
    episode = {
        "scope": scope,
        "idempotency_key": f"run-{number}",
        "task": text,
        "messages": [{"role": "user", "content": text}, {"role": "assistant", "content": "It is booked."}],
        "verification": {"passed": not broken, "details": broken},
        "skills_loaded": [f"route-{SKILLS_LOADED * pair + each}" for each in range(SKILLS_LOADED)],
    }
    return Write(tenant, "/v1/episodes", episode, text)


class _UnavailableError(Exception):
    pass


class Clients:
    """They send a request again after a 5xx or a broken connection. Any other refusal ends the run."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.failures: Counter[str] = Counter()
        self.acknowledged: list[tuple[Write, str]] = []
        """Each with the id that it was given."""
        self._send("GET", "/readyz")
        self._keys = {tenant: new_tenant_key(str(http.base_url), tenant) for tenant in TENANTS}
        self.failures.clear()

    def set_up_agents(self, writes: list[Write]) -> None:
        skills = sorted({name for write in writes for name in write.body.get("skills_loaded", ())})
        settings = {f"{op}_cap": cap for op, cap in CAPS} | {"reshape_after_feedback": 0}
        for tenant, agent in product(TENANTS, AGENTS):
            self._send("PATCH", f"/v1/agents/{agent}/settings", tenant, settings)
            for name in skills:
                skill = {"agent_id": agent, "name": name, "description": f"Sends parcels by {name}"}
                self._send("POST", "/v1/skills", tenant, skill | {"bullets": [{"content": f"Book {name}."}]})

    def write(self, write: Write) -> None:
        reply = self._send("POST", write.path, write.tenant, write.body)
        self.acknowledged.append((write, reply["episode_id"] if write.is_episode else reply["memory_ids"][0]))

    def hurry(self, tenant: str) -> None:
        for agent in AGENTS:
            self._send("POST", f"/v1/agents/{agent}/reflect", tenant)

    def _send(self, method: str, path: str, tenant: str | None = None, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self._keys[tenant]}"} if tenant else {}

        def attempt() -> Any:
            try:
                response = self._http.request(method, path, json=body, headers=headers)
            except httpx.TransportError as error:
                self.failures[type(error).__name__] += 1
                raise _UnavailableError(path) from error
            if response.is_server_error:
                self.failures[str(response.status_code)] += 1
                raise _UnavailableError(response.text)
            return response.raise_for_status().json()

        return Retrying(
            retry=retry_if_exception_type(_UnavailableError),
            wait=wait_fixed(0.5),
            stop=stop_after_delay(START_SECONDS),
            reraise=True,
        )(attempt)
