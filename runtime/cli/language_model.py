"""`ask` and `usage`: a question for the language model, and what the model has cost."""

from typing import Annotated

import typer

from afterwit.models import AskIn, DailyUsage, Scope
from afterwit.runtime.cli.output import note, say, show_json, show_table
from afterwit.runtime.cli.remote import Agent, AsJson, call, client_command, connect

_ANSWER_SECONDS = 930  # Just past the longest timeout that the server can give its model.


@client_command
async def ask(
    question: Annotated[str, typer.Argument(help="A question about what the agent has learned.")],
    agent: Agent = "default",
    user: Annotated[str | None, typer.Option(help="Include this user's own memories.")] = None,
    as_json: AsJson = False,
) -> None:
    """Have the language model answer from what an agent has learned."""
    async with connect(timeout=_ANSWER_SECONDS) as client:
        answered = await client.ask(AskIn(scope=Scope(agent_id=agent, user_id=user), question=question))
    if as_json:
        show_json(answered)
    else:
        say(answered.answer)
        note(f"Evidence: {', '.join(answered.evidence) or 'none'}")


@client_command
async def usage(as_json: AsJson = False) -> None:
    """Show the calls to the language model and their tokens, by UTC day."""
    rows = await call(list[DailyUsage], "GET", "/v1/admin/usage")
    if as_json:
        show_json(rows)
    elif rows:
        show_table(
            ("Day", "Purpose", "Calls", "Tokens in", "Tokens out"),
            ((r.day, r.purpose, f"{r.calls:,}", f"{r.input_tokens:,}", f"{r.output_tokens:,}") for r in rows),
        )
    else:
        note("No language model has been called.")
