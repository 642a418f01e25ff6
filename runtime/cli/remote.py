"""What the commands that talk to a server share: options, paging and the wording of failures."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any, ParamSpec, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from afterwit.endpoint import EndpointFinder
from afterwit.errors import GatewayError, NoAnswerError, describe_problems
from afterwit.gateway import GatewayClient, path_segment, read_reply
from afterwit.models import AgentRuntime
from afterwit.runtime.cli.output import fail, one_line

P = ParamSpec("P")
T = TypeVar("T")
Row = TypeVar("Row", bound=BaseModel)

Agent = Annotated[str, typer.Option("--agent", help="The agent's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tenant = Annotated[str | None, typer.Option(help="The tenant to act for; only the bootstrap key needs it.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]

PAGE_SIZE = 200


def client_command(command: Callable[P, Coroutine[Any, Any, None]]) -> Callable[P, None]:
    """Run an async command, and end any failure that it expects with one line and exit status 1."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            asyncio.run(command(*args, **kwargs))
        except GatewayError as error:
            fail(explain(error))
        except ValidationError as error:
            fail(one_line(describe_problems(error.errors())))

    return run


def list_or_pass_on(
    context: typer.Context, list_all: Callable[[str, bool], None], agent: str, as_json: bool
) -> None:
    """A group alone lists; `skills --agent A show NAME` means the same as `skills show NAME --agent A`."""
    if context.invoked_subcommand is None:
        list_all(agent, as_json)
    else:
        # Only what was typed: a command may have another default than its group.
        typed = {
            name: value
            for name, value in context.params.items()
            if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
        }
        context.default_map = {context.invoked_subcommand: typed}


def connect(tenant: str | None = None, timeout: float = 30) -> GatewayClient:
    # No retries: a person can try again, and creating a key twice would leave a stray one.
    return GatewayClient(timeout=timeout, retries=0, tenant_id=tenant)


def connect_for_uploads() -> GatewayClient:
    """For a long series of large requests, each of which is safe to repeat."""
    return GatewayClient(timeout=120, retries=3)


async def call(shape: type[T], method: str, path: str, *, tenant: str | None = None, **request: Any) -> T:
    """Makes one request, and gives its reply as `shape`. `request` is for `GatewayClient.request`."""
    async with connect(tenant) as client:
        return read_reply(shape, await client.request(method, path, **request))


def agent_path(agent: str) -> str:
    return f"/v1/agents/{path_segment(agent)}"


def explain(error: GatewayError) -> str:
    reason = one_line(error.reason)[:500].removesuffix(".")
    if isinstance(error, NoAnswerError):
        return f"{reason}. Start it with `afterwit serve`, or set AFTERWIT_URL."
    if error.status == HTTPStatus.UNAUTHORIZED:
        endpoint = EndpointFinder(None, None).find()
        problem = "does not accept this API key" if endpoint.key else "needs an API key"
        return f"{endpoint.url} {problem}. Set AFTERWIT_API_KEY."
    return f"{reason} (HTTP {error.status})" if error.status else reason


async def fetch_all(
    client: GatewayClient,
    path: str,
    shape: type[Row],
    *,
    cursor: str = "id",
    limit: int | None = None,
    **params: str | None,
) -> list[Row]:
    """Every page of a list."""
    limit = limit or PAGE_SIZE
    rows: list[Row] = []
    while True:
        after = getattr(rows[-1], cursor) if rows else None
        page = await client.request("GET", path, params={**params, "limit": limit, "after": after})
        rows += [read_reply(shape, row) for row in read_reply(list, page)]
        if len(page) < limit:
            return rows


async def fetch_runtime(client: GatewayClient, agent: str) -> AgentRuntime:
    return read_reply(AgentRuntime, await client.request("GET", f"{agent_path(agent)}/runtime"))
