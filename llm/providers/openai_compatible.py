"""Any server that speaks chat completions: OpenAI, vLLM, llama.cpp, Ollama and gateways."""

import json
import re
from collections.abc import Mapping
from typing import Any, Literal

import httpx
from pydantic import BaseModel, NonNegativeInt, ValidationError

from afterwit.llm.providers.base import BaseProvider, Completion, UnreadableResponseError, checked_url
from afterwit.llm.providers.errors import (
    CUT_OFF,
    REFUSED,
    UNFINISHED,
    UNREACHABLE,
    BadReplyError,
    ModelError,
    ModelTimeoutError,
    ModelUnavailableError,
    TooLongError,
)
from afterwit.llm.providers.interface import Prompt, Usage
from afterwit.llm.providers.schema import Schema
from afterwit.llm.providers.statuses import error_for

JsonMode = Literal["json_schema", "json_object"]

_SHAPE_REQUEST = "Reply with one JSON object that fits this schema:"


class OpenAICompatibleProvider(BaseProvider):
    _probe_tokens = 16  # Some servers reject less.

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str | None = None,
        json_mode: JsonMode = "json_schema",
        extra_body: Mapping[str, Any] | None = None,
        timeout: float = 120,
    ) -> None:
        self.model = model
        self._url = completions_url(base_url)
        self._json_mode = json_mode
        self._extra_body = extra_body or {}
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._client = httpx.Client(headers=headers, timeout=timeout)

    def close(self) -> None:
        self._client.close()

    def _send(self, prompt: Prompt, schema: Schema | None, max_tokens: int) -> Completion:
        try:
            response = self._client.post(self._url, json=self._body(prompt, schema, max_tokens))
        except httpx.TimeoutException:
            raise ModelTimeoutError from None
        except httpx.RequestError:
            raise ModelUnavailableError(UNREACHABLE, transient=True) from None
        if not response.is_success:
            raise error_for(response.status_code, response.headers, response.text)
        try:
            chat = _Chat.model_validate_json(response.content)
        except ValidationError:
            raise UnreadableResponseError from None
        if chat.error:
            raise error_for(response.status_code, response.headers, json.dumps(chat.error))
        if not chat.choices:
            raise UnreadableResponseError
        choice = chat.choices[0]
        return Completion(choice.message.content or "", chat.reported_usage(), choice.fault())

    def _body(self, prompt: Prompt, schema: Schema | None, max_tokens: int) -> dict[str, Any]:
        body = {**self._extra_body, "model": self.model, token_limit_field(self._url): max_tokens}
        system = prompt.system
        if schema and self._json_mode == "json_schema":
            named = {"name": schema["title"], "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        elif schema:
            body["response_format"] = {"type": "json_object"}
            system += f"\n\n{_SHAPE_REQUEST}\n{json.dumps(schema, ensure_ascii=False)}"
        turns = {"system": system, "user": prompt.user}
        return body | {"messages": [{"role": role, "content": text} for role, text in turns.items() if text]}


def completions_url(base_url: str) -> httpx.URL:
    url = checked_url(base_url)
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    version = "" if re.search(r"/v\d", path) else "/v1"
    return url.copy_with(path=f"{path}{version}/chat/completions")


def token_limit_field(url: httpx.URL) -> str:
    """OpenAI's reasoning models reject the old name, and other servers may ignore the new one."""
    return (
        "max_completion_tokens" if url.host.endswith((".openai.com", ".openai.azure.com")) else "max_tokens"
    )


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None

    def fault(self) -> ModelError | None:
        if self.message.refusal or self.finish_reason == "content_filter":
            return BadReplyError(REFUSED)
        match self.finish_reason:
            case "length" | "model_length":
                return TooLongError(CUT_OFF)
            case "tool_calls" | "function_call":
                return BadReplyError(UNFINISHED)
            case "error" | "abort":
                return ModelUnavailableError("the provider failed during the reply", transient=True)
            case _:  # Servers have many words for a natural end.
                return None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Chat(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None

    def reported_usage(self) -> Usage | None:
        """A server that does not count may send zeros, which would make its calls free."""
        if self.usage and self.usage.prompt_tokens and self.usage.completion_tokens is not None:
            return Usage(self.usage.prompt_tokens, self.usage.completion_tokens)
        return None
