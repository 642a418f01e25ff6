"""What turns text into unit vectors, and the embedder that needs no model."""

import hashlib
import math
from collections.abc import Sequence
from threading import Lock
from typing import Protocol

import numpy as np
from cachetools import LRUCache, cached

from afterwit.learning.digests import digest
from afterwit.learning.words import terms
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

_HASHED_SIZE = 1024


class EmbedderUnavailableError(Exception):
    """The embedding server gave no usable answer in time. The message quotes nothing that it sent."""


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """Vectors are compared only with those of the same model."""

    def embed(self, texts: Sequence[str]) -> Vector:
        """One row for each text."""


class WordsOnlyEmbedder:
    """For a deployment with no embedding model: texts are close exactly when they share terms."""

    model = "none"

    def embed(self, texts: Sequence[str]) -> Vector:
        return np.stack([hashed_terms(text, _HASHED_SIZE) for text in texts])


class RememberingEmbedder:
    """For work that meets the same texts again and again. Recall never uses it."""

    def __init__(self, embedder: Embedder, size: int) -> None:
        self.model = embedder.model

        # By digest, so that no erased user's text lingers here.
        remembered = cached(LRUCache(size), key=digest, lock=Lock())
        self._embed_one = remembered(lambda text: embedder.embed([text])[0])

    def embed(self, texts: Sequence[str]) -> Vector:
        return np.stack([self._embed_one(text) for text in texts])


def unit(vector: Vector) -> Vector:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def similarity(embedder: Embedder, one: str, other: str) -> float:
    first, second = embedder.embed([one, other])
    return float(first @ second)


def hashed_terms(text: str, size: int) -> Vector:
    """The sum of a fixed random direction for each term."""
    distinct = set(terms(text)) or {text}  # A zero vector would have no distance to anything.
    width = math.ceil(size / 8)
    noise = b"".join(hashlib.shake_128(term.encode()).digest(width) for term in distinct)
    bits = np.unpackbits(np.frombuffer(noise, np.uint8).reshape(-1, width), axis=1, count=size)
    return unit(2 * bits.sum(axis=0, dtype=np.float32) - len(distinct))


def searchable(embedder: Embedder, texts: Sequence[str]) -> list[Searchable]:
    """If the embedder is down the rows are found by their words, until `Reembed` gives them vectors."""
    words = [" ".join(terms(text)) for text in texts]
    try:
        vectors = list(embedder.embed(texts)) if texts else []
    except EmbedderUnavailableError:
        return [Searchable(each, None, None) for each in words]
    return [Searchable(each, vector, embedder.model) for each, vector in zip(words, vectors, strict=True)]
