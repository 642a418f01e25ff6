"""Reading a SKILL.md, and writing a new one."""

import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import count

from afterwit.learning.skill_document import blocks, front_matter
from afterwit.learning.skill_document.blocks import HEADINGS, Block, Kind
from afterwit.learning.skill_document.front_matter import FrontMatter
from afterwit.learning.skill_document.values import Passage, Rule, SkillDocument, SkillDocumentError
from afterwit.models import Section

MAX_RULES = 5000
"""In a document that a person writes."""

_KEYWORDS = {
    Section.pitfalls: "pitfall|mistake|gotcha|avoid|warning|caveat|troubleshoot|anti-?pattern|don't|never",
    Section.verification: "verif|validat|checklist|checks|testing",
    Section.steps: "step|procedure|workflow|process|instruction|how to|usage|quick ?start",
    Section.heuristics: "heuristic|tip|guideline|principle|best practice|rule|when to",
    Section.snippets: "snippet|example|template|command",
    Section.notes: "note",
}
_SECTION_WORDS = {
    section: re.compile(rf"\b(?:{words})", re.IGNORECASE) for section, words in _KEYWORDS.items()
}


def rule_id(seed: str) -> str:
    return "b-" + hashlib.sha256(seed.encode()).hexdigest()[:8]


def parse(text: str, known: Sequence[Rule] = ()) -> SkillDocument:
    """Read a SKILL.md. A rule with no id comment takes the id of the `known` rule with its content."""
    front = FrontMatter(text)
    found = list(blocks.rules_under_headings(blocks.read(front.body)))
    ids = _assign_ids([block for block, _ in found], known)
    section_under = cache(_section_under)
    rules = tuple(
        Rule(id_, Section.snippets if block.kind is Kind.code else section_under(headings), block.content)
        for id_, (block, headings) in zip(ids, found, strict=True)
    )
    return SkillDocument(text, front.name, front.description, front.tags, rules)


def name_of(text: str) -> str:
    """The name under which a SKILL.md is stored. It raises if the file cannot be imported."""
    front = FrontMatter(text)
    front.check_name()
    _check_size(front.body)
    return front.name


def description_of(text: str) -> str:
    return FrontMatter(text).description


def renumbered(text: str, old: int, new: int) -> str:
    """With the new version number if it bears the old one, and otherwise untouched."""
    front = FrontMatter(text)
    with suppress(SkillDocumentError):  # A version that cannot be edited is not one that Afterwit wrote.
        if front.revised(old, None) + front.body == text:
            return front.revised(new, None) + front.body
    return text


def compose(
    name: str, description: str, rules: Sequence[Rule], *, version: int, tags: Sequence[str] = ()
) -> SkillDocument:
    """Write a skill in Afterwit's own layout: rules by section, in the order given within each."""
    parts = [front_matter.write(name, description, version, tags), f"# {name}"]
    checked = blocks.checked(rules)
    ordered: list[Rule] = []
    for section, heading in HEADINGS.items():
        if members := [rule for rule in checked if rule.section is section]:
            parts.append("\n".join([f"## {heading}", *map(blocks.write_rule, members)]))
            ordered += members
    return SkillDocument("\n\n".join(parts) + "\n", name, description.strip(), tuple(tags), tuple(ordered))


def from_body(
    name: str,
    description: str,
    body: str,
    *,
    version: int,
    tags: Sequence[str] = (),
    known: Sequence[Rule] = (),
) -> SkillDocument:
    """Put front matter above a Markdown body, which is kept as written."""
    _check_size(body)
    return parse(f"{front_matter.write(name, description, version, tags)}\n\n{body}", known)


def outline(document: SkillDocument) -> list[Passage]:
    """Each rule as written, under the document's own headings."""
    found = blocks.rules_under_headings(blocks.read(FrontMatter(document.text).body))
    return [
        Passage(rule.id, headings, block.id_and_markdown[1])
        for rule, (block, headings) in zip(document.rules, found, strict=True)
    ]


def _check_size(body: str) -> None:
    if sum(block.is_rule for block in blocks.read(body)) > MAX_RULES:
        raise SkillDocumentError(
            f"a skill holds at most {MAX_RULES:,} list items, paragraphs and code blocks"
        )


def _section_under(headings: tuple[str, ...]) -> Section:
    for heading in reversed(headings):
        for section, words in _SECTION_WORDS.items():
            if words.search(heading):
                return section
    return Section.notes


def _assign_ids(found: Sequence[Block], known: Sequence[Rule]) -> list[str]:
    # Comments, then known rules, then content: in that order, so that none takes an earlier one's id.
    owners: dict[str, Block] = {}
    for block in found:
        if written := block.id_and_markdown[0]:
            owners.setdefault(written, block)

    waiting: defaultdict[str, deque[Block]] = defaultdict(deque)
    has_id = set(owners.values())
    for block in found:
        if block not in has_id:
            waiting[block.content].append(block)
    for rule in known:
        if rule.id not in owners and waiting[rule.content]:
            owners[rule.id] = waiting[rule.content].popleft()

    for content, repeats in waiting.items():
        candidates = (rule_id(f"{attempt}:{content}" if attempt else content) for attempt in count())
        for block in repeats:
            owners[next(id_ for id_ in candidates if id_ not in owners)] = block

    ids = {block: id_ for id_, block in owners.items()}
    return [ids[block] for block in found]
