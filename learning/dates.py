"""The dates that a query names, in English or ISO form."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

Period = tuple[datetime, datetime]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
_NAMED = re.compile(
    rf"\b(?:{_DAY} (?:of )?|(in|during) )?({'|'.join(_MONTHS)})\b,?(?: {_DAY},?)?(?: (\d{{4}})\b)?",
    re.IGNORECASE | re.ASCII,
)
_ISO = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_RELATIVE = re.compile(r"\b(?:yesterday|last week|last month)\b", re.IGNORECASE | re.ASCII)
_DAYS_BACK = {"yesterday": 2, "last week": 14, "last month": 62}
_ASKS_WHEN = re.compile(r"\W*(?:when|how long|what (?:date|day|month|year))\b", re.IGNORECASE)
# People speak of a thing for some days after it happened.
_AFTERMATH = timedelta(days=8)
_YEARS_SEARCHED = 10


def asks_when(query: str) -> bool:
    return bool(_ASKS_WHEN.match(query))


def periods_in(query: str, now: datetime) -> list[Period]:
    """When what the query asks about would have been said. A date with no year may be in any recent one."""
    for iso in _ISO.finditer(query):
        if periods := _periods([int(iso[1])], int(iso[2]), iso[3]):
            return periods
    for named in _NAMED.finditer(query):
        day_before, preposition, month, day_after, year = named.groups()
        # "May" and "March" are also ordinary words.
        if day_before or day_after or year or preposition:
            years = [int(year)] if year else list(range(now.year - _YEARS_SEARCHED, now.year + 1))
            return _periods(years, _MONTHS.index(month.casefold()) + 1, day_before or day_after)
    if relative := _RELATIVE.search(query):
        return [(now - timedelta(days=_DAYS_BACK[relative[0].lower()]), now)]
    return []


def _periods(years: list[int], month: int, day: str | None) -> list[Period]:
    periods = []
    for year in years:
        with suppress(ValueError, OverflowError):  # No such date.
            start = datetime(year, month, int(day or 1), tzinfo=UTC)
            periods.append(
                (start - timedelta(days=bool(day)), start + timedelta(days=1 if day else 30) + _AFTERMATH)
            )
    return periods
