"""`gangsched run`: checks the set-up, watches the cluster, and schedules whenever it is the leader, until a signal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import structlog

from gangsched.client.api import Api
from gangsched.client.overrides import Overrides
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.model.published import LeaseName, Published
from gangsched.operator.cache import ClusterCache
from gangsched.operator.eviction.record import RecordName
from gangsched.operator.gc_tuning import collect_everything, collect_in_short_pauses
from gangsched.operator.health import serve
from gangsched.operator.heartbeat import Heartbeat
from gangsched.operator.lease import Lease
from gangsched.operator.preflight import check_permissions, served_custom_resources, warn_of_missing_permissions
from gangsched.operator.signals import catch_signals
from gangsched.operator.write_guard import LEASE, STARTING, WriteGuard

if TYPE_CHECKING:
    from gangsched.operator.leadership import Leadership

log = structlog.get_logger()


@dataclass(frozen=True)
class Setup:
    kubeconfig: str | None
    context: str | None
    listen: tuple[str, int]
    leader_elect: bool
    lease_namespace: str | None
    overrides: Overrides


class _Stopped(Exception):
    """Raised to cancel every task in the task group."""


async def run(policy: Policy, setup: Setup) -> None:
    stop, guard = asyncio.Event(), WriteGuard()
    guard.block(STARTING)
    catch_signals(stop)
    asyncio.get_running_loop().set_exception_handler(_log_unless_known)
    try:
        async with (
            Api(setup.kubeconfig, setup.context, setup.overrides) as api,
            serve(setup.listen, guard) as address,
            _cancelling_leftover_tasks(),
        ):
            await _Scheduler(policy, setup, api, guard, stop).run(address)
    except* UserError as errors:
        raise errors.exceptions[0] from None
    log.info("stopped")


class _Scheduler:
    def __init__(self, policy: Policy, setup: Setup, api: Api, guard: WriteGuard, stop: asyncio.Event) -> None:
        self._policy, self._api, self._guard, self._stop = policy, api, guard, stop
        self._cache = ClusterCache(api, guard, policy)
        self._leadership: Leadership | None = None
        namespace = setup.lease_namespace or api.namespace
        self._record = RecordName(namespace, f"{policy.scheduler_names[0]}-evictions")
        lease = LeaseName(namespace, policy.scheduler_names[0] + ("" if setup.leader_elect else "-heartbeat"))
        self._held = Lease(api, guard, *lease) if setup.leader_elect else Heartbeat(api, guard, lease)
        self._lease = self._held if isinstance(self._held, Lease) else None
        self._own = Published(policy, lease)

    async def run(self, address: str) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(collect_in_short_pauses())
                work = tasks.create_task(self._work(tasks, address))
                await self._stop.wait()
                if self._leadership:
                    await self._leadership.finish()
                work.cancel()
                await asyncio.wait([work])
                await self._held.release()
                raise _Stopped
        except* _Stopped:
            pass

    async def _work(self, tasks: asyncio.TaskGroup, address: str) -> None:
        api, guard, lease = self._api, self._guard, self._lease
        served = await served_custom_resources(api)
        self._cache.start(tasks, served, lambda: catch_signals(self._stop))
        if lease:  # Its holder waits for a former leader's binds anyway.
            self._cache.watch_order.begin()
        await check_permissions(api, served, (lease.namespace, lease.name) if lease else None, self._policy)
        await asyncio.to_thread(import_module, "gangsched.operator.leadership")  # While the server answers the lists.
        from gangsched.operator.leadership import Leadership

        await guard.until(lambda blockers: blockers <= {STARTING, LEASE})
        await self._cache.watch_order.until_open_unless_busy(self._cache.count_waiting_pods())
        await guard.until(lambda blockers: blockers <= {STARTING, LEASE})
        guard.unblock(STARTING)
        if (requests := self._cache.requests) and not requests.is_listed:
            log.warning("a CRD is not installed", crd=requests.crd, effect="until it is, gangs do not ask for nodes")
        log.info("ready", server=api.server, scheduler_names=list(self._policy.scheduler_names), listen=address)
        tasks.create_task(warn_of_missing_permissions(api, self._cache.workloads.watched(), self._record))
        while True:
            if lease:
                await lease.acquire()
            async with asyncio.TaskGroup() as while_leading:
                self._leadership = Leadership(self._own, api, guard, self._cache, self._record)
                leading = while_leading.create_task(self._leadership.run(may_follow_another_leader=lease is not None))
                await self._held.keep()
                leading.cancel()
            self._leadership = None
            log.warning("another process has taken the Lease")
            del leading  # Its traceback holds the engine.
            collect_everything()


def _log_unless_known(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Log the loop's unhandled exceptions, except for two harmless ones.

    uvloop logs one for a connection given up in mid-handshake, whose request has failed in the usual way. And when kopf
    ends during its discovery of the API, the tasks that it leaves behind fail on its closed session.
    """
    is_kopfs = "/kopf/_cogs/clients/" in repr(context.get("future"))
    if not is_kopfs and not context["message"].startswith("Fatal error on SSL"):
        loop.default_exception_handler(context)


@asynccontextmanager
async def _cancelling_leftover_tasks() -> AsyncIterator[None]:
    """kopf can leave tasks behind, which must not outlive the connections that they use."""
    try:
        yield
    finally:
        leftovers = asyncio.all_tasks() - {asyncio.current_task()}
        for task in leftovers:
            task.cancel()
        await asyncio.gather(*leftovers, return_exceptions=True)
