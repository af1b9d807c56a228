"""Evicts the pods of one step, in rounds, for as long as the engine wants them gone.

Ranks die with their peers, so in each round every Job's pod is untracked before any pod is evicted. Between two
rounds all that are left are tracked again.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress

import structlog
from msgspec.structs import replace

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.writes import delete_options, evicted_patch, eviction_body, pod_path
from gangsched.model.commands import EvictPods, ShortenGrace
from gangsched.model.pods import Pod
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.eviction.job_tracking import JobTracking
from gangsched.operator.writer import NoLongerWanted, Writer

log = structlog.get_logger()

_PAUSES = (0.1, 0.4, 1.5, 0)
"""After each try that has no answer. The eviction may still land, so the pod stays untracked meanwhile."""


class Evictor:
    def __init__(self, writer: Writer, runner: EngineRunner, tracking: JobTracking) -> None:
        self._writer, self._runner, self._tracking = writer, runner, tracking
        self._requests = asyncio.Semaphore(16)

    async def evict(self, commands: Sequence[EvictPods]) -> None:
        for command in commands:
            log.info("evicting", gang=str(command.gang), pods=len(command.pods), cause=command.cause)
        representatives = {oldest(command.pods).uid for command in commands}
        gone: set[str] = set()
        pause = 0.5
        while commands := self._what_is_left(commands, gone):
            gone = await self._round(commands, representatives)
            if commands := self._what_is_left(commands, gone):
                forced_in = (each.force_at - time.time() for each in commands)
                await asyncio.sleep(min([pause, *(each for each in forced_in if each > 0)]))
                pause = min(2 * pause, 30)

    async def shorten(self, command: ShortenGrace) -> None:
        """Evicting a terminating pod again cuts its grace period, and no disruption budget applies."""

        async def evict_again(pod: Pod) -> None:
            pause = 0.5
            while True:
                with suppress(*TRANSPORT_ERRORS):
                    async with self._requests:
                        body = eviction_body(pod, command.seconds)
                        reply, _ = await self._writer.send("POST", f"{pod_path(pod)}/eviction", body)
                    if reply.status < 500:
                        if not reply.ok and reply.status not in (404, 409):
                            log.warning("cannot shorten a grace period", pod=str(pod), cause=reply.message)
                        return
                await asyncio.sleep(pause := min(2 * pause, 30))

        await asyncio.gather(*map(evict_again, command.pods))

    async def write_cause(self, pod: Pod, cause: str) -> None:
        """Say on the pod why it was evicted, which the Eviction API does not. It is about to go, so try only once."""
        with suppress(*TRANSPORT_ERRORS):
            async with self._requests:
                path, patch = f"{pod_path(pod)}/status", evicted_patch(pod, cause, time.time())
                await self._writer.send("PATCH", path, patch, "application/strategic-merge-patch+json")

    def _what_is_left(self, commands: Sequence[EvictPods], gone: set[str]) -> list[EvictPods]:
        left = (
            replace(each, pods=tuple(pod for pod in each.pods if pod.uid not in gone and self._is_wanted(each, pod)))
            for each in commands
        )
        return [each for each in left if each.pods]

    async def _round(self, commands: Sequence[EvictPods], representatives: set[str]) -> set[str]:
        """Returns the UIDs of the pods that need no further eviction."""
        tracking = self._tracking
        of_jobs = {pod.uid for command in commands for pod in command.pods if tracking.applies_to(pod)}

        async def would_be_granted(command: EvictPods) -> bool:
            """If one of a gang's pods must stay, none goes, since the Job would count that one when it dies."""
            pods = [pod for pod in command.pods if pod.uid in of_jobs]
            if not (granted := all(await asyncio.gather(*(self._send(command, pod, dry_run=True) for pod in pods)))):
                tracking.put_back_if_off(pods)
            return granted

        async def untrack(command: EvictPods) -> bool:
            pods = [pod for pod in command.pods if pod.uid in of_jobs]
            if not (done := all(await asyncio.gather(*map(tracking.take_off, pods)))):
                for pod in pods:
                    tracking.release(pod, evicted=False)
            return done

        async def evict(command: EvictPods, pod: Pod) -> None:
            evicted = await self._send(command, pod, dry_run=False)
            if pod.uid in of_jobs:
                tracking.release(pod, evicted)
            if evicted:
                gone.add(pod.uid)
                if pod.uid in representatives:
                    await self.write_cause(pod, command.cause)

        gone: set[str] = set()
        for stage in (would_be_granted, untrack):
            commands = list(compress(commands, await asyncio.gather(*map(stage, commands))))
        await asyncio.gather(*(evict(command, pod) for command in commands for pod in command.pods))
        return gone

    def _is_wanted(self, command: EvictPods, pod: Pod) -> bool:
        return self._runner.engine.is_wanted(replace(command, pods=(pod,)))

    async def _send(self, command: EvictPods, pod: Pod, dry_run: bool) -> bool:
        """Returns whether the eviction was granted, or the pod is gone."""
        path, body = (
            f"{pod_path(pod)}/eviction{'?dryRun=All' if dry_run else ''}",
            eviction_body(pod, command.max_grace),
        )
        wanted, is_forced = partial(self._is_wanted, command, pod), time.time() >= command.force_at
        if dry_run and is_forced:
            return True
        for pause in _PAUSES:
            try:
                async with self._requests:
                    reply, _ = await self._writer.send("POST", path, body, wanted=wanted)
                    if is_forced and not (reply.ok or reply.status == 404):
                        log.warning("overriding a disruption budget", pod=str(pod), cause=reply.message)
                        options = delete_options(pod, command.max_grace)
                        reply, _ = await self._writer.send("DELETE", pod_path(pod), options, wanted=wanted)
            except NoLongerWanted:
                return dry_run  # A pod that need not go is no obstacle to the others.
            except TRANSPORT_ERRORS:
                await asyncio.sleep(pause)
                continue
            if not (granted := reply.ok or reply.status == 404):
                log.warning("eviction refused", pod=str(pod), cause=reply.message)
            return granted
        return False


def oldest(pods: Sequence[Pod]) -> Pod:
    """The pod on which a gang's eviction is explained."""
    return min(pods, key=lambda pod: (pod.created, pod.name))
