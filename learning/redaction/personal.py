"""Email addresses, card numbers, social security numbers, phone numbers and IBANs."""

import re
from collections.abc import Iterator
from functools import cache

import phonenumbers
from stdnum import luhn, numdb
from stdnum.iso7064 import mod_97_10

from afterwit.learning.redaction.detection import Detection, backwards

PERSONAL_KINDS = frozenset({"EMAIL", "CARD", "SSN", "PHONE", "IBAN"})

# Scripts written without spaces are left out: there, the words around an address touch it.
_LETTER = "A-Za-z\u00c0-\u052f"
_DOMAIN = rf"(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}(?P<top>[{_LETTER}]{{2,24}}+)(?![0-9(])"
_AT_DOMAIN = [re.compile(at + _DOMAIN) for at in ("@", "%40")]
_MAILBOX_BACKWARDS = re.compile(rf"(?:[.+%'-]*+[{_LETTER}0-9_]++)+")
_URL_USER = re.compile(r"://(?:[^\s:/@\"']*+:(?![0-9]++[/?#])[^\s\"',]*+)?\Z")
# "ines [at] example [dot] com". Without brackets it could be prose, so its last word must be a common one.
_SPELLED_DOMAIN = re.compile(
    r"[\[( ]at(?:[\])] ?(?:[\w-]{1,63}+(?: ?[\[(]dot[\])] ?| dot |\.)){1,4}[a-z]{2,24}+"
    r"| (?!(?:the|a) )(?:[\w-]{1,63}+ dot ){1,3}(?:com|org|net|edu|gov|io|uk|de|fr)\b)"
)
_SPELLED_MAILBOX_BACKWARDS = re.compile(r" ?[\w.+-]++(?: tod \w++)*+")
_FILE_TYPES = frozenset({"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "service"})

# Every pattern below starts with a character class, which `re` finds far faster than an assertion.
# So the check of what lies to the left comes second: not a word, a decimal or the rest of an id.
_ALONE = r"(?<![A-Za-z0-9_].)(?<![0-9][.-].)"
_END = r"(?![A-Za-z0-9_]|[.-][0-9])"
_LONG_NUMBER = re.compile(r"[0-9](?:[ ()./-]{0,3}+[0-9]){8,}+")
# It looks ahead, so that in "2024 4111 1111 1111 1111" a false start does not use up the card.
_CARD = re.compile(
    rf"[2-6]{_ALONE}(?=(?P<rest>[0-9]{{3}}(?:[0-9]{{9,15}}+{_END}|"
    r"(?P<gap>[ .-])(?:[0-9]{4}(?P=gap)[0-9]{4}(?P=gap)[0-9]{4}|[0-9]{6}(?P=gap)[0-9]{4,5})"
    rf"{_END})))"
)
_ISSUED_CARD = re.compile(r"4.{12}(?:...){0,2}|(?:5.|2[2-7]).{14}|3[47].{13}|3[0689].{12}|(?:35|6.).{14,17}")
_SSN = re.compile(rf"[0-9]{_ALONE}[0-9]{{2}}(?P<gap>[ .-]?)[0-9]{{2}}(?P=gap)[0-9]{{4}}{_END}")
_INTERNATIONAL_PHONE = re.compile(r"\+(?<![A-Za-z]\+)[1-9](?:[ ().-]{0,3}+[0-9]){7,16}+(?![A-Za-z0-9_])")
_LOCAL_PHONE = re.compile(
    rf"""[0-9(](?:
        (?<=\()(?:[2-9][0-9]{{2}}\)[ -]?[0-9]{{3}}|0[0-9]{{1,4}}\)[ ]?[0-9]{{3,4}})[ .-]?[0-9]{{4}}
      | {_ALONE}(?<![A-Za-z]-.)(?:
            (?:(?<=1)[ .-][2-9]|(?<=[2-9]))[0-9]{{2}}(?P<gap>[ .-])[0-9]{{3}}(?P=gap)[0-9]{{4}}
          | (?<=0)[1-9](?:
                (?P<pair>[ .])[0-9]{{2}}(?:(?P=pair)[0-9]{{2}}){{3}}
              | [0-9]{{0,2}}(?P<dash>[ -])[0-9]{{3,4}}(?P=dash)[0-9]{{4}}
              | [0-9]{{3}}[ ][0-9]{{6}}
              | [0-9]{{2}}[ ][0-9]{{3}}[ ][0-9]{{3}}
            )
        )
    )(?:(?=x[0-9])|{_END})""",
    re.VERBOSE,
)
_ANY_PHONE = re.compile(rf"[0-9(]{_ALONE}(?:[ ()./-]{{0,3}}+[0-9]){{8,14}}{_END}")
_DATE_OR_DECIMAL = re.compile(r"\+?(?:[0-9]{4}-[01][0-9]-[0-3][0-9]\b|[0-9]+\.[0-9]+(?![0-9.]))")
_GROUP = re.compile("[0-9]+")
_IBAN_START = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![A-Za-z0-9_]...)[0-9]")

_IBAN_REACH = 24
"""How far the check digits can lie before the long number of an IBAN."""

_LABEL_REACH = 40
_LABEL_END = r"(?:[\W_]*+(?:numbers?|nummer|num|no|nr|id|is|ist|es|est|me|us|at|on|to|号码?|番号|[是は])){0,3}[\W_]*+\Z"
_PHONE_LABEL = re.compile(
    rf"(?:(?<!\[)phone|\btel|mobile|\bcell|\bfax|whatsapp|\b(?:call|text|reach|ring) (?:me|us|her|him|them)"
    rf"|handy|t[eé]l[eé]fono?|m[oó]vil|celular|телефон|手机|电话|電話|携帯){_LABEL_END}"
)
_SSN_LABEL = re.compile(rf"(?:(?<!\[)ssn|social.?security){_LABEL_END}")
_REFERENCE_LABEL = re.compile(
    rf"(?<![a-z])(?:order|invoice|tracking|ticket|build|serial|part|sku|isbn|trace|span|transaction){_LABEL_END}"
)


def find_personal_data(text: str, label: str = "") -> Iterator[Detection]:
    """`label` is what stands before the text, such as its key in a JSON object."""
    yield from _emails(text)
    for number in _LONG_NUMBER.finditer(text):
        # The margins take in a leading `+(` and enough of what follows to tell where the number ends.
        span = max(0, number.start() - 2), number.end() + 2
        yield from _ibans(text, number.start())
        yield from _international_phones(text, span)
        yield from _numbers(text, span, label)


def _emails(text: str) -> Iterator[Detection]:
    for pattern in _AT_DOMAIN:
        for domain in pattern.finditer(text):
            mailbox = backwards(_MAILBOX_BACKWARDS, text, domain.start(), reach=128)
            start = domain.start() - len(mailbox)
            is_login = mailbox == "git" or _URL_USER.search(text, max(0, start - 128), start)
            if mailbox and not is_login and domain["top"].lower() not in _FILE_TYPES:
                yield Detection(start, domain.end(), "EMAIL")
    if " dot " in text or "[at]" in text or "(at)" in text:
        for domain in _SPELLED_DOMAIN.finditer(text):
            if mailbox := backwards(_SPELLED_MAILBOX_BACKWARDS, text, domain.start(), reach=128):
                yield Detection(domain.start() - len(mailbox), domain.end(), "EMAIL")


def _numbers(text: str, span: tuple[int, int], label: str) -> Iterator[Detection]:
    def follows(words: re.Pattern[str], number: re.Match[str]) -> bool:
        before = text[max(0, number.start() - _LABEL_REACH) : number.start()]
        return bool(words.search(f"{label[-_LABEL_REACH:]} {before}"[-_LABEL_REACH:].lower()))

    for match in _CARD.finditer(text, *span):
        digits = "".join(_GROUP.findall(text, match.start(), match.end("rest")))
        # One number in ten passes the checksum by chance, so what it is called counts too.
        is_card = _ISSUED_CARD.fullmatch(digits) and luhn.checksum(digits) == 0
        if is_card and (match["gap"] or not follows(_REFERENCE_LABEL, match)):
            yield Detection(match.start(), match.end("rest"), "CARD")
    for match in _SSN.finditer(text, *span):
        if follows(_SSN_LABEL, match) or (match["gap"] == "-" and not follows(_REFERENCE_LABEL, match)):
            yield Detection(*match.span(), "SSN")
    for match in _LOCAL_PHONE.finditer(text, *span):
        if not follows(_REFERENCE_LABEL, match) and not _is_in_a_row_of_numbers(text, match):
            yield Detection(*match.span(), "PHONE")
    for match in _ANY_PHONE.finditer(text, *span):
        if follows(_PHONE_LABEL, match) and not _DATE_OR_DECIMAL.match(match[0]):
            yield Detection(*match.span(), "PHONE")


def _is_in_a_row_of_numbers(text: str, match: re.Match[str]) -> bool:
    before, after = text[max(0, match.start() - 3) : match.start()], text[match.end() : match.end() + 3]
    return match[0].replace(" ", "").isdigit() and (
        before.rstrip(" ").isdigit() or after.lstrip(" ").isdigit()
    )


def _international_phones(text: str, span: tuple[int, int]) -> Iterator[Detection]:
    for match in _INTERNATIONAL_PHONE.finditer(text, *span):
        if _DATE_OR_DECIMAL.match(match[0]):
            continue
        digits, end = "", None
        for group in _GROUP.finditer(text, *match.span()):
            digits += "" if text.startswith("(0)", group.start() - 1) else group[0]
            if len(digits) in _phone_lengths(digits[:3]):
                end = group.end()
        if end:
            yield Detection(match.start(), end, "PHONE")


@cache
def _phone_lengths(first_digits: str) -> frozenset[int]:
    """How many digits a number that starts so can have, with its country code."""
    for code in (first_digits[:1], first_digits[:2], first_digits):
        region = phonenumbers.region_code_for_country_code(int(code))
        if plan := phonenumbers.PhoneMetadata.metadata_for_region(region):
            lengths = plan.general_desc.possible_length if plan.general_desc else ()
            return frozenset(len(code) + length for length in lengths if len(code) + length >= 9)
    return frozenset()


def _ibans(text: str, long_number: int) -> Iterator[Detection]:
    for check_digits in _IBAN_START.finditer(text, max(0, long_number - _IBAN_REACH), long_number + 2):
        start = check_digits.start() - 2
        shape = _iban_shape(text[start : start + 2].upper())
        if shape and (match := shape.match(text, start)):
            iban = match[0].replace(" ", "").replace("-", "")
            if mod_97_10.is_valid(iban[4:] + iban[:4]):
                yield Detection(*match.span(), "IBAN")


@cache
def _iban_shape(country: str) -> re.Pattern[str] | None:
    fields = numdb.get("iban").info(country)[0][1].get("bban")  # Such as "4!a6!n8!n".
    if not fields:
        return None
    length = sum(map(int, _GROUP.findall(fields)))
    return re.compile(rf"....(?:[ -]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9_])")
