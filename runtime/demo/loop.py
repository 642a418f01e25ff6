"""The learning loop as an application would write it: recall, act, check, record."""

import asyncio
import time
from dataclasses import dataclass

from afterwit.adapters.generic import SelfLearning
from afterwit.gateway import GatewayClient, read_reply
from afterwit.models import AgentRuntime, DailyUsage, RecallRequest, Scope, Skill
from afterwit.runtime.demo.agent import Agent, model_failure
from afterwit.runtime.demo.desk import Ticket
from afterwit.runtime.errors import StartupError

LEARNING_SECONDS = 120
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Attempt:
    ticket: Ticket
    reply: str
    episode_id: str | None = None

    @property
    def complaints(self) -> list[str]:
        return self.ticket.check(self.reply)


class Loop:
    def __init__(self, client: GatewayClient, agent: Agent, agent_id: str, model_seconds: float) -> None:
        self._learning_seconds = LEARNING_SECONDS + model_seconds
        self._client = client
        self._agent = agent
        self._agent_id = agent_id
        self._learning = SelfLearning(client, agent_id, framework="demo", fail_open=False)

    async def work(self, ticket: Ticket) -> Attempt:
        """Answer a ticket, and record the run with the checker's verdict."""
        async with self._learning.turn(ticket.text, user_id=ticket.customer) as turn:
            reply = await self._agent.reply(turn.instructions, ticket.text)
            turn.add_message("assistant", reply)
            complaints = ticket.check(reply)
            turn.verify(passed=not complaints, details="\n".join(complaints))
        return Attempt(ticket, reply, turn.episode_id)

    async def examine(self, ticket: Ticket) -> Attempt:
        """Answer a ticket and record nothing, so that it stays unseen."""
        scope = Scope(agent_id=self._agent_id, user_id=ticket.customer)
        recalled = await self._client.recall(RecallRequest(scope=scope, query=ticket.text))
        return Attempt(ticket, await self._agent.reply(recalled.instructions, ticket.text))

    async def correct(self, attempt: Attempt, correction: str) -> None:
        await self._learning.feedback(attempt.episode_id, score=0, correction=correction)

    async def learn(self) -> None:
        """Learn now and wait for it. An application need do neither: learning starts by itself."""
        await self._client.request("POST", f"/v1/agents/{self._agent_id}/reflect")
        deadline = time.monotonic() + self._learning_seconds
        while (runtime := await self.runtime()).mode != "caught_up":
            if runtime.waiting_for:
                raise model_failure(runtime.waiting_for)
            if time.monotonic() > deadline:
                cause = runtime.last_failure.reason if runtime.last_failure else "is a worker running?"
                raise StartupError(f"Learning did not finish in {self._learning_seconds:g} s: {cause}")
            await asyncio.sleep(POLL_SECONDS)

    async def runtime(self) -> AgentRuntime:
        reply = await self._client.request("GET", f"/v1/agents/{self._agent_id}/runtime")
        return read_reply(AgentRuntime, reply)

    async def usage(self) -> list[DailyUsage]:
        return read_reply(list[DailyUsage], await self._client.request("GET", "/v1/admin/usage"))

    async def skills(self) -> list[Skill]:
        reply = await self._client.request("GET", "/v1/skills", params={"agent_id": self._agent_id})
        return read_reply(list[Skill], reply)
