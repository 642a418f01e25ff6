"""Row-level security: each table's policy shows a connection only the rows of the tenant that it names.

Every query names its tenant too, so this is a second line of defence.
"""

from typing import Any

import psycopg
from sqlalchemy import Connection, bindparam, func, select

EVERY_TENANT = "*"
"""No tenant's id can be this."""
TENANT_SETTING = "afterwit.tenant"

_NAME_TENANT = select(func.set_config(TENANT_SETTING, bindparam("tenant_id"), False))
# Another database of the cluster may be making the role at the same moment.
_BECOME_UNPRIVILEGED = """
DO $$ BEGIN
    IF to_regrole('afterwit_unprivileged') IS NULL THEN
        CREATE ROLE afterwit_unprivileged IN ROLE pg_read_all_data, pg_write_all_data;
    END IF;
EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL;
END $$;
SET ROLE afterwit_unprivileged
"""


class UnsafeRoleError(Exception):
    pass


def submit_to_policies(connection: psycopg.Connection[Any]) -> None:
    """Postgres applies no policy to a superuser, or to a role with BYPASSRLS."""
    rights = "SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user"
    ((is_superuser, bypasses),) = connection.execute(rights)
    if is_superuser:
        connection.execute(_BECOME_UNPRIVILEGED)
    elif bypasses:
        raise UnsafeRoleError("its role bypasses row-level security; use a role with NOBYPASSRLS")


def act_for(connection: Connection, tenant_id: str) -> None:
    """It holds for the session, so call it in autocommit mode: a rollback would undo it."""
    if connection.info.pop(TENANT_SETTING, None) != tenant_id:
        connection.execute(_NAME_TENANT, {"tenant_id": tenant_id})
        connection.commit()
    connection.info[TENANT_SETTING] = tenant_id
