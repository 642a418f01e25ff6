"""Secrets that are known by where they stand: in a header, a URL or a command, or after a set phrase."""

import base64
import re
from collections.abc import Iterator

from afterwit.learning.redaction.detection import Detection
from afterwit.learning.redaction.named import secret_name
from afterwit.learning.redaction.values import is_literal, looks_random

_BEARER = re.compile(r"bearer (?:token:? )?(?P<value>[a-z0-9._~+/-]{8,}+=*+)")
_BASIC = re.compile(r"basic (?P<value>(?:[a-z0-9+/]{4}){3,}+(?:[a-z0-9+/]{2}==|[a-z0-9+/]{3}=)?)(?![\w-])")
_COOKIES = re.compile(r"cookie: *+(?P<value>[\w.-]{1,64}+=[^\s\"'\\;]*+(?:; ?[\w.-]{1,64}+=[^\s\"'\\;]*+)*+)")
_URL_PASSWORD = re.compile(
    r"://[^\s:/\"'\[]*+:(?![0-9]++[/?#,])(?P<value>[^\s\"'\\/,]+|(?:[^\s\"'\\/@]|/(?!/))++)@"
)
_CURL_PASSWORD = re.compile(
    r"curl (?:[^\s]{1,200}+ ){0,8}?(?:-u|--user) [\"']?[^\s:]{1,64}+:(?P<value>[^\s\"'\\]++)"
)
_WORD = r"[\"']?(?P<value>[^\s\"'\\]++)"
# Only for these commands is `-p` a password. MySQL's touches its flag, and the value of `-P` is a port.
_PASSWORD_FLAGS = {
    "mysql": re.compile(rf"mysql\w{{0,8}}+ (?:[^\s]{{1,200}}+ ){{0,8}}?-p(?![0-9]{{2,5}}\b){_WORD}"),
    "sshpass": re.compile(rf"sshpass -p ?{_WORD}"),
    " login -": re.compile(rf" login (?=-)(?:[^\s]{{1,200}}+ ){{0,8}}?-p {_WORD}"),
}
_SIGNATURE = re.compile(r"[?&;](?:x-amz-|x-goog-)?sig(?:nature)?=(?P<value>[a-z0-9%+/=_~-]{20,}+)")
_BOT_TOKEN = re.compile(r":(?<=[0-9]{8}:)(?P<value>aa[\w-]{33})(?![\w-])")
_NAME_THEN_VALUE = re.compile(rf"name: [\"']?(?P<name>[\w.-]{{1,64}}+)[\"']?[\s\\]{{1,40}}+value: {_WORD}")
_PASSWORD_IN_OTHER_LANGUAGES = (
    *("passwort", "kennwort", "contraseña", "mot de passe", "senha", "wachtwoord"),
    *("пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_IS = r"(?:[\"']? ?[:=是为は는] ?| (?:ist|lautet|es|est|é|is):? )[\"']?(?P<value>[!#-&(-+\--~]++)"
_CODE_IS = (
    r"(?:[ _]?number)?(?: (?:on|for|of)(?: \w{1,12}+){1,3}?)?(?:\\{0,7}+[\"'])?(?: ?[:=] ?| is:? | was )"
)
_CODE = r"(?:\\{0,7}+[\"'])?(?P<value>[0-9]{3,8}+)(?!\w|[.,-][0-9])"
_OF_A_CODE = (
    "one.time.",
    "verification.",
    "security.",
    "2fa.",
    "mfa.",
    "login.",
    "pass",
    "verification",
    "security",
)
# Each starts with its word, which `re` finds far faster than an assertion.
_CODES = {
    "cv": re.compile(rf"cv(?<![a-z]..)[vc]2?(?:{_CODE_IS}| ){_CODE}"),
    "otp": re.compile(rf"otp(?<![a-z]...)(?:{_CODE_IS}| ){_CODE}"),
    "pin": re.compile(rf"pin(?<![a-z]...){_CODE_IS}(?![0-9]{{3}}\b){_CODE}"),
    "code": re.compile(rf"code(?:{'|'.join(f'(?<={kind}code)' for kind in _OF_A_CODE)}){_CODE_IS}{_CODE}"),
}


def _is_encoded_login(value: str) -> bool:
    login = base64.b64decode(value)
    return b":" in login and login.isascii() and login.decode().isprintable()


# By a word that must be there: the kind, the pattern (for lower case) and the test of its value.
_PLACES = {
    "bearer ": ("bearer-token", _BEARER, looks_random),
    "basic ": ("basic-credentials", _BASIC, _is_encoded_login),
    "cookie:": ("cookie", _COOKIES, is_literal),
    "://": ("password", _URL_PASSWORD, is_literal),
    "curl ": ("password", _CURL_PASSWORD, is_literal),
    "sig": ("signature", _SIGNATURE, looks_random),
    ":aa": ("telegram-token", _BOT_TOKEN, looks_random),
    **{word: ("password", pattern, is_literal) for word, pattern in _PASSWORD_FLAGS.items()},
    **{word: ("password", re.compile(word + _IS), looks_random) for word in _PASSWORD_IN_OTHER_LANGUAGES},
    **{word: ("code", pattern, is_literal) for word, pattern in _CODES.items()},
}


def is_code(key: str, value: str) -> bool:
    """Whether a JSON key and its value are a PIN, a card's security code or a one-time code."""
    return value.isdigit() and any(
        pattern.search(f"{key[-40:]}: {value}".lower()) for pattern in _CODES.values()
    )


def find_placed_secrets(text: str) -> Iterator[Detection]:
    lower = text.lower()
    for word in [word for word in _PLACES if word in lower]:
        kind, pattern, is_secret = _PLACES[word]
        for match in pattern.finditer(lower):
            value = text[match.start("value") : match.end("value")].rstrip(".")
            if is_literal(value) and is_secret(value):
                yield Detection(match.start("value"), match.start("value") + len(value), kind)
    if "value:" in lower:
        for match in _NAME_THEN_VALUE.finditer(text):
            if (secret := secret_name(match["name"])) and secret.hides(match["value"]):
                yield Detection(*match.span("value"), secret.kind)
