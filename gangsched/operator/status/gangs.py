"""Writes what differs between a gang's report and its objects: status, events and the members' conditions."""

import asyncio
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import structlog

from gangsched.manifests.dialects import GROUP_APIS
from gangsched.manifests.groups import group_path, status_patch
from gangsched.manifests.provisioning import consumer_patch
from gangsched.manifests.resources import POD_GROUPS
from gangsched.manifests.status import Json
from gangsched.manifests.writes import event_body, nominated_patch, pod_path, reserved_patch, unscheduled_patch
from gangsched.model.groups import OURS, GangKey, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.reasons import Reason
from gangsched.model.reports import GangEvent, MarkUnscheduled, Report, Unsettled
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.status.work_queue import BinderActivity, WorkQueue
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import Writer

log = structlog.get_logger()

_RENEW_EVENTS_AFTER = 45 * 60
"""Events expire after an hour, so the event that says why a gang waits is sent again before then."""
_RECOUNT_AFTER = 10.0
"""The least time between two events that differ only in their numbers."""
_COUNT_FIELDS = {"message", "conditions", "members", "scheduled", "running", "succeeded", "failed"}
_PODS_PER_TURN = 40
_LONG_QUEUE = 200
_STILL_ARRIVING = (Reason.WAITING_FOR_MEMBERS, Reason.POD_GROUP_NOT_FOUND)


@dataclass(slots=True)
class _Written:
    """What has been written about one gang. Forgetting it costs one repeated event."""

    event: tuple[str, GangEvent] | None = None
    """The last event that said why the gang waits, with the UID of the object that it is about."""
    event_at: float = 0
    unsent: list[GangEvent] = field(default_factory=list)
    members: int = 0
    patched: dict[str, str] = field(default_factory=dict)
    """The version of each member that we have patched, while the watch has not shown the result."""
    annotated: dict[str, str] = field(default_factory=dict)
    """The same, for the annotations that name a ProvisioningRequest."""
    status: Json | None = None
    status_at: float = 0
    repeats: int = 0
    postponed: bool = False


