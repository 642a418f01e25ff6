"""The agent that answers the demo's tickets."""

import asyncio
import re
from typing import Protocol

from pydantic import BaseModel

from afterwit.llm.providers import ModelError, Prompt, Provider
from afterwit.models.fields import Text
from afterwit.runtime.demo.spending import Spending
from afterwit.runtime.errors import StartupError


class Agent(Protocol):
    description: str
    """What the demo tells its reader about this agent."""

    async def reply(self, instructions: str, task: str) -> str: ...


def model_failure(reason: str) -> StartupError:
    return StartupError(
        f"The language model failed: {reason}. AFTERWIT_LLM_PROVIDER=none runs the demo without it."
    )


_ROLE = (
    "You answer customers at an online shop's support desk, in at most four sentences. "
    "Reply with JSON: `reply` is your message to the customer."
)


class SupportReply(BaseModel):
    reply: Text


class ModelAgent:
    """A language model that is told its role and what recall gives, and never the house rules."""

    def __init__(self, provider: Provider, max_tokens: int) -> None:
        self._provider = provider
        self._max_tokens = max_tokens
        self.model = provider.model
        self.spent = Spending()
        self.description = (
            f"The agent is the language model {self.model}, which Afterwit also learns with. "
            "What both spend is shown at the end."
        )

    async def reply(self, instructions: str, task: str) -> str:
        prompt = Prompt(f"{_ROLE}\n\n{instructions}".strip(), task)
        try:
            answered = await asyncio.to_thread(
                self._provider.complete, prompt, SupportReply, max_tokens=self._max_tokens, meter=self.spent
            )
        except ModelError as error:
            raise model_failure(error.reason) from None
        return answered.reply


_SENTENCE_FOR_CUE = {
    "5 business days": "Your money will arrive within 5 business days.",
    "original payment method": "It goes back to your original payment method.",
    "tracking link": "Follow your parcel at https://shop.example/track.",
    "voucher SORRY10": "Please accept the voucher SORRY10 for the wait.",
    "reset link": "Choose a new password at https://shop.example/reset.",
    "expires in 30 minutes": "That link expires in 30 minutes.",
}
_DELIVERY_PLACE = re.compile(r"deliver my orders to ([\w ]+)", re.IGNORECASE)


class ScriptedAgent:
    """Stands in for a language model. It never reads the task, so any gain comes from recall alone."""

    description = (
        "The agent is a scripted stand-in, not a language model: it adds a stock sentence to its reply "
        "only when the recalled instructions call for it."
    )

    async def reply(self, instructions: str, task: str) -> str:
        sentences = [text for cue, text in _SENTENCE_FOR_CUE.items() if cue.lower() in instructions.lower()]
        if place := _DELIVERY_PLACE.search(instructions):
            sentences.append(f"We will deliver to {place[1]}.")
        return " ".join(["Hello, we are on it.", *sentences])
