from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.agent_model import listening
from tests.server import serving


def test_requests_and_workflows_are_traced_as_internal_without_users_text_or_ids(tmp_path):
    exports = []

    def collect(_path, body):
        exports.append(ExportTraceServiceRequest.FromString(body))
        return 200, "application/x-protobuf", ""

    with listening(collect) as url, serving(tmp_path / "home", OTEL_EXPORTER_OTLP_ENDPOINT=url) as server:
        tenant = server.new_tenant()
        tenant.record_failure("Feed the quokka", "The quokka eats leaves.", "user-quokka", "agent-quokka")
        tenant.memories(agent_id="agent-quokka", user_id="user-quokka")
        tenant.learn("agent-quokka")
        tenant.http.post("/v1/traces", json={})

    groups = [group for export in exports for group in export.resource_spans]
    names = {span.name for group in groups for scope in group.scope_spans for span in scope.spans}
    assert {"POST /v1/episodes", "GET /v1/agents/{agent_id}/runtime"} <= names
    assert {"RunWorkflow", "RunActivity"} <= {name.partition(":")[0] for name in names}
    assert not [name for name in names if "/traces" in name]
    assert all(
        any(each.key == "afterwit.internal" and each.value.bool_value for each in group.resource.attributes)
        for group in groups
    )
    assert "quokka" not in str(exports)
    assert tenant.id not in str(exports)
