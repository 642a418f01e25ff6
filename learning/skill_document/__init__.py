"""A skill is a Markdown document whose rules have ids. Its text is the truth, and is kept as written."""

from afterwit.learning.skill_document.document import compose, from_body, outline, parse, rule_id
from afterwit.learning.skill_document.revision import revise
from afterwit.learning.skill_document.values import Passage, Rule, SkillDocument, SkillDocumentError

__all__ = [
    "Passage",
    "Rule",
    "SkillDocument",
    "SkillDocumentError",
    "compose",
    "from_body",
    "outline",
    "parse",
    "revise",
    "rule_id",
]
