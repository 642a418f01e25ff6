"""A Markdown body as a row of blocks that, joined, give back every byte."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from afterwit.learning.skill_document.values import LINE_END, RULE_ID, Rule, SkillDocumentError
from afterwit.models import Section

HEADINGS = {section: section.capitalize() for section in Section}
SEPARATOR = "<!-- -->"
"""CommonMark's way to keep apart two blocks that would otherwise be read as one."""

_ID_COMMENT = re.compile(rf"<!-- ?({RULE_ID}) ?-->[ \t]*+\Z")
_MARKER = re.compile(r" *+(?:[-+*]|[0-9]++[.)])(?: {1,4}+(?=\S)|[ \t])?")
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n|\Z)")
_MAX_DEPTH = 12
_MAX_HEADING = 300


class Kind(Enum):
    heading = auto()
    item = auto()
    code = auto()
    prose = auto()
    filler = auto()


@dataclass(eq=False)
class Block:
    kind: Kind
    source: str
    gap: str = ""
    """The end of its last line, and the blank lines after it."""
    level: int = 0
    title: str = ""

    @property
    def is_rule(self) -> bool:
        return self.kind not in (Kind.heading, Kind.filler) and bool(self.content)

    @cached_property
    def id_and_markdown(self) -> tuple[str | None, str]:
        """The id comment ends the block or, where someone has added lines below it, the first line."""
        lines = LINE_END.split(self.source)
        for index in (-1, 0):
            if comment := _ID_COMMENT.search(lines[index]):
                lines[index] = lines[index][: comment.start()].rstrip()
                return comment[1], "\n".join(lines).rstrip()
        return None, "\n".join(lines).rstrip()

    @cached_property
    def marker(self) -> str:
        """Such as `- ` or `2. `. Its length is the indentation of the lines below."""
        marker = _MARKER.match(self.source) if self.kind is Kind.item else None
        return marker[0].rstrip().ljust(max(len(marker[0]), len(marker[0].rstrip()) + 1)) if marker else ""

    @cached_property
    def content(self) -> str:
        width = len(self.marker)
        first, *rest = self.id_and_markdown[1].split("\n")
        dedented = (line[:width].lstrip(" ") + line[width:] for line in rest)
        return "\n".join([first[width:], *dedented]).strip()


def _skip_deep_line(state: StateBlock, line: int, _end: int, _silent: bool) -> bool:
    # At its own limit on nesting, the parser would give the rest of the document to this block.
    if state.level >= _MAX_DEPTH:
        state.line = line + 1
    return state.level >= _MAX_DEPTH


# Only the extent of blocks matters. Tables, HTML and link definitions are read as paragraphs, and so
# are quotes, whose own rule takes quadratic time on some input.
_MARKDOWN = MarkdownIt("commonmark").disable(["inline", "text_join", "blockquote", "html_block", "reference"])
_MARKDOWN.block.ruler.before("code", "skip_deep_line", _skip_deep_line)
_KINDS = {
    "heading_open": Kind.heading,
    "list_item_open": Kind.item,
    "fence": Kind.code,
    "code_block": Kind.code,
    "hr": Kind.filler,
}


def read(body: str) -> list[Block]:
    """The first block is an empty one, which holds the blank lines that the body starts with."""
    lines = _LINE.findall(body)
    starts = [(0, Kind.filler, 0, "")]
    for token, following in pairwise([*(tokens := _MARKDOWN.parse(body)), *tokens[-1:]]):
        is_top = token.level == (1 if token.type == "list_item_open" else 0)
        if token.map and is_top and not token.type.endswith("list_open"):
            kind = _KINDS.get(token.type, Kind.prose)
            if kind is Kind.heading and len(following.content) > _MAX_HEADING:
                kind = Kind.prose  # Every rule below would hold a copy of it.
            heading = (
                (int(token.tag[1]), " ".join(following.content.split())) if kind is Kind.heading else (0, "")
            )
            starts.append((token.map[0], kind, *heading))
    blocks: list[Block] = []
    for (start, kind, level, title), (end, *_) in pairwise([*starts, (len(lines), Kind.filler, 0, "")]):
        last = end
        while last > start and not lines[last - 1].strip(" \t\r\n"):
            last -= 1
        source = "".join(lines[start:last]).rstrip("\r\n")
        gap = "".join(lines[start:end])[len(source) :]
        if _ID_COMMENT.match(source) and blocks[-1].kind is Kind.code and not blocks[-1].id_and_markdown[0]:
            code = blocks.pop()
            kind, source = code.kind, code.source + code.gap + source
        blocks.append(Block(Kind.filler if source == SEPARATOR else kind, source, gap, level, title))
    return blocks


def rules_under_headings(blocks: Iterable[Block]) -> Iterator[tuple[Block, tuple[str, ...]]]:
    above: list[Block] = []
    is_first = True
    for block in blocks:
        if block.kind is Kind.heading:
            is_title = is_first and block.level == 1 and block.title not in HEADINGS.values()
            above = [] if is_title else [*(outer for outer in above if outer.level < block.level), block]
            is_first = False
        elif block.is_rule:
            yield block, tuple(heading.title for heading in above)


def checked(rules: Iterable[Rule]) -> list[Rule]:
    """The rules as they will read back."""
    by_id: dict[str, Rule] = {}
    for rule in rules:
        if not re.fullmatch(RULE_ID, rule.id):
            raise SkillDocumentError(f"{rule.id!r} is not a rule id")
        if rule.id in by_id:
            raise SkillDocumentError(f"rule {rule.id} is given twice")
        if not rule.content.strip():
            raise SkillDocumentError(f"rule {rule.id} is blank")
        by_id[rule.id] = Rule(rule.id, Section(rule.section), LINE_END.sub("\n", rule.content.strip()))
    return list(by_id.values())


def write_rule(rule: Rule, marker: str = "- ", newline: str = "\n") -> str:
    """Every line is indented under the marker, so nothing in the rule can reach outside its item."""
    comment = f"<!-- {rule.id} -->"
    if "\n" not in rule.content:
        return f"{marker}{rule.content} {comment}"
    first, *rest = lines = [*rule.content.split("\n"), comment]
    if not first.strip("-* \t"):  # Beside the marker, these would make a horizontal line.
        marker, first, rest = marker.rstrip() + " ", "", lines
    return newline.join([(marker + first), *(line and " " * len(marker) + line for line in rest)])
