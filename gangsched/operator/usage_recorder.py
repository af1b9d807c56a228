"""Decides when usage is stored, and logs each run that ends."""

import asyncio
import time

import structlog

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.usage.objects import Current, Unreadable
from gangsched.model.reports import StatusChanges
from gangsched.model.runs import RunAccount
from gangsched.model.times import format_time
from gangsched.model.usage import in_whole_units
from gangsched.operator import metrics
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.usage_store import Refused, UsageStore
from gangsched.operator.write_guard import WriteGuard

log = structlog.get_logger()

_PAUSE = 300
"""The least time between two writes, also from one leader to the next."""


class UsageRecorder:
    def __init__(self, store: UsageStore, guard: WriteGuard, runner: EngineRunner) -> None:
        self._store, self._guard, self._runner = store, guard, runner
        self._due, self._writing = asyncio.Event(), asyncio.Lock()
        self._written_at = 0.0
        self._is_behind = False
        """Whether a reading has been taken that is not known to be stored."""

    async def load(self) -> None:
        """Scheduling goes on without what cannot be read."""
        current = Current()
        try:
            current = await self._store.read()
        except (Refused, Unreadable) as error:
            _warn(error)
        self._written_at = current.through
        if current.through > time.time() + _PAUSE:
            log.warning(
                "stored usage lies in the future", effect=f"none is counted until {format_time(current.through)}"
            )
        for event in current.restoring(is_metered=True):
            self._runner.engine.handle(event)

    def note(self, changes: StatusChanges) -> None:
        for run in changes.ended_runs:
            _log(run)
        # A reading counts the pods that are charged, so it must wait until all that were found are.
        if changes.has_ended_use and self._runner.has_recovered:
            self._due.set()

    async def run(self) -> None:
        while True:
            await self._due.wait()
            await asyncio.sleep(min(self._written_at + _PAUSE - time.time(), _PAUSE))
            await self._write()

    async def finish(self) -> None:
        """Store what running pods have used too, since they may be gone before the next leader looks."""
        if self._runner.has_recovered and self._guard.is_open:
            await self._write()

    async def _write(self) -> None:
        async with self._writing:
            await self._guard.until_open()
            self._due.clear()
            reading = self._runner.engine.read_usage()
            if not (reading.steps or reading.history or self._is_behind):
                return
            self._is_behind = True
            try:
                await self._store.write(reading)
                self._is_behind = False
            except (Refused, Unreadable, *TRANSPORT_ERRORS) as error:
                _warn(error)
                if not (isinstance(error, Unreadable) or (isinstance(error, Refused) and error.is_lasting)):
                    self._due.set()
            self._written_at = time.time()


def _warn(error: Exception) -> None:
    metrics.USAGE_FAILURES.inc()
    log.warning("usage is not stored", cause=str(error) or "no answer")


def _log(run: RunAccount) -> None:
    status = run.status
    log.info(
        "run ended",
        run=run.id,
        gang=f"{run.namespace}/{run.gang}",
        namespace=run.namespace,
        workload=run.workload,
        queue=run.queue,
        user=run.user,
        priority=run.priority,
        queued_since=run.queued_since and format_time(run.queued_since),
        start=format_time(status.start),
        end=format_time(status.end),
        outcome=status.outcome.value,
        evicted_for=status.evicted_for,
        eviction_cause=run.eviction_reason,
        message=status.message,
        pods=run.pods,
        nodes=list(run.nodes),
        usage=[
            {"resource": name, "flavor": flavor, "seconds": in_whole_units(name, amount)}
            for flavor, seconds in sorted(run.seconds.items())
            for name, amount in sorted(seconds.items())
        ],
    )
