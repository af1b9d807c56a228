"""The connections that requests take: to the real API server, through a proxy, and to servers that misbehave."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest
import uvloop
import yaml
from yarl import URL

from gangsched.client.api import Api
from gangsched.client.connections import Connections


@asynccontextmanager
async def serving(handle):
    """Yields the address of a server on loopback."""

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            await handle(reader, writer)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


@asynccontextmanager
async def answering(*replies):
    """Each request gets the next reply. None closes its connection, and an empty one leaves it unanswered."""
    left, heads = list(replies), []

    async def handle(reader, writer):
        while True:
            heads.append((writer, await reader.readuntil(b"\r\n\r\n")))
            if (reply := left.pop(0)) is None:
                return
            writer.write(reply)

    async with serving(handle) as address:
        connections = Connections(URL(f"http://{address}/prefix/"), None, None, None)
        yield lambda method="GET", fence=lambda: True: connections.request(method, "/api", "", b"", fence), heads
        connections.close()


def ok(body):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


async def test_one_connection_serves_requests_in_turn():
    chunked = b"HTTP/1.1 429 Slow\r\nRETRY-AFTER: 3\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"
    async with answering(chunked, b"HTTP/1.1 100 Continue\r\n\r\n" + ok(b"c")) as (request, heads):
        assert [await request(), await request()] == [(429, b"ab", b"3"), (200, b"c", b"")]
    assert heads[0][0] is heads[1][0]
    assert heads[0][1].startswith(b"GET /prefix/api HTTP/1.1\r\nHost: 127.0.0.1:")


async def test_a_read_is_repeated_on_a_closed_connection_and_a_write_is_not():
    async with answering(ok(b"a"), None, ok(b"b"), None) as (request, heads):
        assert [(await request()).body for _ in range(2)] == [b"a", b"b"]
        with pytest.raises(ConnectionResetError):
            await request("POST")
    assert len(heads) == 4


async def test_a_late_reply_is_not_taken_for_the_next():
    async with answering(b"", ok(b"new")) as (request, heads):
        abandoned = asyncio.create_task(request())
        while not heads:
            await asyncio.sleep(0.01)
        abandoned.cancel()
        await asyncio.wait([abandoned])
        heads[0][0].write(ok(b"late"))
        assert (await request()).body == b"new"


@pytest.mark.parametrize(("reply", "error"), [(b"SSH-2.0\r\n", "not HTTP"), (ok(b"half")[:-2], "^$")])
async def test_a_reply_that_is_garbled_or_never_ends_fails(reply, error, monkeypatch):
    monkeypatch.setattr("gangsched.client.connections._REPLY_TIMEOUT", 5 if "HTTP" in error else 0.2)
    async with answering(reply) as (request, _):
        with pytest.raises(OSError, match=error):
            await request()


async def test_nothing_leaves_once_the_fence_has_closed():
    async with answering(ok(b"a")) as (request, heads):
        with pytest.raises(ConnectionAbortedError):
            await request("POST", fence=lambda: False)
        assert (await request()).body == b"a"
    assert [head.split()[0] for _, head in heads] == [b"GET"]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
async def test_the_api_server_is_reached_through_a_proxy_that_wants_a_login(plane, tmp_path, run):
    server, tunnels = URL(plane.endpoint.url), []

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(head := await reader.readuntil(b"\r\n\r\n"))
        if b"Proxy-Authorization: Basic YTpi\r\n" not in head:
            writer.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            return
        far_reader, far_writer = await asyncio.open_connection(server.host, server.port)
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def ask(proxy):
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["proxy-url"] = proxy
        (tmp_path / "config").write_text(json.dumps(config))
        async with Api(str(tmp_path / "config"), None) as api:
            return [(await api.send("GET", "/api/v1/namespaces/default")).json()["kind"] for _ in range(2)]

    async with serving(tunnel) as address:
        assert await asyncio.to_thread(run, ask(f"http://a:b@{address}")) == ["Namespace"] * 2
        assert [head.split()[:2] for head in tunnels] == [[b"CONNECT", server.host_port_subcomponent.encode()]]
        with pytest.raises(ConnectionRefusedError, match="answered 407"):
            await asyncio.to_thread(run, ask(f"http://{address}"))
