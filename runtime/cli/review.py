"""`review`: the changes to skills that wait for a decision."""

from typing import Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.learning.plurals import counted
from afterwit.models import Changeset, ChangeStatus, Proposal, Reviewed, ReviewIn
from afterwit.runtime.cli.output import fail, note, one_line, say, show_json, show_table, when
from afterwit.runtime.cli.remote import AsJson, call, client_command

app = typer.Typer()

ChangesetId = Annotated[str, typer.Argument(metavar="ID", help="The changeset's id.")]
Comment = Annotated[str | None, typer.Option(help="Why; it is kept with the decision.")]

_OUTCOMES = {
    ChangeStatus.applied: "Applied.",
    ChangeStatus.rejected: "Rejected.",
    ChangeStatus.canary: "Approved. It runs as a canary; `afterwit insights` shows how that goes.",
    ChangeStatus.approved: "Approved. It waits for the skill's running canary to end.",
}


@app.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    status: Annotated[ChangeStatus, typer.Option(help="Only those in this state.")] = ChangeStatus.pending,
    limit: Annotated[int, typer.Option(min=1, max=500, help="How many to list.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List the changes to skills that wait, see one as a diff, and approve or reject it."""
    if context.invoked_subcommand is None:
        _list(agent, status, limit, as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@client_command
async def _list(agent: str | None, status: ChangeStatus, limit: int, as_json: bool) -> None:
    wanted = {"agent_id": agent, "status": status.value, "limit": limit}
    found = await call(list[Changeset], "GET", "/v1/changesets", params=wanted)
    if as_json:
        show_json(found)
    elif not found:
        note(f"No change is {status}. `afterwit memories --pending` lists the memories that wait.")
    else:
        show_table(
            ("Changeset", "Agent", "Skill", "Edits", "Risk", "Safety findings", "Source", "Proposed"),
            (
                (
                    *(each.id, each.agent_id, each.skill_name, len(each.ops), each.risk),
                    *(", ".join(each.safety_findings) or "-", each.source, when(each.created_at)),
                )
                for each in found
            ),
        )
        if len(found) == limit:
            note(f"These are the newest {limit}; there may be more.")


@app.command()
@client_command
async def show(changeset_id: ChangesetId, as_json: AsJson = False) -> None:
    """Print a change as a diff, with the runs behind it."""
    proposal = await call(Proposal, "GET", f"/v1/changesets/{path_segment(changeset_id)}/proposal")
    if as_json:
        show_json(proposal)
        return
    skill = proposal.skills[0]
    say(
        f"{skill.skill} of {proposal.agent_id}: {proposal.status}, {proposal.risk} risk, from {proposal.source}"
    )
    remarks = {
        "Why": proposal.rationale,
        "Safety findings": ", ".join(proposal.safety_findings),
        "Rejected before": proposal.rejected_before,
        "Conflict": skill.conflict,
        "Comment": proposal.review_comment,
    }
    for label, text in remarks.items():
        if text:
            say(f"{label}: {one_line(text)}")
    say(f"\n{skill.diff}")
    if proposal.evidence:
        say(f"\n{counted(len(proposal.evidence), 'run')}:")
    for run in proposal.evidence:
        say(f"{run.episode_id}  {one_line(run.task or '')}")


@app.command()
@client_command
async def approve(
    changeset_id: ChangesetId,
    comment: Comment = None,
    skip_canary: Annotated[
        bool, typer.Option("--skip-canary", help="Apply it for everyone at once.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Approve a change. A risky one to a much used skill then runs as a canary."""
    await _decide(changeset_id, ReviewIn(approve=True, comment=comment, skip_canary=skip_canary), as_json)


@app.command()
@client_command
async def reject(changeset_id: ChangesetId, comment: Comment = None, as_json: AsJson = False) -> None:
    """Reject a change. It comes back once at most, and only if new runs speak for it."""
    await _decide(changeset_id, ReviewIn(approve=False, comment=comment), as_json)


async def _decide(changeset_id: str, decision: ReviewIn, as_json: bool) -> None:
    reviewed = await call(
        Reviewed, "POST", f"/v1/changesets/{path_segment(changeset_id)}/review", json=decision
    )
    if as_json:
        show_json(reviewed)
    if reviewed.status == ChangeStatus.failed:
        fail(one_line(f"the change could not be applied. {reviewed.reason}"))
    if not as_json:
        say(_OUTCOMES[reviewed.status])
