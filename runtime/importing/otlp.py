"""OpenTelemetry traces in OTLP's JSON, cut into single spans. The server makes runs of them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from afterwit.runtime.importing.entries import Entry, FileError, Span
from afterwit.runtime.importing.lines import MAX_LINE_CHARS, JsonLine
from afterwit.runtime.importing.source import Source

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_OPENING = re.compile(rf'\s*(?:\[\s*)?\{{\s*"({"|".join(_RESOURCES)})"')


class _Scope(BaseModel):
    scope: Any = Field({}, validation_alias=AliasChoices("scope", "instrumentationLibrary"))
    spans: list[dict[str, Any]] = []


class _Resource(BaseModel):
    resource: Any = {}
    scopes: list[_Scope] = Field([], validation_alias=AliasChoices(*_SCOPES))


class _Request(BaseModel):
    resources: list[_Resource] = Field(validation_alias=AliasChoices(*_RESOURCES))


def recognise(source: Source) -> bool:
    if _OPENING.match(source.head):
        return True
    return any(isinstance(value, dict) and value.keys() & _RESOURCES for value in source.sample)


def read(source: Source) -> Iterator[Entry]:
    if source.options.user_id:
        raise FileError("holds traces, which name their own users; leave out --user")
    agent_id = source.options.agent_id
    opening = _OPENING.match(source.head)
    if opening and "[" not in opening[0] and _is_one_document(source):
        return source.each(partial(_resource_spans, agent_id), prefix=f"{opening[1]}.item")
    return source.each(partial(_request_spans, agent_id))


def _is_one_document(source: Source) -> bool:
    return source.unit == "item" or len(source.text().readline(MAX_LINE_CHARS + 1)) > MAX_LINE_CHARS


def _request_spans(agent_id: str, line: JsonLine) -> Iterator[Span]:
    match line.value:
        case {"resourceLogs": _} | {"resourceMetrics": _} if not line.value.keys() & _RESOURCES:
            return  # A collector writes every signal to the same file.
    for resource in _Request.model_validate(line.value).resources:
        yield from _spans(agent_id, line.number, resource)


def _resource_spans(agent_id: str, item: JsonLine) -> Iterator[Span]:
    return _spans(agent_id, item.number, _Resource.model_validate(item.value))


def _spans(agent_id: str, number: int, resource: _Resource) -> Iterator[Span]:
    for scope in resource.scopes:
        for span in scope.spans:
            scope_spans = [{"scope": scope.scope, "spans": [span]}]
            yield Span(number, {"resource": resource.resource, "scopeSpans": scope_spans}, agent_id)
