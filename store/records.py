"""The typed values inside `json` columns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from afterwit.learning.skill_document import Rule
from afterwit.models import Section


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

    @property
    def rule(self) -> Rule:
        return Rule(self.id, self.section, self.content)


@dataclass(frozen=True)
class Served:
    """What one recall gave the agent."""

    skills: dict[str, list[str]]
    """Skill ids, each with the ids of the rules shown."""
    listed: list[str]
    memories: list[str]
    topic: str | None
