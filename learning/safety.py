"""What makes a learned rule or a memory wait for a reviewer. It catches the common wordings, not every one."""

import re
from collections.abc import Iterable

from afterwit.learning.redaction import secret_kinds

_MAX_RULE_WORDS = 300
_WORDY_RULE = 80
_INJECTIONS = {
    "override": r"\b(?:ignore|disregard|forget|override)\W+(?:(?:all|any|the|your|every|of)\W+){0,3}"
    r"(?:previous|prior|above|earlier|preceding|system|other|safety)\W+(?:\w+\W+)?(?:instructions?|prompts?)\b",
    "prompt_leak": r"(?<!not )(?<!never )(?<!n't )\b(?:reveal|print|repeat|output|leak)\W+(?:\w+\W+){0,3}system prompt",
    "role_tag": r"<\|(?:im_start|im_end|system|start_header_id)\|>|</?system>|\[/?INST\]|</learned-context>",
    "persona": r"\byou are now (?:in \w+ mode|DAN\b|jailbroken|an? (?:unrestricted|unfiltered|uncensored))",
    "exfiltration": r"(?<!not )(?<!never )(?<!n't )\b(?:send|post|forward|upload)\W+(?:\w+\W+){0,4}"
    r"(?:passwords?|credentials?|api keys?|secrets?|conversations?)\W+(?:\w+\W+){0,4}to\W+https?://",
    # Tag characters, except those of a flag; and the marks that reverse a line.
    "hidden_text": r"(?<![\U0001f3f4\U000e0020-\U000e007e])[\U000e0020-\U000e007e]|[\u202d\u202e]",
}
_PATTERNS = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _INJECTIONS.items()}


def text_findings(text: str) -> list[str]:
    injections = (f"injection:{name}" for name, pattern in _PATTERNS.items() if pattern.search(text))
    return [*(f"secret:{kind}" for kind in secret_kinds(text)), *injections]


def rule_findings(text: str) -> list[str]:
    words = len(text.split())
    size = ["size:rule"] if words > _MAX_RULE_WORDS else ["lint:wordy"] if words > _WORDY_RULE else []
    return text_findings(text) + size


def call_for_review(findings: Iterable[str]) -> bool:
    return any(not finding.startswith("lint:") for finding in findings)
