"""OTLP/HTTP: runs arrive as OpenTelemetry traces."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from afterwit.api import otlp
from afterwit.api.dependencies import ConfinedLearner, GatewayDep
from afterwit.models import EpisodeIn, Lane
from afterwit.service.confinement import confine_spans
from afterwit.service.traces import ingest

router = APIRouter(tags=["traces"])

_READERS = {otlp.JSON: otlp.spans_in_json, **dict.fromkeys(otlp.PROTOBUF, otlp.spans_in_protobuf)}
_REASONS_REPORTED = 5


@router.post(otlp.PATHS[0])
@router.post(otlp.PATHS[1], include_in_schema=False)
async def export_traces(
    request: Request,
    caller: ConfinedLearner,
    gateway: GatewayDep,
    lane: Lane = Lane.live,
    x_agent_id: Annotated[str | None, Header()] = None,
) -> Response:
    """Record runs from an OTLP trace export, in JSON or protobuf. Its spans are durable once this answers."""
    read = _READERS.get(otlp.media_type(request))
    if read is None:
        raise HTTPException(415, f"Send OTLP as {otlp.JSON} or {otlp.PROTOBUF[0]}.")
    malformed: Counter[str] = Counter()
    # The reader is lazy, so the body is parsed on the operation's thread.
    spans = read(await request.body(), malformed)
    if caller.binding:
        spans = confine_spans(caller, spans, x_agent_id)
    result = await gateway.run(ingest, caller, spans, lane, x_agent_id)
    for agent_id in result.agents_with_work:
        gateway.nudger.nudge(caller.tenant_id, agent_id)
    for episode in result.created:
        gateway.metrics.count_episode(EpisodeIn(outcome=episode.run.outcome, framework="otel"))
    return otlp.reply(
        request,
        _response(malformed + result.rejected),
        partialSuccess={},
        episode_ids=result.episode_ids,
        created=len(result.created),
    )


def _response(rejected: Counter[str]) -> ExportTraceServiceResponse:
    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = rejected.total()
        response.partial_success.error_message = "; ".join(
            f"{reason} ({count:,} rejected)" for reason, count in rejected.most_common(_REASONS_REPORTED)
        )
    return response
