"""Gathers what the model is shown about a batch of runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from afterwit.learning.excerpt import clip, excerpt
from afterwit.learning.reflection import fell_short, result_of
from afterwit.learning.words import terms
from afterwit.store import agents, episodes, evidence, findings, skills
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.skills import StoredSkill

_CHARACTERS = 48_000
"""For all the runs of one call. Like the next two, it halves with each failure: a model's context may be small."""
_MAX_RULES_SHOWN = 80
_MAX_NOTES_SHOWN = 20
_SUCCESSES_SEARCHED = 100
_SUCCESSES_SHOWN = 2


@dataclass(frozen=True)
class Briefing:
    data: dict[str, Any]
    given: dict[str, dict[str, StoredSkill]]
    """By episode id: the rules that the run was given, each with its skill."""
    takes_memories: bool
    read: set[str]
    """The terms of all that it shows of the user's runs."""


def brief(tx: Tx, batch: Sequence[StoredEpisode], attempts: int) -> Briefing:
    ids, first = [episode.id for episode in batch], batch[0]
    budget = (_CHARACTERS >> attempts) // len(batch)
    takes_memories = bool(first.user_id) or agents.get(tx, first.agent_id).settings.single_user
    given = _rules_given(tx, ids)
    noted = defaultdict(list)
    for filed in findings.of_episodes(tx, ids):
        noted[filed.sighting.episode_id].append(clip(filed.sighting.finding.text, 300))
    runs = [
        {"run": number, "extract_memories": takes_memories}
        | describe(episode, min(budget, _CHARACTERS // 2))
        | non_empty(
            already_noted=noted[episode.id][: _MAX_NOTES_SHOWN >> attempts],
            skills=sorted({s.name for s in given[episode.id].values()}),
        )
        for number, episode in enumerate(batch, 1)
    ]
    successes = _like_successes(tx, batch, budget // 4)
    data = non_empty(skills=_skills(given, _MAX_RULES_SHOWN >> attempts), runs=runs, like_successes=successes)
    return Briefing(data, given, takes_memories, set(terms("\n".join(texts_in([runs, successes])))))


def describe(episode: StoredEpisode, budget: int) -> dict[str, Any]:
    run, feedback = episode.run, episode.feedback
    notes = {
        "task": run.task,
        "verifier": run.verification and run.verification.details,
        "error": run.error,
        "comment": feedback and feedback.comment,
        "correction": feedback and feedback.correction,
    }
    return non_empty(
        date=episode.occurred_at.strftime("%Y-%m-%d (%A)"),
        result=result_of(episode.reward),
        **{name: clip(text, budget // 10) for name, text in notes.items() if text},
        **excerpt(run, budget * 3 // 4),
    )


def tools_called(episode: StoredEpisode) -> list[str]:
    return [call.name[:80] for call in episode.run.tool_calls[:40]]


def _rules_given(tx: Tx, episode_ids: Sequence[str]) -> dict[str, dict[str, StoredSkill]]:
    uses = evidence.skills_used(tx, episode_ids)
    found = {skill.id: skill for skill in skills.with_ids(tx, {use.block_id for use in uses})}
    given: dict[str, dict[str, StoredSkill]] = {episode_id: {} for episode_id in episode_ids}
    for use in uses:
        if skill := found.get(use.block_id):
            # A skill that the run loaded by name was given whole.
            given[use.episode_id] |= {
                r.id: skill for r in skill.rules if r.id in use.rule_ids or not use.rule_ids
            }
    return given


def _skills(given: dict[str, dict[str, StoredSkill]], limit: int) -> dict[str, dict[str, str]]:
    shown: defaultdict[str, dict[str, str]] = defaultdict(dict)
    rules = {(skill.name, rule_id): skill for each in given.values() for rule_id, skill in each.items()}
    for (name, rule_id), skill in list(rules.items())[:limit]:
        shown[name][rule_id] = clip(next(rule.content for rule in skill.rules if rule.id == rule_id), 300)
    return dict(shown)


def _like_successes(tx: Tx, batch: Sequence[StoredEpisode], budget: int) -> list[dict[str, Any]]:
    wanted = [set(terms((each.run.task or "")[:2000])) for each in batch if fell_short(each.reward)]
    if not wanted:
        return []

    def likeness(task: str) -> float:
        words = set(terms(task))
        return max(len(words & failed) / max(1, len(words | failed)) for failed in wanted)

    tasks = episodes.recent_successes(tx, batch[0].agent_id, _SUCCESSES_SEARCHED)
    others = {key: likeness(task) for key, task in tasks.items() if key not in {each.id for each in batch}}
    shown = []
    for episode_id in sorted(others, key=others.__getitem__, reverse=True)[:_SUCCESSES_SHOWN]:
        if others[episode_id] >= 0.2 and (success := episodes.get(tx, episode_id)):
            if success.user_id == batch[0].user_id:
                shown.append(
                    non_empty(task=clip(success.run.task or "", 300), **excerpt(success.run, budget))
                )
            elif success.run.tool_calls:  # Of another user's run, only what the agent did.
                shown.append({"tools_called": tools_called(success)})
    return shown


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def non_empty(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
