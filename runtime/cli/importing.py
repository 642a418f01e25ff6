"""`import`: learn from the runs that a team already has."""

import asyncio
import io
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import typer

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient
from afterwit.learning.plurals import counted
from afterwit.models import AgentRuntime, Outcome, Scope
from afterwit.runtime.cli.output import fail, note, one_line, say, show_json
from afterwit.runtime.cli.progress import show_progress
from afterwit.runtime.cli.remote import (
    Agent,
    AsJson,
    agent_path,
    client_command,
    connect_for_uploads,
    explain,
    fetch_runtime,
)
from afterwit.runtime.importing.entries import FileError
from afterwit.runtime.importing.fields import FieldNames
from afterwit.runtime.importing.job import Import, Summary, describe_failure
from afterwit.runtime.importing.kinds import KINDS, describe_kinds
from afterwit.runtime.importing.source import Options
from afterwit.runtime.importing.times import ANY_ORDER, DateOrder

_POLL_SECONDS = 0.5


@client_command
async def import_runs(
    path: Annotated[Path, typer.Argument(help="A file, or a folder of them.")],
    agent: Agent,
    kind: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(KINDS)}. The default is what the file looks like.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The user of whatever names none itself.")] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Memories or exported runs that name no user are for everyone.")
    ] = False,
    messages_field: Annotated[
        str | None, typer.Option(help="Where the messages are. The default is the one list of messages.")
    ] = None,
    reward_field: Annotated[
        str | None, typer.Option(help="Where the reward is: true, false, or 0 to 1. The default is reward.")
    ] = None,
    user_field: Annotated[
        str | None, typer.Option(help="Where the user's id is. The default is user_id, userId or user.")
    ] = None,
    time_field: Annotated[
        str | None, typer.Option(help="Where the time is. The default is created_at, timestamp or the like.")
    ] = None,
    content_field: Annotated[
        str | None, typer.Option(help="The column of memories. The default is content, memory or text.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read a date like 03/04/2024.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Such as cp1252, for a file that is not in UTF-8 or UTF-16.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait until every run is learned from.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import past runs, traces or memories for an agent to learn from.

    A field may be a dotted path, such as info.score.
    A line that was imported before, or that repeats another, is stored once.
    A bad line is reported by number and the rest are stored; the exit status is then 1.
    """
    scope = Scope(agent_id=agent, user_id=user)
    if kind not in (None, *KINDS):
        fail(one_line(f"{kind} is not a kind of file; the kinds are: {describe_kinds()}"))
    if shared and user:
        fail("--shared and --user give two owners to the same records; pass one")
    _check_encoding(encoding)
    options = Options(
        agent_id=scope.agent_id,
        names=FieldNames(messages_field, reward_field, user_field, time_field, content_field),
        user_id=scope.user_id,
        is_shared=shared,
        date_orders=frozenset([date_order]) if date_order else ANY_ORDER,
        encoding=encoding,
    )
    async with connect_for_uploads() as client:
        summary = await _store(client, path, kind, options)
        if not as_json:
            _show_stored(summary, agent)
        if summary.stored:
            await _ask_to_learn(client, agent)
            summary.runtime = await _wait_for_learning(client, agent) if wait else None
    if as_json:
        show_json(summary)
    elif summary.runs or summary.spans:
        _show_learning(summary.runtime, agent)
    raise typer.Exit(1 if summary.bad_lines or summary.bad_files else 0)


def _check_encoding(name: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        fail(one_line(f"{name} is not an encoding; try one such as cp1252, mac-roman or shift-jis"))


async def _store(client: GatewayClient, path: Path, kind: str | None, options: Options) -> Summary:
    summary = Summary()
    try:
        with show_progress("Importing") as report:
            job = Import(
                client,
                options,
                summary,
                on_problem=lambda problem: note(one_line(problem)),
                on_progress=lambda done: report(_sent(summary), done),
            )
            await (job.folder(path, kind) if path.is_dir() else job.file(path, kind))
    except (FileError, OSError) as error:
        fail(one_line(describe_failure(path, error)))
    except GatewayError as error:
        if not summary.stored:
            raise
        fail(f"stopped after {_sent(summary)}, and is safe to run again: {explain(error)}")
    return summary


def _sent(summary: Summary) -> str:
    counts = (
        (summary.runs, "run", "runs"),
        (summary.spans, "span", "spans"),
        (summary.memories, "memory", "memories"),
    )
    return ", ".join(counted(*each) for each in counts if each[0])


async def _ask_to_learn(client: GatewayClient, agent: str) -> None:
    try:
        await client.request("POST", f"{agent_path(agent)}/reflect")
    except GatewayError as error:
        # Without the review scope, learning still starts by itself after a pause.
        if error.status != HTTPStatus.FORBIDDEN:
            note(f"Everything is stored, but learning could not be started now: {explain(error)}")


async def _wait_for_learning(client: GatewayClient, agent: str) -> AgentRuntime:
    with show_progress("Learning") as report:
        most = 1
        while (runtime := await fetch_runtime(client, agent)).mode != "caught_up" and not runtime.paused:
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
    imported = [counted(summary.memories, "memory", "memories")] if summary.memories else []
    if summary.runs or summary.spans or not imported:
        imported.append(counted(summary.created, "new run"))
    clauses = [f"Imported {' and '.join(imported)} for {agent}"]
    if summary.spans:
        clauses.append(f"sent {counted(summary.spans, 'span')}")
    elif known := summary.runs - summary.created:
        clauses.append(f"{known:,} already stored")
    skipped = {
        "bad line": summary.bad_lines,
        "bad file": summary.bad_files,
        "other file": summary.other_files,
    }
    clauses += (f"skipped {counted(count, noun)}" for noun, count in skipped.items() if count)
    say(f"{'; '.join(clauses)}.")
    if summary.runs:
        outcomes = (f"{summary.outcomes[o]:,} {o}" for o in Outcome if summary.outcomes[o])
        say(f"Outcomes in the file: {', '.join(outcomes)}.")
    if summary.runs_without_user:
        say(
            f"No user is named in {counted(summary.runs_without_user, 'run')}; their lessons are for everyone."
        )
    if summary.held_memories:
        say(
            f"Held for review: {summary.held_memories:,}. See them with: afterwit memories --agent {agent} --pending"
        )


def _show_learning(runtime: AgentRuntime | None, agent: str) -> None:
    if runtime is None:
        say(f"Learning goes on in the background. Follow it with: afterwit status --agent {agent}")
        return
    if runtime.paused:
        say(f"Learning is paused. Resume it with: afterwit settings --agent {agent} --set paused=false")
        return
    set_aside = f", with {counted(runtime.set_aside, 'run')} set aside" if runtime.set_aside else ""
    say(f"Learning has caught up{set_aside}. Read it with: afterwit skills rules --agent {agent}")
