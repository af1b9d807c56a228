"""As `suspender.py` and `hold_writer.py` in `operator/eviction/`."""

from functools import partial

from msgspec.structs import replace

from gangsched.model.commands import HoldGang, ResumeWorkload, SuspendWorkload
from gangsched.model.events import SuspensionRefused
from gangsched.model.groups import PodGroup
from gangsched.model.workloads import Workload
from hack.faultsim.checker.history import SCHEDULER
from hack.faultsim.clock import Task
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.shell.session import Session


class Suspender:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._resuming: dict[str, ResumeWorkload] = {}

    def suspend(self, command: SuspendWorkload) -> Task[None]:
        session, pause = self._session, 0.05
        wanted = partial(session.is_wanted, command)
        self._resuming.pop(command.workload.uid, None)
        while wanted():
            latest, reply = session.watches.latest(command.workload), Reply.REFUSED
            if latest and latest.suspended:
                return
            if latest and latest.can_suspend:
                marks = {"marked": True, "queued_since": command.queued_since or latest.queued_since}
                write = partial(session.api.update, latest, SCHEDULER, suspended=True, **marks)
                reply, _ = yield from session.send(
                    f"the suspension of {latest.name}", write, wanted, crash_rate="crash-in-eviction"
                )
            if reply in (Reply.REFUSED, Reply.GONE):
                session.tell(SuspensionRefused(command.id, "denied"))
            if reply in (Reply.OK, Reply.REFUSED, Reply.GONE):
                return
            yield pause
            pause = min(2 * pause, 1)

    def resume(self, command: ResumeWorkload) -> Task[None]:
        session, uid, pause = self._session, command.workload.uid, 0.05
        self._resuming[uid] = command

        def wanted() -> bool:
            return self._resuming.get(uid) is command and session.is_wanted(command)

        while wanted() and (latest := session.watches.latest(command.workload)) and latest.marked:
            write = partial(session.api.update, latest, SCHEDULER, suspended=False, marked=False)
            if (yield from session.send(f"resuming {latest.name}", write, wanted))[0] in (Reply.OK, Reply.GONE):
                return
            yield pause
            pause = min(2 * pause, 1)

    def hold(self, command: HoldGang) -> Task[None]:
        api = self._session.api

        def write(holder: PodGroup | Workload) -> Reply:
            if not (stored := api.get(holder)):
                return Reply.GONE
            settings = replace(stored.settings, hold=True, held_for_overrun=isinstance(holder, Workload) or None)
            return api.patch(stored, SCHEDULER, settings=settings)

        for holder in command.holders:
            for pause in (0.1, 0.4, 1.5, 2, 0):
                reply, _ = yield from self._session.send(f"a hold on {holder.name}", partial(write, holder))
                if reply is not Reply.UNKNOWN:
                    break
                yield pause
