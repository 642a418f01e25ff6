"""Takes a checker's report apart into its complaints, whether it is JSON, a table, a list or prose."""

import re
from collections.abc import Iterator
from typing import Any

import regex

from afterwit.learning.run import as_json

_MAX_REPORT = 200_000
_MARKER = re.compile(r"^(?:[-*•]|\d{1,3}[.)]|\(\d{1,3}\))\s+")
_PASSED = re.compile(
    r"^(?:[✓✔✅]|\[\s*(?:x|ok|pass(?:ed)?)\s*\]|(?:ok|pass(?:ed)?|skip(?:ped)?)\s*[:|–—-]|ok \d|(?-i:OK|PASS(?:ED)?)\b)"
    r"|(?:[:=–—-]|\.\.\.)\s*(?:ok|pass(?:ed)?)\W*$|\s(?:[✓✔✅]|(?-i:OK|PASS(?:ED)?))\W*$",
    re.IGNORECASE,
)
_FAILED = re.compile(
    r"^(?:[✗✘❌×]\s*|\[\s*(?:fail(?:ed)?|error)?\s*\]\s*|not ok \d+[\s-]*|"
    r"(?-i:FAIL(?:ED)?|ERROR|E|DENY|DENIED|WARN(?:ING)?|VIOLATION)\s+(?![:|–—-])"
    r"|(?:fail(?:ed|ure)?|\w{0,40}error|violation|rule (?:broken|violated))\s*[:|–—-]\s*)+",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\[?[A-Za-z]")
_PASS_WORDS = frozenset({"ok", "pass", "passed", "met", "success", "skipped", "✓", "✔", "✅"})
_STATUS_KEYS = frozenset({"ok", "pass", "passed", "met", "success", "valid"})
_TRACE = re.compile(r'Traceback \(|File ".*", line \d|at:? \S+(?: ?\(.*\))?$|[-=_*^~]{3}|#+ ')
_TABLE_RULE = re.compile(r"[|:\s]*-{3}[-|:\s]*")
# A sentence that opens with a pronoun belongs to the one before it.
_NEXT_SENTENCE = regex.compile(
    r"(?<=[.!?])(?<!\b(?:Dr|Mrs?|Ms|\w\.\w)\.)\s+(?=[A-Z0-9])(?!(?:It|They|That|This|Each) )"
)
OBLIGATION = re.compile(
    r"\b(?:must|should|never|always|missing|requires?d?|needs?|exceeds?)\b", re.IGNORECASE
)
_FAULT = re.compile(
    r"\b(?:no|not|nobody|nothing|\w+n['’]t|cannot|too|but|only|without|instead|lacks?|forgot|ha(?:s|ve) to"
    r"|at (?:most|least)|limit|maximum|minimum|go(?:es)? (?:in|on|to)|belongs?|expected|wrong)\b"
    r"|^(?:please )?(?:add|ask|attach|avoid|call|check|cite|give|include|keep|list|make|put|say|send|show|start"
    r"|state|tell|use|write)\b",
    re.IGNORECASE,
)
_ABOUT_THE_CHECK = re.compile(
    r"\b(?:not pass|passed|failed|rejected|verdict|resubmit|try again|checks|exit \w+|(?:done|finished) in)\b",
    re.IGNORECASE,
)
_PYTEST_ERROR = re.compile(r"^E {3,}(.*)", re.MULTILINE)
_PYTEST_VALUES = re.compile(r"(?:AssertionError: )?assert |[-+?] |Use -v|(?:At index|Full diff|Omitting)\b")


def complaints(report: str) -> Iterator[str]:
    """Leaves out passing checks, stack frames, and the lines that only frame a list."""
    if isinstance(parsed := as_json(report), dict | list):
        return _from_json(parsed)
    report = report[:_MAX_REPORT]
    if errors := _PYTEST_ERROR.findall(report):
        report = "\n".join(error for error in errors if not _PYTEST_VALUES.match(error))
    return _from_lines(list(_outside_tracebacks(report)))


def _from_json(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        if len(value.split()) > 1:
            yield from _from_lines(value.splitlines())
    elif isinstance(value, dict | list) and depth < 8 and not _has_passed(value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _from_json(item, depth + 1)


def _has_passed(check: dict[str, Any] | list[Any]) -> bool:
    return isinstance(check, dict) and any(
        (key in _STATUS_KEYS and value is True)
        or (key in ("status", "result") and str(value).lower() in _PASS_WORDS)
        for key, value in check.items()
    )


def _from_lines(lines: list[str]) -> Iterator[str]:
    items = [_item(line, following) for line, following in zip(lines, [*lines[1:], ""], strict=False)]
    marked = [at for at, line in enumerate(lines) if items[at] != line.lstrip() or _PASSED.search(line)]
    listed = marked or [at for at, line in enumerate(lines) if line[:1].isspace()]
    has_bullets = any(not _LABEL.match(lines[at].lstrip()) for at in marked)
    for at, item in enumerate(items):
        if not item or item.endswith(":") or _PASSED.search(item) or _TRACE.match(item):
            continue
        if listed and not listed[0] <= at <= listed[-1]:
            # Lines after an "ERROR:" carry it on, while a line before it or after bullets stands apart.
            apart = bool(marked) and (at < marked[0] or has_bullets)
            if _is_frame(item, apart=apart):
                continue
        yield from [item] if item != lines[at].lstrip() else _from_prose(item)


def _is_frame(line: str, *, apart: bool) -> bool:
    """Whether a line before or after a list is only its header or footer."""
    if OBLIGATION.search(line):
        return False
    return bool(_ABOUT_THE_CHECK.search(line)) or (apart and not _FAULT.search(line))


def _from_prose(line: str) -> list[str]:
    """Of a paragraph, the sentences that find fault; all of it if none plainly does."""
    sentences = _NEXT_SENTENCE.split(line)
    faults = [each for each in sentences if OBLIGATION.search(each) or _FAULT.search(each)]
    return faults if faults and len(sentences) > 2 else [line]


def _item(line: str, following: str) -> str:
    """The line without its bullet, number or failure mark. Of a table's row, the cell that says most."""
    if line.lstrip().startswith("|"):
        cells = [cell.strip(" *`") for cell in line.split("|")]
        is_heading = _TABLE_RULE.fullmatch(following) or _TABLE_RULE.fullmatch(line)
        return "" if is_heading or any(cell.lower() in _PASS_WORDS for cell in cells) else max(cells, key=len)
    return _FAILED.sub("", _MARKER.sub("", line.lstrip()))


def _outside_tracebacks(report: str) -> Iterator[str]:
    in_traceback = False
    for line in report.splitlines():
        in_traceback = line.startswith("Traceback (") or (in_traceback and line[:1].isspace())
        if not in_traceback and line.strip():
            yield line.rstrip()
