"""`backfill`: learn again from an agent's history, now or on a schedule. It needs the `review` scope."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from http import HTTPStatus
from typing import Annotated

import typer
from pydantic import TypeAdapter

from afterwit.errors import GatewayError, NoAnswerError
from afterwit.gateway import GatewayClient, path_segment, read_reply
from afterwit.learning.plurals import counted
from afterwit.models import BackfillIn, BackfillOut, BackfillSchedule, BackfillScheduleIn
from afterwit.models.fields import Timestamp
from afterwit.runtime.cli.output import fail, note, say, show_json, show_result, show_table, when
from afterwit.runtime.cli.progress import show_progress
from afterwit.runtime.cli.remote import Agent, AsJson, call, client_command, connect, explain, fetch_all

app = typer.Typer()
schedule_app = typer.Typer(help="Backfill an agent's latest runs again and again.", no_args_is_help=True)
app.add_typer(schedule_app, name="schedule")

AnyAgent = Annotated[str | None, typer.Option("--agent", help="Only this agent's.")]
BackfillId = Annotated[str, typer.Argument(metavar="ID", help="The id that `backfill list` shows.")]
ScheduleId = Annotated[str, typer.Argument(metavar="ID", help="The id that `backfill schedule list` shows.")]
UseModel = Annotated[
    bool, typer.Option("--use-model", help="Let the language model read the runs, which spends tokens.")
]

_BACKFILLS, _SCHEDULES = "/v1/backfills", "/v1/backfill-schedules"
_POLL_SECONDS = 0.5
_MINUTES = {"d": 24 * 60, "h": 60, "m": 1}
_LAST_HELP = "How far back to go, such as 12h or 7d."


@app.callback(invoke_without_command=True)
def _start_by_default(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="The agent's id.")] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The first day, such as 2026-03-01, in UTC.")
    ] = None,
    until: Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day, included.")] = None,
    last: Annotated[str | None, typer.Option(metavar="SPAN", help=_LAST_HELP)] = None,
    use_model: UseModel = False,
    as_json: AsJson = False,
) -> None:
    """Learn again from an agent's history, behind its live runs.

    Ctrl-C leaves the backfill running; while it runs, the same command attaches to it.
    """
    if context.invoked_subcommand is None:
        _start(agent, since, until, last, use_model, as_json)
    elif any(context.params.values()):
        fail(f"put the options after `{context.invoked_subcommand}` and its command")


@client_command
async def _start(
    agent: str | None, since: str | None, until: str | None, last: str | None, use_model: bool, as_json: bool
) -> None:
    if agent is None:
        fail("name the agent with --agent")
    if last is not None and (since, until) != (None, None):
        fail("give either --last or --from and --to, not both")
    start = None if since is None else _moment("--from", since, time_of_day=timedelta())
    end = None if until is None else _moment("--to", until, time_of_day=timedelta(days=1))
    if start and end and start >= end:
        fail(f"--from {since} is not before --to {until}")
    if start and start > datetime.now(UTC):
        fail(f"--from {since} is in the future, in UTC")
    hours = None if last is None else _hours(last)
    request = BackfillIn(agent_id=agent, since=start, until=end, last_hours=hours, use_model=use_model)
    async with connect() as client:
        started = read_reply(BackfillOut, await client.request("POST", _BACKFILLS, json=request))
        await _follow(client, started, as_json)


@app.command()
@client_command
async def follow(backfill_id: BackfillId, as_json: AsJson = False) -> None:
    """Show a backfill's progress until it ends."""
    async with connect() as client:
        await _follow(client, await _fetch(client, backfill_id), as_json)


@app.command("list")
@client_command
async def list_backfills(agent: AnyAgent = None, as_json: AsJson = False) -> None:
    """List recent backfills."""
    backfills = await call(list[BackfillOut], "GET", _BACKFILLS, params={"agent_id": agent})
    if as_json:
        show_json(backfills)
    elif not backfills:
        note("No recent backfills.")
    else:
        show_table(
            ("Id", "Agent", "Status", "Progress", "Started"),
            ((b.id, b.agent_id, b.status, _state(b), when(b.started_at)) for b in backfills),
        )


@app.command()
@client_command
async def cancel(backfill_id: BackfillId, as_json: AsJson = False) -> None:
    """Stop a backfill. The runs that it has already sent to learning are still learned from."""
    backfill = await call(BackfillOut, "POST", f"{_BACKFILLS}/{path_segment(backfill_id)}/cancel")
    if as_json:
        show_json(backfill)
    elif backfill.status in ("running", "cancelled"):
        say(f"Cancelled {backfill.id}.")
    else:
        say(f"{backfill.id} has already {backfill.status}.")


@schedule_app.command()
@client_command
async def create(
    agent: Agent,
    last: Annotated[str, typer.Option(metavar="SPAN", help=_LAST_HELP)],
    every: Annotated[str | None, typer.Option(metavar="SPAN", help="How often, such as 30m or 1d.")] = None,
    cron: Annotated[str | None, typer.Option(help="Or when, in UTC, such as '0 3 * * *'.")] = None,
    use_model: UseModel = False,
    as_json: AsJson = False,
) -> None:
    """Backfill the latest runs at an interval, or by cron."""
    if (every is None) == (cron is None):
        fail("give one of --every and --cron")
    minutes = None if every is None else _minutes("--every", every, units="mhd")
    request = BackfillScheduleIn(
        agent_id=agent, last_hours=_hours(last), every_minutes=minutes, cron=cron, use_model=use_model
    )
    await _change_schedule(_SCHEDULES, request, as_json)


