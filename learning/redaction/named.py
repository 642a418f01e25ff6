"""Secrets that are known by what they are called: `DB_PASSWORD=...`, "my password is ..."."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from afterwit.learning.redaction.detection import Detection, backwards
from afterwit.learning.redaction.values import is_literal, is_plain_password, looks_random


class SecretName(NamedTuple):
    kind: str
    certain: bool
    """False for a name such as `token`, which is as often something else."""

    def hides(self, value: str) -> bool:
        """Whether a value that is known to be data, not code or prose, is the secret."""
        return is_literal(value) and (self.certain or looks_random(value))


_NAMES = [
    # Matched against the end of a name that is written in snake case.
    (r"pass_?(?:word|wd|phrase)(?:s|_?[0-9]|_confirm(?:ation)?)?", SecretName("password", certain=True)),
    (r"(?:db|smtp|mail|ftp|admin|root|user|redis|mysql|pg)_?pass", SecretName("password", certain=True)),
    (r"pwd", SecretName("password", certain=False)),
    (
        r"(?:api|access|secret|private|signing|encryption|master|auth|admin)_?keys?",
        SecretName("api-key", certain=True),
    ),
    (r"(?:account|subscription|license|app|service|client)_?key", SecretName("api-key", certain=False)),
    (r"secret(?:_key_base)?", SecretName("secret", certain=True)),
    (r"(?:page|next|continuation|cursor|sync|idempotency|request|task)_?token", None),
    (r"(?:access|refresh|auth|api|bearer|session|bot|private)_?token", SecretName("token", certain=True)),
    (r"token", SecretName("token", certain=False)),
    (r"(?:^|proxy_|http_|headers?_)authorization", SecretName("authorization", certain=True)),
    (r"cookie", SecretName("cookie", certain=False)),
    (r"credentials?", SecretName("secret", certain=False)),
]
_NAME = re.compile("(?:" + "|".join(f"({pattern})" for pattern, _ in _NAMES) + r")\Z")
_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
_KEY_VARIABLE = re.compile(r"(?!.*(?:PUBLIC|PRIMARY|FOREIGN|CACHE|SORT|PARTITION|IDEMPOTENCY))[A-Z0-9_]+_KEY")
_NAME_REACH = 48
_NAME_BACKWARDS = re.compile(r"[A-Za-z0-9_.-]*+(?: (?i:ipa|ssecca|terces)\b)?")

# Every such name holds one of these stems; its value is what may come after the stem.
_STEMS = {
    "pass": "[a-z0-9_-]{0,20}+",
    "key": "s?",
    "secret": "(?:_key_base)?",
    "credential": "s?",
    **dict.fromkeys(("pwd", "token", "authorization", "cookie"), ""),
}
_STEM_AT_END = re.compile("|".join(rf"{stem}{rest}\W{{0,3}}\Z" for stem, rest in _STEMS.items()))
_LINK = r"""(?P<link>
      (?:\\{0,7}["']\]?|\*\*|`)?[ \t]{0,16}+(?::=|=>|=(?!=)|:(?!:)(?:\*\*(?=[ ]))?)[ \t]{0,16}+
    | >(?=[^<\s]{1,200}+</)
    | [ ](?:(?:for|to|of|on)(?:[ ][\w.-]{1,24}+){1,3}?[ ])?(?:is|was)(?:[ ](?:now|still|set[ ]to))?:?[ ]
    | [ ](?:to[ ])?(?=["'`]|[^\s]{0,24}[0-9])
    | [ ](?<=-password[ ])
)"""
_NAME_ENDS = {stem: re.compile(stem + rest + _LINK, re.VERBOSE) for stem, rest in _STEMS.items()}
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|apikey) ++", re.IGNORECASE)
_QUOTED = re.compile(r"""[bru]?(?P<quote>\\{0,7}+["'`])(?![\s),+}])(?P<value>[^\n]*?)(?<!\\)(?P=quote)""")
_BARE = re.compile(
    r"""(?:\\{0,7}+["'](?![\s),+}]))?
    (?P<value>(?:[^\s"'`\\&;,<\u3001-\u9fff\uff00-\uffef]|[&;,](?![\w.-]{1,40}+=|[\s"'\\])|<(?!/))++)""",
    re.VERBOSE,
)
_CODE = re.compile(r"(?:[A-Za-z_]++|[A-Za-z_]\w*+(?:\.\w++)++|[a-z]\w*+(?=\(\)))[(\[]|[(\[{]")
_VARIABLE = re.compile(
    r"[A-Za-z_]++(?:\??\.[A-Za-z_]++)++|[a-z]*+(?:_[a-z]++)++|_?[A-Za-z][a-z]++(?:[A-Z][a-z]++)++"
)
_END_OF_CLAUSE = re.compile(r"[.!]?[ \t]*+(?:[\r\n\\\"'`}]|\Z)|,[\\\"]|[.!,;] | (?:and|but|#) ")


def secret_name(name: str) -> SecretName | None:
    """What a variable, flag, header or JSON key of this name holds, if that is a secret."""
    name = name[-_NAME_REACH:]
    if not _STEM_AT_END.search(name.lower()) or "[REDACTED" in name:
        return None
    if match := _NAME.search(_WORD_BREAK.sub("_", name).strip("_").lower()):
        return _NAMES[(match.lastindex or 1) - 1][1]
    return SecretName("api-key", certain=False) if _KEY_VARIABLE.fullmatch(name) else None


def find_named_secrets(text: str) -> Iterator[Detection]:
    lower = text.lower()
    for stem, pattern in _NAME_ENDS.items():
        if stem in lower:
            yield from _assignments(text, pattern.finditer(lower))


def _assignments(text: str, name_ends: Iterator[re.Match[str]]) -> Iterator[Detection]:
    read_to = 0  # No stretch is read as a value twice, which keeps the time linear.
    for match in name_ends:
        if match.start() < read_to:
            continue
        name = backwards(_NAME_BACKWARDS, text, match.start("link"), _NAME_REACH)
        if not (secret := secret_name(name)):
            continue
        link, start = match["link"], match.end()
        if quoted := _QUOTED.match(text, start):
            start = _after_scheme(secret, text, quoted.start("value"))
            value = text[start : quoted.end("value")]
            is_mention = not link.strip() or link == " to "
            if secret.hides(value) and (looks_random(value) or secret.kind == "password" or not is_mention):
                read_to = quoted.end()
                yield Detection(start, start + len(value), secret.kind)
            continue
        start = _after_scheme(secret, text, start)
        if not _CODE.match(text, start) and (bare := _BARE.match(text, start)):
            read_to = bare.end()
            start, value = bare.start("value"), bare["value"].rstrip(".,;:?)]}")
            end = start + len(value)
            if secret.hides(value) and _is_data(secret, name, link, value, after=text[end : end + 8]):
                yield Detection(start, end, secret.kind)


def _after_scheme(secret: SecretName, text: str, start: int) -> int:
    scheme = secret.kind != "password" and _SCHEME.match(text, start)
    return scheme.end() if scheme else start


def _is_data(secret: SecretName, name: str, link: str, value: str, after: str) -> bool:
    """Whether an unquoted value is the secret itself, rather than more code or more of a sentence."""
    is_setting = link == "=" and name.isupper()
    if is_setting or name.startswith("--") or link == ">":
        return not value.startswith("-")
    if _VARIABLE.fullmatch(value) or (value.isalpha() and secret_name(value) and link != ": "):
        return False
    if looks_random(value):
        return link != " " or secret.kind == "password" or len(value) >= 16
    if link == "=":
        return not (value.isalpha() and after.startswith((",", ")")))
    if secret.kind not in ("password", "authorization") or link in (" ", " to "):
        return False
    has_symbol = not value.replace("-", "").isalnum()
    return is_plain_password(value) and (has_symbol or bool(_END_OF_CLAUSE.match(after)))
