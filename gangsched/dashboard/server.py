"""Serves the page and what it asks for. The routes under /api are the page's own, and may change."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing
from importlib.resources import files

import msgspec
from aiohttp import web

from gangsched.dashboard.feed import Feed
from gangsched.dashboard.guard import guard
from gangsched.manifests.observing.observation import Observation
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.model.text import ascii_json

_LOOPBACK = "127.0.0.1"
_HEARTBEAT = 3
"""A request for news is answered after so many seconds even if there is none, which shows that we are alive."""
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


async def serve(
    observations: AsyncGenerator[Observation, None],
    policy: Policy,
    *,
    port: int,
    source: str,
    live: bool,
    announce: Callable[[str], None],
) -> None:
    """Until cancelled. `announce` gets the URL, once the cluster has been read for the first time."""
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(aclosing(observations))
        feed = Feed(policy, stack.enter_context(ThreadPoolExecutor(1)))
        # A page that closes must stop counting as open, and a question that nobody awaits need not be answered.
        runner = web.AppRunner(
            _app(feed, source, live), access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
        except OSError as error:
            cure = "choose another with --port, where 0 picks a free one"
            raise UserError(f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); {cure}") from None
        feed.offer(await anext(observations))
        announce(f"http://{_LOOPBACK}:{runner.addresses[0][1]}/")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(feed.follow(observations))
            tasks.create_task(feed.refresh())


def _app(feed: Feed, source: str, live: bool) -> web.Application:
    assets = {each.name: each for each in (files(__package__) / "page").iterdir()}

    async def asset(request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        if name not in assets or not (kind := _TYPES.get(name.rpartition(".")[2])):
            raise web.HTTPNotFound
        return web.Response(body=assets[name].read_bytes(), content_type=kind, charset="utf-8")

    async def news(request: web.Request) -> web.Response:
        seen = request.query.get("seen", "")
        await feed.wait(seen, _HEARTBEAT)
        told: dict[str, object] = {"source": source, "live": live, "trouble": feed.trouble, "behindSeconds": feed.lag}
        if (view := feed.view) and view.version != seen:
            told |= {"version": view.version, "view": msgspec.Raw(view.body)}
        return _json(msgspec.json.encode(told))

    async def explanation(request: web.Request) -> web.Response:
        namespace, _, name = request.query.get("gang", "").partition("/")
        try:
            answer = await feed.explain(namespace, name)
            *_, found = [each async for each in feed.suggest(namespace, name)]
            return _json(msgspec.json.encode(answer.with_findings(found)))
        except UserError as error:
            return _json(msgspec.json.encode({"error": str(error)}))

    app = web.Application()
    guard(app)
    for path, handler in {"/": asset, "/{name}": asset, "/api/news": news, "/api/explanation": explanation}.items():
        app.router.add_route("GET", path, handler)
    return app


def _json(body: bytes) -> web.Response:
    return web.Response(body=ascii_json(body), content_type="application/json")
