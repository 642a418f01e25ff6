"""What a page asks for: a signed-in caller with the scope that the matching REST route needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BeforeValidator

from afterwit.api.authenticator import Authenticator
from afterwit.api.console import cookie
from afterwit.api.console.links import link, own_page
from afterwit.api.console.rendering import render
from afterwit.api.dependencies import GatewayDep
from afterwit.api.gateway import Gateway
from afterwit.models import Permission, Scope
from afterwit.models.fields import SHARED_AGENT, AgentId
from afterwit.service import sessions
from afterwit.service.access import Caller
from afterwit.service.core import Core
from afterwit.service.errors import UnauthenticatedError
from afterwit.service.sessions import Credential

P = ParamSpec("P")
T = TypeVar("T")

OrBlank = BeforeValidator(lambda value: value or None)
"""A form sends its empty fields too."""


@dataclass
class Visit:
    request: Request
    gateway: Gateway
    caller: Caller
    chosen_agent: str | None
    """None on a page about the whole tenant."""

    @property
    def agent_id(self) -> str:
        return self.chosen_agent or Scope().agent_id

    @property
    def has_model(self) -> bool:
        return self.gateway.core.model is not None

    def may(self, permission: str) -> bool:
        """Whether to offer what needs this scope and is closed to bound keys."""
        return permission in self.caller.permissions and not self.caller.binding

    def turn_to(self, agent_id: str) -> None:
        """For a page about something that was found by its id, whichever agent the address names."""
        if agent_id != SHARED_AGENT:
            self.chosen_agent = agent_id

    def link(self, page: str, /, **query: object) -> str:
        return link(page, **{"agent": self.chosen_agent, **query})

    async def run(
        self, operation: Callable[Concatenate[Core, Caller, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.gateway.run(operation, self.caller, *args, **kwargs)

    def page(self, template: str, /, **values: object) -> HTMLResponse:
        return render(self.request, template, **values)

    async def done(self, notice: str) -> RedirectResponse:
        """Goes back to the form's page, which shows the notice of that name."""
        back = own_page((await self.request.form()).get("back"))
        return RedirectResponse(f"{back}{'&' if '?' in back else '?'}done={notice}", 303)


async def caller_with(request: Request, credential: Credential) -> Caller:
    authenticator: Authenticator = request.app.state.authenticator
    address = request.client.host if request.client else None
    return await authenticator.caller(credential.key, address=address, tenant_id=credential.tenant_id)


async def _signed_in(request: Request, gateway: GatewayDep, agent: AgentId | None = None) -> Visit:
    token = cookie.token_of(request)
    credential = await gateway.run(sessions.read_session, token) if token else None
    if credential is None:
        raise UnauthenticatedError
    caller = await caller_with(request, credential)
    visit = request.state.visit = Visit(request, gateway, caller, caller.binding.agent_id)
    if agent:
        visit.chosen_agent = caller.binding.agent(agent)
    return visit


SignedIn = Annotated[Visit, Depends(_signed_in)]


def _visit_with(permission: Permission, *, confines: bool = False) -> object:
    async def checked(visit: SignedIn) -> Visit:
        visit.caller.require(permission, confines=confines)
        return visit

    return Depends(checked)


Learning = Annotated[Visit, _visit_with(Permission.learn)]
Confined = Annotated[Visit, _visit_with(Permission.learn, confines=True)]
"""May be by a bound key. The page must hold it to `caller.binding`."""
Reviewing = Annotated[Visit, _visit_with(Permission.review)]
