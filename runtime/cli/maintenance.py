"""Commands that work on the service's own Postgres and Temporal. They import the service late."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from afterwit.runtime.cli.output import one_line, say, show_json
from afterwit.runtime.cli.processes import reporting_startup_errors
from afterwit.runtime.cli.remote import AsJson


def doctor(as_json: AsJson = False) -> None:
    """Check everything that Afterwit depends on, and say what to do about each failure. It changes nothing."""
    from afterwit.runtime.doctor.checks import run_checks

    logging.basicConfig(handlers=[logging.NullHandler()])  # A warning could quote a URL with its password.
    results = run_checks()
    if as_json:
        show_json(results)
    else:
        for result in results:
            say(f"{result.status:<8}{result.check:<20}{one_line(result.detail)}")
            if result.advice:
                say(f"{'':<28}{result.advice}")
    raise typer.Exit(any(result.status == "failed" for result in results))


def migrate() -> None:
    """Bring the database to this version's schema. Any number of replicas may do so at once."""
    from afterwit.runtime.database import database_url, explaining_database_errors
    from afterwit.runtime.settings import load_settings
    from afterwit.store.migrations import migrate

    with reporting_startup_errors(), explaining_database_errors(), database_url(load_settings()) as url:
        applied = migrate(url)
    say(f"Applied {', '.join(applied)}." if applied else "The schema is already current.")


def backup(file: Annotated[Path, typer.Argument(help="The file to write; it must not exist.")]) -> None:
    """Write all that every tenant has stored to one file. The service may be running."""
    from afterwit.runtime.backup import back_up
    from afterwit.runtime.settings import load_settings

    with reporting_startup_errors():
        back_up(load_settings(), file)
    say(f"Wrote {file} ({file.stat().st_size:,} bytes).")


def restore(file: Annotated[Path, typer.Argument(help="A file that `afterwit backup` wrote.")]) -> None:
    """Load a backup into a new home or an empty database. It never overwrites anything."""
    from afterwit.runtime.backup import restore
    from afterwit.runtime.settings import load_settings

    with reporting_startup_errors():
        restore(load_settings(), file)
    say(f"Restored {file}. Afterwit can be started now.")
