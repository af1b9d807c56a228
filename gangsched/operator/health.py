"""Serves /healthz, /readyz and /metrics. It runs on the scheduler's own loop, so a stuck loop answers no probe."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gangsched.model.errors import UserError
from gangsched.operator import metrics
from gangsched.operator.write_guard import STARTING, WriteGuard


@asynccontextmanager
async def serve(listen: tuple[str, int], guard: WriteGuard) -> AsyncIterator[str]:
    """Yields the address that it listens on, with the real port if port 0 was asked for."""

    async def healthz(_: web.Request) -> web.Response:
        if stale := guard.stale_watches():
            return web.Response(status=503, text=f"stale watches: {', '.join(stale)}\n")
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        # A standby is ready too, or a rolling update would wait for ever for its new pod to lead.
        if STARTING in guard.blockers:
            return web.Response(status=503, text="the first lists are still loading\n")
        return await healthz(request)

    async def scrape(_: web.Request) -> web.Response:
        metrics.STALE_WATCHES.set(len(guard.stale_watches()))
        metrics.LEADER.set(metrics.GANGS.summarize is not None and guard.has_lease)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, listen[0] or None, listen[1]).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            cure = "choose another address with --listen, where port 0 picks a free one"
            raise UserError(f"cannot listen on {listen[0]}:{listen[1]} ({cause}); {cure}") from None
        host, port = runner.addresses[0][:2]
        yield f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    finally:
        await runner.cleanup()
