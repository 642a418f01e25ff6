"""Blocks, how much each has helped, and what structural ops have made of them."""

import re
from datetime import date, datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

HALF_LIFE_DAYS = 30
_UNIT = re.compile(r".+?(?:[.!?](?=\s)|[。！？\n]|$)\s*", re.DOTALL)


class PackRecord(BaseModel):
    """The base of whatever a pack's files hold."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, validate_by_name=True, allow_inf_nan=False
    )


class Node(PackRecord):
    id: str
    kind: Literal["skill", "memory", "workspace", "teacher", "merged", "part"]
    digest: str = ""
    strength: float = 0.0
    """Successes less failures as of `last_used`, each fading with age."""
    last_used: date | None = None
    pruned: bool = False
    pruned_units: tuple[str, ...] = ()
    compacted_from: tuple[str, ...] = ()
    units: tuple[tuple[str, str], ...] = ()
    """What a synthetic block serves, as (block id, unit id). The text itself is read from the live blocks."""

    @model_validator(mode="after")
    def _has_its_parents(self) -> Self:
        if len(self.compacted_from) != {"merged": 2, "part": 1}.get(self.kind, 0):
            raise ValueError("a merged block has two parents, a part one, and any other none")
        return self


class Edge(PackRecord):
    source: str
    target: str
    kind: Literal["merge", "split", "connect"]
    weight: float = 1.0
    last_used: date | None = None


class Graph(PackRecord):
    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()


def faded(amount: float, since: date | None, today: date) -> float:
    return amount * float(0.5 ** (max(0, (today - since).days) / HALF_LIFE_DAYS)) if since else amount


def freshness(observed_at: datetime, now: datetime) -> float:
    return faded(1.0, observed_at.date(), now.date())


def sentences(text: str) -> dict[str, str]:
    """A memory's units. Joined, they are its text."""
    return {str(number): unit for number, unit in enumerate(_UNIT.findall(text))}
