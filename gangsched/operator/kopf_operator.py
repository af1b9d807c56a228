"""The kopf operator. Its handlers only pass changes to our cache, and kopf writes nothing to users' objects."""

import asyncio
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any

import kopf
import structlog

from gangsched.client.api import Api
from gangsched.client.idle_limit import LONGEST_SILENCE
from gangsched.manifests.resources import CUSTOM_RESOURCES, CustomResource
from gangsched.operator.custom_resources import CustomResourceCache

log = structlog.get_logger()


async def run_kopf(api: Api, custom_resources: CustomResourceCache, reclaim_signals: Callable[[], None]) -> None:
    """Run kopf until cancelled. It ends on errors that a scheduler must outlive, and is then started again."""
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=api.server, aiohttp_session=api.new_session(custom_resources.middleware))

    for resource in CUSTOM_RESOURCES:
        _register(registry, custom_resources, resource)
    while True:
        try:
            (stop := custom_resources.restart_due).clear()
            tasks = await kopf.spawn_tasks(
                registry=registry, settings=_settings(), clusterwide=True, standalone=True, stop_flag=stop
            )
            reclaim_signals()
            await _run_until_one_ends(tasks)
        except Exception as error:
            log.warning("restarting the operator", cause=f"{type(error).__name__}: {error}")
        custom_resources.interrupt()
        await asyncio.sleep(0.5)


async def _run_until_one_ends(tasks: Collection[asyncio.Task[Any]]) -> None:
    """In place of `kopf.run_tasks`, which ends by cancelling every task of the loop, even binds in flight."""
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


def _register(registry: kopf.OperatorRegistry, custom_resources: CustomResourceCache, custom: CustomResource) -> None:
    @kopf.on.event(custom.group, custom.version, custom.plural, id=custom.name, registry=registry)
    async def deliver(event: kopf.RawEvent, resource: kopf.Resource, **_: Any) -> None:
        custom_resources.deliver(custom, event["object"], event["type"] == "DELETED", "status" in resource.subresources)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # kopf strips its finalizer from objects that need none. Under the default name, that would be another operator's.
    settings.persistence.finalizer = "gangsched.io/never-set"
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.persistence.progress_storage = kopf.MultiProgressStorage([])  # Event handlers record no progress.
    settings.process.ultimate_exiting_timeout = None
    settings.networking.error_backoffs = _EndlessBackoff()
    settings.networking.connect_timeout = 5
    settings.watching.server_timeout = LONGEST_SILENCE
    settings.watching.inactivity_timeout = 70
    settings.watching.chunk_size = 250
    settings.queueing.idle_timeout = 0.5
    settings.queueing.exit_timeout = 0.5
    return settings


class _NoDiffs(kopf.DiffBaseStorage):
    """No handler reads a diff, so spare kopf the deep copy of every object."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class _EndlessBackoff:
    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.1, 0.5), itertools.repeat(1))
