"""The tools on the official MCP SDK.

Its low-level server is used because the high-level one ignores unknown arguments and reads text as JSON.
"""

import logging
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import HTTPException, Request
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic import BaseModel, ValidationError

from afterwit.api.errors import STATUSES
from afterwit.api.gateway import Gateway
from afterwit.api.mcp_tools import CONFINING, TOOLS
from afterwit.errors import describe_problems
from afterwit.models import Permission
from afterwit.models.fields import clean_text
from afterwit.service.access import Caller

logger = logging.getLogger(__name__)

_INSTRUCTIONS = "Call `recall` before each task and use what it gives. Call `record_episode` after the task."
_REFUSALS = tuple(STATUSES)
_SCHEMAS = {name: tool.model_json_schema() for name, tool in TOOLS.items()}


class McpServer:
    def __init__(self, gateway: Gateway, allowed_hosts: Sequence[str], max_request_bytes: int) -> None:
        self._gateway = gateway
        self._host_check = TransportSecurityMiddleware(
            TransportSecuritySettings(
                enable_dns_rebinding_protection="*" not in allowed_hosts,
                allowed_hosts=list(allowed_hosts),
                allowed_origins=[
                    f"{scheme}://{host}" for host in allowed_hosts for scheme in ("http", "https")
                ],
            )
        )
        server = Server(
            "afterwit",
            version=version("afterwit"),
            instructions=_INSTRUCTIONS,
            get_tool_input_schema=_SCHEMAS.get,
            on_list_tools=_list_tools,
            on_call_tool=self._call_tool,
        )
        self.transport = StreamableHTTPSessionManager(
            server, json_response=True, stateless=True, max_request_body_size=max_request_bytes
        )

    async def check_host(self, request: Request) -> None:
        """Apart from the transport, so that a refusal can name the setting."""
        if refusal := await self._host_check.validate_request(request):
            raise HTTPException(
                refusal.status_code, "This Host or Origin is not listed in AFTERWIT_MCP_ALLOWED_HOSTS."
            )

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            return _failure(f"There is no such tool. The tools are {', '.join(TOOLS)}.")
        assert context.request is not None
        caller: Caller = context.request.state.caller
        try:
            caller.require(Permission.learn, confines=TOOLS[params.name] in CONFINING)
            tool = TOOLS[params.name].model_validate(params.arguments or {})
            return _success(await tool.call(self._gateway, caller))
        except ValidationError as error:
            return _failure(describe_problems(error.errors()))
        except _REFUSALS as error:
            return _failure(str(error))
        except Exception:
            logger.exception("The MCP tool %s failed", params.name)
            return _failure("The server failed. Its log has the cause.")


async def _list_tools(_context: object, _params: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=name, description=schema["description"], input_schema=schema)
            for name, schema in _SCHEMAS.items()
        ]
    )


def _success(result: BaseModel | str) -> types.CallToolResult:
    if isinstance(result, str):
        return types.CallToolResult(content=[types.TextContent(text=result)])
    return types.CallToolResult(
        content=[types.TextContent(text=result.model_dump_json())],
        structured_content=result.model_dump(mode="json"),
    )


def _failure(reason: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=clean_text(reason))], is_error=True)
