"""Seeded replies that are split, chunked, cut short or too large. A request gets its whole reply or an `OSError`."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest
import uvloop
from yarl import URL

from gangsched.client import connections as module
from gangsched.client.connections import Connections
from tests.client.test_connections import ok, serving

CLOSE = None


@asynccontextmanager
async def scripted():
    """Yields a function that sends one request, which the server answers with these pieces."""
    scripts = []

    async def handle(reader, writer):
        while await reader.readuntil(b"\r\n\r\n"):
            for piece in scripts.pop():
                if piece is CLOSE:
                    return
                writer.write(piece)
                await writer.drain()
                for _ in range(3):  # For the client to read this piece by itself.
                    await asyncio.sleep(0)

    async def request(*pieces):
        scripts.append(pieces)
        async with asyncio.timeout(20):
            return await connections.request("POST", "/", "", b"", lambda: True)

    async with serving(handle) as address:
        connections = Connections(URL(f"http://{address}"), None, None, None)
        yield request
        connections.close()


def split(dice, data):
    cuts = sorted({0, len(data), *(dice.randint(0, min(len(data), dice.choice([150, 2**30]))) for _ in range(8))})
    return [data[start:end] for start, end in pairwise(cuts)]


def some_reply(dice):
    """The bytes of a reply, whether its connection ends with it, and what the client must make of it."""
    body = json.dumps({"text": "HTTP/1.1 200 OK" * dice.choice([0, 1, 50, 20_000]), "n": dice.random()}).encode()
    status, pause = dice.choice([200, 201, 404, 429, 503]), dice.choice([b"", b"7"])
    framing = dice.choice(["length", "chunked", "close"])
    head = dice.choice([b"", b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 103 Hints\r\nRetry-After: 1\r\n\r\n"])
    head += b"HTTP/1.1 %d Words\r\n" % status + (b"retry-AFTER: %s \r\n" % pause if pause else b"")
    if closes := framing == "close" or dice.random() < 0.2:
        head += b"Connection: close\r\n"
    if framing == "chunked":
        chunks = (b"%x%s\r\n%s\r\n" % (len(each), dice.choice([b"", b";a=b"]), each) for each in split(dice, body))
        rest = b"Transfer-Encoding: chunked\r\n\r\n%s0\r\n%s\r\n" % (b"".join(chunks), dice.choice([b"", b"A: b\r\n"]))
    else:
        rest = (b"Content-Length: %d\r\n" % len(body) if framing == "length" else b"") + b"\r\n" + body
    return head + rest, closes, (status, body, pause)


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("seed", range(3))
async def test_a_reply_arrives_whole_or_fails_and_never_spoils_the_next(seed, run):
    async def exchange_many(dice):
        async with scripted() as request:
            for _ in range(200):
                data, closes, expected = some_reply(dice)
                has_length = b"Content-Length" in data or b"chunked" in data
                if dice.random() < 0.3 and (has_length or expected[0] < 400):
                    kept = dice.choice([dice.randrange(len(data)), len(data) - dice.randint(1, 8)])
                    with pytest.raises(ConnectionError):
                        await request(*split(dice, data[:kept]), CLOSE)
                else:
                    assert await request(*split(dice, data), *[CLOSE] * closes) == expected

    await asyncio.to_thread(run, exchange_many(random.Random(seed)))


async def test_a_gateways_error_page_may_end_with_its_connection():
    async with scripted() as request:
        assert await request(b"HTTP/1.0 503 Away\r\nRetry-After: 2\r\n\r\n<html>", CLOSE) == (503, b"<html>", b"2")


@pytest.mark.parametrize("surplus", [b"HTTP/1.1 408 Ti", ok(b"stray")[:-2], ok(b"stray"), b"more body"])
async def test_what_follows_a_reply_is_not_taken_for_the_next(surplus):
    async with scripted() as request:
        assert (await request(ok(b"first") + surplus)).body == b"first"
        assert await request(ok(b"second")) == (200, b"second", b"")


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (b"HTTP/1.1 200 OK\r\nLong: ", b"a"),
        (b"HTTP/1.1 200 OK\r\n", b"A: b\r\n"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", b"a"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"1\r\na\r\n"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"a"),
    ],
)
async def test_an_oversized_reply_is_given_up(start, repeated, monkeypatch):
    monkeypatch.setattr(module, "_LARGEST_HEAD", 1000)
    monkeypatch.setattr(module, "_LARGEST_REPLY", 5000)
    async with scripted() as request:
        with pytest.raises(ConnectionError, match="too large"):
            await request(start, repeated * 6000)
        assert (await request(ok(b"a" * 4000)[:2000], b"a" * (len(ok(b"a" * 4000)) - 2000))).body == b"a" * 4000


async def test_a_connection_is_not_reused_once_a_load_balancer_may_have_dropped_it(monkeypatch):
    monkeypatch.setattr(module, "LONGEST_SILENCE", 0.05)

    async def answer_once(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(ok(b"a"))
        await reader.read()

    async with serving(answer_once) as address, asyncio.timeout(10):
        connections = Connections(URL(f"http://{address}"), None, None, None)
        for _ in range(2):
            assert (await connections.request("POST", "/", "", b"", lambda: True)).body == b"a"
            await asyncio.sleep(0.1)
        connections.close()
