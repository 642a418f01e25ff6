"""Whether the service traces itself: it does with the `otel` extra and an OTLP endpoint."""

import logging
import os
from functools import cache
from typing import TYPE_CHECKING

from temporalio.client import Interceptor

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider

logger = logging.getLogger(__name__)


@cache
def tracer_provider() -> "TracerProvider | None":
    """Never made the global one, so that no library adds spans that we have not looked at."""
    if not _otlp_setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    if _otlp_setting("PROTOCOL") not in (None, "http/protobuf"):
        logger.warning("Not tracing: OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf")
        return None
    try:
        from afterwit.runtime.span_export import exporting_provider
    except ModuleNotFoundError:
        logger.warning("Not tracing: an OTLP endpoint is set, but afterwit[otel] is not installed")
        return None
    return exporting_provider()


def temporal_interceptors() -> list[Interceptor]:
    """For a client. Its workers take them from it."""
    if (provider := tracer_provider()) is None:
        return []
    from temporalio.contrib.opentelemetry import TracingInterceptor

    # A workflow that a schedule starts has no client's span above it.
    return [TracingInterceptor(provider.get_tracer("temporalio"), always_create_workflow_spans=True)]


def _otlp_setting(name: str) -> str | None:
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}") or None
