"""`import`: learn from the runs that a team already has."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import typer

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient, path_segment
from afterwit.models import AgentRuntime, Outcome, Scope
from afterwit.runtime.cli.output import counted, fail, note, one_line, say, show_json
from afterwit.runtime.cli.progress import Report, show_progress
from afterwit.runtime.cli.remote import Agent, AsJson, client_command, explain, fetch_runtime
from afterwit.runtime.importing.entries import BadLine, FileError
from afterwit.runtime.importing.fields import FieldNames
from afterwit.runtime.importing.kinds import KINDS, describe_kinds, kind_of
from afterwit.runtime.importing.source import Options, Source, files_in, open_source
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
    path: Annotated[Path, typer.Argument(help="A file, or a folder of them.")],
    agent: Agent,
    kind: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(KINDS)}. The default is what the file looks like.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The user of whatever names none itself.")] = None,
    messages_field: Annotated[
        str | None, typer.Option(help="Where the messages are. The default is the one list of messages.")
    ] = None,
    reward_field: Annotated[
        str | None, typer.Option(help="Where the reward is: true, false, or 0 to 1. The default is reward.")
    ] = None,
    user_field: Annotated[
        str | None, typer.Option(help="Where the user's id is. The default is user_id, userId or user.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Such as cp1252, for a file that is not in UTF-8 or UTF-16.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until every run is learned from.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import past runs for an agent to learn from.

    A field may be a dotted path, such as info.score.
    A line that was imported before, or that repeats another, is stored once.
    A bad line is reported by number and the rest are stored; the exit status is then 1.
    """
    scope = Scope(agent_id=agent, user_id=user)
    if kind not in (None, *KINDS):
        fail(one_line(f"{kind} is not a kind of file; the kinds are: {describe_kinds()}"))
    names = FieldNames(messages_field, reward_field, user_field)
    options = Options(scope.agent_id, names, scope.user_id, encoding)
    async with GatewayClient(timeout=120, retries=3) as client:
        summary = await _store(client, path, kind, options)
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


async def _store(client: GatewayClient, path: Path, kind: str | None, options: Options) -> Summary:
    summary = Summary()
    try:
        with show_progress("Importing") as report:
            job = _Import(client, options, summary, report)
            await (job.folder(path, kind) if path.is_dir() else job.file(path, kind))
    except FileError as error:
        fail(one_line(f"{path} {error}"))
    except OSError as error:
        fail(one_line(f"cannot read {path}: {error.strerror}"))
    except GatewayError as error:
        if not summary.runs:
            raise
        fail(f"stopped after {counted(summary.runs, 'run')}, and is safe to run again: {explain(error)}")
    return summary


@dataclass(frozen=True)
class _Import:
    client: GatewayClient
    options: Options
    summary: Summary
    report: Report

    async def file(self, path: Path, kind: str | None) -> None:
        with open_source(path, self.options) as source:
            if not source.head:
                raise FileError("is empty")
            if not (kind := kind or kind_of(source)):
                raise FileError(f"is of no known kind. Name one with --kind: {describe_kinds()}")
            await self._send(source, kind, place="")

    async def folder(self, path: Path, only: str | None) -> None:
        for file in files_in(path):
            with open_source(file, self.options) as source:
                if (kind := kind_of(source)) and only in (None, kind):
                    await self._send(source, kind, place=f"{file}: ")

    async def _send(self, source: Source, kind: str, place: str) -> None:
        summary = self.summary
        async for result in upload(self.client, KINDS[kind].read(source)):
            if isinstance(result, BadLine):
                summary.bad_lines += 1
                note(one_line(f"{place}{source.unit} {result.line}: {result.reason}"))
                continue
            summary.runs += len(result.runs)
            summary.created += result.created
            summary.outcomes.update(run.episode.outcome for run in result.runs)
            self.report(counted(summary.runs, "run"), source.fraction_read)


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
