"""Secrets that give themselves away by their form."""

import re
from collections.abc import Iterator

from afterwit.learning.redaction.detection import Detection, backwards

_ALNUM = "[A-Za-z0-9]"
_URL_SAFE = "[A-Za-z0-9_-]"

_KEY_FORMATS = [
    # Kind, fixed start, the rest. Of two that match, the first names the secret.
    ("afterwit-key", "aw_", rf"{_URL_SAFE}{{43,}}"),
    ("anthropic-key", "sk-ant-", rf"{_URL_SAFE}{{12,}}"),
    ("api-key", "sk-", rf"{_URL_SAFE}{{20,}}"),
    ("stripe-key", "sk_", rf"(?:live|test)_{_ALNUM}{{10,}}"),
    ("stripe-key", "rk_", rf"(?:live|test)_{_ALNUM}{{10,}}"),
    ("webhook-secret", "whsec_", r"[A-Za-z0-9+/=]{20,}"),
    ("aws-key", "AKIA", r"[A-Z0-9]{16}\b"),
    ("aws-key", "ASIA", r"[A-Z0-9]{16}\b"),
    ("google-key", "AI", rf"za{_URL_SAFE}{{30,}}"),
    ("google-key", "GOCSPX-", rf"{_URL_SAFE}{{20,}}"),
    ("google-token", "ya29.", r"[A-Za-z0-9_.-]{20,}(?<!\.)"),
    *[("github-token", f"gh{use}_", rf"{_ALNUM}{{20,}}") for use in "pousr"],
    ("github-token", "github_pat_", r"[A-Za-z0-9_]{22,}"),
    ("gitlab-token", "glpat-", rf"{_URL_SAFE}{{20,}}"),
    *[("slack-token", f"xox{use}-", r"[A-Za-z0-9-]{10,}") for use in "abeprs"],
    ("slack-token", "xapp-", r"[0-9]-[A-Za-z0-9-]{10,}"),
    ("slack-webhook", "hooks.slack.", r"com/services/[A-Za-z0-9/]{20,}"),
    ("hugging-face-token", "hf_", rf"{_ALNUM}{{30,}}"),
    ("groq-key", "gsk_", rf"{_ALNUM}{{40,}}"),
    ("xai-key", "xai-", rf"{_ALNUM}{{40,}}"),
    ("npm-token", "npm_", rf"{_ALNUM}{{36,}}"),
    ("pypi-token", "pypi-", rf"AgE{_URL_SAFE}{{40,}}"),
    ("sendgrid-key", "SG.", rf"{_URL_SAFE}{{20,24}}\.{_URL_SAFE}{{30,}}"),
    ("shopify-token", "shpat_", r"[a-f0-9]{32,}"),
    *[("vault-token", f"hv{use}.", rf"{_URL_SAFE}{{24,}}") for use in "sbr"],
    ("databricks-token", "dap", r"i[a-f0-9]{32,}"),
    *[("digitalocean-token", f"do{use}_v1_", r"[a-f0-9]{64,}") for use in "opr"],
    ("atlassian-token", "ATATT", r"[A-Za-z0-9_=-]{40,}"),
    ("docker-token", "dckr_pat_", rf"{_URL_SAFE}{{20,}}"),
    ("linear-key", "lin_api_", rf"{_ALNUM}{{30,}}"),
    ("notion-token", "ntn_", rf"{_ALNUM}{{40,}}"),
    ("jwt", "eyJ", rf"{_URL_SAFE}{{8,}}+(?:\.{_URL_SAFE}{{2,}}+|\.(?=\.)){{1,4}}"),
]
_KEYS = [
    (kind, re.compile(rf"{re.escape(start)}(?<!{_URL_SAFE}{re.escape(start)}){rest}"))
    for kind, start, rest in _KEY_FORMATS
]
# One quick scan for all the formats: it stops only at the last character of a start, before a long word.
_ANY_START = re.compile(
    f"[{re.escape(''.join(start[-1] for _, start, _ in _KEY_FORMATS))}](?=[A-Za-z0-9_./+-]{{9}})"
    f"(?:{'|'.join(f'(?<={re.escape(start)})' for _, start, _ in _KEY_FORMATS)})"
)
_WORDS_OR_FILLER = re.compile(r"(?:[a-z]{1,15}+[_-]){3,}+[a-z]{0,15}+|.*[xX]{16}")

_PEM_MARKER = re.compile(r"-----(?P<edge>BEGIN|END) [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----")
_PEM_HEADERS = re.compile(r"(?:[\s\\]++(?:Proc-Type|DEK-Info|Version|Comment): [^\\\n]{0,80}+)*+")
# Between two lines of a key there may be escapes, quotes or a viewer's line numbers.
_PEM_GAP = r"(?:[\s\\\"',>#→]|[0-9]{1,6}+(?=[\s→])|\+(?=\s)){0,40}+"
_PEM_LINES = re.compile(rf"(?:{_PEM_GAP}[A-Za-z0-9+/=]{{16,}}+)++")
_PEM_STUB = re.compile(r"[\s\\]*+(?![A-Z]?[a-z]++\b(?!=))[A-Za-z0-9+/=]++")
_PEM_REST = re.compile(r"(?:[\s\\]*+[A-Za-z0-9+/=.]++)(?:[ \\]*+[\r\n\v][\s\\]*+[A-Za-z0-9+/=.]++)*+[\s\\]*+")
_PEM_TAIL_BACKWARDS = re.compile(rf"(?:[\s\\]*+[A-Za-z0-9+/=]{{1,15}}+(?=[\s\\]))?{_PEM_LINES.pattern}")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{40}")


def find_formats(text: str) -> Iterator[Detection]:
    if _ANY_START.search(text):
        for kind, pattern in _KEYS:
            for match in pattern.finditer(text):
                if not _WORDS_OR_FILLER.fullmatch(match[0]):
                    yield Detection(*match.span(), kind)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def _private_keys(text: str) -> Iterator[Detection]:
    """Whole PEM blocks, and those that have lost their head or their tail."""
    previous = None
    for marker in _PEM_MARKER.finditer(text):
        if marker["edge"] == "BEGIN":
            end = _skip(_PEM_HEADERS, text, marker.end())
            if (body_end := _skip(_PEM_STUB, text, _skip(_PEM_LINES, text, end))) > end:
                yield Detection(marker.start(), body_end, "private-key")
        else:
            since = previous.end() if previous else 0
            body = text[since : marker.start()]
            is_key = _BASE64_LINE.search(body) or (_PEM_REST.fullmatch(body) and "..." not in body)
            if previous and previous["edge"] == "BEGIN" and is_key:
                yield Detection(previous.start(), marker.end(), "private-key")
            elif lines := backwards(_PEM_TAIL_BACKWARDS, body, len(body), reach=len(body)):
                yield Detection(marker.start() - len(lines), marker.end(), "private-key")
        previous = marker


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
