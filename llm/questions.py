"""What we ask a language model, and the shape of each reply. A reply is only ever a proposal.

Every field is required, and each item ends with a short one: models skip optional fields, and may stop a
list early after long text.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Annotated, Any, Generic, Literal

from pydantic import BaseModel, Field

from afterwit.llm.providers import Prompt, ReplyT
from afterwit.models.fields import NotBlank, Text


@dataclass(frozen=True)
class Question(Generic[ReplyT]):
    purpose: str
    reply_type: type[ReplyT]

    @cached_property
    def _instructions(self) -> str:
        return (files(__package__) / "prompts" / f"{self.purpose}.md").read_text(encoding="utf-8")

    def prompt(self, data: dict[str, Any]) -> Prompt:
        # With no "<" left in it, no text in the data can close the fence.
        fenced = json.dumps(data, ensure_ascii=False).replace("<", "\\u003c")
        return Prompt(self._instructions, f"<data>\n{fenced}\n</data>")


class Verdict(BaseModel):
    run: int
    outcome: Literal["success", "partial", "failure"]
    confidence: float


class Mark(BaseModel):
    run: int
    rule_id: Text
    effect: Literal["helped", "harmed"]


class Edit(BaseModel):
    action: Literal["add", "update"]
    skill: Text | None
    rule_id: Text | None
    rule: Text
    section: Literal["steps", "pitfalls", "heuristics", "verification"]
    run: int


class Extracted(BaseModel):
    content: Text
    kind: Literal["fact", "preference"]
    run: int


class Reflection(BaseModel):
    verdicts: Annotated[list[Verdict], Field(max_length=16)]
    marks: Annotated[list[Mark], Field(max_length=64)]
    edits: Annotated[list[Edit], Field(max_length=32)]
    memories: Annotated[list[Extracted], Field(max_length=64)]


class Decision(BaseModel):
    memory: int  # First, so that the model names a memory before it decides about it.
    action: Literal["add", "skip", "merge", "supersede"]
    text: Text | None
    other: int | None


class Reconciliation(BaseModel):
    decisions: Annotated[list[Decision], Field(max_length=32)]


class Card(BaseModel):
    card: Text


class Answer(BaseModel):
    answer: Annotated[Text, NotBlank]
    evidence: Annotated[list[Text], Field(max_length=64)]


class Revision(BaseModel):
    rule_id: Text
    rule: Text | None
    action: Literal["update", "remove"]


class Revisions(BaseModel):
    candidates: Annotated[list[Revision], Field(max_length=8)]


class Score(BaseModel):
    version: int
    score: float


class Scores(BaseModel):
    scores: Annotated[list[Score], Field(max_length=16)]


REFLECT = Question("reflect", Reflection)
RECONCILE = Question("reconcile", Reconciliation)
PROFILE = Question("profile", Card)
ASK = Question("ask", Answer)
EVOLVE = Question("evolve", Revisions)
SCORE = Question("score", Scores)
