from datetime import date
from enum import StrEnum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from afterwit.llm.providers.schema import strict_schema
from tests.llm.providers.support import PROMPT


class Section(StrEnum):
    RULES = "rules"
    STEPS = "steps"


class Add(BaseModel):
    op: Literal["add"]
    section: Section = Field(Section.RULES, description="Where it goes.")
    title: str = Field(pattern=r"\w+")


class Remove(BaseModel):
    op: Literal["remove"]
    since: date | None = None


class Edits(BaseModel):
    edits: list[Annotated[Add | Remove, Field(discriminator="op")]] = Field(min_length=2, max_length=4)
    confidence: float = Field(ge=0, le=1)


def test_both_apis_accept_unions_enums_defaults_and_bounds(provider, model, meter):
    edits = {
        "edits": [{"op": "add", "title": "Refunds"}, {"op": "remove", "since": "2026-01-02"}],
        "confidence": 1,
    }
    model.respond = lambda request: edits
    assert provider.complete(PROMPT, Edits, max_tokens=500, meter=meter) == Edits(**edits)


def test_every_property_is_required_in_order_and_keeps_its_description():
    add = strict_schema(Edits)["properties"]["edits"]["items"]["anyOf"][0]
    assert add["required"] == ["op", "section", "title"]
    assert add["properties"]["section"] == {
        "type": "string",
        "enum": list(Section),
        "description": "Where it goes.",
    }


def test_a_reply_type_with_a_dict_is_refused():
    class Scores(BaseModel):
        by_rule: dict[str, int]

    with pytest.raises(TypeError, match="Scores holds a dict"):
        strict_schema(Scores)


def test_a_bound_too_large_for_a_grammar_is_only_described():
    class Answer(BaseModel):
        short: str = Field(max_length=1999)
        long: str = Field(max_length=2000, description="In full.")

    assert strict_schema(Answer)["properties"] == {
        "short": {"type": "string", "maxLength": 1999},
        "long": {"type": "string", "description": "In full. (maxLength: 2000)"},
    }
