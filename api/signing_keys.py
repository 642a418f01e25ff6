"""An OpenID Connect issuer's public keys.

PyJWT's own client blocks a thread while it fetches, and asks an issuer that is down again for every token.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import httpx
from jwt import PyJWK, PyJWTError
from pydantic import BaseModel, HttpUrl

from afterwit.service.errors import UnauthenticatedError, UnavailableError

logger = logging.getLogger(__name__)

ALGORITHMS = ("RS256", "ES256", "PS256")
SECONDS_BETWEEN_FETCHES = 5
SECONDS_FRESH = 300
SECONDS_TRUSTED = 3600
"""How long the last keys serve while the issuer is down."""
_FETCH_SECONDS = 3


class _Discovery(BaseModel):
    issuer: str
    jwks_uri: HttpUrl


class _KeySet(BaseModel):
    keys: list[dict[str, Any]]


class SigningKeys:
    def __init__(
        self, issuer: str, jwks_url: str | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._issuer, self._jwks_url, self._clock = issuer, jwks_url, clock
        self._keys: dict[tuple[str | None, str], PyJWK] = {}
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str | None, algorithm: str) -> PyJWK:
        key = self._held(key_id, algorithm, SECONDS_FRESH)
        if key:
            return key
        if self._fetching is None and self._clock() - self._tried_at >= SECONDS_BETWEEN_FETCHES:
            self._fetching = asyncio.create_task(self._refresh())
        # An issuer that is known to be down is not waited for, if its last keys will do.
        if self._fetching and not (self._is_down and self._held(key_id, algorithm, SECONDS_TRUSTED)):
            await asyncio.shield(self._fetching)
        if key := self._held(key_id, algorithm, SECONDS_TRUSTED):
            return key
        if self._is_down:
            raise UnavailableError("The token cannot be checked: its issuer's keys could not be fetched.")
        raise UnauthenticatedError("The token is not signed with one of the issuer's keys.")

    @property
    def _is_down(self) -> bool:
        return self._fetched_at < self._tried_at

    def _held(self, key_id: str | None, algorithm: str, max_age: float) -> PyJWK | None:
        return self._keys.get((key_id, algorithm)) if self._clock() - self._fetched_at < max_age else None

    async def _refresh(self) -> None:
        try:
            published = await self._fetch()
            self._keys = {(key.key_id, key.algorithm_name): key for key in _usable(published)}
            self._fetched_at = self._tried_at = self._clock()
        except Exception as error:  # Whatever the cause, the next token must not ask again at once.
            self._tried_at = self._clock()
            logger.warning("Could not fetch the signing keys of %s: %r", self._issuer, error)
        finally:
            self._fetching = None

    async def _fetch(self) -> _KeySet:
        # Making a client reads the certificate store, for longer than a recall takes.
        async with await asyncio.to_thread(httpx.AsyncClient) as http, asyncio.timeout(_FETCH_SECONDS):
            reply = await http.get(self._jwks_url or await self._discover(http))
        return _KeySet.model_validate_json(reply.raise_for_status().content)

    async def _discover(self, http: httpx.AsyncClient) -> str:
        reply = await http.get(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
        discovery = _Discovery.model_validate_json(reply.raise_for_status().content)
        if discovery.issuer != self._issuer:
            raise ValueError(f"the issuer calls itself {discovery.issuer}; set AFTERWIT_OIDC_ISSUER to that")
        return str(discovery.jwks_uri)


def _usable(published: _KeySet) -> Iterator[PyJWK]:
    """A key that names no algorithm serves each one that fits its type."""
    for key in published.keys:
        for algorithm in ALGORITHMS:
            if key.get("use", "sig") == "sig" and key.get("alg", algorithm) == algorithm:
                with suppress(PyJWTError):
                    yield PyJWK(key, algorithm)
