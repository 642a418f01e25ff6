import re
from dataclasses import dataclass

from afterwit.models import Section

RULE_ID = "b-[0-9a-f]{8}"
LINE_END = re.compile(r"\r\n?|\n")


class SkillDocumentError(ValueError):
    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {reason}" if line else reason)
        self.reason = reason
        self.line = line


@dataclass(frozen=True)
class Rule:
    id: str
    section: Section
    content: str
    """Markdown, without the list marker and the id comment. Lines end in LF."""


@dataclass(frozen=True)
class SkillDocument:
    text: str
    """The exact SKILL.md."""
    name: str
    description: str
    tags: tuple[str, ...]
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Passage:
    """A rule as its author wrote it."""

    rule_id: str
    headings: tuple[str, ...]
    """The headings above it, outermost first, less the title."""
    markdown: str
    """With its own marker or number, and without the id comment."""
