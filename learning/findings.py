"""What one run shows, before it is compared with any other."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from hashlib import sha256

from afterwit.learning.run import Run, is_user
from afterwit.learning.scanner import instructions_in, is_about_speaker, scan
from afterwit.learning.statement import OwnData, Statement, read, spell
from afterwit.learning.tool_errors import Fix, failed_calls
from afterwit.learning.verifier import stated_rules
from afterwit.learning.words import normalized
from afterwit.models import Feedback, Section


class Origin(StrEnum):
    correction = "correction"
    verifier = "verifier"
    tool_error = "tool_error"
    model = "model"


@dataclass(frozen=True)
class Proposal:
    """Where a model says that its rule belongs."""

    section: Section
    skill_id: str | None = None
    replaces: str | None = None


@dataclass(frozen=True)
class Finding:
    origin: Origin
    statement: Statement
    tool: str | None = None
    fix: Fix | None = None
    proposal: Proposal | None = None

    @property
    def subject(self) -> tuple[str | None, str | None]:
        """The tool or the skill that it is about. With neither, it is about the task."""
        return self.tool, self.proposal.skill_id if self.proposal else None

    @property
    def text(self) -> str:
        return spell(self.statement)

    @property
    def text_key(self) -> str:
        return digest(self.origin, self.tool or "", normalized(self.text))

    @cached_property
    def signature(self) -> str:
        """Equal for findings that differ only in their values."""
        shape = (token.key for token in self.statement if token.kind != "mark")
        return digest(self.origin, self.tool or "", *shape)


def digest(*parts: str) -> str:
    return sha256("\x1f".join(parts).encode()).hexdigest()[:32]


def findings_in(run: Run, feedback: Feedback | None, user_id: str | None) -> list[Finding]:
    turns = [message.content for message in run.dialogue if is_user(message)]
    results = [call.result for call in run.tool_calls]
    findings = corrections_in(feedback, run, user_id)
    # A run with no user teaches the whole agent, which has no use for "I am a Gold member".
    said = [text for text in scan(run.dialogue).corrections if user_id or not is_about_speaker(text)]
    findings += _corrections(said, run, user_id)
    if run.verification and not run.verification.passed and run.verification.details:
        given = OwnData([user_id, run.task, *turns, *results])
        findings += [Finding(Origin.verifier, read(r, given)) for r in stated_rules(run.verification.details)]
    failures = failed_calls(run.tool_calls)
    if failures:
        # An error repeats the call's arguments, and must not count as its own source.
        arguments = [str(failure.call.arguments) for failure in failures]
        failed_results = {failure.call.result for failure in failures}
        given = OwnData(
            [user_id, run.task, *arguments, *turns, *(r for r in results if r not in failed_results)]
        )
        findings += [Finding(Origin.tool_error, read(f.message, given), f.call.name, f.fix) for f in failures]
    return findings


def corrections_in(feedback: Feedback | None, run: Run, user_id: str | None) -> list[Finding]:
    if feedback and feedback.correction:
        return _corrections([feedback.correction], run, user_id)
    if feedback and feedback.comment and feedback.score < 0.5:
        return _corrections(instructions_in(feedback.comment), run, user_id)
    return []


def proposed(text: str, proposal: Proposal, run: Run, user_id: str | None) -> Finding:
    said = (message.content for message in run.dialogue if is_user(message))
    given = OwnData([user_id, run.task, *said, *(call.result for call in run.tool_calls)])
    return Finding(Origin.model, read(text, given), proposal=proposal)


def _corrections(texts: list[str], run: Run, user_id: str | None) -> list[Finding]:
    return [Finding(Origin.correction, read(text, OwnData([user_id, run.task]))) for text in texts]
