"""A sentence encoder in ONNX form, run on this machine."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import regex

from afterwit.retrieval.embedder import hashed_terms, unit
from afterwit.store.types import Vector

logger = logging.getLogger(__name__)

_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_LARGEST_MODEL_HELD_TWICE = 50_000_000
_CORES_WORTH_TWO_THREADS = 1.2
_CROWDED_SECONDS = 0.25
_COMMON_RUSSIAN_WORD = "доставка"
_LATIN = regex.compile(r"\p{Latin}")
_LETTER = regex.compile(r"\p{L}")


class OnnxEmbedder:
    def __init__(self, cache: Path, source: str, file: str, *, may_download: bool = True) -> None:
        """`source` is a folder, or a Hugging Face repository, which is downloaded once."""
        from tokenizers import Tokenizer, Truncation

        self.model = f"{source}/{file}"
        tokenizer = Tokenizer.from_file(_fetch(cache, source, "tokenizer.json", may_download))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._path = _fetch(cache, source, file, may_download)
        self._session = self._lone_session = _open(self._path, threads=1)
        self._running, self._crowded_until = threading.Lock(), 0.0
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._size = len(self._encode(""))
        # A model that has to spell a common word letter by letter was not trained on other scripts.
        self._reads_latin_only = (
            len(self._tokenizer.encode(_COMMON_RUSSIAN_WORD).ids) >= len(_COMMON_RUSSIAN_WORD) - 2
        )

    def use_idle_core(self) -> None:
        """From now on a text that is embedded while no other is gets two threads, which saves a third of its time."""
        if Path(self._path).stat().st_size <= _LARGEST_MODEL_HELD_TWICE:
            self._lone_session = _open(self._path, threads=2)

    def embed(self, texts: Sequence[str]) -> Vector:
        # One at a time: a quantized model's output depends on the rest of its batch.
        return np.stack([self._embed_one(text[:_MAX_CHARACTERS]) for text in texts])

    def _embed_one(self, text: str) -> Vector:
        if (
            self._reads_latin_only
            and not text.isascii()
            and 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text))
        ):
            # To such a model all text in another script looks alike, so words are the better guide.
            return hashed_terms(text, self._size)
        return self._encode(text)

    def _encode(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        tensors = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        with self._fitting_session() as session:
            states = session.run(None, {name: tensors[name] for name in self._inputs})[0][0]
        return unit(states.sum(axis=0) if states.ndim > 1 else states)

    @contextmanager
    def _fitting_session(self) -> Iterator[Any]:
        """With no core to spare, a second thread would only compete with other requests or programs."""
        if not self._running.acquire(blocking=False):
            self._crowded_until = time.monotonic() + _CROWDED_SECONDS
            yield self._session
            return
        try:
            if (started := time.monotonic()) < self._crowded_until:
                yield self._session
                return
            # Asked only here: it is a system call that can cost a busy thread its turn.
            worked = time.process_time()
            yield self._lone_session
            if time.process_time() - worked < _CORES_WORTH_TWO_THREADS * (time.monotonic() - started):
                self._crowded_until = time.monotonic() + _CROWDED_SECONDS
        finally:
            self._running.release()


def _open(path: str, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or it would report its use to Microsoft.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options)


def _fetch(cache: Path, source: str, file: str, may_download: bool) -> str:
    if Path(source).is_dir():
        return str(Path(source, file))
    folder = cache / "models" / source
    if not (folder / file).exists():
        if not may_download:
            raise FileNotFoundError(f"{folder / file} is missing.")
        from huggingface_hub import hf_hub_download

        logger.info("Downloading %s of %s (first start only)", file, source)
        hf_hub_download(source, file, local_dir=folder)
    return str(folder / file)
