"""Takes a Job's finalizer off its pods for the moment of their eviction, and puts it back on those that stay.

A Job counts an evicted pod as failed only if it has the finalizer, and counts no success of a pod that lacks it. The
two patches of one pod are never in flight together, or the finalizer could come back just before the eviction.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Reply
from gangsched.manifests.writes import pod_path, tracking_patch
from gangsched.model.pods import Pod
from gangsched.operator.cache import ClusterCache
from gangsched.operator.writer import FIELD_MANAGER, NoLongerWanted, Writer

log = structlog.get_logger()

_PAUSES = (0, 0.1, 0.4, 1.5)
"""Before each try at taking the finalizer off. The other evictions of the step wait meanwhile."""
_TIME_TO_SEE_A_CHANGE = 1


class JobTracking:
    def __init__(self, writer: Writer, cache: ClusterCache, tasks: asyncio.TaskGroup) -> None:
        self._writer, self._cache, self._tasks = writer, cache, tasks
        self._requests = asyncio.Semaphore(16)
        self._kept_off: Counter[str] = Counter()
        """How many evictions need each pod to stay untracked, by its UID."""
        self._restoring: dict[str, asyncio.Task[None]] = {}
        self._refusal_logged = False

    def applies_to(self, pod: Pod) -> bool:
        """One patch swaps the finalizer for our mark or back, so even a stale copy of a Job's pod shows one of them."""
        return any(each and (each.tracked or each.untracked) for each in (pod, self._cache.latest_pod(pod)))

    async def take_off(self, pod: Pod) -> bool:
        """Returns False if it should be tried again later. Whatever it returns, `release` must follow.

        After a lasting refusal the eviction goes ahead, or such a pod could never be a victim.
        """
        self._kept_off[pod.uid] += 1
        if restoring := self._restoring.get(pod.uid):
            await asyncio.wait([restoring])
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            with suppress(*TRANSPORT_ERRORS):
                if (reply := await self._patch(pod, tracked=False)).status >= 500 or reply.status == 409:
                    continue
                if not _is_settled(reply) and not self._refusal_logged:
                    self._refusal_logged = True
                    log.warning("cannot untrack pods, so their Jobs count evictions as failures", cause=reply.message)
                return True
        log.warning("cannot untrack pod yet", pod=str(pod))
        return False

    def release(self, pod: Pod, evicted: bool) -> None:
        self._kept_off[pod.uid] -= 1
        if not self._kept_off[pod.uid]:
            del self._kept_off[pod.uid]
        if not evicted:
            self.put_back([pod])

    def put_back_if_off(self, pods: Iterable[Pod]) -> None:
        """For pods that we have not touched, but that an earlier process may have."""
        self.put_back(filter(self._is_off, pods))

    def put_back(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.uid not in self._restoring:
                self._restoring[pod.uid] = self._tasks.create_task(self._restore(pod))

    async def _restore(self, pod: Pod) -> None:
        pause = 0.1
        try:
            while self._needs_tracking(pod):
                reply = None
                with suppress(NoLongerWanted, *TRANSPORT_ERRORS):
                    if _is_settled(reply := await self._patch(pod, tracked=True)):
                        return
                await asyncio.sleep(pause)
                if reply and reply.status == 409:
                    pass  # The watch has yet to bring the pod's latest version.
                elif reply and self._is_off(pod):
                    log.warning("cannot track pod again", pod=str(pod), cause=reply.message)
                elif reply and reply.status < 500 and pause > _TIME_TO_SEE_A_CHANGE:
                    return  # We may not patch the pod at all, so the finalizer never came off.
                pause = min(2 * pause, 10)
        finally:
            del self._restoring[pod.uid]

    def _is_off(self, pod: Pod) -> bool:
        return (latest := self._cache.latest_pod(pod)) is not None and latest.untracked

    def _needs_tracking(self, pod: Pod) -> bool:
        """A pod that has failed stays uncounted, since a rank dies with the peers that we evict."""
        latest = self._cache.latest_pod(pod)
        return pod.uid not in self._kept_off and latest is not None and not latest.deleted and latest.phase != "Failed"

    async def _patch(self, pod: Pod, tracked: bool) -> Reply:
        async with self._requests:
            patch = tracking_patch(pod, tracked)
            if tracked:  # It must not land on a pod that has failed since we last saw it.
                patch["metadata"]["resourceVersion"] = (self._cache.latest_pod(pod) or pod).version
            reply, _ = await self._writer.send(
                "PATCH",
                f"{pod_path(pod)}?fieldManager={FIELD_MANAGER}",
                patch,
                "application/strategic-merge-patch+json",
                lambda: not tracked or self._needs_tracking(pod),
            )
        return reply


def _is_settled(reply: Reply) -> bool:
    """Whether it is done, or the pod is gone, has lost its name to another, or is terminating."""
    moot = reply.status == 422 and ("metadata.uid" in reply.message or "no new finalizers" in reply.message)
    return reply.ok or reply.status == 404 or moot
