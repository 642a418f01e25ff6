"""The client of an Afterwit server."""

import uuid
from collections.abc import AsyncIterator, Iterable, Mapping
from http import HTTPStatus
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from afterwit.endpoint import EndpointFinder
from afterwit.errors import GatewayError, NoAnswerError
from afterwit.models import (
    AskIn,
    AskOut,
    EpisodeIds,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    Lane,
    MemoryIds,
    MemoryIn,
    RecallRequest,
    RecallResponse,
)
from afterwit.protocol import SavedIds

T = TypeVar("T")

# A proxy named in the environment cannot reach this machine's server, and must not see its key.
_NEVER_PROXIED = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))


class GatewayClient:
    """A `LearnerClient` over HTTP.

    `base_url` and `api_key` default to `AFTERWIT_URL` and `AFTERWIT_API_KEY`, then to the server that
    `afterwit serve` runs on this machine. `timeout` bounds each attempt; network errors, 429 and 5xx
    are tried `retries` more times. Only the bootstrap key needs `tenant_id`.
    """

    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 10.0,
        retries: int = 2,
        transport: httpx.AsyncBaseTransport | None = None,
        *,
        tenant_id: str | None = None,
    ) -> None:
        self._endpoints = EndpointFinder(base_url, api_key)
        self._http = httpx.AsyncClient(
            headers={b"X-Tenant-Id": tenant_id.encode()} if tenant_id else None,
            timeout=timeout,
            transport=transport,
            mounts=_NEVER_PROXIED,
        )
        self._send = AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(retries + 1),
            wait=wait_exponential(multiplier=0.2, max=10),
            reraise=True,
        ).wraps(self._send_once)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def recall(self, request: RecallRequest) -> RecallResponse:
        return read_reply(RecallResponse, await self.request("POST", "/v1/recall", json=request))

    async def record(self, episode: EpisodeIn) -> EpisodeOut:
        return read_reply(
            EpisodeOut, await self.request("POST", "/v1/episodes", json=_with_idempotency_key(episode))
        )

    async def record_batch(self, episodes: Iterable[EpisodeIn], lane: Lane | str = Lane.live) -> EpisodeIds:
        """Store up to 1,000 runs, all or none. Those in the `backfill` lane are learned from last."""
        body = [_with_idempotency_key(episode) for episode in episodes]
        reply = await self.request("POST", "/v1/episodes:batch", json=body, params={"lane": lane})
        return read_reply(EpisodeIds, reply)

    async def feedback(self, feedback: FeedbackIn) -> None:
        await self.request("POST", "/v1/feedback", json=feedback)

    async def remember(self, memory: MemoryIn) -> SavedIds:
        return SavedIds(read_reply(MemoryIds, await self.request("POST", "/v1/memories", json=memory)))

    async def ask(self, question: AskIn) -> AskOut:
        return read_reply(AskOut, await self.request("POST", "/v1/ask", json=question))

    async def skill_markdown(self, agent_id: str, name: str) -> str | None:
        try:
            path = f"/v1/skills/{path_segment(name)}/SKILL.md"
            return read_reply(str, await self.request("GET", path, params={"agent_id": agent_id}))
        except GatewayError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Call any route, and return its JSON, else its text, or None if the reply is empty.

        `json` may hold models. A parameter whose value is None is left out.
        """
        body = None if json is None else to_json(json)
        query = {name: value for name, value in (params or {}).items() if value is not None}
        response = await self._send(method, path, body, query, headers or {})
        if not response.content:
            return None
        if not response.headers.get("Content-Type", "").startswith("application/json"):
            return response.text
        try:
            return response.json()
        except ValueError as error:
            raise GatewayError(f"the server's reply is not valid JSON: {error}") from error

    async def stream(self, path: str) -> AsyncIterator[bytes]:
        """Read a reply that may be too long to hold in memory."""
        response = await self._send("GET", path, None, {}, {}, stream=True)
        try:
            async for chunk in response.aiter_bytes():
                yield chunk
        except httpx.RequestError as error:
            raise GatewayError(f"the reply was cut short ({str(error) or type(error).__name__})") from error
        finally:
            await response.aclose()

    async def _send_once(
        self,
        method: str,
        path: str,
        body: bytes | None,
        query: dict[str, Any],
        extra_headers: Mapping[str, str],
        *,
        stream: bool = False,
    ) -> httpx.Response:
        endpoint = self._endpoints.find()
        headers = dict(extra_headers)
        if body is not None:
            headers["Content-Type"] = "application/json"
        if endpoint.key:
            headers["Authorization"] = _bearer(endpoint.key)
        url = f"{endpoint.url}/{path.lstrip('/')}"
        try:
            request = self._http.build_request(
                method, url, content=body, params=query or None, headers=headers
            )
            response = await self._http.send(request, stream=stream)
            if not response.is_success:
                await response.aread()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise GatewayError(f"{endpoint.url} is not a URL such as http://host:8080") from error
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise NoAnswerError(f"no answer from Afterwit at {endpoint.url} ({cause})") from error
        if not response.is_success:
            status = response.status_code
            raise GatewayError(f"{status}: {response.text or response.reason_phrase}", status)
        return response


def path_segment(value: str) -> str:
    """Escape a name or an id so that it stays one part of a route."""
    return quote(value, safe="", errors="replace").replace(".", "%2E")


def read_reply(shape: type[T], reply: Any) -> T:
    """Validate what `GatewayClient.request` returned."""
    try:
        return TypeAdapter(shape).validate_python(reply)
    except ValidationError as error:
        raise GatewayError(f"the reply is not what an Afterwit server sends: {reply!r:.200}") from error


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, GatewayError) and error.status:
        return error.status == HTTPStatus.TOO_MANY_REQUESTS or error.status >= 500
    return isinstance(error, NoAnswerError)


def _bearer(key: str) -> str:
    # The HTTP library's own refusal would quote the key.
    if not (key.isascii() and key.isprintable()):
        raise GatewayError("the API key holds a character that no key has; copy it again")
    return f"Bearer {key}"


def _with_idempotency_key(episode: EpisodeIn) -> EpisodeIn:
    """With a key, an upload that is retried after a lost reply is stored once."""
    if episode.idempotency_key:
        return episode
    return episode.model_copy(update={"idempotency_key": f"py:{uuid.uuid4().hex}"})
