"""What an agent's learning has achieved, and what it has cost."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from heapq import nlargest

from afterwit.learning.labels import success_rate
from afterwit.learning.trials import Comparison, success_intervals
from afterwit.models.insights import Experiment, Insights, LearningCost, Lift, ProblemRule, SkillInsight
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.store import agents, canaries, changesets, exposures, insights, skills, usage
from afterwit.store.database import Tx
from afterwit.store.insights import RuleMarks, SkillRecord

_CANARIES = 20
_MOST_USED = 5
_PROBLEM_RULES = 10
_COST_DAYS = 30


@dataclass(frozen=True)
class Highlights:
    most_used: list[SkillInsight]
    problem_rules: list[ProblemRule]
    pending_changesets: int
    tenant_cost: LearningCost


def agent_insights(core: Core, caller: Caller, agent_id: str) -> Insights:
    with core.database.autocommit(caller.tenant_id) as tx:
        known = _skills(insights.skill_records(tx, agent_id))
        return Insights(
            agent_id=agent_id,
            learning_lift=_lift(core, tx, agent_id),
            skills=known,
            experiments=_canaries(tx, agent_id, _CANARIES, None),
            pending_changesets=changesets.count_pending(tx, agent_id),
            problem_rules=_problem_rules(tx, agent_id, {skill.id for skill in known}),
            tenant_learning_cost_30d=_cost(tx),
        )


def agent_highlights(core: Core, caller: Caller, agent_id: str) -> Highlights:
    """The part of the insights that fits on one screen, less the lift, which can then be read meanwhile."""
    with core.database.autocommit(caller.tenant_id) as tx:
        records = insights.skill_records(tx, agent_id)
        used = (each for each in records if each.uses)
        return Highlights(
            most_used=_skills(nlargest(_MOST_USED, used, key=lambda each: each.uses)),
            problem_rules=_problem_rules(tx, agent_id, {each.id for each in records}),
            pending_changesets=changesets.count_pending(tx, agent_id),
            tenant_cost=_cost(tx),
        )


def agent_lift(core: Core, caller: Caller, agent_id: str) -> Lift:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _lift(core, tx, agent_id)


def list_canaries(
    core: Core, caller: Caller, agent_id: str, *, limit: int, after: str | None
) -> list[Experiment]:
    with core.database.autocommit(caller.tenant_id) as tx:
        return _canaries(tx, agent_id, limit, after)


def _lift(core: Core, tx: Tx, agent_id: str) -> Lift:
    rate = agents.get(tx, agent_id).settings.holdout_rate
    rate = core.policy.holdout_rate if rate is None else rate
    trial = exposures.holdout_trial(rate) if rate else exposures.last_holdout(tx, agent_id)
    groups = exposures.compare(tx, [trial], agent_id)[trial] if trial else Comparison()
    return Lift(
        verdict="helps" if groups.sign > 0 else "hurts" if groups.sign < 0 else "not yet known",
        holdout_rate=rate,
        treated_success=groups.treated.mean,
        treated_n=groups.treated.units,
        holdout_success=groups.control.mean,
        holdout_n=groups.control.units,
        lift=groups.difference if groups.interval else None,
        lift_90ci=groups.interval,
        significant=bool(groups.sign),
    )


def _skills(records: Sequence[SkillRecord]) -> list[SkillInsight]:
    labelled = {each.id: each.rewards for each in records if each.rewards.units}
    intervals = dict(zip(labelled, success_intervals(list(labelled.values())), strict=True))
    return [
        SkillInsight(
            id=each.id,
            name=each.name,
            version=each.version,
            status=each.status,
            uses=each.uses,
            success_rate=success_rate(each.rewards.total, each.rewards.units),
            success_90ci=intervals.get(each.id),
        )
        for each in records
    ]


def _canaries(tx: Tx, agent_id: str, limit: int, after: str | None) -> list[Experiment]:
    newest = canaries.newest(tx, agent_id, limit, after)
    compared = exposures.compare(tx, [each.id for each in newest])
    return [
        Experiment(
            **vars(each),
            p_candidate_better=(arms := compared[each.id]).chance_of_gain,
            gain_90ci=arms.interval,
            incumbent_n=arms.control.units,
            candidate_n=arms.treated.units,
        )
        for each in newest
    ]


def _problem_rules(tx: Tx, agent_id: str, skill_ids: Collection[str]) -> list[ProblemRule]:
    """The worst first. A rule answers for those that were merged into it."""
    marks: defaultdict[str, list[RuleMarks]] = defaultdict(list)
    for each in insights.marks_on_blamed_skills(tx, agent_id):
        marks[each.skill_id].append(each)
    suspects = [key for key in marks if key in skill_ids and any(m.harmful > m.helpful for m in marks[key])]
    problems = []
    for skill in skills.with_ids(tx, suspects):
        for rule in skill.rules:
            own = [each for each in marks[skill.id] if each.rule_id in (rule.id, *rule.absorbed)]
            helpful, harmful = sum(each.helpful for each in own), sum(each.harmful for each in own)
            if harmful > helpful:
                problems.append(
                    ProblemRule(
                        id=rule.id, skill_id=skill.id, content=rule.content, helpful=helpful, harmful=harmful
                    )
                )
    return sorted(problems, key=lambda rule: (rule.helpful - rule.harmful, rule.id))[:_PROBLEM_RULES]


def _cost(tx: Tx) -> LearningCost:
    cost = LearningCost(calls=0, input_tokens=0, output_tokens=0, by_purpose={})
    for each in usage.after(tx, datetime.now(UTC).date() - timedelta(days=_COST_DAYS)):
        cost.calls += each.calls
        cost.input_tokens += each.input_tokens
        cost.output_tokens += each.output_tokens
        tokens = each.input_tokens + each.output_tokens
        cost.by_purpose[each.purpose] = cost.by_purpose.get(each.purpose, 0) + tokens
    return cost
