"""Our embedder behind a loopback `/v1/embeddings`, so that the peers pay for the same model."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from afterwit.runtime.embedders import load_embedder
from afterwit.runtime.stack import child_process
from benchmarks.harness import default_settings, free_port, wait_until_ready

MODEL = "all-MiniLM-L6-v2"
DIMENSIONS = 384


class EmbeddingsIn(BaseModel):
    input: str | list[str]


@contextmanager
def embeddings_server() -> Iterator[str]:
    """Gives its base URL. It has a process of its own, so that it never waits for the load generator."""
    port = free_port()
    argv = [sys.executable, "-m", "uvicorn", "--factory", f"{__name__}:create_app", "--log-level", "warning"]
    with child_process(
        [*argv, "--host", "127.0.0.1", "--port", str(port)], cwd=Path(__file__).parents[2]
    ) as server:
        wait_until_ready(server, f"http://127.0.0.1:{port}/openapi.json")
        yield f"http://127.0.0.1:{port}/v1"


def create_app() -> FastAPI:
    app, embedder = FastAPI(), load_embedder(default_settings())

    @app.post("/v1/embeddings")
    def embed(request: EmbeddingsIn) -> JSONResponse:
        vectors = embedder.embed([request.input] if isinstance(request.input, str) else request.input)
        data = [
            {"object": "embedding", "index": n, "embedding": each} for n, each in enumerate(vectors.tolist())
        ]
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        return JSONResponse({"object": "list", "model": MODEL, "data": data, "usage": usage})

    return app
