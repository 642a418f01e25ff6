"""Writes what recall found as text for an agent's prompt. Equal findings give equal text."""

import json
import math
import re
from collections.abc import Sequence

from afterwit.retrieval.shown import Selection, ShownMemory, ShownSkill

_SKILLS_GUIDANCE = "These rules come from earlier runs. Apply them where they fit the task."
_LISTED_GUIDANCE = "If one of these fits the task, load it with the skill_view tool."
_MEMORY_GUIDANCE = "Newest first: where two disagree, the newer one holds."
_LINE_BREAK = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_FENCE = re.compile(r"[\s>]*(?:[-*+] |\d+[.)] )?(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r"^ {0,5}(?:[-*+] )?(?=#{1,6}\s)")
_POSING = re.compile(r"^(?=[#>*+=`~-]|\d+[.)])")


def render(found: Selection) -> str:
    blocks = [f"## About the user\n{_as_text(found.profile)}"] if found.profile else []
    if found.skills:
        blocks.append(f"## Learned skills\n{_SKILLS_GUIDANCE}")
        blocks += map(_skill, _by_name(found.skills))
    if found.listed:
        lines = (
            f"- {each.skill.name}: {_one_line(each.skill.description)}" for each in _by_name(found.listed)
        )
        blocks.append("\n".join(("## Other learned skills", _LISTED_GUIDANCE, *lines)))
    if memories := [each for each in found.memories if f"; {each.content}; " not in f"; {found.profile}; "]:
        newest_first = sorted(memories, key=lambda each: (each.memories[0].valid_from, each.id), reverse=True)
        blocks.append("\n".join(("## Memory", _MEMORY_GUIDANCE, *map(_memory, newest_first))))
    left_out = [f"the skill {each.skill.name}" for each in _by_name(found.skills_left_out)]
    if found.memories_left_out:
        left_out.append(f"{found.memories_left_out} memor{'y' if found.memories_left_out == 1 else 'ies'}")
    if found.listed_left_out:
        left_out.append(f"the names of {len(found.listed_left_out)} other skills")
    if left_out:
        advice = " Load a skill with the skill_view tool." if found.skills_left_out else ""
        blocks.append(f"(Left out for length: {', '.join(left_out)}.{advice})")
    return "\n\n".join(blocks)


def estimate_tokens(text: str) -> int:
    """A little more than most tokenizers count, in any script."""
    return math.ceil(len(text.encode()) / 3.5)


def _skill(shown: ShownSkill) -> str:
    lines = [f"### {shown.skill.name}", _as_text(shown.skill.description), ""]
    headings: tuple[str, ...] = ()
    for passage in (each.passage for each in shown.rules):
        if passage.headings != headings:
            headings = passage.headings
            lines.append(f"#### {_one_line(' / '.join(headings)) or 'Notes'}")
        lines.append(_contained(passage.markdown))
    if shown.left_out:
        lines.append(
            f"\n(Partial: {shown.left_out} more rules are not shown. Load them all with the skill_view tool.)"
        )
    return "\n".join(lines).rstrip()


def _contained(markdown: str) -> str:
    """A rule as written, except that it can open no section, nor leave a code fence open over what follows."""
    if "\n" not in markdown and not _FENCE.match(markdown) and not _HEADING.match(markdown):
        return markdown
    lines, opening = [], None
    for line in markdown.split("\n"):
        fence = _FENCE.match(line)
        if opening is None:
            opening = fence
            line = _HEADING.sub(r"\g<0>\\", line)
        elif fence and fence[1].startswith(opening[1]):
            opening = None
        lines.append(line)
    return "\n".join([*lines, " " * opening.start(1) + opening[1]] if opening else lines)


def _memory(shown: ShownMemory) -> str:
    memory = shown.memories[0]
    return f"- [{memory.kind}] {_quoted(shown.content)} ({memory.valid_from.date()})"


def _by_name(skills: Sequence[ShownSkill]) -> list[ShownSkill]:
    return sorted(skills, key=lambda shown: shown.skill.name)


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
