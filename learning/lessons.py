"""Compares findings across runs: which say the same thing, how to word it, and who may be told."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher

import regex

from afterwit.learning.findings import Finding, Origin, digest
from afterwit.learning.paraphrases import is_backed, may_be_paraphrases
from afterwit.learning.statement import Statement, Token, spell
from afterwit.learning.tool_errors import advice
from afterwit.learning.words import STOP_WORDS, normalized
from afterwit.models import Section

MAX_SOURCES = 25
# A demanded value that is new in this many runs is the run's, not the rule's.
_ONE_OFF_VALUES = 5
# With no user ids to tell people apart, a name must recur in this many different tasks to count as common.
_TASKS_TO_KEEP_A_NAME = 3
_MASKED = r"<(?:id|date|number|name|text)>"
_EMPTY_ASIDE = regex.compile(rf"\s*\((?:[^()\d\"'`]*{_MASKED})+[^()\d\"'`]*\)")
_FOUND_INSTEAD = regex.compile(r"\s*\((?:got|found|was|saw|actual|received)\b[^()]*\)", regex.IGNORECASE)
_MASKED_PHRASE = regex.compile(rf"{_MASKED}(?:[ ,-]+{_MASKED})+")
_SECTIONS = {
    Origin.correction: Section.heuristics,
    Origin.verifier: Section.verification,
    Origin.tool_error: Section.pitfalls,
}


@dataclass(frozen=True)
class Sighting:
    """A finding, with the run that it came from."""

    finding: Finding
    episode_id: str
    user_id: str | None
    task_key: str
    at: datetime


@dataclass(frozen=True)
class Lesson:
    key: str
    """Tells it from the other lessons of its pattern, and outlasts changes of wording."""
    text: str
    section: Section
    user_id: str | None
    """The one user who may be told, or None for all."""
    episode_ids: tuple[str, ...]
    """Enough of its runs to derive it again: the newest, from as many users as there are."""
    at: datetime
    replaces: str | None = None
    """The id of a rule that it rewords."""


def same_pattern(a: Finding, b: Finding) -> bool:
    """Whether two findings differ only in what may vary from run to run."""
    if (a.origin, a.tool) != (b.origin, b.tool):
        return False
    if a.signature == b.signature:
        return True
    if a.origin is Origin.model:
        return may_be_paraphrases(a.statement, b.statement)
    if not _firm_keys(a) <= _keys(b) or not _firm_keys(b) <= _keys(a):
        return False
    common = 0
    for tag, a_start, a_end, b_start, b_end in _align(a.statement, b.statement).get_opcodes():
        if tag == "equal":
            common += sum(map(_is_content, a.statement[a_start:a_end]))
        elif not all(map(_may_vary, a.statement[a_start:a_end] + b.statement[b_start:b_end])):
            return False
    return common >= 2


def lessons_from(sightings: Sequence[Sighting]) -> list[Lesson]:
    """The lessons that one pattern's sightings, oldest first, support."""
    lessons = []
    for key, group in _variants(sightings).items():
        users = {sighting.user_id for sighting in group}
        shared = _word(group, private=False) if None in users or len(users) > 1 else None
        if shared:
            lessons.append(_lesson(key, shared, None, group))
        own: defaultdict[tuple[str, str], list[Sighting]] = defaultdict(list)
        for sighting in group:
            # A user's own words are never lost to a vaguer shared wording.
            verbatim = (
                normalized(sighting.finding.text) if sighting.finding.origin is Origin.correction else ""
            )
            if sighting.user_id and (not shared or (verbatim and verbatim != normalized(shared))):
                own[sighting.user_id, verbatim].append(sighting)
        for (user_id, _), theirs in own.items():
            if text := _word(theirs, private=True):
                lessons.append(_lesson(key, text, user_id, theirs))
    return lessons


def _lesson(key: str, text: str, user_id: str | None, group: Sequence[Sighting]) -> Lesson:
    telling = sorted(
        group, key=lambda sighting: (bool(sighting.finding.fix), sighting.episode_id), reverse=True
    )
    one_per_user = {sighting.user_id: sighting for sighting in reversed(telling)}
    sources = dict.fromkeys(sighting.episode_id for sighting in (*reversed(one_per_user.values()), *telling))
    proposal, latest = group[0].finding.proposal, max(sighting.at for sighting in group)
    section = proposal.section if proposal else _SECTIONS[group[0].finding.origin]
    replaces = proposal.replaces if proposal else None
    return Lesson(key, text, section, user_id, tuple(sources)[:MAX_SOURCES], latest, replaces)