class GangStatusWriter:
    def __init__(
        self,
        writer: Writer,
        guard: WriteGuard,
        runner: EngineRunner,
        custom_resources: CustomResourceCache,
        binder: BinderActivity,
        provisioning_class: str | None,
    ) -> None:
        self._provisioning_class = provisioning_class
        self._writer, self._guard, self._runner, self._custom_resources = writer, guard, runner, custom_resources
        self._written: dict[GangKey, _Written] = {}
        self._instance = socket.gethostname()
        self.work_queue = WorkQueue(self._write, writer, binder)

    async def renew_events(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_EVENTS_AFTER / 9)
            before = time.time() - _RENEW_EVENTS_AFTER
            self.work_queue.add(
                [key for key, written in self._written.items() if written.event and written.event_at < before]
            )

    async def _write(self, key: GangKey) -> float | None:
        await self._guard.until_open()
        report = self._runner.engine.take_report(key)
        if isinstance(report, Unsettled):
            return 0.05
        if report is None:
            self._written.pop(key, None)
            return None
        written = self._written.setdefault(key, _Written())
        written.unsent += report.events
        if report.reason == Reason.POD_GROUP_NOT_FOUND and report.representative:
            self._custom_resources.note_missing_group(report.representative.traits.dialect)
        written_at = written.status_at
        pauses = [await self._write_status(report, report.group, written) if report.group else None]
        # In a long queue, every gang's status goes before events and pod conditions. Those are postponed only once.
        written.postponed = (
            not written.postponed and written.status_at != written_at and len(self.work_queue) > _LONG_QUEUE
        )
        if written.postponed:
            return 0
        pauses += [await self._write_events(report, written), await self._write_members(report, written)]
        if pauses[-1] is None:
            pauses.append(await self._write_consumers(report, written))
        return min((pause for pause in pauses if pause is not None), default=None)

    async def _write_status(self, report: Report, group: PodGroup, written: _Written) -> float | None:
        resource, now = POD_GROUPS[group.api_version], time.time()
        current = self._custom_resources.status(resource, group.uid)
        if current is None or not (patch := status_patch(report, group, current, now)):
            return None
        if (pause := written.status_at + _least_pause(patch, current) - now) > 0:
            return min(pause, 2)
        # Another controller may undo our status each time that we write it. Then write ever more rarely.
        wanted = {"uid": group.uid, **status_patch(report, group, {}, 0)}
        if wanted != written.status:
            written.repeats = 0
        elif (pause := written.status_at + min(0.25 * 4**written.repeats, 600) - now) > 0:
            return min(pause, 2)
        path = group_path(group) + self._custom_resources.status_suffix(resource)
        meta = {"uid": group.uid}
        if is_shared := GROUP_APIS[group.api_version].shares_conditions:
            meta["resourceVersion"] = self._custom_resources.version(resource, group.uid)
        body = {"metadata": meta, "status": patch}
        reply, _ = await self._writer.send("PATCH", path, body, "application/merge-patch+json")
        written.status, written.status_at, written.repeats = wanted, now, min(written.repeats + 1, 8)
        if reply.ok:
            self._custom_resources.note_status(resource, reply.json())
        elif reply.status not in (404, 409):
            log.warning("cannot write status", gang=str(report.gang), cause=reply.message)
        return 1 if reply.status >= 500 or (is_shared and reply.status == 409) else None

    async def _write_events(self, report: Report, written: _Written) -> float | None:
        about = report.own_group or report.representative
        if about is None:
            return None
        path = f"/apis/events.k8s.io/v1/namespaces/{about.namespace}/events"

        async def send(event: GangEvent) -> bool:
            reply, _ = await self._writer.send("POST", path, event_body(about, event, self._instance, time.time()))
            return reply.status < 500

        while written.unsent:
            if not await send(written.unsent[0]):
                del written.unsent[:-8]
                return 2
            sent, waiting = written.unsent.pop(0), report.waiting
            if waiting and waiting.reason == sent.reason and waiting.message.startswith(sent.message):
                written.event, written.event_at = (about.uid, waiting), time.time()
        if report.waiting is None:
            written.event = None
            return None
        age = time.time() - written.event_at
        if written.event and written.event[0] == about.uid and written.event[1].reason == report.waiting.reason:
            # Our own PodGroup has the numbers in its status. Elsewhere the event is their only place.
            has_status = report.group is not None and report.group.dialect == OURS
            outdated = written.event[1] != report.waiting and not has_status
            if age < (_RECOUNT_AFTER if outdated else _RENEW_EVENTS_AFTER):
                return min(_RECOUNT_AFTER - age, 2) if outdated else None
        if not await send(report.waiting):
            return 2
        log.info("waiting", gang=str(report.gang), reason=report.waiting.reason, message=report.waiting.message)
        written.event, written.event_at = (about.uid, report.waiting), time.time()
        return None

    async def _write_members(self, report: Report, written: _Written) -> float | None:
        now = time.time()
        again: float | None = None
        patches: list[tuple[Pod, Json, MarkUnscheduled | None]] = [
            (pod, reserved_patch(pod, condition, now), None) for pod, condition in report.reserved
        ]
        marks = report.unscheduled
        # A gang whose pods are still being created will soon be complete. Patching each pod would only delay that.
        if report.reason in _STILL_ARRIVING and report.counts.members > written.members:
            marks, again = tuple(each for each in marks if each[0].created < now - 10), 0.75
        written.members = report.counts.members

        outdated = [pod for pod, _ in (*report.reserved, *report.unscheduled, *report.nominated)]
        written.patched = {pod.uid: pod.version for pod in outdated if written.patched.get(pod.uid) == pod.version}
        unpatched = (each for each in marks if each[0].uid not in written.patched)
        patches = [each for each in patches if each[0].uid not in written.patched]
        nominated = {pod.uid: (pod, node) for pod, node in report.nominated if pod.uid not in written.patched}
        for mark in unpatched:
            if len(patches) >= _PODS_PER_TURN:
                again = 0
                break
            patch = unscheduled_patch(mark.pod, mark.condition, now)
            if mark.pod.uid in nominated:
                patch["status"] |= nominated_patch(*nominated.pop(mark.pod.uid))["status"]
            patches.append((mark.pod, patch, mark))
        for pod, node in nominated.values():
            if len(patches) >= _PODS_PER_TURN:
                again = 0
                break
            patches.append((pod, nominated_patch(pod, node), None))

        for pod, patch, write in patches:
            if pod.uid in written.patched or (write and not self._runner.engine.is_wanted(write)):
                continue
            path = f"{pod_path(pod)}/status"
            reply, _ = await self._writer.send("PATCH", path, patch, "application/strategic-merge-patch+json")
            if reply.status >= 500:
                return 2
            written.patched[pod.uid] = pod.version  # Also after a conflict, as the watch brings a newer version.
        return again

    async def _write_consumers(self, report: Report, written: _Written) -> float | None:
        written.annotated = {
            pod.uid: pod.version for pod, _ in report.consumers if written.annotated.get(pod.uid) == pod.version
        }
        # The watch is about to bring the next version of a pod that was patched, and with that another turn.
        patched = written.annotated | written.patched
        due = [(pod, request) for pod, request in report.consumers if pod.uid not in patched]
        for pod, request in due[:_PODS_PER_TURN]:
            patch = consumer_patch(pod, request, self._provisioning_class)
            reply, _ = await self._writer.send("PATCH", pod_path(pod), patch, "application/merge-patch+json")
            if reply.status >= 500:
                return 2
            if not reply.ok and reply.status not in (404, 409):
                log.warning("cannot annotate pod", pod=str(pod), cause=reply.message)
            written.annotated[pod.uid] = pod.version
        return 0 if len(due) > _PODS_PER_TURN else None


def _least_pause(patch: Json, current: Mapping[str, Any]) -> float:
    """The seconds that must lie between two writes. A new phase, reason or condition goes at once, and counts wait."""

    def without_messages(status: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        return [
            (c.get("type"), c.get("status"), c.get("reason"), c.get("observedGeneration"))
            for c in status.get("conditions") or ()
        ]

    if not patch.keys() <= _COUNT_FIELDS or (
        "conditions" in patch and without_messages(patch) != without_messages(current)
    ):
        return 0
    return 5 if patch.keys() <= {"message", "conditions"} else 1
