"""Reads requests to the scripted model, and rejects those that the real APIs reject."""

import json
import re
from dataclasses import dataclass

MESSAGES_VERSION = "2026-10-21"
MESSAGES_FIELDS = {
    *("model", "max_tokens", "messages", "system", "output_config", "cache_control", "metadata", "stream"),
    *("stop_sequences", "thinking", "tools", "tool_choice", "service_tier", "inference_geo", "speed"),
}
EFFORTS = {None, "low", "medium", "high", "xhigh", "max"}
CLAUDE_KEYWORDS = {
    *("type", "title", "description", "enum", "const", "default", "format", "pattern", "anyOf", "allOf"),
    *("$ref", "$defs", "properties", "required", "additionalProperties", "items", "minItems"),
}
OPENAI_KEYWORDS = CLAUDE_KEYWORDS - {"default", "allOf"} | {
    *("maxItems", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}


class InvalidRequestError(Exception):
    pass


@dataclass
class ModelRequest:
    api: str
    headers: dict
    body: dict
    system: str
    user: str
    schema: dict | None
    max_tokens: int
    asks_for_caching: bool
    # Counted when a reply is sent. The input includes what was cached.
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def model(self):
        return self.body["model"]

    @property
    def schema_title(self):
        """The name of the reply's class."""
        return self.schema.get("title") if self.schema else None

    @property
    def is_probe(self):
        return self.schema is None and self.max_tokens <= 16


def require(condition, problem):
    if not condition:
        raise InvalidRequestError(problem)


def read_messages_request(headers, body):
    require(headers.get("authorization", "").startswith("Bearer "), "no bearer key")
    require("x-api-key" not in headers, "a second credential")
    require(headers.get("anthropic-version") == MESSAGES_VERSION, "wrong anthropic-version")
    require(body.keys() <= MESSAGES_FIELDS, f"unknown fields: {body.keys() - MESSAGES_FIELDS}")
    require(body.get("model"), "no model")
    require(type(body.get("max_tokens")) is int and 0 <= body["max_tokens"] <= 128_000, "bad max_tokens")
    require(body.get("thinking", {}).get("type") in (None, "adaptive"), "thinking budgeted or disabled")
    require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "forced tool_choice")
    turns = body.get("messages")
    require(turns and all(turn["role"] in ("user", "assistant") for turn in turns), "bad messages")
    require(turns[-1]["role"] == "user", "assistant prefill")

    system = _blocks(body.get("system", []))
    blocks = system + [block for turn in turns for block in _blocks(turn["content"])]
    require(all(block["text"].strip() for block in blocks), "an empty text block")
    marks = [holder["cache_control"] for holder in (body, *blocks) if holder.get("cache_control")]
    require(len(marks) <= 4 and all(mark["type"] == "ephemeral" for mark in marks), "bad cache_control")

    output = body.get("output_config", {})
    require(output.keys() <= {"effort", "format"} and output.get("effort") in EFFORTS, "bad output_config")
    schema = None
    if "format" in output:
        require(output["format"].keys() == {"type", "schema"}, "bad format")
        require(output["format"]["type"] == "json_schema", "bad format type")
        schema = output["format"]["schema"]
        _check_claude_schema(schema)
    user = _text(turns[-1]["content"])
    return ModelRequest(
        "messages", headers, body, _text(system), user, schema, body["max_tokens"], bool(marks)
    )


def read_chat_request(headers, body):
    require(body.get("model"), "no model")
    limits = [body[name] for name in ("max_tokens", "max_completion_tokens") if name in body]
    require(len(limits) == 1 and type(limits[0]) is int and limits[0] > 0, "bad token limit")
    turns = {turn["role"]: _text(turn["content"]) for turn in body.get("messages", [])}
    require("user" in turns and turns.keys() <= {"system", "user", "assistant"}, "bad messages")
    system = turns.get("system", "")
    match body.get("response_format"):
        case None:
            schema = None
        case {"type": "json_object"}:
            require("json" in "".join(turns.values()).lower(), "json_object needs the word JSON in a message")
            schema = json.loads(system.rpartition("\n")[2])
        case {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}:
            require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), "bad schema name")
            _check_openai_schema(schema)
        case _:
            raise InvalidRequestError("bad response_format")
    return ModelRequest(
        "chat", headers, body, system, turns["user"], schema, limits[0], asks_for_caching=True
    )


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content):
    return "".join(block["text"] for block in _blocks(content))


def _check_claude_schema(schema):
    optional = unions = 0
    for node in _checked_nodes(schema, schema, CLAUDE_KEYWORDS):
        require(node.get("minItems", 0) <= 1, "minItems above 1")
        properties = node.get("properties", {})
        optional += len(properties.keys() - set(node.get("required", [])))
        unions += sum(
            "anyOf" in value or isinstance(value.get("type"), list) for value in properties.values()
        )
    require(optional <= 24, "more than 24 optional properties")
    require(unions <= 16, "more than 16 union-typed properties")


def _check_openai_schema(schema):
    require(schema.get("type") == "object", "the root is not an object")
    for node in _checked_nodes(schema, schema, OPENAI_KEYWORDS):
        require(node.get("properties", {}).keys() == set(node.get("required", [])), "an optional property")
        require("$ref" not in node or len(node) == 1, "keywords beside $ref")


def _checked_nodes(node, root, keywords, followed=()):
    require(node.keys() <= keywords, f"unsupported keywords: {node.keys() - keywords}")
    require(node.keys() & {"type", "anyOf", "allOf", "enum", "const", "$ref"}, "a schema with no type")
    require(node.get("type") != "object" or node.get("additionalProperties") is False, "an open object")
    yield node
    children = [*node.get("properties", {}).values(), *node.get("anyOf", []), *node.get("allOf", [])]
    if "items" in node:
        children.append(node["items"])
    if reference := node.get("$ref"):
        require(reference not in followed, "a recursive schema")
        followed = (*followed, reference)
        children.append(root["$defs"][reference.removeprefix("#/$defs/")])
    for child in children:
        yield from _checked_nodes(child, root, keywords, followed)
