"""Splits a failed verification's details into the rules that it states."""

import re
from collections.abc import Iterator

from afterwit.learning.statement import states_a_rule
from afterwit.learning.words import terms

_MAX_RULES = 50
_MAX_LINE = 1000

_MARKER = re.compile(r"^(?:[-*•]|\d{1,3}[.)])\s+")
_PASSED = re.compile(
    r"^(?:[✓✔✅]|\[\s*(?:x|ok|pass(?:ed)?)\s*\]|(?:ok|pass(?:ed)?|skip(?:ped)?)\s*[:|–—-]|ok \d|(?-i:OK|PASS(?:ED)?)\b)"
    r"|(?:[:=–—-]|\.\.\.)\s*(?:ok|pass(?:ed)?)\W*$|\s(?:[✓✔✅]|(?-i:OK|PASS(?:ED)?))\W*$",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r"^(?:[✗✘❌×]\s*|\[\s*(?:fail(?:ed)?|error)?\s*\]\s*|not ok \d+[\s-]*|"
    r"(?-i:FAIL(?:ED)?|ERROR|E|DENY|DENIED|WARN(?:ING)?|VIOLATION)\s+(?![:|–—-])"
    r"|(?:fail(?:ed|ure)?|\w*error|violation|rule (?:broken|violated))\s*[:|–—-]\s*)+",
    re.IGNORECASE,
)
# "Order 4411: " or "[ticket T-88] " says where the rule was broken, which is no part of the rule.
_REFERENCE = re.compile(r"^(?:\[(?:\w+ ){0,2}\S*\d\S*\]:?|(?:(?:\w+ ){1,2}\S*\d|\S*\d\d)\S*:) +")
_TRACE = re.compile(r'Traceback \(|File ".*", line \d|at \S+ ?\(.*:\d+.*\)$|[-=_*^~]{3}')
_TALLY = re.compile(
    r"\b\d+ (?:checks?|tests?|rules?|violations?|errors?|issues?|problems?)\W*(?:failed|found|broken|$)"
)
_OBLIGATION = re.compile(
    r"\b(?:must|should|never|always|missing|requires?d?|needs?|exceeds?)\b", re.IGNORECASE
)
_VERDICT_TERMS = frozenset(
    terms(
        "actual answer assertion bad check correct error expected fail failed failure false found got incorrect"
        " invalid issue match mismatch output pass passed problem rejected response result right rule run score"
        " task test total true unsuccessful verification violation wrong"
    )
)


def stated_rules(details: str) -> list[str]:
    """Each line that says what was wrong; not headings, passing checks, stack frames or bare verdicts."""
    lines = [(_without_marker(line), line) for line in _outside_tracebacks(details)]
    is_list = any(text != line for text, line in lines)
    rules: dict[str, None] = {}
    for text, line in lines:
        frames_the_list = (is_list and text == line) or _TALLY.search(text)
        if text.endswith(":") or _PASSED.search(text) or (frames_the_list and not _OBLIGATION.search(text)):
            continue
        rules |= dict.fromkeys(filter(_is_specific, _split(_REFERENCE.sub("", text))))
        if len(rules) >= _MAX_RULES:
            break
    return list(rules)


def _outside_tracebacks(details: str) -> Iterator[str]:
    in_traceback = False
    for line in details.splitlines():
        in_traceback = line.startswith("Traceback (") or (in_traceback and line[:1].isspace())
        if not in_traceback and 0 < len(line.strip()) <= _MAX_LINE and not _TRACE.match(line.strip()):
            yield line.rstrip()


def _without_marker(line: str) -> str:
    return _FAILED.sub("", _MARKER.sub("", line.lstrip()))


def _split(line: str) -> list[str]:
    parts = line.split("; ")
    return parts if all(map(_OBLIGATION.search, parts)) else [line]


def _is_specific(line: str) -> bool:
    content = {term for term in terms(line) if term not in _VERDICT_TERMS and not any(map(str.isdigit, term))}
    return len(content) >= (1 if states_a_rule(line) else 2)
