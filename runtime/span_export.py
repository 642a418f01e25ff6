"""Sends the service's own spans over OTLP. Like its log, they hold no users' text or ids."""

from collections.abc import Sequence

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.trace import Status

# Paths, queries and workflow ids name users and agents, and a new library version may add more that does.
_SAFE_ATTRIBUTES = {
    "code.function.name",
    "error.type",
    "http.request.method",
    "http.response.status_code",
    "http.route",
    "temporalRunID",
}


def exporting_provider() -> TracerProvider:
    resource = (
        Resource.create({"service.name": "afterwit"})
        .merge(OTELResourceDetector().detect())
        .merge(Resource({"afterwit.internal": True}))  # So that `/v1/traces` drops them.
    )
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(_TextlessExporter()))
    return provider


class _TextlessExporter(OTLPSpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return super().export([_textless(span) for span in spans])


def _textless(span: ReadableSpan) -> ReadableSpan:
    """Also without its events and its status's description, which quote exceptions."""
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes={
            name: value for name, value in (span.attributes or {}).items() if name in _SAFE_ATTRIBUTES
        },
        links=span.links,
        kind=span.kind,
        status=Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
