"""How many spans a second `/v1/traces` takes, in each encoding, while learning runs beside it."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from random import Random
from typing import Annotated, Any

import psutil
import typer
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness import Service, running_service

TARGET = 2000
SPANS_A_TRACE = 6
TRACES_A_REQUEST = 85  # A stock exporter sends 512 spans at a time.
CLIENTS = 2
IDS = ("traceId", "spanId", "parentSpanId")


def _trace(random: Random) -> Iterator[dict[str, Any]]:
    """An agent's turn with two model calls and three tool calls. No two turns have the same text."""
    order, trace_id, root_id = random.randrange(10**6), random.randbytes(16).hex(), random.randbytes(8).hex()
    question = f"My order {order} arrived a week late and the box was crushed. Can I have my money back?"
    answer = f"I am sorry about order {order}. I have refunded it in full; expect the money within five days."
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "a-model",
        "gen_ai.system_instructions": "You answer a shop's customers. " * 30,
        "gen_ai.input.messages": _said("user", question),
    }
    calls = [
        {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": json.dumps({"order": order}),
            "gen_ai.tool.call.result": json.dumps({"order": order, "step": name, "note": answer}),
        }
        for name in ("find_order", "check_policy", "refund")
    ]
    agent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "shop",
        "user.id": f"u{order % 500}",
    }
    spans = [agent, chat, *calls, chat | {"gen_ai.output.messages": _said("assistant", answer)}]
    now = time.time_ns()
    for at, values in enumerate(spans):
        yield {
            "traceId": trace_id,
            "spanId": random.randbytes(8).hex() if at else root_id,
            "parentSpanId": root_id if at else "",
            "startTimeUnixNano": str(now + at),
            "endTimeUnixNano": str(now + (at or len(spans))),
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()],
        }


def _said(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def _as_json(spans: list[dict[str, Any]]) -> bytes:
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def _as_protobuf(spans: list[dict[str, Any]]) -> bytes:
    request = ExportTraceServiceRequest()
    scope = request.resource_spans.add().scope_spans.add()
    for span in spans:
        added = ParseDict({key: value for key, value in span.items() if key not in IDS}, scope.spans.add())
        added.trace_id, added.span_id, added.parent_span_id = (bytes.fromhex(span[key]) for key in IDS)
    return request.SerializeToString()


def _measure(service: Service, media_type: str, bodies: list[bytes]) -> float:
    def post(body: bytes) -> None:
        service.client.post("/v1/traces", content=body, headers={"Content-Type": media_type})

    post(bodies.pop())  # Warms up.
    api = psutil.Process(service.api_pid)
    cpu, started = sum(api.cpu_times()[:2]), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(post, bodies))
    seconds, cpu = time.perf_counter() - started, sum(api.cpu_times()[:2]) - cpu
    spans = len(bodies) * TRACES_A_REQUEST * SPANS_A_TRACE
    print(
        f"{media_type}: {spans / seconds:,.0f} spans a second; {spans / cpu:,.0f} a second of the API's CPU"
    )
    return spans / seconds


def main(requests: Annotated[int, typer.Option(min=1, help="Timed requests in each encoding.")] = 20) -> None:
    """Fails below 2,000 spans a second."""
    random, rates = Random(1), []
    with running_service() as service:
        for media_type, encode in (("application/x-protobuf", _as_protobuf), ("application/json", _as_json)):
            bodies = [
                encode([span for _ in range(TRACES_A_REQUEST) for span in _trace(random)])
                for _ in range(requests + 1)
            ]
            rates.append(_measure(service, media_type, bodies))
        runtime = service.client.get("/v1/agents/shop/runtime").json()
    stored, sent = runtime["learned"] + runtime["pending"]["live"], 2 * (requests + 1) * TRACES_A_REQUEST
    print(f"{stored:,} episodes of {sent:,} traces")
    if stored != sent or min(rates) < TARGET:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