def _variants(sightings: Sequence[Sighting]) -> dict[str, list[Sighting]]:
    """Splits by demanded values: "must cc Priya" and "must cc Marco" are two rules."""
    if not sightings:
        return {}
    if sightings[0].finding.origin is Origin.model:
        return {digest(): list(sightings)}
    slots = {
        position
        for position, column in enumerate(_columns(sightings))
        if all(token.is_value and token.demanded and not token.own for token in column if token)
        or _differs_within_a_run(column, sightings)
    }
    variants: defaultdict[str, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        aligned = _aligned_to(sightings[0].finding.statement, sighting.finding.statement)
        variants[digest(*(t.text.lower() for slot in sorted(slots) if (t := aligned[slot])))].append(sighting)
    one_offs = {group[0].episode_id for group in variants.values() if len(_runs(group)) == 1}
    if (
        sightings[0].finding.origin is not Origin.correction
        and len(one_offs) >= _ONE_OFF_VALUES
        and 2 * len(one_offs) > len(_runs(sightings))
    ):
        return {digest(): list(sightings)}
    return variants


def _differs_within_a_run(column: Sequence[Token | None], sightings: Sequence[Sighting]) -> bool:
    names = {
        (sighting.episode_id, token.text)
        for token, sighting in zip(column, sightings, strict=True)
        if token and token.kind in ("name", "text") and not (token.own or token.aside)
    }
    return len(names) > len({episode_id for episode_id, _ in names})


def _word(group: Sequence[Sighting], *, private: bool) -> str | None:
    first = group[0].finding
    if private and first.origin in (Origin.correction, Origin.model):
        return first.text
    if first.origin is Origin.model:
        return _shareable_wording(group)
    text = _MASKED_PHRASE.sub("<text>", spell(_common_tokens(group)))
    if first.origin is not Origin.tool_error:
        return _EMPTY_ASIDE.sub("", _FOUND_INSTEAD.sub("", text)) or text
    fixed = [sighting for sighting in group if sighting.finding.fix]
    if len(_runs(group)) < 2 or not fixed:
        return None
    fixes = [fix for sighting in fixed if (fix := sighting.finding.fix)]
    remedy = advice(fixes, settings_allowed=private or len({s.user_id or s.task_key for s in fixed}) > 1)
    warning = f'`{first.tool}` can fail with "{text.rstrip(".")}".'
    return f"{warning} What worked: {remedy}." if remedy else warning


def _shareable_wording(group: Sequence[Sighting]) -> str | None:
    """The first of a model's wordings that tells nothing of one user's run alone."""
    for sighting in group:
        if sighting.user_id is None:
            return _MASKED_PHRASE.sub("<text>", spell(_common_tokens([sighting])))
        others = [other.finding.statement for other in group if other.user_id != sighting.user_id]
        if is_backed(sighting.finding.statement, others):
            return sighting.finding.text
    return None


def _common_tokens(group: Sequence[Sighting]) -> Iterator[Token]:
    """The first statement, with a placeholder wherever the runs differ or show their own data."""
    users = len({sighting.user_id for sighting in group} - {None})
    tasks = len({sighting.task_key for sighting in group if sighting.user_id is None})
    for token, column in zip(group[0].finding.statement, _columns(group), strict=True):
        present = [other for other in column if other]
        agreed = len(present) == len(column) and (
            not token.is_value or len({other.text.lower() for other in present}) == 1
        )
        is_common = users > 1 or (
            tasks >= _TASKS_TO_KEEP_A_NAME and token.kind != "id" and " " not in token.text
        )
        is_private = token.is_value and not is_common and all(other.own for other in present)
        if token.kind == "mark" or (agreed and not is_private):
            yield token
        else:
            yield replace(token, text=f"<{token.kind if token.is_value else 'text'}>")


def _columns(group: Sequence[Sighting]) -> list[tuple[Token | None, ...]]:
    base = group[0].finding.statement
    return list(zip(*(_aligned_to(base, sighting.finding.statement) for sighting in group), strict=True))


def _aligned_to(base: Statement, other: Statement) -> list[Token | None]:
    if [token.key for token in base] == [token.key for token in other]:
        return list(other)
    aligned: list[Token | None] = [None] * len(base)
    for base_start, other_start, size in _align(base, other).get_matching_blocks():
        aligned[base_start : base_start + size] = other[other_start : other_start + size]
    return aligned


def _align(a: Statement, b: Statement) -> SequenceMatcher[str]:
    return SequenceMatcher(None, [token.key for token in a], [token.key for token in b], autojunk=False)


def _runs(group: Sequence[Sighting]) -> set[str]:
    return {sighting.episode_id for sighting in group}


def _keys(finding: Finding) -> set[str]:
    return {token.key for token in finding.statement}


def _firm_keys(finding: Finding) -> set[str]:
    return {token.key for token in finding.statement if not _may_vary(token)}


def _may_vary(token: Token) -> bool:
    if token.kind == "mark" or token.aside or token.text.lower() in ("a", "an", "the"):
        return True
    return not token.demanded and (token.is_value or token.own)


def _is_content(token: Token) -> bool:
    return token.kind == "word" and token.text.lower() not in STOP_WORDS
