"""Reduces a span to what a run needs of it, redacted."""

import re
from functools import cache
from hashlib import sha256
from typing import Any

from afterwit.learning.redaction import redact, redact_json
from afterwit.learning.traces.content import call_of, input_messages, output_messages
from afterwit.learning.traces.messages import Conversation, first, since_last_turn, text_of
from afterwit.learning.traces.spans import Attributes, Kind, SentSpan, Span
from afterwit.models import Message, Outcome, ToolCall, Verification
from afterwit.models.fields import clean_text

_KINDS = {
    **dict.fromkeys(("invoke_agent", "agent"), Kind.agent),
    **dict.fromkeys(("ai.generatetext", "ai.streamtext", "ai.generateobject", "ai.streamobject"), Kind.agent),
    **dict.fromkeys(("invoke_workflow", "workflow"), Kind.workflow),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "llm"), Kind.model),
    **dict.fromkeys(("execute_tool", "tool", "ai.toolcall"), Kind.tool),
    "chain": Kind.chain,
}
_OPERATION = (
    *("gen_ai.operation.name", "openinference.span.kind", "ai.operationId"),
    *("traceloop.span.kind", "llm.request.type"),
)
_CONVENTIONS = ("gen_ai.", "openinference.", "ai.", "traceloop.")
_OUR_PREFIXES = ("myelinate.", "ai.telemetry.metadata.afterwit.")
_CONTENT_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_AGENT_NAME = ("gen_ai.agent.name", "agent.name", "ai.telemetry.functionId")
_USER = (
    *("afterwit.user_id", "user.id", "enduser.id"),
    *("ai.telemetry.metadata.userId", "traceloop.association.properties.user_id"),
)
_SESSION = ("afterwit.session_id", "gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId")
_OF_THE_RUN = frozenset(
    {*_USER, *_SESSION, "afterwit.agent_id", "afterwit.recall_id", "afterwit.outcome"}
    | {"afterwit.verification.passed"}
)
_OF_THE_RESOURCE = frozenset(
    {*_OF_THE_RUN, *_AGENT_NAME, "afterwit.internal", "afterwit.verification.details"}
    | {"gen_ai.provider.name", "gen_ai.skill.name", "telemetry.sdk.name"}
)
_MAX_RESOURCE = 4000
_AGENT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:@/-]{0,127}")


class SpanReader:
    """For one request. Every model span of a turn repeats its messages, which are redacted only once."""

    def __init__(self, agent: str | None = None) -> None:
        self._agent = agent
        self._redact = cache(redact)
        self._redact_call = cache(_redacted_call)

    def read(self, sent: SentSpan) -> Span | None:
        """None for a span that has nothing to do with an agent."""
        own = _with_aliases(sent.attributes)
        kind = _kind(sent, own)
        if kind is None:
            return None
        attributes: Attributes = {}
        for name, fields in reversed(sent.events):
            if name in _CONTENT_EVENTS:
                attributes |= fields
        attributes |= _with_aliases(sent.resource) | own
        error = _error(sent, attributes)
        span = Span(
            id=sent.id,
            parent_id=sent.parent_id,
            kind=kind,
            start_ns=sent.start_ns,
            end_ns=sent.end_ns,
            agent_id=agent_id_for(text_of(attributes.get("afterwit.agent_id"))),
            implied_agent_id=agent_id_for(self._agent or _agent_name(kind, attributes)),
            user_id=_id(first(attributes, *_USER), 256),
            session_id=_id(first(attributes, *_SESSION), 256),
            recall_id=_id(attributes.get("afterwit.recall_id"), 64),
            skill=self._text(attributes.get("gen_ai.skill.name")),
            outcome=Outcome.__members__.get(str(attributes.get("afterwit.outcome")).lower()),
            verification=self._verification(attributes),
        )
        if kind is Kind.tool:
            span.calls = [self._call(call_of(sent, attributes, error))]
        elif kind is not Kind.context:
            framework = self._text(first(attributes, "gen_ai.provider.name", "telemetry.sdk.name"))
            span.framework, span.error = framework and framework[:64], self._text(error)
            self._add_conversation(span, sent, attributes)
        return span

    def _add_conversation(self, span: Span, sent: SentSpan, attributes: Attributes) -> None:
        conversation = Conversation()
        span.inputs = self._messages(
            since_last_turn(conversation.read(input_messages(sent, attributes), "user"))
        )
        # An inner step of a chain puts out documents and prompts, not an answer.
        if span.kind is not Kind.chain or sent.ends_trace:
            span.outputs = self._messages(conversation.read(output_messages(sent, attributes), "assistant"))
            span.calls = [self._call(call) for call in conversation.calls.values()]

    def _verification(self, attributes: Attributes) -> Verification | None:
        if (passed := attributes.get("afterwit.verification.passed")) is None:
            return None
        details = self._text(attributes.get("afterwit.verification.details"))
        return Verification(passed=_is_true(passed), details=details, source="otel")

    def _messages(self, messages: list[Message]) -> list[Message]:
        return [Message(role=message.role, content=self._redact(message.content)) for message in messages]

    def _call(self, call: ToolCall) -> ToolCall:
        return self._redact_call(call.model_dump_json())

    def _text(self, value: Any) -> str | None:
        return self._redact(clean_text(text)) if (text := text_of(value)) else None


