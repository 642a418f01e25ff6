"""Turns one pattern's sightings into lessons, and decides who may be told each."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from afterwit.learning.digests import digest
from afterwit.learning.findings import Origin, Sighting
from afterwit.learning.patterns import Column, columns
from afterwit.learning.wording import lesson_text
from afterwit.models import MemoryKind, Section

MAX_SOURCES = 25
# A demanded value that is new in this many runs is the run's, not the rule's.
_ONE_OFF_VALUES = 5
_NEWEST = "(the newest correction: it holds where they disagree)"
_OLDER = "(an older correction)"
_SECTIONS = {
    Origin.correction: Section.heuristics,
    Origin.verifier: Section.verification,
    Origin.tool_error: Section.pitfalls,
}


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
    kind: MemoryKind = MemoryKind.lesson
    """How one user's lesson is stored."""


def joined_sources(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """Without repeats; past the limit, those of `first` stay."""
    return list(dict.fromkeys((*first, *second)))[:MAX_SOURCES]


def lessons_from(sightings: Sequence[Sighting]) -> list[Lesson]:
    """The lessons that one pattern's sightings, oldest first, support."""
    if not sightings:
        return []
    is_correction = sightings[0].finding.origin is Origin.correction
    shared, own = [], []
    for key, group in _variants(sightings).items():
        by_user: defaultdict[str | None, list[Sighting]] = defaultdict(list)
        for sighting in group:
            by_user[sighting.user_id].append(sighting)
        may_share = (None in by_user or len(by_user) > 1) and not group[0].finding.is_personal
        if common := may_share and lesson_text(group, private=False):
            shared.append(_lesson(key, common, None, group))
        # A correction also stays its user's own, since its date ranks it among their other corrections.
        if is_correction or not common:
            own += [
                _lesson(key, text, user_id, theirs)
                for user_id, theirs in by_user.items()
                if user_id and (text := lesson_text(theirs, private=True))
            ]
    return (_marked_by_age(shared) if is_correction else shared) + own


def runs_teaching_the_same(sightings: Sequence[Sighting], sources: Collection[str]) -> set[str]:
    """Of the runs behind one pattern's sightings, those that support every lesson that all the sources do."""
    if not (known := _runs(sightings).intersection(sources)):
        return set()
    shared = [runs for runs in map(_runs, _variants(sightings).values()) if known <= runs]
    return set.intersection(*shared) if shared else known


def _marked_by_age(rivals: list[Lesson]) -> list[Lesson]:
    """A skill's rules carry no dates, so rival corrections say which is the newest."""
    if len({lesson.text for lesson in rivals}) < 2:
        return rivals
    newest = max(reversed(rivals), key=lambda lesson: lesson.at).text
    return [
        replace(each, text=f"{each.text} {_NEWEST if each.text == newest else _OLDER}") for each in rivals
    ]


def _lesson(key: str, text: str, user_id: str | None, group: Sequence[Sighting]) -> Lesson:
    telling = sorted(
        group, key=lambda sighting: (bool(sighting.finding.fix), sighting.episode_id), reverse=True
    )
    one_per_user = {sighting.user_id: sighting for sighting in reversed(telling)}
    sources = dict.fromkeys(sighting.episode_id for sighting in (*reversed(one_per_user.values()), *telling))
    proposal, latest = group[0].finding.proposal, max(sighting.at for sighting in group)
    section = proposal.section if proposal else _SECTIONS[group[0].finding.origin]
    replaces = proposal.replaces if proposal else None
    kind = MemoryKind.preference if group[0].finding.is_preference else MemoryKind.lesson
    return Lesson(key, text, section, user_id, tuple(sources)[:MAX_SOURCES], latest, replaces, kind)


def _variants(sightings: Sequence[Sighting]) -> dict[str, list[Sighting]]:
    """Splits by values: "must cc Priya" and "must cc Marco" are two rules."""
    origin = sightings[0].finding.origin
    if origin is Origin.model:
        return {digest(): list(sightings)}
    keys = map(_all_that_it_says, sightings) if origin is Origin.correction else _demanded_values(sightings)
    variants: defaultdict[str, list[Sighting]] = defaultdict(list)
    for key, sighting in zip(keys, sightings, strict=True):
        variants[key].append(sighting)
    one_offs = {group[0].episode_id for group in variants.values() if len(_runs(group)) == 1}
    if (
        origin is not Origin.correction
        and len(one_offs) >= _ONE_OFF_VALUES
        and 2 * len(one_offs) > len(_runs(sightings))
    ):
        return {digest(): list(sightings)}
    return variants


def _all_that_it_says(sighting: Sighting) -> str:
    tokens = (token for token in sighting.finding.statement if not token.is_filler)
    return digest(*(token.text.lower() if token.is_value else token.key for token in tokens))


def _demanded_values(sightings: Sequence[Sighting]) -> list[str]:
    slots = [
        column
        for column in columns([sighting.finding for sighting in sightings])
        if column
        and (
            all(token.is_value and token.demanded and not token.own for token in column if token)
            or _differs_within_a_run(column, sightings)
        )
    ]
    return [
        digest(*(token.text.lower() for slot in slots if (token := slot[at]))) for at in range(len(sightings))
    ]


def _differs_within_a_run(column: Column, sightings: Sequence[Sighting]) -> bool:
    names = {
        (sighting.episode_id, token.text)
        for token, sighting in zip(column, sightings, strict=True)
        if token and token.kind in ("name", "text") and not (token.own or token.aside)
    }
    return len(names) > len({episode_id for episode_id, _ in names})


def _runs(group: Sequence[Sighting]) -> set[str]:
    return {sighting.episode_id for sighting in group}
