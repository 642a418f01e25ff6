"""Addresses: of the console's own pages, and of workflow histories in Temporal's UI."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

from starlette.requests import Request

from afterwit.workflows.policies import AGENT, TENANT

_PAGE = re.compile(r"\./[a-z-]*(\?[\w%&=.+~-]*)?", re.ASCII)
_LONG_CYCLE = timedelta(minutes=5)
_CLOCK_SKEW = timedelta(seconds=2)


def link(page: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"./{page}?{urlencode(given)}" if given else f"./{page}"


def this_page(request: Request, /, **changes: object) -> str:
    return link(request.url.path.rpartition("/")[2], **{**request.query_params, "done": None, **changes})


def own_page(address: object) -> str:
    """The address if it is a page of the console, or else the first page. A form may name any address."""
    return address if isinstance(address, str) and _PAGE.fullmatch(address) else link("")


@dataclass(frozen=True)
class TemporalUi:
    url: str
    namespace: str = "default"

    def workflow(self, workflow_id: str) -> str:
        return f"{self._workflows}/{quote(workflow_id, safe='')}"

    def cycle(self, tenant_id: str, agent_id: str, arrived_at: datetime, learned_at: datetime) -> str:
        """The agent's workflows that started while a run was being learned from."""
        since, until = max(arrived_at, learned_at - _LONG_CYCLE) - _CLOCK_SKEW, learned_at + _CLOCK_SKEW
        # Neither kind of id can hold a quote or a backslash.
        query = (
            f'{TENANT.name}="{tenant_id}" AND {AGENT.name}="{agent_id}"'
            f' AND StartTime>="{since.isoformat()}" AND StartTime<="{until.isoformat()}"'
        )
        return f"{self._workflows}?query={quote(query, safe='')}"

    @property
    def _workflows(self) -> str:
        return f"{self.url.rstrip('/')}/namespaces/{quote(self.namespace, safe='')}/workflows"
