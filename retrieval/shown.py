"""What a recall serves, as the agent will see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from afterwit.learning.packs.graph import sentences
from afterwit.learning.skill_document import Passage
from afterwit.retrieval.overlay import Overlay
from afterwit.retrieval.ranking import Pick
from afterwit.store.memories import StoredMemory
from afterwit.store.records import Candidate, StoredRule
from afterwit.store.skills import StoredSkill


@dataclass(frozen=True, slots=True)
class ShownRule:
    skill_id: str
    rule: StoredRule
    passage: Passage


@dataclass(frozen=True, slots=True)
class ShownSkill:
    id: str
    skill: StoredSkill
    """Of a merged skill, the parent that matched best."""
    score: float
    parts: Mapping[str, float]
    rules: Sequence[ShownRule] = ()
    left_out: int = 0
    """How many of its rules are not shown, and can be loaded with `skill_view`."""
    blocks: Sequence[StoredSkill] = ()
    """The stored skills that its rules come from."""
    arm: Literal["incumbent", "candidate"] | None = None

    @classmethod
    def of(cls, pick: Pick[StoredSkill], overlay: Overlay) -> "ShownSkill":
        rules = [
            ShownRule(skill.id, rule, passage)
            for skill in pick.blocks
            for rule, passage in zip(skill.rules, skill.passages, strict=True)
            if (pick.units is None or (skill.id, rule.id) in pick.units)
            and rule.id not in pick.left_out
            and rule.id not in overlay.pruned_units(skill)
        ]
        match = pick.match
        return cls(pick.id, match.item, match.score, match.parts, rules, len(pick.left_out), pick.blocks)

    @classmethod
    def listed(cls, pick: Pick[StoredSkill]) -> "ShownSkill":
        return cls(pick.match.item.id, pick.match.item, pick.match.score, pick.match.parts)

    def as_candidate(self, candidate: Candidate) -> "ShownSkill":
        """With the change on trial. A rule that the pack has pruned stays out of both arms."""
        pruned = {rule.id for rule in self.skill.rules} - {each.rule.id for each in self.rules}
        rules = [
            ShownRule(self.id, rule, passage)
            for rule, passage in zip(candidate.rules, candidate.passages, strict=True)
            if rule.id not in pruned
        ]
        skill = replace(self.skill, description=candidate.description, rules=candidate.rules)
        return replace(self, skill=skill, rules=rules, arm="candidate")


@dataclass(frozen=True, slots=True)
class ShownMemory:
    id: str
    memories: Sequence[StoredMemory]
    """Two if it is a merge, the newer first."""
    content: str
    score: float
    parts: Mapping[str, float]

    @classmethod
    def of(cls, pick: Pick[StoredMemory]) -> "ShownMemory":
        content = pick.match.item.content
        if pick.units or pick.left_out:
            content = " ".join(filter(None, (_chosen_text(memory, pick) for memory in pick.blocks)))
        return cls(pick.id, pick.blocks, content, pick.match.score, pick.match.parts)


@dataclass(frozen=True)
class Selection:
    skills: list[ShownSkill]
    listed: list[ShownSkill]
    memories: list[ShownMemory]
    topic_id: str | None
    profile: str | None
    is_degraded: bool
    skills_left_out: Sequence[ShownSkill] = ()
    memories_left_out: int = 0
    listed_left_out: Sequence[ShownSkill] = ()
    holdout_rate: float | None = None
    """The agent's own setting, if it has one."""


def _chosen_text(memory: StoredMemory, pick: Pick[StoredMemory]) -> str:
    kept = (
        text
        for unit_id, text in sentences(memory.content).items()
        if unit_id not in pick.left_out and (pick.units is None or (memory.id, unit_id) in pick.units)
    )
    return "".join(kept).strip() + (" […]" if pick.left_out else "")
