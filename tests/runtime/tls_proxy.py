"""Stands where Temporal Cloud's front does: it ends TLS, and reads each call's headers on its way to a real Temporal."""

import asyncio
import ssl
from contextlib import asynccontextmanager, closing, suppress

import hpack

PREFACE_BYTES, FRAME_HEAD_BYTES, HEADERS_FRAME = 24, 9, 1


@asynccontextmanager
async def tls_proxy(address, authority, needs_certificate=False):
    """Gives its own address, and a list that gains the headers of each call."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(["h2"])
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if needs_certificate:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    calls = []

    async def pass_calls(client, temporal):
        decoder = hpack.Decoder()
        temporal.write(await client.readexactly(PREFACE_BYTES))
        while True:
            head = await client.readexactly(FRAME_HEAD_BYTES)
            body = await client.readexactly(int.from_bytes(head[:3]))
            if head[3] == HEADERS_FRAME:
                calls.append(dict(decoder.decode(body)))
            temporal.write(head + body)

    async def pass_replies(temporal, client):
        while data := await temporal.read(65536):
            client.write(data)

    async def relay(from_client, to_client):
        from_temporal, to_temporal = await asyncio.open_connection(*address.split(":"))
        with closing(to_client), closing(to_temporal), suppress(EOFError, OSError, asyncio.CancelledError):
            await asyncio.gather(pass_calls(from_client, to_temporal), pass_replies(from_temporal, to_client))

    with closing(await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", calls
