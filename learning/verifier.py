"""Splits a failed verification's details into the rules that it states."""

import re
from itertools import pairwise

from afterwit.learning.statement import states_a_rule
from afterwit.learning.words import terms

_MAX_RULES = 50
_MAX_LINE = 1000

_MARKER = re.compile(r"(?:[-*•]|\d{1,3}[.)])\s+")
_PASSED = re.compile(
    r"^(?:[✓✔✅]|\[\s*(?:x|ok|pass(?:ed)?)\s*\]|(?:ok|pass(?:ed)?|skip(?:ped)?)\s*[:|–—-]|ok \d|(?-i:OK|PASS(?:ED)?)\b)"
    r"|(?:[:=–—-]|\.\.\.)\s*(?:ok|pass(?:ed)?)\W*$|\s(?:[✓✔✅]|(?-i:OK|PASS(?:ED)?))\W*$",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r"^(?:[✗✘❌×]\s*|\[\s*(?:fail(?:ed)?|error)?\s*\]\s*|not ok \d+[\s-]*|(?-i:FAIL(?:ED)?|ERROR|E)\s+(?![:|–—-])"
    r"|(?:fail(?:ed|ure)?|\w*error|violation|rule (?:broken|violated))\s*[:|–—-]\s*)+",
    re.IGNORECASE,
)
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
    rules: dict[str, None] = {}
    in_traceback = False
    for raw, following in pairwise([*details.splitlines(), ""]):
        in_traceback = raw.startswith("Traceback (") or (in_traceback and raw[:1].isspace())
        line = raw.strip()
        if in_traceback or len(line) > _MAX_LINE or _TRACE.match(line) or _is_heading(line, following):
            continue
        if marker := _MARKER.match(line):
            line = line[marker.end() :]
        if not _PASSED.search(line):
            rules |= dict.fromkeys(filter(_is_specific, _split(_FAILED.sub("", line))))
        if len(rules) >= _MAX_RULES:
            break
    return list(rules)


def _is_heading(line: str, following: str) -> bool:
    opens_list = bool(_MARKER.match(following.strip())) and not _MARKER.match(line)
    return line.endswith(":") or (bool(opens_list or _TALLY.search(line)) and not states_a_rule(line))


def _split(line: str) -> list[str]:
    parts = line.split("; ")
    return parts if all(map(_OBLIGATION.search, parts)) else [line]


def _is_specific(line: str) -> bool:
    content = {term for term in terms(line) if term not in _VERDICT_TERMS and not any(map(str.isdigit, term))}
    return len(content) >= (1 if states_a_rule(line) else 2)
