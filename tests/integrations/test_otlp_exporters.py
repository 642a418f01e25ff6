import json

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.trace import StatusCode

from tests.api.support import episode_count
from tests.otlp import said

AGENT = {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": "Support Agent",
    "gen_ai.conversation.id": "chat-1",
    "gen_ai.input.messages": said("Refund order 7."),
    "user.id": "ann",
}
TOOL = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "refund",
    "gen_ai.tool.call.arguments": '{"order": 7}',
}
JAVASCRIPT = """
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { TracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace";

const processor = new SimpleSpanProcessor({ exporter: new OTLPTraceExporter() });
const provider = new TracerProvider({ spanProcessors: [processor] });
const tracer = provider.getTracer("test");
const agent = tracer.startSpan("agent", { attributes: JSON.parse(process.env.AGENT) });
const tool = tracer.startSpan("tool", { attributes: JSON.parse(process.env.TOOL) }, trace.setSpan(ROOT_CONTEXT, agent));
tool.setStatus({ code: SpanStatusCode.ERROR, message: "Declined" }).end();
agent.end();
await provider.shutdown();
"""


def settings_for(server, tenant):
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{tenant.key}",
    }


def assert_one_whole_episode(tenant):
    latest = tenant.get("/v1/episodes/latest", session_id="chat-1", agent_id="support-agent")
    episode = tenant.episode(latest["episode_id"])
    assert (episode["user_id"], episode["task"]) == ("ann", "Refund order 7.")
    assert episode["tool_calls"] == [
        {"name": "refund", "arguments": {"order": 7}, "result": None, "error": "Declined"}
    ]
    assert episode_count(tenant, "support-agent") == 1


@pytest.mark.parametrize(
    ("processor", "compression"),
    [(SimpleSpanProcessor, Compression.NoCompression), (BatchSpanProcessor, Compression.Gzip)],
)
def test_the_python_exporter_records_a_run(server, tenant, monkeypatch, processor, compression):
    for name, value in settings_for(server, tenant).items():
        monkeypatch.setenv(name, value)
    provider = TracerProvider()
    provider.add_span_processor(processor(OTLPSpanExporter(compression=compression)))
    tracer = provider.get_tracer("test")
    with (
        tracer.start_as_current_span("POST /chat"),
        tracer.start_as_current_span("agent", attributes=AGENT),
        tracer.start_as_current_span("tool", attributes=TOOL) as tool,
    ):
        tool.set_status(StatusCode.ERROR, "Declined")
    provider.shutdown()
    assert_one_whole_episode(tenant)


@pytest.mark.full
def test_the_javascript_exporter_records_a_run(server, tenant, node, tmp_path):
    packages = ("api@1.10.0", "sdk-trace@3.1.2", "exporter-trace-otlp-http@0.302.0")
    (tmp_path / "package.json").write_text("{}")
    (tmp_path / "agent.mjs").write_text(JAVASCRIPT)
    node.run("npm", "install", "--ignore-scripts", *(f"@opentelemetry/{p}" for p in packages), cwd=tmp_path)
    spans = {"AGENT": json.dumps(AGENT), "TOOL": json.dumps(TOOL)}
    node.run("node", "agent.mjs", cwd=tmp_path, **spans, **settings_for(server, tenant))
    assert_one_whole_episode(tenant)
