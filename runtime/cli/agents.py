"""`status` and `retry`: how each agent's learning stands, and what it set aside."""

from typing import Annotated

import typer

from afterwit.learning.plurals import counted
from afterwit.models import AgentRuntime, Retried
from afterwit.runtime.cli.output import note, one_line, say, show_facts, show_json, show_table, when
from afterwit.runtime.cli.remote import (
    Agent,
    AsJson,
    agent_path,
    call,
    client_command,
    connect,
    fetch_all,
    fetch_runtime,
)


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
async def retry(agent: Agent, as_json: AsJson = False) -> None:
    """Learn again from the runs and memories that were set aside."""
    result = await call(Retried, "POST", f"{agent_path(agent)}/retry")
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
