"""The async client's names in one module, where code written for Myelinate looks for them."""

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient
from afterwit.protocol import LearnerClient
from afterwit.tools import make_tools

__all__ = ["GatewayClient", "GatewayError", "LearnerClient", "make_tools"]
