"""`status`, `episode` and `retry`: how learning stands, for agents and for one run, and what it set aside."""

import json
from typing import Annotated

import typer

from afterwit.gateway import path_segment, read_reply
from afterwit.models import AgentRuntime, Episode, Retried, ToolCall
from afterwit.runtime.cli.output import counted, note, one_line, say, say_item, show_json, show_table, when
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, connect, fetch_all, fetch_runtime

_PREVIEW_CHARS = 300


@client_command
async def status(
    agent: Annotated[str | None, typer.Option(help="Show this agent in full.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how far each agent's learning has got."""
    async with connect() as client:
        if agent is not None:
            (show_json if as_json else _show_agent)(await fetch_runtime(client, agent))
        else:
            agents = await fetch_all(client, "/v1/agents", AgentRuntime, cursor="agent_id")
            (show_json if as_json else _show_agents)(agents)


@client_command
async def episode(
    episode_id: Annotated[str, typer.Argument(metavar="ID", help="The run's id, which starts with ep_.")],
    as_json: AsJson = False,
) -> None:
    """Show one run and what was learned from it. Long texts are whole only with --json."""
    async with connect() as client:
        run = read_reply(Episode, await client.request("GET", f"/v1/episodes/{path_segment(episode_id)}"))
    (show_json if as_json else _show_episode)(run)


@client_command
async def retry(agent: Agent, as_json: AsJson = False) -> None:
    """Learn again from the runs and memories that were set aside."""
    async with connect() as client:
        result = read_reply(Retried, await client.request("POST", f"/v1/agents/{path_segment(agent)}/retry"))
    if as_json:
        show_json(result)
    elif result.retried:
        again = counted(result.retried, "run or memory", "runs and memories")
        say(f"Trying again with {again}. Follow it with: afterwit status --agent {agent}")
    else:
        say(f"Agent {agent} has nothing set aside.")


def _show_agents(agents: list[AgentRuntime]) -> None:
    if not agents:
        note("No agents yet. One appears with its first run, memory or skill.")
        return
    show_table(
        ("Agent", "Mode", "Pending", "Learned", "Set aside", "Skills", "Memories"),
        (
            (
                a.agent_id,
                _mode(a),
                a.pending.live + a.pending.backfill + a.pending.memories,
                a.learned,
                a.set_aside,
                a.skills,
                a.memories,
            )
            for a in agents
        ),
    )
    for agent in agents:
        if agent.waiting_for:
            say(f"{agent.agent_id} waits for the language model: {one_line(agent.waiting_for)}")
        if failure := agent.last_failure:
            say(f"{agent.agent_id} last failed {when(failure.at)}: {one_line(failure.reason)}")


def _show_agent(agent: AgentRuntime) -> None:
    failure, pending, last = agent.last_failure, agent.pending, agent.last_materialization
    memories = counted(pending.memories, "memory", "memories")
    show_facts(
        {
            "Agent": agent.agent_id,
            "Mode": _mode(agent),
            "Pending": f"{pending.live} live, {pending.backfill} backfill, {memories}",
            "Waiting": agent.waiting_for and f"for the language model: {agent.waiting_for}",
            "Learned": agent.learned,
            "Set aside": agent.set_aside,
            "Skills": agent.skills,
            "Memories": agent.memories,
            "Active pack": agent.active_pack,
            "Hand-off": agent.handoff,
            "Last pack": last
            and f"{when(last.at)}, {'promoted' if last.promoted else 'rejected'}. {last.reason}",
            "Last cycle": when(agent.last_cycle_at),
            "Last failure": failure and f"{when(failure.at)}: {failure.reason}",
            "Workflow": agent.workflow_id,
        }
    )


def _mode(agent: AgentRuntime) -> str:
    return f"{agent.mode}, paused" if agent.paused else agent.mode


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
    _show_list("Messages", [f"{message.role}: {_preview(message.content)}" for message in run.messages])
    _show_list("Tool calls", [_describe_call(call) for call in run.tool_calls])


def _describe_call(call: ToolCall) -> str:
    arguments = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""
    answer = f"failed: {call.error}" if call.error else call.result
    return f"{one_line(call.name)}({_preview(arguments)})" + (f"\n{_preview(answer)}" if answer else "")


def show_facts(facts: dict[str, object]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            say(f"{name:{width}}  {_preview(str(value))}")


def _show_list(title: str, items: list[str]) -> None:
    if items:
        say(f"\n{title}")
    for item in items:
        say_item("- ", item)


def _joined(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))


def _preview(text: str) -> str:
    line = one_line(text)
    return line if len(line) <= _PREVIEW_CHARS else f"{line[:_PREVIEW_CHARS]}…"
