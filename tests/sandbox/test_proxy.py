"""The fault proxy. A fault that did nothing would let the tests of faults pass for no reason."""

import asyncio
import json

import aiohttp
import pytest

from gangsched.sandbox.api import Api
from gangsched.sandbox.nodes import NODES
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.builders import node


@pytest.fixture
async def proxy(cluster):
    async with fault_proxy(cluster.plane) as running:
        yield running


@pytest.fixture
async def http(proxy):
    async with Api(proxy.endpoint) as api:
        yield api.http


async def watch(http):
    version = (await (await http.get(NODES)).json())["metadata"]["resourceVersion"]
    return await http.get(NODES, params={"watch": "true", "resourceVersion": version})


async def next_event(stream, seconds=30):
    return json.loads(await asyncio.wait_for(stream.content.readline(), seconds))


async def test_refusals_strike_only_where_aimed(proxy, http):
    proxy.refuse("GET /version", 429, after=1, times=2)
    assert [(await http.get("/version")).status for _ in range(4)] == [200, 429, 429, 200]


async def test_a_lost_reply_hides_a_write_that_happened(cluster, proxy, http):
    proxy.lose_reply("POST")
    with pytest.raises(aiohttp.ClientError):
        await http.post(NODES, json=node("a"))
    assert await cluster.get("Node", "a")


async def test_a_delay_lets_a_later_request_overtake(proxy, http):
    with proxy.delay("GET /version", 600):
        late = asyncio.ensure_future(http.get("/version"))
        assert (await http.get(NODES)).ok
        assert not late.done()
        late.cancel()


async def test_a_held_watch_catches_up(cluster, proxy, http):
    stream = await watch(http)
    with proxy.hold("WATCH"):
        await cluster.create(node("a"))
        with pytest.raises(TimeoutError):
            await next_event(stream, 0.3)
    assert (await next_event(stream))["type"] == "ADDED"


async def test_a_cut_watch_ends_cleanly_unless_it_is_cut_abruptly(proxy, http):
    stream = await watch(http)
    assert proxy.cut("WATCH") == 1
    assert await stream.read() == b""
    stream = await watch(http)
    assert proxy.cut("WATCH", abruptly=True) == 1
    with pytest.raises(aiohttp.ClientError):
        await stream.read()


async def test_a_silenced_watch_loses_events_and_an_expired_one_needs_a_list(cluster, proxy, http):
    stream = await watch(http)
    proxy.silence("WATCH").lift()
    await cluster.create(node("a"))
    with pytest.raises(TimeoutError):
        await next_event(stream, 0.3)

    proxy.expire("WATCH")
    assert (await next_event(stream))["object"]["code"] == 410
    assert (await next_event(await http.get(stream.url.relative())))["object"]["code"] == 410
    stream = await watch(http)
    await cluster.create(node("b"))
    assert (await next_event(stream))["object"]["metadata"]["name"] == "b"
