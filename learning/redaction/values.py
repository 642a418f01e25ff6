"""Telling a secret's value from what stands in its place in code, documentation and talk."""

import re

_STAND_IN = re.compile(
    r"""
      \$(?:[{(].*|[A-Z_][A-Z0-9_]*+(?:\W.*)?|[a-z_]++|[0-9])   # $TOKEN, ${token}, $(cat token)
    | \{.*\}|\{\{.*|<[\w -]++(?:>.*)?|%(?:s|\(\w++\)s|\w++%)|\[(?:REDACTED\b.*|[A-Z]++\]?)
    | (?i:(?:your|insert|replace)[_ -].*|.*[_ -]here|(?:[a-z]++[_-])*+x{3,}+)
    | [A-Z]++(?:_[A-Z]++)*_(?:KEY|TOKEN|SECRET|PASSWORD)       # The name of a variable.
    | .{0,12}(?:\.\.\.|…|\*\*\*)|\W*+|[a-z-]{1,8}[_-]|\#[0-9a-f]{6}
    | (?:~|\.\.?)/.*|(?:/[a-z_.-]++){2,}+|(?:op|vault|env):.*  # Where it is kept.
    """,
    re.VERBOSE | re.DOTALL,
)
_NO_VALUE = re.compile(
    "true|false|yes|no|none|null|nil|undefined|unset|empty|n/a|str|string|bytes|text|any|bool(?:ean)?"
    "|bearer|basic|token|required|optional|redacted|hidden|missing|pending|approved|denied|granted|invalid|incorrect"
)
_DESCRIBES_A_PASSWORD = re.compile(
    ".{3,}(?:ed|ing|ly|able|ible|ive|less|ory|ary)|wrong|right|correct|valid|weak|strong|long|short|fine|okay"
    "|good|safe|secure|insecure|unsafe|blank|lost|stolen|forgotten|unknown|known|same|different|unique|simple"
    "|easy|hard|complex|private|public|secret|here|there|below|above|gone|reset|sent|shown|broken|random"
    "|present|absent|important|current|ready|what|that|this|mine|yours|password|case-sensitive"
)
_QUANTITY = re.compile(r"[0-9][0-9.,]*+(?:-[0-9]++)?[-+]?[A-Za-z%]{0,10}+|[A-Za-z]++-[0-9]{1,4}+")


def is_literal(value: str) -> bool:
    """False for a reference, a mask, a blank to fill in, or a word such as "required"."""
    return not (_NO_VALUE.fullmatch(value.lower()) or _STAND_IN.fullmatch(value))


def looks_random(value: str) -> bool:
    """True for one word that mixes letters with digits, or changes case more often than a name does."""
    if len(value) < 6 or " " in value or (len(value) < 16 and _QUANTITY.fullmatch(value)):
        return False
    return bool(re.search("[0-9]", value)) or len(re.findall("[a-z][A-Z]", value)) * 5 > len(value)


def is_plain_password(word: str) -> bool:
    """Whether a word after "my password is" is likelier to be the password than to describe it."""
    return len(word) >= 4 and not _DESCRIBES_A_PASSWORD.fullmatch(word.lower())
