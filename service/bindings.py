"""What a key that is bound to an agent, a user or both may reach."""

from dataclasses import dataclass
from typing import TypeVar

from afterwit.models import AskIn, EpisodeIn, MemoryIn, RecallRequest, Scope
from afterwit.service.errors import ForbiddenError

Scoped = TypeVar("Scoped", AskIn, EpisodeIn, MemoryIn, RecallRequest)

# Clients send `default` for an agent that their caller left out.
_NO_AGENT = (None, Scope().agent_id)


@dataclass(frozen=True, slots=True)
class Binding:
    """What a request leaves out is the key's own. To name another agent or user is refused."""

    agent_id: str | None = None
    user_id: str | None = None

    def __bool__(self) -> bool:
        return self.agent_id is not None or self.user_id is not None

    def check(self, agent_id: str | None = None, user_id: str | None = None) -> None:
        if self.agent_id and agent_id not in (self.agent_id, *_NO_AGENT):
            raise ForbiddenError(f"This key is bound to the agent `{self.agent_id}`.")
        if self.user_id and user_id not in (self.user_id, None):
            raise ForbiddenError("This key is bound to another user.")

    def agent(self, named: str) -> str:
        self.check(agent_id=named)
        return self.agent_id or named

    def user(self, named: str | None) -> str | None:
        self.check(user_id=named)
        return self.user_id or named

    def scope(self, named: Scope) -> Scope:
        return Scope(agent_id=self.agent(named.agent_id), user_id=self.user(named.user_id))

    def confine(self, request: Scoped) -> Scoped:
        return request.model_copy(update={"scope": self.scope(request.scope)}) if self else request

    def covers(self, agent_id: str, user_id: str | None) -> bool:
        """Whether something that is stored under this agent and user is the key's own."""
        return self.agent_id in (None, agent_id) and self.user_id in (None, user_id)
