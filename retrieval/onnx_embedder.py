"""A sentence encoder in ONNX form, run on this machine."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex

from afterwit.retrieval.embedder import hashed_terms, unit
from afterwit.store.types import Vector

logger = logging.getLogger(__name__)

_MAX_TOKENS = 256
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_COMMON_RUSSIAN_WORD = "доставка"
_LATIN = regex.compile(r"\p{Latin}")
_LETTER = regex.compile(r"\p{L}")


class OnnxEmbedder:
    def __init__(self, cache: Path, source: str, file: str) -> None:
        """`source` is a folder, or a Hugging Face repository, which is downloaded once."""
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.model = f"{source}/{file}"
        tokenizer = Tokenizer.from_file(_fetch(cache, source, "tokenizer.json"))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Requests already run side by side; threads within one would only compete with them.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_fetch(cache, source, file), options)
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._size = len(self._encode(""))
        # A model that has to spell a common word letter by letter was not trained on other scripts.
        self._reads_latin_only = (
            len(self._tokenizer.encode(_COMMON_RUSSIAN_WORD).ids) >= len(_COMMON_RUSSIAN_WORD) - 2
        )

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
        states = self._session.run(None, {name: tensors[name] for name in self._inputs})[0][0]
        return unit(states.sum(axis=0) if states.ndim > 1 else states)


def _fetch(cache: Path, source: str, file: str) -> str:
    if Path(source).is_dir():
        return str(Path(source, file))
    folder = cache / "models" / source
    if not (folder / file).exists():
        from huggingface_hub import hf_hub_download

        logger.info("Downloading %s of %s (first start only)", file, source)
        hf_hub_download(source, file, local_dir=folder)
    return str(folder / file)
