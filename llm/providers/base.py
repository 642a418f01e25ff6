"""What every provider does around one HTTP request: metering, short retries and validation."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass

import httpx
from tenacity import RetryCallState, retry, retry_if_exception, stop_after_attempt, wait_random_exponential

from afterwit.llm.providers.errors import (
    NOT_A_REPLY,
    BadReplyError,
    ModelError,
    ModelTimeoutError,
    ModelUnavailableError,
    SchemaEnforcementError,
)
from afterwit.llm.providers.interface import Meter, Prompt, ReplyT, Usage, estimate_tokens
from afterwit.llm.providers.replies import parse_reply
from afterwit.llm.providers.schema import Schema, strict_schema

ATTEMPTS = 3
LONGEST_PAUSE_SECONDS = 3
PROBE = Prompt(system="", user="Hi")

_backoff = wait_random_exponential(multiplier=0.75, min=0.25, max=LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Completion:
    """A response that the provider may bill for, usable or not."""

    text: str = ""
    usage: Usage | None = None
    fault: ModelError | None = None


class UnreadableResponseError(BadReplyError):
    """A success status over something else than a completion, such as a proxy's page."""

    def __init__(self, reason: str = NOT_A_REPLY) -> None:
        super().__init__(reason)


def checked_url(base_url: str) -> httpx.URL:
    url = httpx.URL(base_url)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("The model's base URL must start with http:// or https:// and name a host.")
    return url


def _may_pass_soon(error: BaseException) -> bool:
    return (
        isinstance(error, ModelUnavailableError)
        and error.transient
        and (error.retry_after or 0) <= LONGEST_PAUSE_SECONDS
    )


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, ModelUnavailableError) and error.retry_after is not None:
        return error.retry_after
    return _backoff(state)


class BaseProvider(ABC):
    model: str
    _probe_tokens: int

    @abstractmethod
    def _send(self, prompt: Prompt, schema: Schema | None, max_tokens: int) -> Completion:
        """Make exactly one HTTP request."""

    def complete(self, prompt: Prompt, reply_type: type[ReplyT], *, max_tokens: int, meter: Meter) -> ReplyT:
        schema = strict_schema(reply_type)
        try:
            text = self._generate(prompt, schema, max_tokens, meter)
        except SchemaEnforcementError:
            text = self._generate(prompt, schema, max_tokens, meter)
        return parse_reply(text, reply_type)

    def probe(self, meter: Meter) -> None:
        try:
            completion = self._attempt(PROBE, None, self._probe_tokens, meter)
        except BadReplyError as error:
            # Nothing is wrong with this request, so the provider or its settings are.
            raise ModelUnavailableError(error.reason) from None
        if isinstance(completion.fault, ModelUnavailableError):
            raise completion.fault

    @retry(
        retry=retry_if_exception(_may_pass_soon), stop=stop_after_attempt(ATTEMPTS), wait=_pause, reraise=True
    )
    def _generate(self, prompt: Prompt, schema: Schema, max_tokens: int, meter: Meter) -> str:
        completion = self._attempt(prompt, schema, max_tokens, meter)
        if completion.fault:
            raise completion.fault from None
        return completion.text

    def _attempt(self, prompt: Prompt, schema: Schema | None, max_tokens: int, meter: Meter) -> Completion:
        input_estimate = estimate_tokens(prompt.system + prompt.user + (json.dumps(schema) if schema else ""))
        granted = meter.reserve(input_estimate, max_tokens)
        usage = Usage(0, 0)
        try:
            completion = self._send(prompt, schema, granted)
            usage = completion.usage or Usage(input_estimate, estimate_tokens(completion.text))
            return completion
        except (ModelTimeoutError, UnreadableResponseError):
            usage = Usage(input_estimate, 0)  # The model may have read the prompt.
            raise
        finally:
            meter.settle(usage)
