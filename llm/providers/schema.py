from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

# Some server rejects each of the other keywords. Local validation still enforces them.
_PORTABLE = frozenset(
    {
        "type",
        "description",
        "enum",
        "const",
        "minimum",
        "maximum",
        "minItems",
        "maxItems",
        "minLength",
        "maxLength",
    }
)
_PORTABLE_FORMATS = ("date", "date-time", "time", "uuid")
# From this bound up, llama.cpp cannot build its grammar and answers with no schema at all.
_UNENFORCEABLE_BOUND = 2000


def strict_schema(reply_type: type[BaseModel]) -> Schema:
    """The type's JSON schema with no references, every property required and no other allowed."""
    root = reply_type.model_json_schema()

    def strict(node: Schema) -> Schema:
        if "$ref" in node:
            node = root["$defs"][node["$ref"].removeprefix("#/$defs/")] | node
        schema = {keyword: value for keyword, value in node.items() if keyword in _PORTABLE}
        for bound in ("maxLength", "maxItems"):
            if schema.get(bound, 0) >= _UNENFORCEABLE_BOUND:
                schema["description"] = (
                    f"{schema.get('description', '')} ({bound}: {schema.pop(bound)})".lstrip()
                )
        if node.get("format") in _PORTABLE_FORMATS:
            schema["format"] = node["format"]
        if variants := node.get("anyOf") or node.get("oneOf"):
            schema["anyOf"] = [strict(variant) for variant in variants]
        if "items" in node:
            schema["items"] = strict(node["items"])
        if node.get("type") == "object":
            if "properties" not in node:
                raise TypeError(f"{reply_type.__name__} holds a dict, which a model could only leave empty")
            properties = {name: strict(value) for name, value in node["properties"].items()}
            schema |= {"properties": properties, "required": list(properties), "additionalProperties": False}
        return schema

    return {"title": reply_type.__name__, **strict(root)}
