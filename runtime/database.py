"""Reaches the Postgres that the settings name, or else the home's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterwit.runtime.errors import StartupError
from afterwit.runtime.settings import Settings
from afterwit.runtime.stack import StackError, local_postgres
from afterwit.store.database import DatabaseUnavailableError
from afterwit.store.isolation import UnsafeRoleError
from afterwit.store.migrations import MigrationError


@contextmanager
def database_url(settings: Settings) -> Iterator[str]:
    if settings.database_url:
        yield settings.database_url.get_secret_value()
    else:
        with local_postgres(settings.home, settings.cache) as url:
            yield url


@contextmanager
def explaining_database_errors() -> Iterator[None]:
    try:
        yield
    except (DatabaseUnavailableError, UnsafeRoleError) as error:
        raise StartupError(f"Cannot use Postgres (AFTERWIT_DATABASE_URL): {error}") from error
    except (MigrationError, StackError) as error:
        raise StartupError(str(error)) from error
