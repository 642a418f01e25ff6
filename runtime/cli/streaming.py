"""Reads a reply that may be too long to hold in memory."""

from collections.abc import AsyncIterator

import httpx

from afterwit.errors import GatewayError
from afterwit.gateway import GatewayClient


class StreamingClient(GatewayClient):
    async def stream(self, path: str) -> AsyncIterator[bytes]:
        # An ordinary request first, which words whatever is wrong with the address or the key.
        await self.request("GET", "/healthz")
        endpoint = self._endpoints.find()
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        try:
            async with self._http.stream("GET", endpoint.url + path, headers=headers) as response:
                if not response.is_success:
                    await response.aread()
                    raise GatewayError(f"{response.status_code}: {response.text}", response.status_code)
                async for chunk in response.aiter_bytes():
                    yield chunk
        except httpx.RequestError as error:
            raise GatewayError(f"the reply was cut short ({str(error) or type(error).__name__})") from error
