from afterwit.service.core import Core
from afterwit.store import vitals
from afterwit.store.database import DatabaseUnavailableError


def read_vitals(core: Core) -> vitals.Vitals | None:
    """None while Postgres is down, when a process's own metrics matter most."""
    try:
        with core.database.across_tenants() as connection:
            return vitals.read(connection, core.policy.episode_retention_days)
    except DatabaseUnavailableError:
        return None