@schedule_app.command("list")
@client_command
async def list_schedules(agent: AnyAgent = None, as_json: AsJson = False) -> None:
    """List the backfill schedules."""
    async with connect() as client:
        schedules = await fetch_all(client, _SCHEDULES, BackfillSchedule, agent_id=agent)
    if as_json:
        show_json(schedules)
    elif not schedules:
        note("No backfill schedules.")
    else:
        show_table(("Id", "Agent", "When", "Last", "Model", "Next"), map(_schedule_row, schedules))


@schedule_app.command()
@client_command
async def pause(schedule_id: ScheduleId, as_json: AsJson = False) -> None:
    """Start no backfills until the schedule is resumed."""
    await _change_schedule(f"{_SCHEDULES}/{path_segment(schedule_id)}/pause", None, as_json)


@schedule_app.command()
@client_command
async def resume(schedule_id: ScheduleId, as_json: AsJson = False) -> None:
    """Let a paused schedule start backfills again."""
    await _change_schedule(f"{_SCHEDULES}/{path_segment(schedule_id)}/resume", None, as_json)


@schedule_app.command()
@client_command
async def remove(schedule_id: ScheduleId, as_json: AsJson = False) -> None:
    """Remove a schedule."""
    await call(object, "DELETE", f"{_SCHEDULES}/{path_segment(schedule_id)}")
    show_result({"id": schedule_id, "removed": True}, f"Removed {schedule_id}.", as_json)


async def _fetch(client: GatewayClient, backfill_id: str) -> BackfillOut:
    return read_reply(BackfillOut, await client.request("GET", f"{_BACKFILLS}/{path_segment(backfill_id)}"))


async def _follow(client: GatewayClient, backfill: BackfillOut, as_json: bool) -> None:
    try:
        with show_progress(f"Backfill {backfill.id}") as report:
            while backfill.status == "running":
                report(_state(backfill), backfill.done / backfill.total if backfill.total else None)
                await asyncio.sleep(_POLL_SECONDS)
                backfill = await _fetch(client, backfill.id)
    except asyncio.CancelledError:  # Ctrl-C.
        note(f"The backfill goes on. Follow it with: afterwit backfill follow {backfill.id}")
        note(f"Stop it with: afterwit backfill cancel {backfill.id}")
        raise
    except GatewayError as error:
        if not isinstance(error, NoAnswerError) and error.status != HTTPStatus.SERVICE_UNAVAILABLE:
            raise
        note(f"The backfill resumes by itself. Follow it with: afterwit backfill follow {backfill.id}")
        fail(explain(error))
    if as_json:
        show_json(backfill)
    if backfill.status != "completed":
        fail(f"{backfill.id} {backfill.status} after {_state(backfill)}")
    if not as_json:
        _show_totals(backfill)


def _state(backfill: BackfillOut) -> str:
    counts = "0 runs" if backfill.total is None else f"{backfill.done:,} of {counted(backfill.total, 'run')}"
    reason = backfill.reason or ("no worker has taken it up" if backfill.total is None else None)
    return f"{counts}; {reason}" if reason else counts


def _show_totals(backfill: BackfillOut) -> None:
    if not backfill.done:
        say(f"{backfill.agent_id} has no runs in that range. `afterwit status` lists the agents.")
        return
    set_aside = f"; {backfill.set_aside:,} set aside" if backfill.set_aside else ""
    say(f"Backfilled {counted(backfill.done, 'run')} of {backfill.agent_id}{set_aside}.")


async def _change_schedule(path: str, request: BackfillScheduleIn | None, as_json: bool) -> None:
    schedule = await call(BackfillSchedule, "POST", path, json=request)
    state = "is paused" if schedule.paused else f"runs next: {when(schedule.next_run_at)}"
    show_result(schedule, f"{schedule.id} {state}.", as_json)


def _schedule_row(schedule: BackfillSchedule) -> tuple[str, ...]:
    return (
        schedule.id,
        schedule.agent_id,
        f"every {_span(schedule.every_minutes)}" if schedule.every_minutes else f"{schedule.cron} (UTC)",
        _span(60 * schedule.last_hours),
        "yes" if schedule.use_model else "no",
        "paused" if schedule.paused else when(schedule.next_run_at),
    )


def _moment(option: str, text: str, *, time_of_day: timedelta) -> datetime:
    """An ISO 8601 time, or `time_of_day` after the start of an ISO 8601 day."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError as error:
        cause = "" if str(error).startswith("Invalid isoformat") else f" ({error})"
        fail(f"{option} {text!r} is not a date{cause}; write it like 2026-03-01 or 2026-03-01T09:30+01:00")
    try:
        moment = TypeAdapter(Timestamp).validate_python(moment)
    except ValueError:
        fail(f"{option} {text} must lie between the years 1900 and 2999")
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time(), UTC) + time_of_day
    return moment


def _minutes(option: str, text: str, *, units: str) -> int:
    if not (match := re.fullmatch(rf"([1-9][0-9]{{0,5}})([{units}])", text)):
        fail(f"{option} {text!r} is not a whole number above 0 and a unit ({', '.join(units)}), such as 12h")
    return int(match[1]) * _MINUTES[match[2]]


def _hours(last: str) -> int:
    return _minutes("--last", last, units="hd") // 60


def _span(minutes: int) -> str:
    return next(f"{minutes // size}{unit}" for unit, size in _MINUTES.items() if minutes % size == 0)
