"""What one run shows, before it is compared with any other."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from afterwit.learning.digests import digest
from afterwit.learning.masking import read_correction, read_rule
from afterwit.learning.run import Run, is_user
from afterwit.learning.scanner import instructions_in, is_about_speaker, is_preference, scan
from afterwit.learning.statement import OwnData, Statement, read, spell
from afterwit.learning.tool_errors import FailedCall, Fix, failed_calls
from afterwit.learning.verifier import stated_rules
from afterwit.learning.words import normalized
from afterwit.models import Feedback, Section

_MAX_CORRECTIONS = 50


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
    is_preference: bool = False
    """It is a standing instruction that holds whatever the task."""

    @property
    def is_personal(self) -> bool:
        """A correction about its speaker is for no one else, however many people say the same."""
        return self.origin is Origin.correction and is_about_speaker(self.text)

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
        if self.proposal:
            # A model's rules are not split into variants later, so their own values count here.
            values = (token.text.lower() for token in self.statement if token.is_value and not token.own)
            return digest(self.origin, self.proposal.replaces or "", *shape, *values)
        return digest(self.origin, self.tool or "", *shape)


@dataclass(frozen=True)
class Sighting:
    """A finding, with the run that it came from."""

    finding: Finding
    episode_id: str
    user_id: str | None
    task_key: str
    at: datetime


def findings_in(run: Run, feedback: Feedback | None, user_id: str | None) -> list[Finding]:
    findings = corrections_in(feedback, run, user_id)
    findings += _corrections(scan(run.dialogue).corrections, run, user_id)
    if run.verification and not run.verification.passed and run.verification.details:
        given = _own_data(run, user_id, _turns(run))
        findings += [
            Finding(Origin.verifier, read_rule(r, given)) for r in stated_rules(run.verification.details)
        ]
    failures = failed_calls(run.tool_calls)
    if failures:
        # An error repeats the call's arguments, and must not count as its own source.
        arguments = [str(failure.call.arguments) for failure in failures]
        failed_results = {failure.call.result for failure in failures}
        results = (call.result for call in run.tool_calls if call.result not in failed_results)
        given = OwnData([user_id, run.task, *arguments, *_turns(run), *results])
        findings += [_tool_error(failure, given) for failure in failures]
    return findings


def corrections_in(feedback: Feedback | None, run: Run, user_id: str | None) -> list[Finding]:
    if feedback and feedback.correction:
        return _corrections([feedback.correction], run, user_id)
    if feedback and feedback.comment and feedback.score < 0.5:
        return _corrections(instructions_in(feedback.comment), run, user_id)
    return []


def opening_corrections(run: Run, previous: Run, user_id: str | None) -> list[Finding]:
    """Where each turn is recorded as a run, a correction opens the run after the one that it corrects."""
    if run.dialogue[:1] == previous.dialogue[:1]:
        return []  # The run repeats the conversation so far.
    return _corrections(scan(previous.dialogue[-1:] + run.dialogue[:1]).corrections, previous, user_id)


def proposed(text: str, proposal: Proposal, run: Run, user_id: str | None) -> Finding:
    return Finding(Origin.model, read(text, _own_data(run, user_id, _turns(run))), proposal=proposal)


def _corrections(texts: list[str], run: Run, user_id: str | None) -> list[Finding]:
    if not texts:
        return []
    texts = texts[-_MAX_CORRECTIONS:]
    turns = {turn: normalized(turn) for turn in _turns(run)}
    corrections = [normalized(text) for text in texts]
    # A correction must not count as its own source.
    others = [turn for turn, plain in turns.items() if not any(text in plain for text in corrections)]
    given = _own_data(run, user_id, others)
    found = (
        Finding(Origin.correction, read_correction(text, given), is_preference=is_preference(text, run.task))
        for text in texts
    )
    return [finding for finding in found if user_id or not finding.is_personal]


def _turns(run: Run) -> list[str]:
    return [message.content for message in run.messages if is_user(message)]


def _own_data(run: Run, user_id: str | None, turns: list[str]) -> OwnData:
    results = (call.result for call in run.tool_calls)
    return OwnData([user_id, run.task, *turns, *results], [str(call.arguments) for call in run.tool_calls])


def _tool_error(failure: FailedCall, given: OwnData) -> Finding:
    """The name of an argument is what an error is about, though the run's data holds it too."""
    statement = tuple(
        replace(token, own=False, demanded=True) if token.text.strip("'\"`") in failure.fields else token
        for token in read(failure.message, given)
    )
    return Finding(Origin.tool_error, statement, failure.call.name, failure.fix)
