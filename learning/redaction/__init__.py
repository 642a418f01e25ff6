"""Takes personal data and secrets out of text, in time that is linear in its length."""

import re
from typing import Any, TypeVar, cast

from afterwit.learning.redaction.detection import Detection, scannable
from afterwit.learning.redaction.formats import find_formats
from afterwit.learning.redaction.named import SecretName, find_named_secrets, secret_name
from afterwit.learning.redaction.personal import PERSONAL_KINDS, find_personal_data
from afterwit.learning.redaction.placed import find_placed_secrets, is_code

__all__ = ["found_in", "redact", "redact_json", "secret_kinds"]

T = TypeVar("T")

_PLAIN_WORD = re.compile(r"[A-Za-z_]{0,17}+|[A-Za-z0-9_-]{0,8}+")
"""Most keys and many values of a JSON object, and too plain to hold anything."""
_MAX_PASSES = 4
_AFTER_JSON_KEY = re.compile(r'(?P<quote>\\*"): ?\Z')
_NUMBER_KEY = re.compile("card|phone|mobile|ssn", re.IGNORECASE)
_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "array", "object")


def redact(text: str) -> str:
    """Replace personal data with `[EMAIL]`, `[CARD]` and so on, and secrets with `[REDACTED <type>]`."""
    return _redact(text, label="")


def redact_json(value: T) -> T:
    """Redact every string and key of a JSON value, and whatever is stored under a secret's name."""
    return cast(T, _redact_value(value, key="", secret=None))


def found_in(text: str) -> list[Detection]:
    """What `redact` would replace, in order."""
    return _find(text, label="")


def secret_kinds(text: str) -> list[str]:
    """The types of the secrets in the text, sorted."""
    return sorted({detection.kind for detection in found_in(text)} - PERSONAL_KINDS)


def _redact(text: str, label: str) -> str:
    # A replacement can uncover what touched it. The cap stops a crafted chain from taking quadratic time.
    for _ in range(_MAX_PASSES):
        if not (detections := _find(text, label)):
            break
        pieces, position = [], 0
        for detection in detections:
            quote = _quote_for_json_number(text, detection)
            pieces += [text[position : detection.start], quote, _placeholder(detection.kind), quote]
            position = detection.end
        text = "".join(pieces) + text[position:]
    return text


def _find(text: str, label: str) -> list[Detection]:
    """Detections in order. Those that overlap are joined, under the kind of the first."""
    if _PLAIN_WORD.fullmatch(text):
        return []
    view = scannable(text)
    found = [
        *find_formats(view),
        *find_placed_secrets(view),
        *find_named_secrets(view),
        *find_personal_data(view, label),
    ]
    joined: list[Detection] = []
    for detection in sorted(found, key=lambda detection: detection.start):
        if joined and detection.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, detection.end))
        else:
            joined.append(detection)
    return joined


def _placeholder(kind: str) -> str:
    return f"[{kind}]" if kind in PERSONAL_KINDS else f"[REDACTED {kind}]"


def _quote_for_json_number(text: str, detection: Detection) -> str:
    """The quote that keeps JSON valid when a placeholder takes a number's place in it."""
    if not text[detection.start : detection.end].isdigit():
        return ""
    key = _AFTER_JSON_KEY.search(text, max(0, detection.start - 10), detection.start)
    return key["quote"] if key else ""


def _redact_value(value: Any, key: str, secret: SecretName | None) -> Any:
    match value:
        case str() | int() if secret and secret.hides(str(value)):
            return _placeholder(secret.kind)
        case str() | int() if is_code(key, str(value)):
            return _placeholder("code")
        case str():
            return _redact(value, label=key)
        case int() if _NUMBER_KEY.search(key):
            redacted = _redact(str(value), label=key)
            return value if redacted == str(value) else redacted
        case list():
            return [_redact_value(item, key, secret) for item in value]
        case tuple():
            return tuple(_redact_value(item, key, secret) for item in value)
        case dict():
            return _redact_object(value, None if value.get("type") in _SCHEMA_TYPES else secret)
    return value


def _redact_object(entries: dict[Any, Any], secret: SecretName | None) -> dict[Any, Any]:
    redacted = {}
    repeats: dict[str, int] = {}
    for key, value in entries.items():
        # In {"name": "DB_PASSWORD", "value": ...}, the value's real name is in the entry beside it.
        name = str(entries.get("name") or entries.get("key") or key) if key == "value" else str(key)
        new_key = plain = redact(key) if isinstance(key, str) else key
        while new_key != key and (new_key in entries or new_key in redacted):
            repeats[plain] = repeats.get(plain, 1) + 1
            new_key = f"{plain} ({repeats[plain]})"
        redacted[new_key] = _redact_value(value, name, secret_name(name) or secret)
    return redacted
