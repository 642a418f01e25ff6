"""`insights` and `export`: whether learning helps, and the runs behind it."""

import sys
from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import urlencode

import typer

from afterwit.learning.plurals import counted
from afterwit.models.insights import Insights, Lift
from afterwit.runtime.cli.output import percent, say, show_facts, show_json, show_table
from afterwit.runtime.cli.remote import Agent, AsJson, agent_path, call, client_command, connect

_SKILLS_SHOWN = 20


@client_command
async def insights(agent: Agent = "default", as_json: AsJson = False) -> None:
    """Show whether learning helps: the lift, skills, canaries, harmful rules and cost."""
    found = await call(Insights, "GET", f"{agent_path(agent)}/insights")
    if as_json:
        show_json(found)
        return
    lift, cost = found.learning_lift, found.tenant_learning_cost_30d
    purposes = "".join(f"; {purpose} {tokens:,}" for purpose, tokens in cost.by_purpose.items())
    show_facts(
        {
            "Lift": _lift(lift),
            "Treated": _group(lift.treated_success, lift.treated_n),
            "Held out": _group(lift.holdout_success, lift.holdout_n),
            "To review": found.pending_changesets,
            "Tenant's tokens, 30 days": f"{cost.input_tokens + cost.output_tokens:,}{purposes}",
        }
    )
    most_used = sorted(found.skills, key=lambda skill: -skill.uses)[:_SKILLS_SHOWN]
    names = {skill.id: skill.name for skill in found.skills}
    _section(
        ("Skill", "Version", "Status", "Uses", "Success", "90% interval"),
        [
            (s.name, s.version, s.status, s.uses, percent(s.success_rate), _interval(s.success_90ci))
            for s in most_used
        ],
    )
    if more := len(found.skills) - len(most_used):
        say(f"And {counted(more, 'less used skill')}; --json has them all.")
    _section(
        ("Canary", "Skill", "Status", "Incumbent", "Candidate", "Gain"),
        [
            (
                e.id,
                names.get(e.skill_id, e.skill_id),
                e.status,
                e.incumbent_n,
                e.candidate_n,
                _interval(e.gain_90ci),
            )
            for e in found.experiments
        ],
    )
    _section(
        ("Harmful rule", "Helped", "Harmed", "Content"),
        [(rule.id, rule.helpful, rule.harmful, rule.content) for rule in found.problem_rules],
    )


@client_command
async def export(
    agent: Agent = "default",
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The most runs to print.")] = 100_000,
    after: Annotated[str, typer.Option(help="Go on after the run with this id.")] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
) -> None:
    """Print an agent's runs as JSON Lines, oldest first, with their rewards and the skills served."""
    query = urlencode({"limit": limit, "after": after})
    async with connect() as client:
        lines = client.stream(f"{agent_path(agent)}/export?{query}")
        async for chunk in _as_array(lines) if as_json else lines:
            sys.stdout.buffer.write(chunk)


async def _as_array(lines: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A line's comma is held back until another line follows."""
    separator = b"["
    async for chunk in lines:
        yield separator + chunk.removesuffix(b"\n").replace(b"\n", b",\n")
        separator = b",\n" if chunk.endswith(b"\n") else b""
    yield b"[]\n" if separator == b"[" else b"]\n"


def _lift(lift: Lift) -> str:
    if lift.lift is not None:
        return f"{lift.verdict}: {lift.lift:+.0%} (90% interval {_interval(lift.lift_90ci)})"
    advice = "too few labelled runs" if lift.holdout_rate else "set holdout_rate to measure it"
    return f"{lift.verdict}: {advice}"


def _group(success: float | None, units: int) -> str | None:
    return f"{percent(success)} of {units:,}" if units else None


def _interval(interval: tuple[float, float] | None) -> str:
    return f"{interval[0]:.0%} to {interval[1]:.0%}" if interval else "-"


def _section(headers: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    if rows:
        say()
        show_table(headers, rows)
