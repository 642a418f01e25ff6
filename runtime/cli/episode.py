"""`episode`: one run, and what was learned from it."""

import json
from typing import Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.models import Episode, ToolCall
from afterwit.runtime.cli.output import one_line, preview, say, say_item, show_facts, show_json, when
from afterwit.runtime.cli.remote import AsJson, call, client_command


@client_command
async def episode(
    episode_id: Annotated[str, typer.Argument(metavar="ID", help="The run's id, which starts with ep_.")],
    as_json: AsJson = False,
) -> None:
    """Show one run and what was learned from it. Long texts are whole only with --json."""
    run = await call(Episode, "GET", f"/v1/episodes/{path_segment(episode_id)}")
    (show_json if as_json else _show_episode)(run)


def _show_episode(run: Episode) -> None:
    check, feedback, learning = run.verification, run.feedback, run.learning
    show_facts(
        {
            "Episode": run.id,
            "Agent": run.agent_id,
            "User": run.user_id,
            "When": when(run.occurred_at),
            "Task": run.task,
            "Outcome": run.outcome,
            "Error": run.error,
            "Verification": check and _joined("passed" if check.passed else "failed", check.details),
            "Feedback": feedback and _joined(f"{feedback.score:g}", feedback.comment, feedback.correction),
            "Learning": _joined(learning.state, learning.reason),
            "Reward": learning.reward,
        }
    )
    _show_list("Findings", learning.findings)
    _show_list("Messages", [f"{message.role}: {preview(message.content)}" for message in run.messages])
    _show_list("Tool calls", [_describe_call(each) for each in run.tool_calls])


def _describe_call(made: ToolCall) -> str:
    arguments = json.dumps(made.arguments, ensure_ascii=False) if made.arguments else ""
    answer = f"failed: {made.error}" if made.error else made.result
    return f"{one_line(made.name)}({preview(arguments)})" + (f"\n{preview(answer)}" if answer else "")


def _show_list(title: str, items: list[str]) -> None:
    if items:
        say(f"\n{title}")
    for item in items:
        say_item("- ", item)


def _joined(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))
