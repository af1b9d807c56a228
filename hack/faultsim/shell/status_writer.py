"""As `operator/status/` and `operator/usage_recorder.py`. A successor gets only what the real status would hold."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gangsched.manifests.dialects import GROUP_APIS
from gangsched.model.events import HistoryRestored, UsageRestored
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import QueueReport
from gangsched.model.reports import Report, StatusChanges, Unsettled
from gangsched.model.usage import Reading
from hack.faultsim.checker.history import SCHEDULER
from hack.faultsim.clock import Task
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.journal import said_in
from hack.faultsim.shell.session import Session

_USAGE_PAUSE = 300


class StatusWriter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._is_outdated: dict[GangKey, bool] = {}
        """It has a key for each gang whose writer runs."""
        self._written: dict[str, dict[str, Any]] = {}
        """The status of each PodGroup, by its UID."""
        self._queue_use: dict[str, object] = {}
        self._is_usage_due = False

    def note(self, changes: StatusChanges) -> None:
        session = self._session
        for key in changes.gangs:
            if key not in self._is_outdated:
                session.tasks.start(self._write_gang(key))
            self._is_outdated[key] = True
        for report in changes.queues:
            if self._queue_use.get(name := report.queue.name) != report.used:
                self._queue_use[name] = report.used
                session.tasks.start(self._write_queue(name, report))
        if changes.has_ended_use and not self._is_usage_due:
            self._is_usage_due = True
            session.tasks.start(self._write_usage())

    def _write_gang(self, key: GangKey) -> Task[None]:
        session = self._session
        while self._is_outdated[key]:
            yield session.world.between(0.05, 1)
            yield from session.until_open()
            report = session.engine.take_report(key)
            self._is_outdated[key] = isinstance(report, Unsettled)
            if isinstance(report, Report):
                session.world.history.append(said_in(report, session.now))
                is_written = yield from self._write_report(report)
                self._is_outdated[key] |= not is_written
        del self._is_outdated[key]

    def _write_report(self, report: Report) -> Task[bool]:
        is_written = not report.group or (yield from self._write_group(report, report.group))
        fields: dict[str, tuple[Pod, dict[str, object]]] = {}
        for name, changes in (
            ("reserved", report.reserved),
            ("unscheduled", report.unscheduled),
            ("nominated", report.nominated),
        ):
            for pod, value in changes:
                fields.setdefault(pod.uid, (pod, {}))[1][name] = value
        for pod, some in fields.values():
            is_written &= yield from self._send(pod.uid, partial(self._patch_pod, pod, some))
        return is_written

    def _write_group(self, report: Report, group: PodGroup) -> Task[bool]:
        dialect = GROUP_APIS[group.api_version]
        status = dialect.status(report, group, self._written.get(group.uid, {}), self._session.now)
        if status == self._written.get(group.uid):
            return True
        saved = dialect.read_saved({name: value for name, value in status.items() if value is not None})
        self._written.pop(group.uid, None)
        if (yield from self._send(group.name, partial(self._session.api.patch, group, SCHEDULER, saved=saved))):
            self._written[group.uid] = status
        return group.uid in self._written

    def _patch_pod(self, pod: Pod, fields: dict[str, object]) -> Reply:
        stored = self._session.api.get(pod)
        if stored and stored.version != pod.version:
            fields = {name: value for name, value in fields.items() if name == "reserved"}
        return self._session.api.patch(pod, SCHEDULER, **fields)

    def _write_queue(self, name: str, report: QueueReport) -> Task[None]:
        yield 1
        write = partial(self._session.api.patch, report.queue, SCHEDULER, saved_use=report.used)
        while self._queue_use[name] is report.used and not (yield from self._send(f"queue {name}", write)):
            yield 1

    def _write_usage(self) -> Task[None]:
        session = self._session
        last = session.api.left_behind.get(UsageRestored)
        yield max(0, (last.through if isinstance(last, UsageRestored) else 0) + _USAGE_PAUSE - session.now)
        yield from session.until_open()
        self._is_usage_due = False
        yield from self._send("usage", partial(self._store_usage, session.engine.read_usage()))

    def _store_usage(self, reading: Reading) -> Reply:
        usage = self._session.api.left_behind
        usage[UsageRestored] = UsageRestored(reading.through, reading.averages, is_metered=True)
        if reading.history is not None:
            usage[HistoryRestored] = HistoryRestored(reading.history)
        return Reply.OK

    def _send(self, about: str, write: Callable[[], Reply]) -> Task[bool]:
        reply, _ = yield from self._session.send(f"status of {about}", write, may_be_refused=False, crash_rate=None)
        return reply is not Reply.UNKNOWN
