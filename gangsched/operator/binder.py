"""Carries out bind attempts. A bind is answered only once its outcome is known, however long the server is away."""

import asyncio
import time
from collections import deque
from contextlib import suppress

import msgspec
import structlog
from msgspec.structs import replace

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.groups import group_path, read_group
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.resources import GANG_QUEUES
from gangsched.manifests.writes import binding_body, pod_path
from gangsched.model.commands import Bind, Binding, RehearseBinds
from gangsched.model.events import BindRefused, BindsRehearsed, BindsWithdrawn, PodBound
from gangsched.model.text import OBJECT_NAME
from gangsched.operator import metrics
from gangsched.operator.bind_traffic import BindTraffic
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import NoLongerWanted

log = structlog.get_logger()

_MOST_COUNTED = 2
"""An attempt counts for at most so many pods, so that a few large or stuck ones keep no other from beginning."""
_MOST_TRIES = 3
"""After so many errors with the pod readable and unbound, a bind counts as refused."""


class Binder:
    def __init__(
        self, api: Api, guard: WriteGuard, runner: EngineRunner, traffic: BindTraffic, tasks: asyncio.TaskGroup
    ) -> None:
        self._api, self._guard, self._runner, self._tasks = api, guard, runner, tasks
        self._queue: deque[tuple[Bind, float]] = deque()
        self._pods = 0
        """How many the attempts under way count for."""
        self._traffic = traffic

    def submit(self, bind: Bind) -> None:
        self._queue.append((bind, time.monotonic()))
        self._begin_attempts()

    async def rehearse(self, command: RehearseBinds) -> None:
        """Only a clear refusal counts. A pod that has gone or changed meanwhile is for the watch to report."""
        refusals: list[str] = []

        async def dry_run(binding: Binding) -> None:
            with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                path = f"{pod_path(binding.pod)}/binding?dryRun=All"
                reply, _ = await self._traffic.send("POST", path, binding_body(binding), wanted=lambda: not refusals)
                if 400 <= reply.status < 500 and reply.status not in (404, 409):
                    refusals.append(f"the bind of pod {binding.pod.name} was refused: {reply.message}")

        await self._traffic.for_each(command.bindings, dry_run)
        self._runner.engine.handle(BindsRehearsed(command.id, command.gang, next(iter(refusals), None)))

    def _begin_attempts(self) -> None:
        """Enough to fill the limit twice, since each first reads its PodGroup. More would leave gangs half bound."""
        while self._queue and self._pods < 2 * self._traffic.in_flight.limit.value and not self._traffic.stopping:
            self._pods += (size := min(len(self._queue[0][0].bindings), _MOST_COUNTED))
            self._traffic.begin()
            self._tasks.create_task(self._work(*self._queue.popleft(), size))

    async def _work(self, bind: Bind, submitted: float, size: int) -> None:
        await self._attempt(bind, submitted)
        self._pods -= size
        self._begin_attempts()
        self._traffic.end()

    async def _attempt(self, bind: Bind, submitted: float) -> None:
        if (
            not await self._group_is_unchanged(bind)
            or await self._queue_has_appeared(bind)
            or self._traffic.stopping
            or not self._runner.engine.is_wanted(bind)
        ):
            self._withdraw(bind, time.monotonic() - submitted)
            return
        refused: list[tuple[Binding, str, float]] = []

        async def dry_run(binding: Binding) -> None:
            if not refused and (refusal := await self._bind(bind, binding, dry_run=True)):
                refused.append((binding, *refusal))

        async def perform(binding: Binding) -> None:
            if refusal := await self._bind(bind, binding, dry_run=False):
                refused.append((binding, *refusal))
                self._runner.engine.handle(BindRefused(bind.id, binding.pod.uid, refusal[0], refusal[1] - submitted))

        if bind.dry_run_first:
            await self._traffic.for_each(bind.bindings, dry_run)
            if refused:
                binding, why, began = refused[0]
                self._runner.engine.handle(BindRefused(bind.id, binding.pod.uid, why, began - submitted))
                self._withdraw(bind, began - submitted)
            elif not self._runner.engine.is_wanted(bind):  # A member may have gone during the dry runs.
                self._withdraw(bind, time.monotonic() - submitted)
                return
        if not refused:
            await self._traffic.for_each(bind.bindings, perform)
        if refused:
            metrics.REFUSED.inc(len(refused))
            log.warning("bind refused", gang=str(bind.gang), pod=refused[0][0].pod.name, cause=refused[0][1])
        else:
            if bind.queued_since is not None:
                metrics.WAIT_SECONDS.observe(max(0, time.time() - bind.queued_since))
            log.info("bound", gang=str(bind.gang), members=len(bind.bindings))

    async def _group_is_unchanged(self, bind: Bind) -> bool:
        """Read the PodGroup once more before binding, since its watch may lag."""
        await self._guard.until_open()
        if bind.group is None:
            return True
        reply = await self._traffic.read(group_path(bind.group))
        if reply.status == 404:
            self._runner.remove(bind.group)
            return False
        if not reply.ok:
            log.warning("cannot read PodGroup", gang=str(bind.gang), cause=reply.message)
            await asyncio.sleep(5)
            return False
        current = read_group(bind.group.api_version, reply.json())
        if not current.asks_the_same(bind.group):
            self._runner.put(current)
            return False
        return True

    async def _queue_has_appeared(self, bind: Bind) -> bool:
        """A queue that was applied together with its first gang may be seen after it."""
        if not OBJECT_NAME.fullmatch(bind.absent_queue or ""):
            return False
        reply = await self._traffic.read(f"{GANG_QUEUES.path}/{bind.absent_queue}")
        if reply.ok:
            self._runner.put(GANG_QUEUES.read(reply.json()))
        return reply.ok

    async def _bind(self, bind: Bind, binding: Binding, dry_run: bool) -> tuple[str, float] | None:
        """Bind one pod. If that is refused, returns why, and when the refused request began.

        Returns None if the pod is bound, or if it is gone or bound elsewhere, which the watch will tell the engine.
        """
        path = f"{pod_path(binding.pod)}/binding{'?dryRun=All' if dry_run else ''}"

        def is_wanted() -> bool:
            """While a bind is throttled or the server is away, another scheduler may fill its node."""
            return self._runner.engine.is_wanted(replace(bind, bindings=(binding,)))

        for tries in range(_MOST_TRIES):
            began = time.monotonic()
            try:
                reply, began = await self._traffic.send("POST", path, binding_body(binding), wanted=is_wanted)
                why, certain = ("", True) if reply.ok else (reply.message, reply.status < 500)
            except NoLongerWanted:
                why, certain, began = f"node {binding.node} no longer takes it", True, time.monotonic()
            except TRANSPORT_ERRORS as error:
                why, certain = f"{type(error).__name__}: {error}", False
            if not why:
                if not dry_run:
                    self._bound(binding)
                return None
            if not await self._still_unbound(binding):
                return None
            if certain:
                break
            await asyncio.sleep(0.1 * 2**tries)
        return why, began

    def _withdraw(self, bind: Bind, stalled: float) -> None:
        self._runner.engine.handle(BindsWithdrawn(bind.id, tuple(each.pod.uid for each in bind.bindings), stalled))

    def _bound(self, binding: Binding) -> None:
        metrics.BOUND.inc()
        self._runner.engine.handle(PodBound(binding.command, binding.pod.uid))

    async def _still_unbound(self, binding: Binding) -> bool:
        """A conflict or a lost reply may hide a success, so only the pod itself can tell."""
        reply = await self._api.read(pod_path(binding.pod))
        if not reply.ok:
            return reply.status != 404
        pod = msgspec.json.decode(reply.body, type=PodManifest)
        if pod.metadata.uid != binding.pod.uid:
            return False
        if pod.spec.node_name == binding.node:
            self._bound(binding)
        return not (pod.spec.node_name or pod.metadata.deletion_timestamp)