def kept_of_resource(attributes: Attributes) -> Attributes:
    """What a resource says of a run. It must be little, since it is read again for each of its spans."""
    kept = {key: value for key, value in _with_aliases(attributes).items() if key in _OF_THE_RESOURCE}
    if sum(len(str(value)) for value in kept.values()) > _MAX_RESOURCE:
        raise ValueError(f"a resource's ids and names hold at most {_MAX_RESOURCE:,} characters")
    return kept


def is_internal(span: SentSpan) -> bool:
    """Afterwit's own spans: learning from them would make more of them."""
    return _is_true(span.resource.get("afterwit.internal"))


def agent_id_for(name: str | None) -> str | None:
    """A name that is no valid id gets one made from it, with a digest where more than case and spaces are lost."""
    name = (name or "").strip()
    if not name or _AGENT_ID.fullmatch(name):
        return name or None
    if _AGENT_ID.fullmatch(hyphenated := "-".join(name.lower().split())):
        return hyphenated
    readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:100] or "agent"
    return f"{readable}-{_digest(name)[:8]}"


def _kind(span: SentSpan, attributes: Attributes) -> Kind | None:
    for name in _OPERATION:
        if name in attributes:
            operation = str(attributes[name]).lower()
            if operation.endswith((".dogenerate", ".dostream")):
                return Kind.model
            if operation in _KINDS:
                return _KINDS[operation]
    if span.name.startswith("tool.execution"):
        return Kind.tool
    if "gen_ai.prompt.0.role" in attributes or any(name == "gen_ai.choice" for name, _ in span.events):
        return Kind.model
    is_of_use = any(key in _OF_THE_RUN or key.startswith(_CONVENTIONS) for key in attributes)
    return Kind.context if is_of_use else None


def _with_aliases(attributes: Attributes) -> Attributes:
    aliased = {
        f"afterwit.{key.removeprefix(prefix)}": value
        for key, value in attributes.items()
        if key.startswith(_OUR_PREFIXES)
        for prefix in _OUR_PREFIXES
        if key.startswith(prefix)
    }
    return aliased | attributes


def _agent_name(kind: Kind, attributes: Attributes) -> str | None:
    # On any other span these two name a step.
    of_agent = ("graph.node.id", "traceloop.entity.name") if kind is Kind.agent else ()
    return text_of(first(attributes, *_AGENT_NAME, *of_agent))


def _error(span: SentSpan, attributes: Attributes) -> str | None:
    error_type = first(attributes, "error.type")
    if span.error is None and error_type is None:
        return None
    raised = (first(fields, "exception.message") for name, fields in span.events if name == "exception")
    return text_of(span.error or next(raised, None) or error_type) or "error"


def _id(value: Any, max_length: int) -> str | None:
    """One that cannot be stored becomes its digest: dropping a user's id would share what their run teaches."""
    text = text_of(value)
    if not text:
        return None
    return text if len(text) <= max_length and clean_text(text) == text else _digest(text)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "yes")


def _redacted_call(call: str) -> ToolCall:
    return ToolCall.model_validate(redact_json(ToolCall.model_validate_json(call).model_dump()))
