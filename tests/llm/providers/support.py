from typing import Literal

from pydantic import BaseModel, Field

from afterwit.llm.providers import Prompt

PROMPT = Prompt(system="List the facts that the user states.", user="Ich bin Frau Weiß und möchte PDF.")
FACTS = {"facts": [{"text": "Frau Weiß möchte PDF", "kind": "preference", "replaces": None}]}


class Fact(BaseModel):
    text: str = Field(max_length=200)
    replaces: int | None = Field(default=None, ge=0)
    kind: Literal["fact", "preference"]


class Facts(BaseModel):
    facts: list[Fact] = Field(max_length=3)


class RecordingMeter:
    def __init__(self):
        self.estimates = []
        self.settled = []

    def reserve(self, input_estimate, max_tokens):
        self.estimates.append(input_estimate)
        return max_tokens

    def settle(self, usage):
        self.settled.append(usage)


def ask(provider, meter=None, prompt=PROMPT, max_tokens=500):
    return provider.complete(prompt, Facts, max_tokens=max_tokens, meter=meter or RecordingMeter())
