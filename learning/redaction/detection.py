"""What the detectors look at, and what they report."""

import re
from typing import NamedTuple


class Detection(NamedTuple):
    start: int
    end: int
    kind: str


_LOOKALIKES = {
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **{chr(0xFEE0 + ord(plain)): plain for plain in "0123456789+-:=@"},  # Full-width forms.
    "\u0130": "I",  # The one letter whose lower case is longer than itself.
}
_LOOKALIKE = re.compile(f"[{''.join(_LOOKALIKES)}]")
_ESCAPE = re.compile(r"\\(?:[nrt]|\\{0,7}+u(?P<code>[0-9a-fA-F]{4}))")


def scannable(text: str) -> str:
    """The text as the detectors read it, with every character still at its own offset.

    Look-alikes become ASCII and JSON escapes become white space, so that the `n` of an escaped
    line break is not taken for the first letter of what follows it.
    """
    if not text.isascii():
        text = _LOOKALIKE.sub(lambda match: _LOOKALIKES[match[0]], text)
    return _ESCAPE.sub(_stand_in, text) if "\\" in text else text


def _stand_in(escape: re.Match[str]) -> str:
    if not escape["code"]:
        return "\\\v"
    is_letter = "00c0" <= escape["code"].lower() <= "052f"  # Latin, Greek and Cyrillic.
    return "é" * len(escape[0]) if is_letter else "\\".ljust(len(escape[0]))


def backwards(pattern: re.Pattern[str], text: str, end: int, reach: int) -> str:
    """What the pattern matches when it reads leftwards from `end`, for at most `reach` characters."""
    match = pattern.match(text[max(0, end - reach) : end][::-1])
    return match[0][::-1] if match else ""
