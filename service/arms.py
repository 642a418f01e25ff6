"""Puts a recall in its arm of the agent's holdout, and of each canary on a skill that it serves."""

from dataclasses import dataclass, replace
from functools import cached_property

from afterwit.learning.digests import digest
from afterwit.learning.trials import draw
from afterwit.models import MemoryKind, RecallRequest
from afterwit.retrieval.budget import within_budget
from afterwit.retrieval.shown import Selection, ShownMemory, ShownSkill
from afterwit.service.core import Core
from afterwit.store import agents
from afterwit.store.exposures import HOLDOUT, Arm, Exposure, holdout_trial

_CANDIDATE_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Serving:
    found: Selection
    instructions: str
    exposures: tuple[Exposure, ...] = ()
    is_held_out: bool = False


@dataclass
class Arms:
    core: Core
    tenant_id: str
    request: RecallRequest
    recall_id: str

    def serve(self, found: Selection, max_tokens: int) -> Serving:
        if self.request.as_of:  # A look at the past is part of no trial.
            return Serving(*within_budget(found, max_tokens))
        rate = self.core.policy.holdout_rate if found.holdout_rate is None else found.holdout_rate
        drawn = found
        if any(shown.skill.candidate for shown in found.skills):
            drawn = replace(found, skills=[self._in_arm(shown) for shown in found.skills])
        full, instructions = within_budget(drawn, max_tokens)
        is_held_out = bool(rate) and self._draw(HOLDOUT) < rate
        exposures = []
        # Both groups count on the same condition: that the recall has something learned to give.
        if rate and (full.skills or full.listed or any(map(_is_lesson, full.memories))):
            arm = Arm.held_out if is_held_out else Arm.treated
            exposures.append(Exposure(holdout_trial(rate), arm, self._unit))
        if is_held_out:
            return Serving(*within_budget(_unlearned(full), max_tokens), tuple(exposures), is_held_out=True)
        exposures += (
            Exposure(shown.skill.candidate.canary_id, Arm(shown.arm), self._unit)
            for shown in full.skills
            if shown.arm and shown.skill.candidate
        )
        return Serving(full, instructions, tuple(exposures))

    def _in_arm(self, shown: ShownSkill) -> ShownSkill:
        if (candidate := shown.skill.candidate) is None:
            return shown
        if self._draw(candidate.canary_id) < _CANDIDATE_SHARE:
            return shown.as_candidate(candidate)
        return replace(shown, arm="incumbent")

    def _draw(self, trial: str) -> float:
        return draw(self.tenant_id, trial, self.request.scope.agent_id, self._unit)

    @cached_property
    def _unit(self) -> str:
        """An agent's only user would fill one arm and leave the other empty, so there conversations count."""
        if (user_id := self.request.scope.user_id) and not self._has_one_user():
            return digest(self.tenant_id, "user", user_id)
        if session_id := self.request.session_id:
            return digest(self.tenant_id, "session", session_id)
        return self.recall_id

    def _has_one_user(self) -> bool:
        with self.core.database.autocommit(self.tenant_id) as tx:
            return agents.get(tx, self.request.scope.agent_id).settings.single_user


def _is_lesson(shown: ShownMemory) -> bool:
    """An operator's workspace sections and guidance are part of the agent, and not something that it learned."""
    return any(each.kind == MemoryKind.lesson and not each.provenance for each in shown.memories)


def _unlearned(found: Selection) -> Selection:
    memories = [shown for shown in found.memories if not _is_lesson(shown)]
    return Selection([], [], memories, None, found.profile, found.is_degraded)
