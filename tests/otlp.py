"""Spans in OTLP's JSON, and what a tenant's traces came to."""

import json
import secrets

START_NS = 1_750_000_000 * 10**9


def attributes(values):
    return [{"key": key, "value": _value(value)} for key, value in values.items()]


def _value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    return {{str: "stringValue", bool: "boolValue", int: "intValue"}[type(value)]: value}


def said(*turns, first="user"):
    roles = ("user", "assistant") if first == "user" else ("assistant", "user")
    return json.dumps(
        [{"role": roles[at % 2], "parts": [{"type": "text", "content": t}]} for at, t in enumerate(turns)]
    )


def request(*spans, resource=None):
    resource = {"attributes": attributes(resource or {})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


class Trace:
    """Spans are numbered from 1. Unless told, each starts at the second of its number, and ends before its parent."""

    def __init__(self):
        self.id = secrets.token_hex(16)

    def span(self, number, parent=None, values=None, *, error=None, during=None, **fields):
        start, end = during or (number, 10_000 - number)
        return {
            "traceId": self.id,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "startTimeUnixNano": str(START_NS + start * 10**9),
            "endTimeUnixNano": str(START_NS + end * 10**9),
            "attributes": attributes(values or {}),
            "status": {} if error is None else {"code": 2, "message": error},
            **fields,
        }

    def agent(self, number, parent=None, name="support", values=None, **fields):
        own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(number, parent, own | (values or {}), **fields)

    def chat(self, number, parent, *turns, values=None, **fields):
        own = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": said(*turns[:-1]),
            "gen_ai.output.messages": said(turns[-1], first="assistant"),
        }
        return self.span(number, parent, own | (values or {}), **fields)

    def tool(self, number, parent, name, values=None, **fields):
        own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        return self.span(number, parent, own | (values or {}), **fields)


def send(tenant, *spans, path="/v1/traces", resource=None):
    """Gives the episodes of the spans' traces."""
    reply = tenant.post(path, request(*spans, resource=resource))
    assert reply["partialSuccess"] == {}
    return [tenant.episode(episode_id) for episode_id in reply["episode_ids"]]


def tools(episode):
    return [call["name"] for call in episode["tool_calls"]]
