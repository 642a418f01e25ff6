"""Turns text into unit vectors."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from afterwit.learning.words import terms
from afterwit.store.scopes import Searchable
from afterwit.store.types import Vector

logger = logging.getLogger(__name__)

_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS


class Embedder(Protocol):
    @property
    def model(self) -> str:
        """Vectors are compared only with those of the same model."""

    def embed(self, texts: Sequence[str]) -> Vector:
        """One row for each text."""


class OnnxEmbedder:
    """A sentence encoder from the Hugging Face hub, downloaded once and run on this machine."""

    def __init__(self, cache: Path, repository: str, file: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.model = f"{repository}/{file}"
        tokenizer = Tokenizer.from_file(_fetch(cache, repository, "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Requests already run side by side; threads within one would only compete with them.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_fetch(cache, repository, file), options)
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Vector:
        # One at a time: a quantized model's output depends on the rest of its batch.
        return np.stack([self._embed_one(text) for text in texts])

    def _embed_one(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], dtype=np.int64)
        tensors = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: tensors[name] for name in self._inputs})[0]
        return unit(states[0].mean(axis=0))


class RememberingEmbedder:
    """For work that meets the same texts again and again. Recall never uses it."""

    def __init__(self, embedder: Embedder, size: int, on_work: Callable[[], None] = lambda: None) -> None:
        self.model = embedder.model

        @lru_cache(size)
        def embed_one(text: str) -> Vector:
            on_work()
            return embedder.embed([text])[0]  # type: ignore[no-any-return]

        self._embed_one = embed_one

    def embed(self, texts: Sequence[str]) -> Vector:
        return np.stack([self._embed_one(text) for text in texts])


def unit(vector: Vector) -> Vector:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def searchable(embedder: Embedder, texts: Sequence[str]) -> list[Searchable]:
    if not texts:
        return []
    vectors = embedder.embed(texts)
    return [Searchable(" ".join(terms(t)), v, embedder.model) for t, v in zip(texts, vectors, strict=True)]


def _fetch(cache: Path, repository: str, file: str) -> str:
    folder = cache / "models" / repository
    if not (folder / file).exists():
        from huggingface_hub import hf_hub_download

        logger.info("Downloading %s of %s (first start only)", file, repository)
        hf_hub_download(repository, file, local_dir=folder)
    return str(folder / file)
