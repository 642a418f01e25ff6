"""The tools of the MCP server. Docstrings and field descriptions are written for the agent's model."""

from abc import abstractmethod

from pydantic import BaseModel, ConfigDict, Field

from afterwit.api.gateway import Gateway
from afterwit.models import (
    AskIn,
    AskOut,
    EpisodeIn,
    EpisodeOut,
    FeedbackIn,
    MemoryIn,
    MemoryKind,
    Message,
    Outcome,
    RecallRequest,
    Scope,
    Verification,
)
from afterwit.models.fields import AgentId, Text, UserId
from afterwit.protocol import SavedIds
from afterwit.service.access import Caller
from afterwit.service.errors import NotFoundError
from afterwit.service.skills.reading import skill_markdown
from afterwit.tools import describe_saving


class Tool(BaseModel):
    # A misspelt `user_id` that was ignored would share one user's memory with all.
    model_config = ConfigDict(extra="forbid")

    @abstractmethod
    async def call(self, gateway: Gateway, caller: Caller) -> BaseModel | str: ...


class _AgentTool(Tool):
    agent_id: AgentId = Field(default="default", description="The agent whose knowledge this is.")


class _ScopedTool(_AgentTool):
    user_id: UserId | None = Field(
        default=None,
        description="The user being served. Without it, what you save is shared with every user.",
    )

    @property
    def scope(self) -> Scope:
        return Scope(agent_id=self.agent_id, user_id=self.user_id)


class Recalled(BaseModel):
    recall_id: str
    instructions: str


class Recall(_ScopedTool):
    """Call before a task. Gives what earlier runs taught about it, and a `recall_id` for `record_episode`."""

    query: str = Field(description="The task, in the user's words.")
    session_id: str | None = None

    async def call(self, gateway: Gateway, caller: Caller) -> Recalled:
        request = RecallRequest(scope=self.scope, query=self.query, session_id=self.session_id)
        found = await gateway.recall(caller, request)
        return Recalled(
            recall_id=found.recall_id,
            instructions=found.instructions or "Nothing has been learned about this task yet.",
        )


class SkillView(_AgentTool):
    """Read the full text of a skill that `recall` listed under "Other learned skills"."""

    name: Text = Field(description="The skill's name, exactly as listed.")

    async def call(self, gateway: Gateway, caller: Caller) -> str:
        try:
            return await gateway.read_skill(skill_markdown, caller, self.agent_id, self.name)
        except NotFoundError:
            return f"There is no skill named {self.name!r}."


class Remember(_ScopedTool):
    """Save something that will still matter in later conversations."""

    content: str = Field(description="One statement that makes sense on its own.")
    kind: MemoryKind = MemoryKind.fact

    async def call(self, gateway: Gateway, caller: Caller) -> str:
        memory = MemoryIn(scope=self.scope, kind=self.kind, content=self.content)
        return describe_saving(SavedIds(await gateway.save_memories(caller, [memory])))


class RecordEpisode(_ScopedTool):
    """Call after a task, however it went, so that later runs learn from it."""

    task: str
    outcome: Outcome
    summary: str = Field(description="What you did, and what came of it.")
    recall_id: str | None = Field(default=None, description="As `recall` gave it for this task.")
    error: str | None = None
    tests_passed: bool | None = Field(default=None, description="The verdict of an objective check, if any.")
    test_details: str | None = None
    skills_used: list[str] | None = Field(default=None, description="The names of the skills you followed.")
    session_id: str | None = None

    async def call(self, gateway: Gateway, caller: Caller) -> EpisodeOut:
        episode = EpisodeIn(
            scope=self.scope,
            session_id=self.session_id,
            recall_id=self.recall_id,
            task=self.task,
            messages=[
                Message(role="user", content=self.task),
                Message(role="assistant", content=self.summary),
            ],
            outcome=self.outcome,
            error=self.error,
            framework="mcp",
            skills_loaded=self.skills_used or [],
        )
        if self.tests_passed is not None:
            episode.verification = Verification(
                passed=self.tests_passed, details=self.test_details, source="tests"
            )
        elif self.test_details:
            episode.messages.append(Message(role="tool", content=self.test_details))
        return (await gateway.record(caller, [episode]))[0]


class Feedback(Tool):
    """Pass on the user's verdict on a recorded run."""

    episode_id: str = Field(description="As `record_episode` gave it.")
    score: float = Field(description="From 0 (bad) to 1 (good).")
    comment: str | None = None
    correction: str | None = Field(default=None, description="What to do instead next time.")

    async def call(self, gateway: Gateway, caller: Caller) -> str:
        try:
            await gateway.feedback(caller, FeedbackIn(**self.model_dump()))
        except NotFoundError:
            raise NotFoundError("No such episode. Use an `episode_id` that `record_episode` gave.") from None
        return "Feedback recorded."


class Ask(_ScopedTool):
    """Answer a question from what was learned, citing the evidence."""

    question: str

    async def call(self, gateway: Gateway, caller: Caller) -> AskOut:
        return await gateway.ask(caller, AskIn(scope=self.scope, question=self.question))


TOOLS: dict[str, type[Tool]] = {
    "recall": Recall,
    "skill_view": SkillView,
    "remember": Remember,
    "record_episode": RecordEpisode,
    "feedback": Feedback,
    "ask": Ask,
}
CONFINING: frozenset[type[Tool]] = frozenset({Recall, SkillView, Remember, RecordEpisode, Feedback, Ask})
"""The tools that hold a bound key to its binding. Any other refuses such a key."""
