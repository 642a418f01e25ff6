"""`import`: learn from the runs that a team already has."""

import asyncio
import os
from collections import Counter
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, TextIO

import typer

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient, path_segment
from afterwit.models import AgentRuntime, Outcome, Scope
from afterwit.runtime.cli.output import counted, fail, note, one_line, say, show_json
from afterwit.runtime.cli.progress import show_progress
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, explain, fetch_runtime
from afterwit.runtime.importing.entries import BadLine, FileError
from afterwit.runtime.importing.fields import FieldNames
from afterwit.runtime.importing.formats import read_runs
from afterwit.runtime.importing.lines import open_text
from afterwit.runtime.importing.upload import upload

_POLL_SECONDS = 0.5


@dataclass
class Summary:
    runs: int = 0
    created: int = 0
    bad_lines: int = 0
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    runtime: AgentRuntime | None = None
    """How learning stood at the end of `--wait`."""


@client_command
async def import_runs(
    file: Annotated[
        Path, typer.Argument(help="JSON Lines: an episode or an OpenAI-format conversation a line.")
    ],
    agent: Agent,
    messages_field: Annotated[
        str | None, typer.Option(help="Where the messages are. The default is the one list of messages.")
    ] = None,
    reward_field: Annotated[
        str | None, typer.Option(help="Where the reward is: true, false, or 0 to 1. The default is reward.")
    ] = None,
    user_field: Annotated[
        str | None, typer.Option(help="Where the user's id is. The default is user_id, userId or user.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until every run is learned from.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import past runs for an agent to learn from.

    A field may be a dotted path, such as info.score.
    A line that was imported before, or that repeats another, is stored once.
    A bad line is reported by number and the rest are stored; the exit status is then 1.
    """
    agent = Scope(agent_id=agent).agent_id
    names = FieldNames(messages_field, reward_field, user_field)
    async with GatewayClient(timeout=120, retries=3) as client:
        try:
            with open_text(file) as text:
                summary = await _store(client, text, agent, names)
        except FileError as error:
            fail(f"{file} {error}")
        except OSError as error:
            fail(f"cannot read {file}: {error.strerror}")
        if not as_json:
            _show_stored(summary, agent)
        if summary.runs:
            await _ask_to_learn(client, agent)
            summary.runtime = await _caught_up(client, agent) if wait else None
    if as_json:
        show_json(summary)
    elif summary.runs:
        _show_learning(summary.runtime, agent)
    raise typer.Exit(1 if summary.bad_lines else 0)


async def _store(client: GatewayClient, text: TextIO, agent: str, names: FieldNames) -> Summary:
    summary = Summary()
    size = os.fstat(text.fileno()).st_size if text.seekable() else None
    try:
        with show_progress("Importing") as report:
            async for result in upload(client, read_runs(text, agent, names)):
                if isinstance(result, BadLine):
                    summary.bad_lines += 1
                    note(f"line {result.line}: {one_line(result.reason)}")
                    continue
                summary.runs += len(result.runs)
                summary.created += result.created
                summary.outcomes.update(run.episode.outcome for run in result.runs)
                report(counted(summary.runs, "run"), text.buffer.tell() / size if size else None)
    except GatewayError as error:
        if not summary.runs:
            raise
        fail(f"stopped after {counted(summary.runs, 'run')}, and is safe to run again: {explain(error)}")
    if not summary.runs and not summary.bad_lines:
        raise FileError("is empty")
    return summary


async def _ask_to_learn(client: GatewayClient, agent: str) -> None:
    try:
        await client.request("POST", f"/v1/agents/{path_segment(agent)}/reflect")
    except GatewayError as error:
        # Without the review scope, learning still starts by itself after a pause.
        if error.status != HTTPStatus.FORBIDDEN:
            note(f"The runs are stored, but learning could not be started now: {explain(error)}")


async def _caught_up(client: GatewayClient, agent: str) -> AgentRuntime:
    with show_progress("Learning") as report:
        most = 1
        while (runtime := await fetch_runtime(client, agent)).mode != "caught_up":
            pending = runtime.pending.live + runtime.pending.backfill
            most = max(most, pending)
            report(_progress(runtime, pending), 1 - pending / most)
            await asyncio.sleep(_POLL_SECONDS)
    return runtime


def _progress(runtime: AgentRuntime, runs: int) -> str:
    left = counted(runs, "run")
    if runtime.pending.memories:
        left += f" and {counted(runtime.pending.memories, 'memory', 'memories')}"
    if runtime.waiting_for:
        return f"{left} to go; waiting for the language model: {runtime.waiting_for}. Ctrl-C loses nothing."
    failure = f"; last failure: {runtime.last_failure.reason}" if runtime.last_failure else ""
    return f"{left} to go{failure}"


def _show_stored(summary: Summary, agent: str) -> None:
    sentence = f"Imported {counted(summary.created, 'new run')} for {agent}"
    if known := summary.runs - summary.created:
        sentence += f"; {known:,} already stored"
    if summary.bad_lines:
        sentence += f"; skipped {counted(summary.bad_lines, 'bad line')}"
    say(f"{sentence}.")
    if summary.runs:
        outcomes = (f"{summary.outcomes[o]:,} {o}" for o in Outcome if summary.outcomes[o])
        say(f"Outcomes in the file: {', '.join(outcomes)}.")


def _show_learning(runtime: AgentRuntime | None, agent: str) -> None:
    if runtime is None:
        say(f"Learning goes on in the background. Follow it with: afterwit status --agent {agent}")
        return
    set_aside = f", with {counted(runtime.set_aside, 'run')} set aside" if runtime.set_aside else ""
    say(f"Learning has caught up{set_aside}. Read it with: afterwit skills rules --agent {agent}")
