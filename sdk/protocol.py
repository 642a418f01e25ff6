"""What tools and adapters need of a client, wherever the engine runs."""

from typing import Protocol

from afterwit.models import (
    AskIn,
    AskOut,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    MemoryIds,
    MemoryIn,
    RecallRequest,
    RecallResponse,
)


class SavedIds(list[str]):
    """The list of ids that `remember` promises. Those in `pending` are held for review; those in `known` are repeats."""

    def __init__(self, saved: MemoryIds) -> None:
        super().__init__(saved.memory_ids)
        self.pending, self.known = saved.pending, saved.known


class LearnerClient(Protocol):
    """The learning loop. A call that fails raises `GatewayError`."""

    async def recall(self, request: RecallRequest, /) -> RecallResponse:
        """Skills and memories for a task, with `instructions` ready for a system prompt."""

    async def record(self, episode: EpisodeIn, /) -> EpisodeOut:
        """Store a finished run, to be learned from in the background."""

    async def feedback(self, feedback: FeedbackIn, /) -> None:
        """Rate a recorded run, optionally with a correction."""

    async def remember(self, memory: MemoryIn, /) -> list[str]:
        """Save a fact, preference or lesson, and return its id."""

    async def ask(self, question: AskIn, /) -> AskOut:
        """Answer a question from what was learned."""

    async def skill_markdown(self, agent_id: str, name: str) -> str | None:
        """A skill as SKILL.md, or None if the agent has none of that name."""
