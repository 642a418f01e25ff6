"""The typed values that columns hold: states, and the documents in `json` columns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from afterwit.learning.skill_document import Passage, Rule
from afterwit.models import OpType, Section


class Stage(StrEnum):
    """How far an episode has come. Each step commits its result and the next stage together."""

    recorded = "recorded"
    harvested = "harvested"
    reflected = "reflected"
    learned = "learned"
    set_aside = "set_aside"


class Consultation(StrEnum):
    """How far an episode or a memory has come with the language model, if it needs one."""

    waiting = "waiting"
    compared = "compared"
    """A memory whose user's profile is still to be rebuilt."""
    done = "done"
    set_aside = "set_aside"


@dataclass(frozen=True)
class Profile:
    """All of one user's preferences as one text."""

    card: str
    memory_ids: list[str]
    """Sorted. The card is served only while these are exactly the user's preferences."""
    built_at: datetime


@dataclass(frozen=True)
class Provenance:
    """Marks a memory that an operator supplied: a workspace section or a teacher artifact. No model rewrites it."""

    origin: Literal["workspace", "teacher"]
    role: str
    prior: float
    """From 0 to 1: how much it should count before any label says so."""
    path: str | None = None


@dataclass(frozen=True)
class StoredRule:
    id: str
    section: Section
    content: str
    issue: str = ""
    keywords: tuple[str, ...] = ()
    pattern: str | None = None
    """The pattern of findings that it was learned from; None if a person wrote it."""
    sources: tuple[str, ...] = ()
    replaces: str | None = None
    """The id of the learned rule that it rewords, which stays out for as long as this one is in."""
    absorbed: tuple[str, ...] = ()
    """The ids of the rules that were merged into it, whose evidence counts as its own."""

    @property
    def rule(self) -> Rule:
        return Rule(self.id, self.section, self.content)


@dataclass(frozen=True)
class Op:
    """One edit to a skill."""

    type: OpType
    rule: StoredRule | None = None
    """As it is to be. An update may give it a new id, and so a fresh record of evidence."""
    old: StoredRule | None = None
    """As it was when the edit was proposed."""
    description: str | None = None
    merged_into: str | None = None
    reason: str | None = None
    follows_evidence: bool = False
    """Learning is only keeping its own rule in step with the runs behind it, which counts as no risk."""


@dataclass(frozen=True)
class Candidate:
    """What a skill would be with the change that a canary is trying."""

    canary_id: str
    description: str
    document: str
    rules: tuple[StoredRule, ...]
    passages: tuple[Passage, ...]


@dataclass(frozen=True)
class BundledFile:
    """A file in a skill's folder, beside its SKILL.md."""

    path: str
    checksum: str
    size: int
    is_executable: bool = False


@dataclass(frozen=True)
class Served:
    """What one recall gave the agent."""

    skills: dict[str, list[str]]
    """Skill ids, each with the ids of the rules shown."""
    listed: list[str]
    memories: list[str]
    topic: str | None
