import json

import pytest

from afterwit.runtime.importing import otlp
from afterwit.runtime.importing.kinds import kind_of
from tests.runtime.importing.support import json_lines, source_of

RESOURCE, SCOPE = {"attributes": [{"key": "service.name"}]}, {"name": "ai"}
SPANS = [{"spanId": "01"}, {"spanId": "02"}]


def request(*spans):
    return {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [{"scope": SCOPE, "spans": list(spans)}]}]}


TEMPO = {
    "instrumentationLibrarySpans": [{"instrumentationLibrary": SCOPE, "spans": SPANS}],
    "resource": RESOURCE,
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(request(*SPANS)),
        json.dumps(request(*SPANS), indent=2),
        json.dumps([request(span) for span in SPANS]),
        json_lines({"resourceLogs": []}, *map(request, SPANS)),
        json.dumps({"batches": [TEMPO]}, indent=2),
    ],
    ids=["one line", "indented", "array", "collector's lines", "tempo"],
)
def test_every_layout_gives_each_span_with_its_scope_and_resource(text):
    source = source_of(text)
    assert kind_of(source) == "otlp"
    sent = [span.resource_spans for span in otlp.read(source)]
    assert sent == [request(span)["resourceSpans"][0] for span in SPANS]
