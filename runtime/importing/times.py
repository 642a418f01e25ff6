"""Times as people and programs write them. One that could mean two days is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum

from dateutil import parser
from pydantic import TypeAdapter

from afterwit.runtime.importing.entries import LineError


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


ANY_ORDER = frozenset(DateOrder)

_STANDARD = TypeAdapter(datetime)
_ISO_OR_UNIX = re.compile(r"\d{4}-\d\d-\d\d.*|\d{9,13}(\.\d+)?")
_THREE_NUMBERS = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
# dateutil reads GMT+2 as POSIX does, two hours behind; people and JavaScript mean ahead.
_ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)| \(.*\)$")
_MAX_CHARS = 100


class AmbiguousTimeError(LineError):
    pass


def read_time(text: str, orders: frozenset[DateOrder]) -> datetime:
    """The one time that the text can mean in any of these orders. Without a zone it is in UTC."""
    meanings = {order: time for order, time in readings(text).items() if order in orders}
    if not meanings:
        in_order = "" if orders == ANY_ORDER else f" in the order {' or '.join(sorted(orders))}"
        raise LineError(f"`{text:.40}` is not a date{in_order}; write it like 2024-03-25T09:30Z")
    if len(set(meanings.values())) > 1:
        choices = " or ".join(f"{order} ({time:%Y-%m-%d})" for order, time in meanings.items())
        raise AmbiguousTimeError(f"`{text}` can be read in more than one way; pass --date-order {choices}")
    return next(iter(meanings.values()))


def readings(text: str) -> dict[DateOrder, datetime]:
    """What the text means in each order in which it is a date."""
    if len(text) > _MAX_CHARS:
        return {}
    if not (numbers := _THREE_NUMBERS.search(text)):
        time = _standard(text) or _parse(text)
        return dict.fromkeys(DateOrder, time) if time else {}
    first, separator, second, third = numbers.groups()
    orders = [DateOrder.dmy, DateOrder.mdy]
    if separator == "-" and len(third) == 2:
        orders.append(DateOrder.ymd)
    found = {}
    for order in orders:
        time = _parse(text, dayfirst=order == DateOrder.dmy, yearfirst=order == DateOrder.ymd)
        # dateutil takes an order only as a hint, and swaps the parts if that makes a date.
        parts = dict(zip(order, map(int, (first, second, third)), strict=True))
        if time and (time.day, time.month) == (parts["d"], parts["m"]):
            found[order] = time
    return found


def _standard(text: str) -> datetime | None:
    if _ISO_OR_UNIX.fullmatch(text):
        with suppress(ValueError):
            return _zoned(_STANDARD.validate_python(text))
    return None


def _parse(text: str, *, dayfirst: bool = False, yearfirst: bool = False) -> datetime | None:
    """Two different defaults give two different times unless the text has a year, a month and a day."""
    text = _ZONE_BEFORE_OFFSET.sub("", text)
    with suppress(ValueError, OverflowError):
        one, other = (
            parser.parse(text, default=default, dayfirst=dayfirst, yearfirst=yearfirst, tzinfos=_offset)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        one.utcoffset()  # Only this finds fault with an offset of a day or more.
        return _zoned(one) if one == other else None
    return None


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(f"{name} is the name of more than one zone")
    return seconds or 0


def _zoned(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)
