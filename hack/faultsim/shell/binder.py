"""As `operator/binder.py`."""

from functools import partial

from msgspec.structs import replace

from gangsched.model.commands import Bind, Binding, RehearseBinds
from gangsched.model.events import BindRefused, BindsRehearsed, BindsWithdrawn, PodBound
from gangsched.model.groups import PodGroup
from hack.faultsim.checker.history import BindsUndone
from hack.faultsim.clock import Task, gather
from hack.faultsim.cluster.api_server import Change, Reply
from hack.faultsim.journal import record_of
from hack.faultsim.shell.session import Session

_MOST_TRIES = 3


class Binder:
    def __init__(self, session: Session) -> None:
        self._session = session

    def rehearse(self, command: RehearseBinds) -> Task[None]:
        session = self._session
        replies = yield from gather(
            session.send(f"a dry run for {each.pod.uid}", partial(session.api.bind, each, dry_run=True))
            for each in command.bindings
        )
        is_refused = any(reply is Reply.REFUSED for reply, _ in replies)
        session.tell(BindsRehearsed(command.id, command.gang, "a bind was refused" if is_refused else None))

    def attempt(self, bind: Bind) -> Task[None]:
        session, submitted = self._session, self._session.now

        def perform(binding: Binding) -> Task[None]:
            if began := (yield from self._bind(bind, binding, dry_run=False)):
                self._refuse(binding, began - submitted)

        if not (yield from self._group_is_unchanged(bind)) or not session.is_wanted(bind):
            return self._withdraw(bind, session.now - submitted)
        if bind.dry_run_first:
            refusals = yield from gather(self._bind(bind, each, dry_run=True) for each in bind.bindings)
            for binding, began in zip(bind.bindings, refusals, strict=True):
                if began:
                    self._refuse(binding, began - submitted)
                    return self._withdraw(bind, began - submitted)
            if not session.is_wanted(bind):
                return self._withdraw(bind, session.now - submitted)
        yield from gather(map(perform, bind.bindings))
        return None

    def _group_is_unchanged(self, bind: Bind) -> Task[bool]:
        session = self._session
        yield from session.until_open()
        if bind.group is None:
            return True
        current = session.api.latest_change(PodGroup, bind.group.name)
        yield session.round_trip()
        if current and current.fact.asks_the_same(bind.group):
            return True
        session.show(current or Change(bind.group, False, None, "", 0, record_of(bind.group)))
        return False

    def _bind(self, bind: Bind, binding: Binding, dry_run: bool) -> Task[float | None]:
        """If the bind is refused, returns when that request began."""
        session, what = self._session, f"{'a dry run for' if dry_run else 'the bind of'} {binding.pod.uid}"
        wanted = partial(session.is_wanted, replace(bind, bindings=(binding,)))
        for tries in range(_MOST_TRIES):
            reply, began = yield from session.send(what, partial(session.api.bind, binding, dry_run), wanted)
            if reply is Reply.OK:
                if not dry_run:
                    session.tell(PodBound(binding.command, binding.pod.uid))
                return None
            pod = session.api.get(binding.pod)
            yield session.round_trip()
            if pod and pod.node == binding.node:
                session.tell(PodBound(binding.command, pod.uid))
            if not pod or pod.node or pod.deleted:
                return None
            if reply is not Reply.UNKNOWN:
                break
            yield 0.1 * 2**tries
        return began

    def _refuse(self, binding: Binding, stalled: float) -> None:
        self._session.world.history.append(BindsUndone(self._session.now, (binding.pod.uid,)))
        self._session.tell(BindRefused(binding.command, binding.pod.uid, "denied", stalled))

    def _withdraw(self, bind: Bind, stalled: float) -> None:
        uids = tuple(each.pod.uid for each in bind.bindings)
        self._session.world.history.append(BindsUndone(self._session.now, uids))
        self._session.tell(BindsWithdrawn(bind.id, uids, stalled))
