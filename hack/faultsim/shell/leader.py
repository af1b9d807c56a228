"""One period as the leader, as `operator/leadership.py` and `operator/engine_runner.py`."""

from functools import partial
from math import inf

from msgspec.structs import replace

from gangsched.model import commands
from gangsched.model.commands import Command, EvictPods, SuspendWorkload
from gangsched.model.events import OutageEnded, RetryRequested, TimePassed
from gangsched.model.pods import Pod
from hack.faultsim.checker import history
from hack.faultsim.clock import Task, gather
from hack.faultsim.journal import gang_name, victims_of
from hack.faultsim.shell.binder import Binder
from hack.faultsim.shell.claim_writer import ClaimWriter
from hack.faultsim.shell.eviction_record import EvictionRecord, Removal
from hack.faultsim.shell.evictor import Evictor
from hack.faultsim.shell.publisher import Publisher
from hack.faultsim.shell.session import Session
from hack.faultsim.shell.status_writer import StatusWriter
from hack.faultsim.shell.suspender import Suspender

_MOST_STEPS = 3000
"""Far more than so few gangs need without any event in between, unless the engine spins."""

_MOST_ENTRIES = 400_000
"""Several times the longest history."""


class BrokenEngineError(Exception):
    pass


class Leader:
    def __init__(self, session: Session) -> None:
        self._session, self._engine, self._world = session, session.engine, session.world
        self._binder, self._claim_writer, self._evictor = Binder(session), ClaimWriter(session), Evictor(session)
        self._suspender, self._record, self._status = Suspender(session), EvictionRecord(session), StatusWriter(session)
        self._publisher, self._has_published = Publisher(session), False
        self._evicting: dict[str, tuple[Removal, Pod]] = {}
        self._wakes_at, self._steps = inf, 0

    def start(self) -> None:
        session = self._session
        self._world.history.append(history.Started(session.now))
        session.watches.catch_up()
        session.wake, session.watches.sink = self._wake, session.show
        for change in session.watches.known():
            session.show(change)
        for event in session.api.left_behind.values():
            session.tell(event)
        for recovered in self._record.recovered:
            session.tell(recovered)

    def _wake(self) -> None:
        self._steps = 0
        self._wake_at(self._session.now + 0.001)

    def _wake_at(self, time: float) -> None:
        if time < self._wakes_at:
            self._wakes_at = time
            self._world.clock.at(time, partial(self._work, time))

    def _work(self, due: float) -> None:
        session = self._session
        if due != self._wakes_at or not session.tasks.is_alive:
            return
        if session.watches.stale_until > session.now:
            self._wakes_at = -inf
            session.tasks.start(self._sit_out())
            return
        self._wakes_at = inf
        self._engine.handle(TimePassed(session.now))
        while (deadline := self._step()) <= session.now and session.tasks.is_alive:
            if self._world.is_stormy and self._world.chance(0.1):
                deadline = session.now + 0.005  # The time slice is over, so events get their turn.
                break
        self._wake_at(deadline)

    def _sit_out(self) -> Task[None]:
        began = self._session.now
        yield from self._session.until_open()
        self._wakes_at = inf
        self._session.tell(OutageEnded(self._session.now - began))

    def _step(self) -> float:
        """Returns when there is more to do."""
        engine, session, decisions = self._engine, self._session, self._engine.decisions
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise BrokenEngineError(f"it has not come to rest after {_MOST_STEPS} steps")
        if len(self._world.history) > _MOST_ENTRIES:
            raise BrokenEngineError("its commands do not end")
        ordered = engine.step()
        self._note_cancelled_evictions()
        session.watches.acts += bool(ordered) or engine.decisions != decisions
        if ordered is not None:
            self._execute(ordered)
            return session.now
        status = engine.pull_status()
        if status.overslept:
            self._world.history.append(history.Broke(session.now, f"{status.overslept} could act, but was not woken"))
            engine.handle(RetryRequested(status.overslept))
            return session.now
        self._record.review_soon()
        self._status.note(status)
        if status.has_new_holdings or not self._has_published:
            self._has_published = True
            self._publisher.note_change()
        return min((each for each in (engine.next_deadline(), status.due) if each is not None), default=inf)

    def _execute(self, ordered: list[Command]) -> None:
        session, start = self._session, self._session.tasks.start
        if removals := [each for each in ordered if isinstance(each, Removal)]:
            reservers = tuple(map(gang_name, self._engine.view().reservations))
            self._world.history.append(history.EvictionsOrdered(session.now, victims_of(removals), reservers))
            self._evicting |= {pod.uid: (each, pod) for each in removals for pod in each.pods}
            start(self._remove(removals))
        for command in ordered:
            match command:
                case commands.Bind():
                    nodes = {each.pod.uid: each.node for each in command.bindings}
                    self._world.history.append(history.BindsOrdered(session.now, gang_name(command.gang), nodes))
                    start(self._binder.attempt(command))
                case commands.RehearseBinds():
                    start(self._binder.rehearse(command))
                case commands.ShortenGrace():
                    start(self._evictor.shorten(command))
                case commands.ResumeWorkload():
                    start(self._suspender.resume(command))
                case commands.HoldGang():
                    start(self._suspender.hold(command))
                case commands.TrackPods():
                    self._evictor.track(command.pods)
                case commands.AllocateClaims():
                    self._claim_writer.allocate(command)
                case commands.ReleaseClaims():
                    self._claim_writer.release(command)
                case EvictPods() | SuspendWorkload():
                    pass
                case _:
                    raise NotImplementedError(f"the simulation has no model for {type(command).__name__}")
        if ordered and self._world.strikes("crash"):
            session.crash(f"before it began {type(ordered[0]).__name__}")

    def _remove(self, removals: list[Removal]) -> Task[None]:
        yield from self._record.add(removals)
        suspensions = (self._suspender.suspend(each) for each in removals if isinstance(each, SuspendWorkload))
        yield from gather(
            [self._evictor.evict([each for each in removals if isinstance(each, EvictPods)]), *suspensions]
        )

    def _note_cancelled_evictions(self) -> None:
        """No command says so. The engine just stops wanting them, as it does once a pod terminates."""
        if self._evicting:
            wanted = self._engine.is_wanted
            over = [pod for each, pod in self._evicting.values() if not wanted(replace(each, pods=(pod,)))]
            latest = (self._session.watches.latest(self._evicting.pop(pod.uid)[1]) for pod in over)
            if staying := tuple(pod.uid for pod in latest if pod and not (pod.deleted or pod.finished)):
                self._world.history.append(history.EvictionsCancelled(self._session.now, staying))
