"""Writes what recall found as text for an agent's prompt. Equal findings give equal text."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache

from afterwit.learning.skill_document import outline, parse
from afterwit.retrieval.selection import Selection
from afterwit.store.skills import StoredSkill

_SKILLS_GUIDANCE = "These rules come from earlier runs. Apply them where they fit the task."
_LISTED_GUIDANCE = "If one of these fits the task, load it with the skill_view tool."
_MEMORY_GUIDANCE = "Newest first: where two disagree, the newer one holds."
_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_POSING = re.compile(r"^(?=[#>*+=`~-]|\d+[.)])")


def render(found: Selection) -> str:
    skills, listed = ([match.item for match in matches] for matches in (found.skills, found.listed))
    in_profile = f"; {found.profile}; "
    memories = [match.item for match in found.memories if f"; {match.item.content}; " not in in_profile]
    blocks = [f"## About the user\n{_as_text(found.profile)}"] if found.profile else []
    if skills:
        blocks.append(f"## Learned skills\n{_SKILLS_GUIDANCE}")
        blocks += [_skill(skill.name, skill.description, skill.document) for skill in _by_name(skills)]
    if listed:
        lines = (f"- {skill.name}: {_one_line(skill.description)}" for skill in _by_name(listed))
        blocks.append("\n".join(("## Other learned skills", _LISTED_GUIDANCE, *lines)))
    if memories:
        newest_first = sorted(memories, key=lambda memory: (memory.valid_from, memory.id), reverse=True)
        lines = (f"- [{m.kind}] {_quoted(m.content)} ({m.valid_from.date()})" for m in newest_first)
        blocks.append("\n".join(("## Memory", _MEMORY_GUIDANCE, *lines)))
    return "\n\n".join(blocks)


@lru_cache(maxsize=2048)
def _skill(name: str, description: str, document: str) -> str:
    lines = [f"### {name}", _as_text(description), ""]
    headings: tuple[str, ...] = ()
    for passage in outline(parse(document)):
        if passage.headings != headings:
            headings = passage.headings
            lines.append(f"#### {_one_line(' / '.join(headings)) or 'Notes'}")
        lines.append(passage.markdown)
    return "\n".join(lines).rstrip()


def _by_name(skills: Sequence[StoredSkill]) -> list[StoredSkill]:
    return sorted(skills, key=lambda skill: skill.name)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _as_text(text: str) -> str:
    """For text that starts a line of its own."""
    return _POSING.sub(r"\\", _one_line(text))


def _quoted(text: str) -> str:
    """Text with line breaks becomes one JSON string, so that no line of it can pose as a heading or a rule."""
    if not _LINE_BREAK.search(text):
        return text
    return json.dumps(_LINE_BREAK.sub("\n", text), ensure_ascii=False)
