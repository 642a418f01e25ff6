"""Has the model propose edits to a skill and score them. The best is only submitted: a canary or a reviewer decides.

What comes of it is shared by all users, so the model sees no words that are one user's alone.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from afterwit.learning.curation import duplicate_key
from afterwit.learning.evolution import accepted_rewording, valid_scores, winner
from afterwit.learning.excerpt import clip
from afterwit.learning.reflection import fell_short, result_of
from afterwit.learning.run import error_of
from afterwit.learning.skill_document import rule_id
from afterwit.learning.textless import textless_run
from afterwit.llm.model import BudgetSpentError, LanguageModel
from afterwit.llm.providers import BadReplyError, ModelUnavailableError
from afterwit.llm.questions import EVOLVE, SCORE, Revision
from afterwit.models import ChangeSource, OpType
from afterwit.models.fields import SHARED_AGENT
from afterwit.service.access import Caller
from afterwit.service.consulting.attempts import Result
from afterwit.service.consulting.briefing import describe, non_empty, texts_in, tools_called
from afterwit.service.core import Core
from afterwit.service.errors import ConflictError, NotFoundError
from afterwit.service.skills import changes
from afterwit.service.skills.versions import LEARNING
from afterwit.store import audit, changesets, curation, episodes, errands, scopes, skills
from afterwit.store.changesets import StoredChangeset
from afterwit.store.database import Tx
from afterwit.store.episodes import StoredEpisode
from afterwit.store.records import Op, StoredRule
from afterwit.store.scopes import ScopeKey
from afterwit.store.skills import StoredSkill

_RUNS_READ = 100
_RUNS_OF_A_KIND = 4
_CHARACTERS_OF_A_RUN = 4000
_ERRORS_OF_A_RUN = 10
_RULES_SHOWN = 80
_CANDIDATES = 3
_PATTERN = "evolution"
"""Marks its rules as learned. No finding has this pattern, so learning leaves them be."""

Runs = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Case:
    skill: StoredSkill
    failed: Runs
    held_out: Runs

    @property
    def shown_skill(self) -> dict[str, Any]:
        rules = {rule.id: clip(rule.content, 400) for rule in self.skill.rules[:_RULES_SHOWN]}
        return {"name": self.skill.name, "description": self.skill.description, "rules": rules}


def ask_to_evolve(core: Core, caller: Caller, skill_id: str) -> None:
    with core.database.transaction(caller.tenant_id) as tx:
        if (skill := skills.get(tx, skill_id)) is None:
            raise NotFoundError("No such skill.")
        if core.model is None:
            raise ConflictError("Evolution needs a language model, and none is configured.")
        if obstacle := _obstacle(tx, skill):
            raise ConflictError(f"This skill cannot evolve: {obstacle}.")
        errands.ask(tx, errands.Kind.evolve, skill.agent_id, skill.id)
        audit.note(tx, caller.actor, "skill.evolve", skill.id, agent_id=skill.agent_id)


def evolve(core: Core, tenant_id: str, skill_id: str) -> Result:
    """Follows a probe that was answered, so a failure is an outage only if the provider says when to return."""
    if core.model is None:
        return Result(failure="this worker has no language model")
    try:
        return Result({_evolve(core, core.model, tenant_id, skill_id): 1})
    except BudgetSpentError as error:
        return Result(failure=str(error), is_outage=True)
    except ModelUnavailableError as error:
        return Result(failure=error.reason, is_outage=error.retry_after is not None)
    except BadReplyError as error:
        return Result(failure=error.reason)


def note_outcome(core: Core, errand: errands.Errand, result: Result) -> None:
    outcome = result.failure or ", ".join(result.counts)
    with core.database.autocommit(errand.tenant_id) as tx:
        audit.note(
            tx, LEARNING, "skill.evolve_ended", errand.subject, agent_id=errand.agent_id, outcome=outcome
        )


def _evolve(core: Core, model: LanguageModel, tenant_id: str, skill_id: str) -> str:
    with core.database.autocommit(tenant_id) as tx:
        skill = skills.get(tx, skill_id)
        if skill is None or _obstacle(tx, skill):
            return "skill_not_free"
        if (case := _gather(tx, skill)) is None:
            return "too_few_failures"
    data = {"skill": case.shown_skill, "runs": list(case.failed.values())}
    proposed = (_op(each, case) for each in model.ask(tenant_id, EVOLVE, data).candidates)
    with core.database.autocommit(tenant_id) as tx:
        ops = [op for op in dict.fromkeys(proposed) if op and changes.unsettled(tx, _draft(case, op))[0]]
    if not ops:
        return "no_candidate"
    scores = _score(model, tenant_id, case, ops[:_CANDIDATES])
    if (best := winner(scores)) is None:
        return "none_better" if 0 in scores else "baseline_not_scored"
    draft = replace(_draft(case, ops[best - 1]), eval_score=scores[best], baseline_score=scores[0])
    with core.database.transaction(tenant_id) as tx:
        revision = scopes.advance_one(tx, ScopeKey(skill.agent_id))
        # No lock was held during the calls.
        if (now := skills.get(tx, skill_id)) is None or _obstacle(tx, now):
            return "skill_not_free"
        made = changes.submit(core, tx, draft, revision)
    return f"change_{made.status}" if made else "no_candidate"


def _obstacle(tx: Tx, skill: StoredSkill) -> str | None:
    if skill.agent_id == SHARED_AGENT:
        return "it is the whole tenant's, and no one agent's runs may change it"
    if skill.status == "archived":
        return "it is archived"
    for each in changesets.of_skill(tx, skill.agent_id, skill.name, changesets.OPEN):
        if each.source == ChangeSource.evolution:
            return f"its last evolution, {each.id}, is still undecided"
    return None


def _gather(tx: Tx, skill: StoredSkill) -> _Case | None:
    harmed = curation.newest_labelled(tx, skill.agent_id, skill.id, _RUNS_READ)
    stored = (episodes.get(tx, episode_id) for episode_id in harmed)
    # Shown only outcomes, a model would have to invent what went wrong.
    runs = [each for each in stored if each and each.run != textless_run(each.run)]
    failed = [run for run in runs if fell_short(run.reward)][: 2 * _RUNS_OF_A_KIND]
    if len(failed) < 2:
        return None
    succeeded = [run for run in runs if not fell_short(run.reward)][:_RUNS_OF_A_KIND]
    users_with = defaultdict(set)
    for run in runs:
        for error in _errors(run):
            users_with[error].add(run.user_id)

    def shown(chosen: Sequence[StoredEpisode]) -> Runs:
        return {
            run.id: (_outline(run, users_with) if run.user_id else describe(run, _CHARACTERS_OF_A_RUN))
            | non_empty(harmed_by=harmed[run.id])
            for run in chosen
        }

    return _Case(skill, shown(failed[::2]), shown(failed[1::2] + succeeded))


def _outline(episode: StoredEpisode, users_with: dict[str, set[str | None]]) -> dict[str, Any]:
    common = [clip(error, 300) for error in _errors(episode) if len(users_with[error]) > 1]
    return non_empty(
        result=result_of(episode.reward), tools_called=tools_called(episode), errors=common[:_ERRORS_OF_A_RUN]
    )


def _errors(episode: StoredEpisode) -> list[str]:
    run = episode.run
    details = run.verification.details if run.verification and not run.verification.passed else None
    texts = (run.error, details, *map(error_of, run.tool_calls))
    return list(dict.fromkeys(line for text in texts if text for line in text.splitlines() if line.strip()))


def _op(revision: Revision, case: _Case) -> Op | None:
    old = next((rule for rule in case.skill.rules if rule.id == revision.rule_id), None)
    if old is None:
        return None
    if revision.action == "remove":
        return Op(OpType.remove, old=old)
    # Ids and dates have digits that must not pass for limits.
    said = ({k: v for k, v in run.items() if k not in ("date", "harmed_by")} for run in case.failed.values())
    rules = [rule.content for rule in case.skill.rules]
    text = accepted_rewording(revision.rule or "", old.content, [*rules, *texts_in(list(said))])
    if text is None or duplicate_key(text) in map(duplicate_key, rules):
        return None
    new = StoredRule(
        rule_id(old.id + text), old.section, text, old.issue, old.keywords, _PATTERN, tuple(case.failed)
    )
    return Op(OpType.update, new, old)


def _score(model: LanguageModel, tenant_id: str, case: _Case, ops: Sequence[Op]) -> dict[int, float]:
    versions: list[dict[str, object]] = [{"version": 0}]
    versions += [
        {"version": number, "rule_id": op.old and op.old.id, "rule": op.rule and op.rule.content}
        for number, op in enumerate(ops, 1)
    ]
    data = {"skill": case.shown_skill, "versions": versions, "runs": list(case.held_out.values())}
    reply = model.ask(tenant_id, SCORE, data)
    return valid_scores([(each.version, each.score) for each in reply.scores], len(versions))


def _draft(case: _Case, op: Op) -> StoredChangeset:
    why = "A model proposed it from failed runs, and scored it on others."
    return StoredChangeset(
        case.skill.agent_id, case.skill.name, (op,), ChangeSource.evolution, why, list(case.failed)
    )
