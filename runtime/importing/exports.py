"""The episode export of Afterwit, and Myelinate's, which names no users and has a reward for an outcome."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from afterwit.models import EpisodeIn, FeedbackIn, Outcome
from afterwit.models.fields import Score, Timestamp
from afterwit.runtime.importing.entries import Entry, FileError, LineError, Run, import_key
from afterwit.runtime.importing.fields import outcome_of, read_user
from afterwit.runtime.importing.lines import JsonLine
from afterwit.runtime.importing.source import SAY_WHOSE, Options, Source

_OF_THE_RUN = EpisodeIn.model_fields.keys() - {"scope", "recall_id"}
_NO_USER = f"does not say whose runs it holds; {SAY_WHOSE}"


class _Exported(BaseModel):
    episode_id: str
    reward: Score | None = None
    reward_strength: str | None = None
    feedback: dict[str, Any] | None = None
    created_at: Timestamp


def recognise(source: Source) -> bool:
    return any(
        isinstance(run, dict) and run.keys() >= {"episode_id", "reward_strength"} for run in source.sample
    )


def read(source: Source) -> Iterator[Entry]:
    if recognise(source) and not any(_has_owner(run, source.options) for run in source.sample):
        raise FileError(_NO_USER)
    return source.each(lambda line: [_run(line, source.options)])


def _has_owner(record: Any, options: Options) -> bool:
    """A null user says that the run was nobody's. A missing one may hide a user, whose run would teach everyone."""
    return (
        options.says_whose or bool(options.names.user) or (isinstance(record, dict) and "user_id" in record)
    )


def _run(line: JsonLine, options: Options) -> Run:
    record, exported = line.value, _Exported.model_validate(line.value)
    if not _has_owner(record, options):
        raise LineError(_NO_USER)
    episode = EpisodeIn.model_validate({name: record[name] for name in record.keys() & _OF_THE_RUN})
    episode.scope = options.scope(read_user(record, options.names.user))
    episode.occurred_at = episode.occurred_at or exported.created_at
    # Not from the content: feedback changes a run's reward between two exports.
    key = import_key(options.agent_id, "export", exported.episode_id)
    episode.idempotency_key = episode.idempotency_key or key
    if "outcome" not in record:
        # A weak reward is a guess, and an outcome would state it as fact.
        reward = None if exported.reward_strength == "weak" else exported.reward
        episode.outcome = Outcome.unknown if reward is None else outcome_of(reward)
        episode.metadata["exported"] = exported.model_dump(
            include={"episode_id", "reward", "reward_strength"}
        )
    if not exported.feedback:
        return Run(line.number, episode)
    return Run(line.number, episode, FeedbackIn(**exported.feedback | {"episode_id": exported.episode_id}))
