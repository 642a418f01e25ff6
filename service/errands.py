from afterwit.service.core import Core
from afterwit.store import errands
from afterwit.store.errands import Errand

_AT_ONCE = 50


def take_due(core: Core) -> list[Errand]:
    with core.database.across_tenants() as connection:
        return errands.take_due(connection, _AT_ONCE)


def finish(core: Core, errand: Errand) -> None:
    with core.database.transaction(errand.tenant_id) as tx:
        errands.finish(tx, errand)
