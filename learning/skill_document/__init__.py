"""A skill is a Markdown document whose rules have ids. Its text is the truth, and is kept as written."""

from afterwit.learning.skill_document.document import (
    compose,
    description_of,
    from_body,
    name_of,
    outline,
    parse,
    renumbered,
    rule_id,
)
from afterwit.learning.skill_document.revision import revise
from afterwit.learning.skill_document.values import Passage, Rule, SkillDocument, SkillDocumentError

__all__ = [
    "Passage",
    "Rule",
    "SkillDocument",
    "SkillDocumentError",
    "compose",
    "description_of",
    "from_body",
    "name_of",
    "outline",
    "parse",
    "renumbered",
    "revise",
    "rule_id",
]
