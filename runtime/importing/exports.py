"""The episode export of Afterwit and of Myelinate."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from afterwit.models import EpisodeIn, Message, Outcome, ToolCall
from afterwit.models.fields import Score, Timestamp
from afterwit.runtime.importing.entries import Entry, Run, import_key
from afterwit.runtime.importing.fields import outcome_of, read_user
from afterwit.runtime.importing.source import Options, Source


class _ExportedRun(BaseModel):
    episode_id: str
    task: str | None = None
    messages: list[Message]
    tool_calls: list[ToolCall]
    reward: Score | None = None
    reward_strength: str | None = None
    framework: str | None = None
    created_at: Timestamp


def recognise(source: Source) -> bool:
    return any(
        isinstance(run, dict) and run.keys() >= {"episode_id", "reward_strength"} for run in source.sample
    )


def read(source: Source) -> Iterator[Entry]:
    return source.each(lambda line: [Run(line.number, _episode(line.value, source.options))])


def _episode(record: Any, options: Options) -> EpisodeIn:
    run = _ExportedRun.model_validate(record)
    # A weak reward is a guess, and an outcome would state it as fact.
    reward = None if run.reward_strength == "weak" else run.reward
    return EpisodeIn(
        scope=options.scope(read_user(record, options.names.user)),
        # Not from the content: feedback changes a run's reward between two exports.
        idempotency_key=import_key(options.agent_id, "export", run.episode_id),
        task=run.task,
        messages=run.messages,
        tool_calls=run.tool_calls,
        outcome=Outcome.unknown if reward is None else outcome_of(reward),
        framework=run.framework,
        metadata={"exported": run.model_dump(include={"episode_id", "reward", "reward_strength"})},
        occurred_at=run.created_at,
    )
