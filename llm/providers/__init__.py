"""Typed, metered calls to a language model: Claude, or any OpenAI-compatible server."""

from afterwit.llm.providers.claude import AnthropicProvider
from afterwit.llm.providers.errors import BadReplyError, ModelError, ModelUnavailableError, TooLongError
from afterwit.llm.providers.interface import Meter, Prompt, Provider, ReplyT, Usage, estimate_tokens
from afterwit.llm.providers.openai_compatible import OpenAICompatibleProvider

__all__ = [
    "AnthropicProvider",
    "BadReplyError",
    "Meter",
    "ModelError",
    "ModelUnavailableError",
    "OpenAICompatibleProvider",
    "Prompt",
    "Provider",
    "ReplyT",
    "TooLongError",
    "Usage",
    "estimate_tokens",
]
