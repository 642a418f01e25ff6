"""Families of tasks with hidden rules, read from `tasks/*.toml`.

Every text in a family is a template. Its `{placeholders}` come from the family's `details`, drawn afresh
for each task.
"""

import tomllib
from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from random import Random

from pydantic import BaseModel, Field

FOLDER = Path(__file__).with_name("tasks")


class Split(StrEnum):
    """Study the misses of `tuning` families only, so that `held_out` ones stay a fair test."""

    tuning = "tuning"
    held_out = "held_out"


class Data(BaseModel, frozen=True, extra="forbid"):
    pass


class Range(Data, frozen=True):
    low: int
    high: int


class Rule(Data, frozen=True):
    key: str
    """The words without which an agent could not keep the rule."""
    broken: str
    """What the checker says when it is broken."""

    def is_in(self, text: str) -> bool:
        return self.key.casefold() in text.casefold()


class Kind(Data, frozen=True):
    name: str
    training: list[str] = Field(min_length=6, max_length=6)
    unseen: list[str] = Field(min_length=4, max_length=4)
    reply: str = ""
    """What a scripted agent answers."""
    rules: list[Rule] = Field(min_length=3, max_length=3)
    passing: list[str] = []
    """Other checks, which every run passes. Some checkers list them too."""


class Checker(Data, frozen=True):
    """The layout of a report.

    Lines may also use `{message}` and `{number}`; the header and footer, `{failures}` and `{checks}`.
    """

    header: str = ""
    failed: str = "{message}"
    passed: str = ""
    footer: str = ""
    success: str = ""
    separator: str = "\n"
    stops_at_first: bool = False

    def report(self, kind: Kind, broken: Collection[Rule], details: Mapping[str, str], random: Random) -> str:
        if not broken:
            return self.success.format(**details)
        checks = [(self.failed, rule.broken) for rule in kind.rules if rule in broken]
        if self.stops_at_first:
            del checks[1:]
        counts = {"failures": len(checks), "checks": len(kind.rules) + len(kind.passing)}
        for message in kind.passing:
            checks.insert(random.randint(0, len(checks)), (self.passed, message))
        lines = [
            layout.format(message=message.format(**details), number=number, **details)
            for number, (layout, message) in enumerate(checks, start=1)
        ]
        header, footer = (text.format(**counts, **details) for text in (self.header, self.footer))
        return self.separator.join(filter(None, [header, *lines, footer]))


class Family(Data, frozen=True):
    name: str
    split: Split
    checker: Checker
    details: dict[str, Range | list[str]]
    kinds: list[Kind] = Field(min_length=4, max_length=4)

    def draw_details(self, random: Random) -> dict[str, str]:
        return {
            name: str(random.randint(pool.low, pool.high)) if isinstance(pool, Range) else random.choice(pool)
            for name, pool in self.details.items()
        }

    def rules_outside(self, kind: Kind) -> list[Rule]:
        return [rule for other in self.kinds if other is not kind for rule in other.rules]


def load_families() -> list[Family]:
    return [
        Family(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(FOLDER.glob("*.toml"))
    ]
