"""Kinds that a cluster may not serve, and that the scheduler can do without if it may not watch them."""

import asyncio
from collections.abc import Callable

from gangsched.client.api import Api
from gangsched.client.watch import Unavailable, Watch
from gangsched.manifests.resources import CustomResource, Resource

_TIME_TO_AUTHORIZE = 10
"""An API server that has just started refuses everything, until it has read the roles."""


async def watch_until_refused(api: Api, watch: Watch, on_listed: Callable[[], None]) -> bool:
    """Returns whether the kind is forbidden, and not merely absent. Only a second 403 in a row is believed."""
    loop, believe_until = asyncio.get_running_loop(), 0.0
    while True:
        try:
            await watch.run(on_listed)
        except Unavailable as refusal:
            # The server checks permissions first, so it also answers 403 for a kind that is not installed.
            if refusal.status == 404 or not await is_served(api, watch.resource):
                return False
            if loop.time() < believe_until:
                return True
            believe_until = loop.time() + _TIME_TO_AUTHORIZE


async def is_served(api: Api, resource: Resource | CustomResource) -> bool:
    """Every user may ask this, so it also waits out a server that refuses everything."""
    for _ in range(2 * _TIME_TO_AUTHORIZE):
        reply = await api.read(resource.path.rpartition("/")[0])
        if reply.status != 403:
            return reply.ok and any(each["name"] == resource.plural for each in reply.json()["resources"] or ())
        await asyncio.sleep(0.5)
    return True
