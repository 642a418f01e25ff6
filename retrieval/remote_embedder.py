"""Any server with OpenAI's `/v1/embeddings` route."""

import time
from collections.abc import Sequence

import httpx
import numpy as np
from pydantic import BaseModel, ValidationError

from afterwit.retrieval.embedder import EmbedderUnavailableError, unit
from afterwit.store.types import Vector

MAX_DIMENSIONS = 16_000
"""pgvector's limit for a column."""
_BATCH = 64
_MAX_CHARACTERS = 8000
_SHORTEST_RETRY = 50
_TOO_LONG = (400, 413, 422)
_REST_SECONDS = 3.0


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[float]


class _Reply(BaseModel):
    data: list[_Embedding]


class RemoteEmbedder:
    """After a failure it rests for a moment, so that a stalled server costs one deadline, not one a request."""

    def __init__(self, url: str, model: str, api_key: str | None, deadline_seconds: float) -> None:
        self._name = model
        # Another server may give the same name to another model.
        self.model = f"{model}@{httpx.URL(url).netloc.decode()}"
        path = httpx.URL(url).path.rstrip("/").removesuffix("/embeddings") or "/v1"
        self._url = httpx.URL(url).copy_with(path=f"{path}/embeddings")
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._http = httpx.Client(headers=headers, timeout=deadline_seconds)
        self._deadline_seconds, self._resting_until = deadline_seconds, 0.0

    def embed(self, texts: Sequence[str]) -> Vector:
        if time.monotonic() < self._resting_until:
            raise EmbedderUnavailableError("the embedding server has just failed")
        try:
            return np.vstack(
                [self._request(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
            )
        except (httpx.HTTPError, ValidationError, ValueError) as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            raise EmbedderUnavailableError(
                f"the embedding server failed with {type(error).__name__}"
            ) from None

    def _post(self, body: object) -> tuple[httpx.Response, bytes]:
        """The client's own timeout starts again with each byte, so a server that drips them would outlast it."""
        chunks, until = [], time.monotonic() + self._deadline_seconds
        with self._http.stream("POST", self._url, json=body) as response:
            for chunk in response.iter_bytes():
                if time.monotonic() > until:
                    raise httpx.ReadTimeout("the deadline has passed")
                chunks.append(chunk)
        return response, b"".join(chunks)

    def _request(self, texts: Sequence[str]) -> Vector:
        body = {"model": self._name, "input": [text[:_MAX_CHARACTERS].strip() or "." for text in texts]}
        response, content = self._post(body)
        if response.status_code in _TOO_LONG and len(texts) > 1:
            return np.vstack([self._request([text]) for text in texts])
        if response.status_code in _TOO_LONG and len(texts[0]) > _SHORTEST_RETRY:
            return self._request([texts[0][: min(len(texts[0]), _MAX_CHARACTERS) // 2]])
        response.raise_for_status()
        reply = _Reply.model_validate_json(content)
        vectors = np.array(
            [each.embedding for each in sorted(reply.data, key=lambda each: each.index)], np.float32
        )
        if (
            len(vectors) != len(texts)
            or not 0 < vectors.shape[1] <= MAX_DIMENSIONS
            or not np.isfinite(vectors).all()
        ):
            raise ValueError
        return np.stack([unit(vector) for vector in vectors])
