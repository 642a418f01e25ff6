"""What is left without text: all that outcomes-only capture stores, and all that retention keeps.

Each function names what stays, so a field that is added later is dropped until it is named here.
"""

from afterwit.learning.run import Run
from afterwit.learning.traces.spans import Span
from afterwit.models import Feedback, Message, Verification

_OF_A_RUN = {"outcome", "duration_ms", "framework", "skills_loaded"}
_OF_A_SPAN = {
    *("id", "parent_id", "kind", "start_ns", "end_ns", "agent_id", "implied_agent_id"),
    *("user_id", "session_id", "recall_id", "skill", "outcome", "framework"),
}


def textless_run(run: Run) -> Run:
    return Run(**run.model_dump(include=_OF_A_RUN), verification=_verdict(run.verification))


def textless_feedback(feedback: Feedback) -> Feedback:
    return Feedback(score=feedback.score, comment=None, correction=None, source=feedback.source)


def textless_span(span: Span) -> Span:
    """That it had messages or an error still shows, since that decides which runs there are and how they went."""
    return Span(
        **span.model_dump(include=_OF_A_SPAN),
        inputs=[Message(role="user", content="") for _ in span.inputs[:1]],
        outputs=[Message(role="assistant", content="") for _ in span.outputs[:1]],
        verification=_verdict(span.verification),
        error=span.error and "error",
    )


def _verdict(verification: Verification | None) -> Verification | None:
    return verification and Verification(passed=verification.passed, source=verification.source)
