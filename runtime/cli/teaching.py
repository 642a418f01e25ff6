"""`teach`: an operator's own guidance for an agent."""

from typing import Annotated

import typer

from afterwit.gateway import path_segment
from afterwit.models import TeacherArtifact, TeacherArtifactIn
from afterwit.runtime.cli.output import note, show_json, show_result, show_table
from afterwit.runtime.cli.remote import Agent, AsJson, agent_path, call, client_command

app = typer.Typer(help="Give an agent guidance, list it, or withdraw it.", no_args_is_help=True)


@app.command()
@client_command
async def add(
    content: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What the agent is told.")] = None,
    kind: Annotated[str, typer.Option(help="teaching, correction, approval or suppression.")] = "teaching",
    task: Annotated[str | None, typer.Option(help="A task that this is about.")] = None,
    block: Annotated[str | None, typer.Option(help="A skill's name or id, or a shared memory's id.")] = None,
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Add guidance. Giving the same again only makes it fresh.

    With --block, a suppression prunes the block and an approval shields it.
    With --task as well, either labels that pairing for the router.
    """
    fields = {"kind": kind, "content": content, "task": task, "block_id": block}
    wanted = TeacherArtifactIn.model_validate(fields)
    artifact = await call(TeacherArtifact, "POST", _artifacts(agent), json=wanted)
    show_result(artifact, f"Saved {artifact.id}. It enters the next pack.", as_json)


@app.command("list")
@client_command
async def list_artifacts(agent: Agent = "default", as_json: AsJson = False) -> None:
    """List the guidance, freshest first."""
    artifacts = await call(list[TeacherArtifact], "GET", _artifacts(agent))
    if as_json:
        show_json(artifacts)
    elif not artifacts:
        note(f"Agent {agent} has been taught nothing. Start with `afterwit teach add`.")
    else:
        show_table(
            ("Id", "Kind", "Freshness", "Block", "Task", "Text"),
            (
                (a.id, a.kind, f"{a.freshness:.0%}", a.block_id or "-", a.task or "-", a.content or "-")
                for a in artifacts
            ),
        )


@app.command()
@client_command
async def withdraw(
    artifact_id: Annotated[str, typer.Argument(metavar="ID", help="The id, which starts with tch_.")],
    agent: Agent = "default",
    as_json: AsJson = False,
) -> None:
    """Withdraw guidance. A block that it suppressed is served again from the next pack."""
    await call(object, "DELETE", f"{_artifacts(agent)}/{path_segment(artifact_id)}")
    show_result({"withdrawn": artifact_id}, f"Withdrew {artifact_id}.", as_json)


def _artifacts(agent: str) -> str:
    return f"{agent_path(agent)}/teacher-artifacts"
