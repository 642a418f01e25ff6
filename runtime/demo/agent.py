"""The agent that answers the demo's tickets."""

import re
from typing import Protocol


class Agent(Protocol):
    description: str
    """What the demo tells its reader about this agent."""

    async def reply(self, instructions: str, task: str) -> str: ...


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
