"""The `afterwit` command. Only those that run or look after the server load it; the rest are its clients."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

import afterwit
from afterwit.runtime.cli import (
    admin,
    agent_settings,
    agents,
    backfill,
    curation,
    episode,
    events,
    importing,
    insights,
    keys,
    language_model,
    loop,
    maintenance,
    memories,
    pack_building,
    packs,
    processes,
    review,
    skills,
    teaching,
    users,
    workspace,
)

app = typer.Typer(
    help="Afterwit makes an AI agent better at its job from its own runs.",
    epilog="Commands talk to the server on this machine, or to AFTERWIT_URL with AFTERWIT_API_KEY.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in processes.serve, processes.worker, processes.demo:
    app.command(rich_help_panel="Run it")(command)
for upkeep in maintenance.doctor, maintenance.migrate, maintenance.backup, maintenance.restore:
    app.command(rich_help_panel="Look after it")(upkeep)
for client_command in (
    agents.status,
    loop.recall,
    loop.remember,
    language_model.ask,
    episode.episode,
    agents.retry,
    language_model.usage,
    insights.insights,
    insights.export,
    curation.curate,
    curation.replay,
    admin.audit,
    admin.webhooks,
    users.purge,
):
    app.command()(client_command)
app.command()(workspace.init)
app.command("import")(importing.import_runs)
skills.app.command()(curation.evolve)
app.add_typer(skills.app, name="skills")
app.add_typer(review.app, name="review")
app.add_typer(memories.app, name="memories")
app.add_typer(backfill.app, name="backfill")
packs.app.command()(pack_building.build)
app.add_typer(packs.app, name="packs")
app.add_typer(teaching.app, name="teach")
app.add_typer(events.app, name="events")
app.command()(agent_settings.settings)
app.add_typer(keys.app, name="keys")
app.add_typer(users.app, name="users")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"afterwit {afterwit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Our matrices are small: more threads only spin, and would make a pack's bytes depend on the machine's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Stored text may be in a script that this terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.freeze()  # What the imports made lives on; collecting it would only delay the exit.
    app(prog_name="afterwit")
