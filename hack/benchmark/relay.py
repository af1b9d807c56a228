"""A relay on loopback that holds back all that clients send, as the way to a managed control plane does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from yarl import URL

from gangsched.sandbox.credentials import LOOPBACK, Endpoint

_CHUNK = 2**18


@asynccontextmanager
async def delayed(server: Endpoint, seconds: float) -> AsyncIterator[Endpoint]:
    """TLS passes through, so a handshake pays the delay too."""
    url, loop = URL(server.url), asyncio.get_running_loop()

    async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
        def write(data: bytes) -> None:
            if not sink.is_closing():
                sink.write(data)

        with suppress(ConnectionError):
            while data := await source.read(_CHUNK):
                if delay:
                    loop.call_later(delay, write, data)
                else:
                    write(data)
        loop.call_later(2 * delay, sink.close)

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(url.host, url.port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pass_on(from_client, to_server, seconds), pass_on(from_server, to_client, 0))

    relay = await asyncio.start_server(serve, LOOPBACK, 0, backlog=1024)
    try:
        yield replace(server, url=str(url.with_port(relay.sockets[0].getsockname()[1])))
    finally:
        relay.close()
