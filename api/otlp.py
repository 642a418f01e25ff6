"""OTLP/HTTP's two encodings: spans out of a request, and replies in the request's own type."""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Annotated, Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.trace.v1 import trace_pb2
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from afterwit.learning.traces.reading import kept_of_resource
from afterwit.learning.traces.spans import Attributes, SentSpan
from afterwit.models.fields import Items
from afterwit.service.errors import BadRequestError, TooLargeError

PATHS = ("/v1/traces", "/otlp/v1/traces")
JSON = "application/json"
PROTOBUF = ("application/x-protobuf", "application/protobuf")
MAX_SPANS = 100_000
MAX_JSON_OBJECTS = 500_000

_ERROR = trace_pb2.Status.STATUS_CODE_ERROR
_Nanoseconds = Annotated[int, Field(ge=0, lt=2**64)]


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def reply(request: Request, message: Message, status: int = 200, **json_only: object) -> Response:
    if (sent_as := media_type(request)) in PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=sent_as)
    return JSONResponse(json_only | MessageToDict(message), status)


def spans_in_protobuf(body: bytes, rejected: Counter[str]) -> Iterator[SentSpan]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise BadRequestError("The body is not an ExportTraceServiceRequest in protobuf.") from None
    _check_count(sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans))
    for group in request.resource_spans:
        spans = [span for scope in group.scope_spans for span in scope.spans]
        try:
            resource = kept_of_resource(_attributes(group.resource.attributes))
        except ValueError as error:
            rejected[str(error)] += len(spans)
            continue
        for span in spans:
            try:
                yield SentSpan(
                    *_ids(span.trace_id, span.span_id, span.parent_span_id),
                    name=span.name,
                    start_ns=span.start_time_unix_nano,
                    end_ns=span.end_time_unix_nano,
                    error=span.status.message if span.status.code == _ERROR else None,
                    attributes=_attributes(span.attributes),
                    events=[(event.name, _attributes(event.attributes)) for event in span.events],
                    resource=resource,
                )
            except ValueError as error:
                rejected[str(error)] += 1


def spans_in_json(body: bytes, rejected: Counter[str]) -> Iterator[SentSpan]:
    """Not by protobuf's own JSON parser, which takes hex ids for base64 and refuses all for one bad span."""
    try:
        request = _Request.model_validate(_loaded(body))
    except ValidationError as error:
        raise BadRequestError(f"The body is not an ExportTraceServiceRequest: {_cause(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise BadRequestError(f"The body is not valid JSON: {error}.") from None
    groups = request.resource_spans or ()
    _check_count(sum(len(scope.spans or ()) for group in groups for scope in group.scope_spans or ()))
    for group in groups:
        spans = [span for scope in group.scope_spans or () for span in scope.spans or ()]
        try:
            resource = kept_of_resource(_plain(_Attributed.model_validate(group.resource or {}).attributes))
        except ValueError as error:
            reason = f"resource.{_cause(error)}" if isinstance(error, ValidationError) else str(error)
            rejected[reason] += len(spans)
            continue
        for span in spans:
            try:
                yield _Span.model_validate(span).sent(resource)
            except ValueError as error:
                rejected[_cause(error) if isinstance(error, ValidationError) else str(error)] += 1


def _loaded(body: bytes) -> Any:
    objects = count(1)

    def counted(fields: dict[str, Any]) -> dict[str, Any]:
        # Each becomes a model, which takes far more memory than `{}` does in the body.
        if next(objects) > MAX_JSON_OBJECTS:
            raise TooLargeError(f"A request holds at most {MAX_JSON_OBJECTS:,} JSON objects.")
        return fields

    return json.loads(body, object_hook=counted)


def _check_count(spans: int) -> None:
    if spans > MAX_SPANS:
        raise TooLargeError(f"A request holds at most {MAX_SPANS:,} spans; this one has {spans:,}.")


def _ids(trace_id: bytes, span_id: bytes, parent_id: bytes) -> tuple[str, str, str | None]:
    if len(trace_id) != 16 or not any(trace_id):
        raise ValueError("a trace id must be 16 bytes, not all zero")
    if len(span_id) != 8 or not any(span_id) or len(parent_id) not in (0, 8):
        raise ValueError("a span id must be 8 bytes, not all zero")
    return trace_id.hex(), span_id.hex(), parent_id.hex() if any(parent_id) else None


def _attributes(pairs: Iterable[common_pb2.KeyValue]) -> Attributes:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: common_pb2.AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "string_value" | "bool_value" | "int_value" | "double_value" as scalar:
            return getattr(value, scalar)
    return None


class _Json(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class _Value(_Json):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [item.plain() for item in self.array_value.values or ()]
        if self.kvlist_value:
            return _plain(self.kvlist_value.values)
        for scalar in (self.string_value, self.bool_value, self.int_value):
            if scalar is not None:
                return scalar
        return self.double_value


class _Pair(_Json):
    key: str = ""
    value: _Value | None = None


class _Array(_Json):
    values: Items[_Value] | None = None


class _Pairs(_Json):
    values: Items[_Pair] | None = None


class _Attributed(_Json):
    name: str | None = None
    attributes: Items[_Pair] | None = None


class _Status(_Json):
    code: int | str | None = None
    message: str | None = None


class _Span(_Attributed):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    start_time_unix_nano: _Nanoseconds | None = None
    end_time_unix_nano: _Nanoseconds | None = None
    status: _Status | None = None
    events: Items[_Attributed] | None = None

    def sent(self, resource: Attributes) -> SentSpan:
        status = self.status or _Status()
        return SentSpan(
            *_ids(*map(_id_bytes, (self.trace_id, self.span_id, self.parent_span_id or ""))),
            name=self.name or "",
            start_ns=self.start_time_unix_nano or 0,
            end_ns=self.end_time_unix_nano or 0,
            error=status.message or "" if status.code in (_ERROR, "STATUS_CODE_ERROR") else None,
            attributes=_plain(self.attributes),
            events=[(event.name or "", _plain(event.attributes)) for event in self.events or ()],
            resource=resource,
        )


class _Scope(_Json):
    spans: list[Any] | None = None


class _Group(_Json):
    resource: Any = None
    scope_spans: Items[_Scope] | None = Field(
        default=None, validation_alias=AliasChoices("scopeSpans", "instrumentationLibrarySpans")
    )


class _Request(_Json):
    # Grafana Tempo exports a trace under the older names.
    resource_spans: Items[_Group] | None = Field(
        default=None, validation_alias=AliasChoices("resourceSpans", "batches")
    )


def _plain(pairs: list[_Pair] | None) -> Attributes:
    return {pair.key: pair.value.plain() for pair in pairs or () if pair.value}


def _id_bytes(text: str) -> bytes:
    """OTLP writes hex. Files saved through protobuf's own mapping have base64, which at these sizes is padded."""
    try:
        return base64.b64decode(text, validate=True) if text.endswith("=") else bytes.fromhex(text)
    except ValueError:
        raise ValueError("an id must be written in hex") from None


def _cause(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(part for part in problem["loc"][:6] if isinstance(part, str))
    what = "Input should be an object" if problem["type"] == "model_type" else problem["msg"]
    return f"{where}: {what}" if where else what
