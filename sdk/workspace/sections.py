"""Cuts a note into sections that each make sense alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt

MAX_SECTION = 4000
# The default embedder reads about this much, so longer text is cut where it can be: between blocks.
_PREFERRED_BODY = 1000
_MAX_HEADING = 120

# Quotes are read as paragraphs: their own rule takes quadratic time on some input.
_PARSER = MarkdownIt("commonmark").disable(["inline", "blockquote"])
_LINE_END = re.compile(r"\r\n?")
_FRONT_MATTER = re.compile(r"\A\s*+---[ \t]*+\n(?:[\w-]++:.*+\n(?:.*+\n)*?)?(?:---|\.\.\.)[ \t]*+(?:\n|\Z)")
_LABEL = r"[A-Za-z][A-Za-z.&/'-]*+(?:[ ][A-Za-z.&/'-]++){0,2}"
_SCAFFOLDING = re.compile(
    rf"""(?:[-*_]\ *+){{3,}}                                 # a horizontal line
    | (?:[-*+]|\d++[.)])\s*+(?:                             # a list item that is empty, or is only
        \[\ \]                                              # a box to tick,
        | \*\*{_LABEL}(?::\*\*|\*\*:)                       # a field with no value but a hint,
          \s*+(?:[_*]\(.*\)[_*])?
        | \w*+\ ?(?:\.\.\.|…)                               # a sentence to finish,
        | \[[^\]]*+\]\(/[^.)]*+\)                           # or a link into the template's own site
    )?""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"<!--(?:(?!-->).)*+-->", re.DOTALL)


@dataclass
class _Part:
    """What lies between one heading and the next."""

    headings: dict[int, str]
    blocks: list[str] = field(default_factory=list)
    has_subsections: bool = False


def cut_sections(path: str, text: str) -> list[str]:
    """Each starts with a line that names the file and the headings above it. Repeats are given once."""
    sections = []
    for part in _parts(_FRONT_MATTER.sub("", _LINE_END.sub("\n", text.removeprefix("\ufeff")))):
        titles = [title for title in part.headings.values() if title]
        label = " > ".join((path, *titles))
        blocks = [block for block in part.blocks if not _SCAFFOLDING.fullmatch(block.strip())]
        if not all(_COMMENT.fullmatch(block.strip()) for block in blocks):
            room = max(MAX_SECTION - len(label) - 1, _PREFERRED_BODY)  # Redaction can lengthen a path.
            sections += [f"{label}\n{body}" for body in _bodies(blocks, room)]
        elif titles and not part.has_subsections and not re.fullmatch(f"{_LABEL}:?", titles[-1]):
            sections.append(label)  # The heading is itself the note.
    return list(dict.fromkeys(sections))


def _parts(text: str) -> list[_Part]:
    """Blocks are slices of the source, so that nothing which the parser passes over is lost."""
    lines = text.split("\n")
    starts, headings = {0, len(lines)}, {}
    tokens = _PARSER.parse(text)
    for at, token in enumerate(tokens):
        if token.map and (token.level == 0 or (token.level == 1 and token.type == "list_item_open")):
            starts.update(token.map)
            if token.type == "heading_open" and len(tokens[at + 1].content) <= _MAX_HEADING:
                headings[token.map[0]] = int(token.tag[1]), " ".join(tokens[at + 1].content.split())
    parts = [_Part({})]
    for start, end in pairwise(sorted(starts)):
        last, block = parts[-1], "\n".join(lines[start:end]) + "\n"
        if start in headings:
            level, title = headings[start]
            above = {outer: name for outer, name in last.headings.items() if outer < level}
            last.has_subsections = above == last.headings
            parts.append(_Part(above | {level: title}))
        elif block.strip():
            last.blocks.append(block)
        elif last.blocks:
            last.blocks[-1] += block
    return parts


def _bodies(blocks: list[str], room: int) -> Iterator[str]:
    bodies = [""]
    for block in blocks:
        introduces_it = bodies[-1].rstrip().endswith((":", ":**", "-->"))
        if len(bodies[-1]) + len(block) > (room if introduces_it else _PREFERRED_BODY):
            bodies.append("")
        bodies[-1] += block
    for body in bodies:
        yield from (piece.strip("\n").rstrip() for piece in _pieces(body.rstrip(), room) if piece.strip())


def _pieces(text: str, room: int) -> Iterator[str]:
    """Cuts a block that is too long after a line if it can, else after a sentence or a word."""
    start = 0
    while len(text) - start > room:
        cuts = (text.rfind(gap, start + room // 2, start + room) + 1 for gap in ("\n", ". ", "。", " "))
        end = next(filter(None, cuts), start + room)
        yield text[start:end]
        start = end
    yield text[start:]
