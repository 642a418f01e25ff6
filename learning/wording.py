"""Words a lesson from the sightings that support it, with placeholders for what its audience may not see."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from afterwit.learning.findings import Origin, Sighting
from afterwit.learning.paraphrases import is_backed
from afterwit.learning.patterns import columns
from afterwit.learning.statement import Token, spell
from afterwit.learning.tool_errors import advice

# With no user ids to tell people apart, a name must recur in this many different tasks to count as common.
_TASKS_TO_KEEP_A_NAME = 3
_MASKED = r"<(?:id|date|number|name|text)>"
_EMPTY_ASIDE = regex.compile(rf"\s*\((?:[^()\d\"'`]*{_MASKED})+[^()\d\"'`]*\)")
_FOUND_INSTEAD = regex.compile(r"\s*\((?:got|found|was|saw|actual|received)\b[^()]*\)", regex.IGNORECASE)
_MASKED_PHRASE = regex.compile(rf"{_MASKED}(?:[ ,-]+{_MASKED})+")


def lesson_text(group: Sequence[Sighting], *, private: bool) -> str | None:
    """None if the sightings do not yet support a lesson."""
    first = group[0].finding
    if private and first.origin in (Origin.correction, Origin.model):
        return first.text
    if first.origin is Origin.model:
        return _shareable_wording(group)
    text = _masked(group)
    if first.origin is not Origin.tool_error:
        return _EMPTY_ASIDE.sub("", _FOUND_INSTEAD.sub("", text)) or text
    fixed = [sighting for sighting in group if sighting.finding.fix]
    if len({sighting.episode_id for sighting in group}) < 2 or not fixed:
        return None
    fixes = [fix for sighting in fixed if (fix := sighting.finding.fix)]
    remedy = advice(fixes, settings_allowed=private or len({s.user_id or s.task_key for s in fixed}) > 1)
    warning = f'`{first.tool}` can fail with "{text.rstrip(".")}".'
    return f"{warning} What worked: {remedy}." if remedy else warning


def _shareable_wording(group: Sequence[Sighting]) -> str | None:
    """The first of a model's wordings that tells nothing of one user's run alone."""
    for sighting in group:
        if sighting.user_id is None:
            return _masked([sighting])
        others = [other.finding.statement for other in group if other.user_id != sighting.user_id]
        if is_backed(sighting.finding.statement, others):
            return sighting.finding.text
    return None


def _masked(group: Sequence[Sighting]) -> str:
    return _MASKED_PHRASE.sub("<text>", spell(_common_tokens(group)))


def _common_tokens(group: Sequence[Sighting]) -> Iterator[Token]:
    """The first statement, with a placeholder wherever the runs differ or show their own data."""
    users = len({sighting.user_id for sighting in group} - {None})
    tasks = len({sighting.task_key for sighting in group if sighting.user_id is None})
    findings = [sighting.finding for sighting in group]
    for token, column in zip(findings[0].statement, columns(findings), strict=True):
        present = [other for other in column if other]
        agreed = len(present) == len(column) and (
            not token.is_value or len({other.text.lower() for other in present}) == 1
        )
        is_common = users > 1 or (
            tasks >= _TASKS_TO_KEEP_A_NAME and token.kind != "id" and " " not in token.text
        )
        is_private = token.is_value and not is_common and all(other.own for other in present)
        if token.is_filler or (agreed and not is_private):
            yield token
        else:
            yield replace(token, text=f"<{token.kind if token.is_value else 'text'}>")
