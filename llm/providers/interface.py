import math
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pydantic import BaseModel

ReplyT = TypeVar("ReplyT", bound=BaseModel)

BYTES_PER_TOKEN = 3


@dataclass(frozen=True)
class Prompt:
    system: str
    """The same from call to call, so that the provider can cache it."""
    user: str


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    """Cached tokens included."""
    output_tokens: int


class Meter(Protocol):
    def reserve(self, input_estimate: int, max_tokens: int) -> int:
        """Called before every HTTP attempt. Gives the `max_tokens` to send, or raises to stop the call."""

    def settle(self, usage: Usage) -> None:
        """Called once after every attempt that was reserved, however it ended."""


class Provider(Protocol):
    """Safe to share between threads."""

    model: str

    def complete(self, prompt: Prompt, reply_type: type[ReplyT], *, max_tokens: int, meter: Meter) -> ReplyT:
        """The model's validated reply, or a `ModelError`."""

    def probe(self, meter: Meter) -> None:
        """One tiny request, which raises `ModelUnavailableError` unless the provider is healthy."""

    def close(self) -> None: ...


def estimate_tokens(text: str) -> int:
    """Counts bytes, since scripts that take more bytes a letter also take more tokens."""
    return math.ceil(len(text.encode()) / BYTES_PER_TOKEN)
