"""Editing a skill in place, so that a diff shows the change and nothing else."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from afterwit.learning.skill_document import blocks
from afterwit.learning.skill_document.blocks import HEADINGS, SEPARATOR, Block, Kind
from afterwit.learning.skill_document.document import parse
from afterwit.learning.skill_document.front_matter import FrontMatter
from afterwit.learning.skill_document.values import Rule, SkillDocument, SkillDocumentError
from afterwit.models import Section

_FENCE = re.compile(r" *(`{3,}|~{3,})")


def revise(
    document: SkillDocument,
    *,
    version: int,
    add: Sequence[Rule] = (),
    update: Sequence[Rule] = (),
    replace_ids: Mapping[str, str] | None = None,
    remove: Collection[str] = (),
    description: str | None = None,
) -> SkillDocument:
    """An updated rule keeps its place, unless its section changes. An added one ends its section.

    An update takes the place of the rule with its id, or of the one that `replace_ids` gives for its id.
    """
    add, update = blocks.checked(add), blocks.checked(update)
    front = FrontMatter(document.text)
    head = front.revised(version, description)
    # An edit can make neighbours run together, as when an indented block comes to follow a list.
    # That is rare, so separators are written only if the plain edit does not read back.
    for separated in (False, True):
        body = _Body(front.body, document.rules, front.newline)
        for id_ in dict.fromkeys(remove):
            body.remove(id_)
        for rule in update:
            body.update((replace_ids or {}).get(rule.id, rule.id), rule)
        for rule in add:
            body.add(rule)
        intended = body.rules()
        revised = parse(head + body.text(separated), known=intended)
        if [(r.id, r.content) for r in revised.rules] == [(r.id, r.content) for r in intended]:
            return revised
    raise SkillDocumentError("the edit cannot be made without changing another rule")


class _Body:
    def __init__(self, text: str, rules: Sequence[Rule], newline: str) -> None:
        self._blocks = blocks.read(text)
        self._rules = dict(zip((block for block in self._blocks if block.is_rule), rules, strict=True))
        self._by_id = {rule.id: block for block, rule in self._rules.items()}
        self._newline = newline
        self._blank_line = newline * 2
        self._joints: set[Block] = set()
        """The blocks that have a new neighbour after them."""

    def rules(self) -> list[Rule]:
        return [self._rules[block] for block in self._blocks if block in self._rules]

    def text(self, separated: bool) -> str:
        joints = self._joints - {self._blocks[-1]} if separated else set()
        gap = self._blank_line + SEPARATOR + self._blank_line
        return "".join(block.source + (gap if block in joints else block.gap) for block in self._blocks)

    def remove(self, id_: str) -> None:
        index = self._index(id_)
        del self._by_id[id_]
        self._delete(index)
        for block in self._by_id.values():
            if block.id_and_markdown[0] == id_:  # A copied line, which would now inherit the id.
                copy = self._rules[block]
                position = self._index(copy.id)
                self._blocks[position] = self._written(copy, block.marker, block.gap)
        heading, *following = self._blocks[index - 1 : index + 1]
        if _own_section(heading) and all(0 < block.level <= heading.level for block in following):
            self._delete(index - 1)

    def update(self, id_: str, rule: Rule) -> None:
        index = self._index(id_)
        old = self._blocks[index]
        if rule.section is not self._rules[old].section:
            self.remove(id_)
            self.add(rule)
        elif rule != self._rules[old]:
            marker = old.marker or ("" if self._stands_alone(rule) else "- ")
            del self._by_id[id_]
            self._blocks[index] = self._written(rule, marker, old.gap)
            self._joints.update(self._blocks[index - 1 : index + 1])

    def add(self, rule: Rule) -> None:
        if rule.id in self._by_id:
            raise SkillDocumentError(f"the skill already has a rule {rule.id}")
        index = self._end_of(rule.section)
        previous = self._blocks[index - 1]
        marker = re.sub("[0-9]{1,8}", lambda number: str(int(number[0]) + 1), previous.marker, count=1)
        is_tight = previous.kind in (Kind.item, Kind.heading)
        self._insert(
            index, self._written(rule, marker or "- "), self._newline if is_tight else self._blank_line
        )

    def _index(self, id_: str) -> int:
        if id_ not in self._by_id:
            raise SkillDocumentError(f"the skill has no rule {id_}")
        return self._blocks.index(self._by_id[id_])

    def _written(self, rule: Rule, marker: str, gap: str = "") -> Block:
        block = Block(
            Kind.item if marker else Kind.prose, blocks.write_rule(rule, marker, self._newline), gap
        )
        self._rules[block], self._by_id[rule.id] = rule, block
        return block

    def _stands_alone(self, rule: Rule) -> bool:
        """Whether the rule needs no list item around it to stay one rule."""
        _, block, *rest = blocks.read(blocks.write_rule(rule, marker="") + "\n\nnext")
        return len(rest) == 1 and block.is_rule and block.content == rule.content

    def _end_of(self, section: Section) -> int:
        """Where the section's next rule goes. Writes the section's heading if there is none."""
        headings = [(index, block) for index, block in enumerate(self._blocks) if block.kind is Kind.heading]
        for (start, heading), (end, _) in pairwise([*headings, (len(self._blocks), self._blocks[0])]):
            if heading.title.lower() in (section, f"common {section}") and (
                heading.level > 1 or _own_section(heading)
            ):
                while end > start + 1 and self._blocks[end - 1].kind is Kind.filler:
                    end -= 1
                return end
        later = list(Section)[list(Section).index(section) + 1 :]
        index = next(
            (i for i, block in headings if block.level == 2 and _own_section(block) in later),
            len(self._blocks),
        )
        title = HEADINGS[section]
        self._insert(index, Block(Kind.heading, f"## {title}", level=2, title=title), self._blank_line)
        return index + 1

    def _insert(self, index: int, block: Block, gap_before: str) -> None:
        if index == len(self._blocks):
            self._close_last_fence()
        previous = self._blocks[index - 1]
        block.gap = previous.gap
        previous.gap = gap_before
        self._blocks.insert(index, block)
        self._joints.update((previous, block))

    def _delete(self, index: int) -> None:
        block, previous = self._blocks.pop(index), self._blocks[index - 1]
        if index == len(self._blocks) or len(block.gap) > len(previous.gap):
            previous.gap = block.gap
        self._joints.add(previous)

    def _close_last_fence(self) -> None:
        """A fence that is left open would take in whatever is added after it."""
        last = self._blocks[-1]
        fence = _FENCE.match(last.source) if last.kind is Kind.code else None
        if fence and len(blocks.read(last.source + "\n\nnext")) == 2:
            rule = self._rules[last]
            closed = replace(rule, content=Block(Kind.code, f"{last.source}\n{fence[1]}").content)
            self._blocks[-1] = self._written(closed, "", last.gap)


def _own_section(block: Block) -> Section | None:
    """The section, if this is a heading as Afterwit writes it."""
    return next((section for section, title in HEADINGS.items() if block.title == title), None)
