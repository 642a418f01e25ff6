"""Chooses the embedder that the settings name."""

from afterwit.retrieval.embedder import Embedder, WordsOnlyEmbedder
from afterwit.retrieval.onnx_embedder import OnnxEmbedder
from afterwit.retrieval.remote_embedder import RemoteEmbedder
from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import Settings

_DEFAULT_MODEL, _DEFAULT_FILE = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
_BACKGROUND_DEADLINE_SECONDS = 20.0


def load_embedder(settings: Settings, *, may_download: bool = True) -> Embedder:
    if remote := _remote(settings, _BACKGROUND_DEADLINE_SECONDS):
        return remote
    if settings.embeddings_model == "none":
        return WordsOnlyEmbedder()
    model = settings.embeddings_model or _DEFAULT_MODEL
    file = settings.embeddings_file or (_DEFAULT_FILE if model == _DEFAULT_MODEL else "onnx/model.onnx")
    try:
        return OnnxEmbedder(settings.cache, model, file, may_download=may_download)
    except Exception as error:
        raise StartupError(
            f"The embedding model {model} ({file}) could not be loaded into {settings.cache}; "
            f"the first start downloads it from Hugging Face. {error}"
        ) from error


def embedder_with_deadline(settings: Settings) -> Embedder | None:
    """The same server with a short deadline, for requests that must not wait. A local model needs none."""
    return _remote(settings, settings.embeddings_deadline_seconds)


def _remote(settings: Settings, deadline_seconds: float) -> Embedder | None:
    if settings.embeddings_url is None or settings.embeddings_model == "none":
        return None
    key = settings.embeddings_api_key.get_secret_value() if settings.embeddings_api_key else None
    return RemoteEmbedder(
        str(settings.embeddings_url), settings.embeddings_model or "voyage-3.5", key, deadline_seconds
    )
