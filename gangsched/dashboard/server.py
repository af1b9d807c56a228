"""Runs the dashboard: one set of watches and one feed, however many pages and commands ask."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

from aiohttp import web

from gangsched.client.api import Api
from gangsched.client.dashboard_api import MOST_BODY
from gangsched.dashboard.access import Reviewer
from gangsched.dashboard.answering import Answerer
from gangsched.dashboard.feed import Feed
from gangsched.dashboard.guard import guard
from gangsched.dashboard.listener import Listener
from gangsched.dashboard.routes import routes
from gangsched.manifests.observing.observation import MissingKind, Observation
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy

_LONGEST_HEADER = 2**16
"""A token with many groups, and the proxy's cookie that holds it, exceed the usual 8 KiB."""
_UNREADABLE = MissingKind("objects", "an object cannot be read and is left out; the scheduler's log names it")


async def serve(
    observations: AsyncGenerator[Observation, None],
    policy: Policy,
    listener: Listener,
    *,
    source: str,
    live: bool,
    announce: Callable[[str], None],
    reviews: Api | None = None,
) -> None:
    """Until cancelled. `announce` gets the URL, once the cluster has been read for the first time.

    With an API server for `reviews`, which this opens, the dashboard is shared and every request needs a token.
    """
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(aclosing(observations))
        if not (reviews or listener.is_loopback):
            raise UserError("off loopback the dashboard checks every request's token, for which it needs a cluster")
        tls, reviewer = listener.tls(), Reviewer(await stack.enter_async_context(reviews)) if reviews else None
        feed = stack.enter_context(Feed(policy))
        # A page that closes must stop counting as open, and a question that nobody awaits need not be answered.
        runner = web.AppRunner(
            application(feed, reviewer, source, live),
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.1,
            max_field_size=_LONGEST_HEADER,
            auto_decompress=False,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        followed: AsyncIterator[Observation] = observations
        if reviewer:
            await reviewer.check_own_rights()
            followed = await stack.enter_async_context(aclosing(_without_names_in_gaps(observations)))
        # A shared one listens only once it has read the cluster, which is how its pod is known to be ready.
        url = None if reviewer else await listener.start(runner, tls)
        feed.offer(await anext(followed))
        announce(url or await listener.start(runner, tls))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(feed.follow(followed))
            tasks.create_task(feed.refresh())
            if tls:
                tasks.create_task(listener.renew(tls))


def application(feed: Feed, reviewer: Reviewer | None, source: str, live: bool) -> web.Application:
    app = web.Application(client_max_size=MOST_BODY)
    guard(app, reviewer)
    app.add_routes(routes(feed, Answerer(feed, reviewer), source, live))
    return app


async def _without_names_in_gaps(observations: AsyncIterator[Observation]) -> AsyncGenerator[Observation, None]:
    """A gap for one object quotes it, and would be in the notes of every viewer's answers."""
    async for seen in observations:
        yield replace(seen, gaps=list(dict.fromkeys(_UNREADABLE if "/" in gap.plural else gap for gap in seen.gaps)))
