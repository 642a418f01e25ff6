"""Tools for an agent: plain functions whose docstrings are written for its model."""

from collections.abc import Awaitable, Callable
from typing import Literal

from pydantic import ValidationError

from afterwit.errors import describe_problems
from afterwit.models import MemoryIn, Scope
from afterwit.protocol import LearnerClient, SavedIds

Tool = Callable[..., Awaitable[str]]


def make_tools(
    client: LearnerClient,
    agent_id: str,
    user_id: str | None = None,
    on_skill_loaded: Callable[[str], object] | None = None,
) -> list[Tool]:
    """Return `[skill_view, remember]`, bound to one agent and user.

    A mistake in the model's arguments comes back as text that it can act on; the client's errors are raised.
    """

    async def skill_view(name: str) -> str:
        """Read the full text of a skill listed under "Other learned skills".

        Args:
            name: The skill's name, exactly as listed.
        """
        markdown = await client.skill_markdown(agent_id, name)
        if markdown is None:
            return f"There is no skill named {name!r}."
        if on_skill_loaded:
            on_skill_loaded(name)
        return markdown

    async def remember(content: str, kind: Literal["fact", "preference", "lesson"] = "fact") -> str:
        """Save something that will still matter in later conversations.

        Args:
            content: One statement that makes sense on its own.
            kind: A fact, a preference of the user's, or a lesson on how to do the job.
        """
        scope = Scope(agent_id=agent_id, user_id=user_id)
        try:
            memory = MemoryIn.model_validate({"scope": scope, "kind": kind, "content": content})
        except ValidationError as error:
            return f"Not saved. {describe_problems(error.errors())}"
        return describe_saving(await client.remember(memory))

    return [skill_view, remember]


def describe_saving(ids: list[str]) -> str:
    if isinstance(ids, SavedIds) and ids.pending:
        return "Held for review. It will not be recalled until it is approved."
    return "Already known." if isinstance(ids, SavedIds) and ids.known else "Saved."
