"""Afterwit makes an AI agent better at its job from its own runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afterwit.adapters.generic import SelfLearning, SyncSelfLearning
    from afterwit.adapters.turn import Turn
    from afterwit.client import GatewayClient, LearnerClient, make_tools
    from afterwit.errors import GatewayError
    from afterwit.models import (
        AskIn,
        EpisodeIn,
        FeedbackIn,
        MemoryIn,
        MemoryKind,
        Message,
        Outcome,
        RecallRequest,
        Scope,
        ToolCall,
        Verification,
    )
    from afterwit.runtime.embedded import EmbeddedClient as EmbeddedClient
    from afterwit.sync import SyncClient

    __version__: str

# Without `EmbeddedClient`, so that `import *` does not load the server.
__all__ = [
    "AskIn",
    "EpisodeIn",
    "FeedbackIn",
    "GatewayClient",
    "GatewayError",
    "LearnerClient",
    "MemoryIn",
    "MemoryKind",
    "Message",
    "Outcome",
    "RecallRequest",
    "Scope",
    "SelfLearning",
    "SyncClient",
    "SyncSelfLearning",
    "ToolCall",
    "Turn",
    "Verification",
    "make_tools",
]

# Every subpackage runs this file first, Temporal's sandbox once for each workflow run, so names load on use.
_MODULES = dict.fromkeys(__all__, "models") | {
    "EmbeddedClient": "runtime.embedded",
    "GatewayClient": "client",
    "GatewayError": "errors",
    "LearnerClient": "client",
    "SelfLearning": "adapters.generic",
    "SyncClient": "sync",
    "SyncSelfLearning": "adapters.generic",
    "Turn": "adapters.turn",
    "make_tools": "client",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES, "__version__"})
