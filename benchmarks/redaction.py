"""Measures what redaction misses and what it takes needlessly: `python -m benchmarks.redaction [--show]`.

The written sample has labels. The public data has none, so `--show` prints what is redacted there, to be read for
false alarms, and what a far looser sweep finds in the rest, to be read for misses.
"""

import re
import string
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from afterwit.learning.redaction import found_in, redact
from benchmarks.datasets import DATA

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "A": string.ascii_uppercase + string.digits,
    "h": "0123456789abcdef",
    "b": _ALPHANUMERIC + "+/",
    "u": _ALPHANUMERIC + "-_",
    "d": string.digits,
}
_PIECE = 8
"""So many characters of a value in a row count as a miss."""
_SWEEP = {
    "address": r"\w@[\w-]+\.[a-z]{2}",
    "long number": r"(?<![\w.-])\+?\(?\d(?:[ ().-]{0,2}\d){8,18}(?![\w:-])",
    "random word": r"(?<![\w/+-])(?=[\w+-]*\d)(?=[\w+-]*[a-z])(?=[\w+-]*[A-Z])[\w+-]{20,200}(?![\w/+-])",
    "named value": r"(?i)(?:pass(?:word|code|wd)|secret|token|api.?key|\bpin|cvv)\W{0,3}(?:[:=]|\bis\b)\W{0,4}\w{4,}",
}


@dataclass(frozen=True)
class Case:
    kind: str
    text: str
    values: list[str]
    is_held_out: bool

    @property
    def is_wrong(self) -> bool:
        redacted = redact(self.text)
        if not self.values:
            return redacted != self.text
        starts = ((value, at) for value in self.values for at in range(max(1, len(value) - _PIECE + 1)))
        return any(value[at : at + _PIECE] in redacted for value, at in starts)


def sample() -> Iterator[Case]:
    random = Random(0)
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for kind, texts in lists.items():
        for number, written in enumerate(texts):
            text = re.sub(
                r"<(\w):(\d+)>",
                lambda gap: "".join(random.choices(_ALPHABETS[gap[1]], k=int(gap[2]))),
                written,
            )
            yield Case(kind, re.sub("[«»]", "", text), re.findall("«(.*?)»", text), number % 2 == 1)


def report_sample(*, show: bool) -> None:
    cases = list(sample())
    total = Counter((case.kind, case.is_held_out) for case in cases)
    wrong = Counter((case.kind, case.is_held_out) for case in cases if case.is_wrong)
    print("| Kind | Wrong, of those open to fixes | Wrong, of those held out |\n|---|---|---|")
    for kind in dict.fromkeys(case.kind for case in cases):
        print(f"| {kind} |", *(f"{wrong[kind, half]} of {total[kind, half]} |" for half in (False, True)))
    for case in cases:
        if show and case.is_wrong and not case.is_held_out:
            print(f"{case.kind}: {case.text!r} -> {redact(case.text)!r}")


def report_public_data(*, show: bool) -> None:
    print("\n| Data | Characters | Redacted | Swept up from the rest |\n|---|---|---|---|")
    for folder in sorted(path for path in DATA.iterdir() if path.is_dir()):
        files = (path for path in sorted(folder.rglob("*")) if path.is_file())
        texts = [
            path.read_text(encoding="utf-8")
            for path in files
            if not path.name.startswith(("LICENSE", "SOURCE"))
        ]
        taken = [(each.kind, text, each.start, each.end) for text in texts for each in found_in(text)]
        left = [
            (name, text, *match.span())
            for text in map(redact, texts)
            for name, pattern in _SWEEP.items()
            for match in re.finditer(pattern, text)
        ]
        counts = (dict(Counter(kind for kind, *_ in found)) or 0 for found in (taken, left))
        print(f"| {folder.name} | {sum(map(len, texts)):,} |", *(f"{each} |" for each in counts))
        if show:
            _show("redacted", taken)
            _show("left", left)


def _show(verdict: str, found: list[tuple[str, str, int, int]]) -> None:
    """Each value once, with what stands around it."""
    distinct = {
        (kind, text[start:end]): text[max(0, start - 30) : end + 20] for kind, text, start, end in found
    }
    for (kind, _), context in distinct.items():
        print(f"    {verdict} {kind}: {context!r}")


if __name__ == "__main__":
    report_sample(show="--show" in sys.argv)
    report_public_data(show="--show" in sys.argv)
