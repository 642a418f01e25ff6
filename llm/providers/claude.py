"""Claude, through the Messages API. The SDK is slow to import, so only a provider in use loads it."""

import os
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, NonNegativeInt, ValidationError

from afterwit.llm.providers.base import BaseProvider, Completion, UnreadableResponseError, checked_url
from afterwit.llm.providers.errors import (
    CONTEXT_EXCEEDED,
    CUT_OFF,
    REFUSED,
    UNFINISHED,
    UNREACHABLE,
    BadReplyError,
    ModelError,
    ModelTimeoutError,
    ModelUnavailableError,
    SchemaEnforcementError,
    TooLongError,
)
from afterwit.llm.providers.interface import Prompt, Usage
from afterwit.llm.providers.schema import Schema
from afterwit.llm.providers.statuses import error_for

if TYPE_CHECKING:
    from anthropic.types import OutputConfigParam, TextBlockParam

Effort = Literal["low", "medium", "high", "xhigh", "max"]


class AnthropicProvider(BaseProvider):
    _probe_tokens = 1

    def __init__(
        self,
        api_key: str,
        model: str,
        base_url: str | None = None,
        effort: Effort | None = "low",
        timeout: float = 120,
    ) -> None:
        import anthropic

        if not (api_key := api_key.strip()):
            raise ValueError("The Anthropic API key is empty.")
        self.model = model
        self._effort = effort
        self._headers = _only_this_key(api_key)
        self._client = anthropic.Anthropic(
            api_key=api_key,
            base_url=str(checked_url(base_url)).rstrip("/").removesuffix("/v1") if base_url else None,
            timeout=timeout,
            max_retries=0,
            open_telemetry=False,
        )

    def close(self) -> None:
        self._client.close()

    def _send(self, prompt: Prompt, schema: Schema | None, max_tokens: int) -> Completion:
        import anthropic

        output: OutputConfigParam = {"effort": self._effort} if self._effort else {}
        if schema:
            output["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(schema)}
        system: TextBlockParam = {
            "type": "text",
            "text": prompt.system,
            "cache_control": {"type": "ephemeral"},
        }
        try:
            response = self._client.messages.with_raw_response.create(
                model=self.model,
                max_tokens=max_tokens,
                system=[system] if prompt.system else anthropic.omit,
                messages=[{"role": "user", "content": prompt.user}],
                output_config=output or anthropic.omit,
                extra_headers=self._headers,
            ).http_response
        except anthropic.APITimeoutError:
            raise ModelTimeoutError from None
        except anthropic.APIConnectionError:
            raise ModelUnavailableError(UNREACHABLE, transient=True) from None
        except anthropic.APIStatusError as error:
            raise error_for(error.status_code, error.response.headers, error.response.text) from None
        try:
            message = _Message.model_validate_json(response.content)
        except ValidationError:
            raise UnreadableResponseError from None
        if message.type == "error":
            raise error_for(response.status_code, response.headers, response.text)
        return message.completion()


def _only_this_key(api_key: str) -> dict[str, Any]:
    """The SDK adds the environment's custom headers even to an explicit key, and they may be credentials."""
    import anthropic

    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    ambient = {line.partition(":")[0].strip().lower() for line in lines if ":" in line}
    return dict.fromkeys(ambient - {"anthropic-version"}, anthropic.omit) | {
        "authorization": f"Bearer {api_key}"
    }


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None

    def total(self) -> Usage:
        cached = (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return Usage(self.input_tokens + cached, self.output_tokens)


class _Message(BaseModel):
    """The SDK does not validate responses, and a gateway can answer anything."""

    type: Literal["message", "error"]
    content: list[_Block] = []
    stop_reason: str | None = None
    usage: _Usage | None = None

    def completion(self) -> Completion:
        text = "".join(block.text for block in self.content if block.type == "text")
        return Completion(text, self.usage.total() if self.usage else None, self._fault())

    def _fault(self) -> ModelError | None:
        match self.stop_reason:
            case "end_turn":
                return None
            case "max_tokens":
                return TooLongError(CUT_OFF)
            case "model_context_window_exceeded":
                return TooLongError(CONTEXT_EXCEEDED)
            case "refusal":
                return BadReplyError(REFUSED)
            case "schema_enforcement_failed":
                return SchemaEnforcementError("the provider could not hold the model to the schema")
            case _:  # We offer no tools and no stop sequences, so no other reason ends a whole reply.
                return BadReplyError(UNFINISHED)
