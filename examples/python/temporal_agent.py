"""An agent that is itself a Temporal workflow. However often its steps are retried, a run is one episode."""

import asyncio
import sys
import uuid
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityError
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from anthropic import AsyncAnthropic

    from afterwit.client import GatewayClient
    from afterwit.models import EpisodeIn, Message, Outcome, RecallRequest, RecallResponse, Scope

SCOPE = Scope(agent_id="support", user_id="ines")
STEP = {"start_to_close_timeout": timedelta(minutes=2), "retry_policy": RetryPolicy(maximum_attempts=2)}


@activity.defn
async def recall(task: str) -> RecallResponse:
    async with GatewayClient(retries=0) as client:
        return await client.recall(RecallRequest(scope=SCOPE, query=task))


@activity.defn
async def reply(task: str, instructions: str) -> str:
    async with AsyncAnthropic(max_retries=0) as claude:
        message = await claude.messages.create(
            model="claude-sonnet-5-6",
            max_tokens=4000,
            system=f"You are a support agent.\n\n{instructions}",
            messages=[{"role": "user", "content": task}],
        )
    return "".join(block.text for block in message.content if block.type == "text")


@activity.defn
async def record(episode: EpisodeIn) -> None:
    async with GatewayClient(retries=0) as client:
        await client.record(episode)


@workflow.defn
class SupportAgent:
    @workflow.run
    async def run(self, task: str) -> str:
        episode = EpisodeIn(
            scope=SCOPE,
            idempotency_key=workflow.info().run_id,  # The same for each attempt to record.
            session_id="chat-1",
            task=task,
            messages=[Message(role="user", content=task)],
            framework="temporal",
        )
        instructions = ""
        with suppress(ActivityError):  # The agent works without Afterwit too.
            recalled = await workflow.execute_activity(recall, task, **STEP)
            episode.recall_id, instructions = recalled.recall_id, recalled.instructions
        try:
            answer = await workflow.execute_activity(reply, args=[task, instructions], **STEP)
            episode.messages.append(Message(role="assistant", content=answer))
            return answer
        except ActivityError as error:
            episode.outcome, episode.error = Outcome.failure, str(error.cause)
            raise
        finally:
            with suppress(ActivityError):
                await workflow.execute_activity(record, episode, **STEP)


async def main(task: str) -> None:
    config = {"target_host": "localhost:7233", **ClientConfig.load_client_connect_config()}
    temporal = await Client.connect(**config, data_converter=pydantic_data_converter)
    name = f"support-{uuid.uuid4()}"
    async with Worker(
        temporal, task_queue=name, workflows=[SupportAgent], activities=[recall, reply, record]
    ):
        print(await temporal.execute_workflow(SupportAgent.run, task, id=name, task_queue=name))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
