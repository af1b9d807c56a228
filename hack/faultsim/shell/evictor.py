"""As `evictor.py` and `job_tracking.py` in `operator/eviction/`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress

from msgspec.structs import replace

from gangsched.model.commands import EvictPods, ShortenGrace
from gangsched.model.pods import Pod
from hack.faultsim.checker.history import SCHEDULER
from hack.faultsim.clock import Task, gather
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.shell.session import Session

_PAUSES = (0.1, 0.4, 1.5, 0)


class Evictor:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._kept_off: Counter[str] = Counter()
        self._restoring: set[str] = set()

    def evict(self, commands: Sequence[EvictPods]) -> Task[None]:
        gone: set[str] = set()
        pause = 0.5
        while commands := self._what_is_left(commands, gone):
            gone = yield from self._round(commands)
            if commands := self._what_is_left(commands, gone):
                forced_in = (each.force_at - self._session.now for each in commands)
                yield min([pause, *(each + 0.001 for each in forced_in if each > 0)])
                pause = min(2 * pause, 30)

    def shorten(self, command: ShortenGrace) -> Task[None]:
        def evict_again(pod: Pod) -> Task[None]:
            write = partial(self._session.api.evict, pod, command.seconds)
            what = f"a shorter grace period for {pod.uid}"
            while (yield from self._session.send(what, write, may_be_refused=False))[0] is Reply.UNKNOWN:
                yield 1

        yield from gather(map(evict_again, command.pods))

    def track(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            if pod.uid not in self._restoring:
                self._restoring.add(pod.uid)
                self._session.tasks.start(self._restore(pod))

    def _what_is_left(self, commands: Sequence[EvictPods], gone: set[str]) -> list[EvictPods]:
        left = (
            replace(each, pods=tuple(pod for pod in each.pods if pod.uid not in gone and self._is_wanted(each, pod)))
            for each in commands
        )
        return [each for each in left if each.pods]

    def _round(self, commands: Sequence[EvictPods]) -> Task[set[str]]:
        latest = self._session.watches.latest
        versions = ((pod.uid, each) for command in commands for pod in command.pods for each in (pod, latest(pod)))
        of_jobs = {uid for uid, each in versions if each and (each.tracked or each.untracked)}
        gone: set[str] = set()

        def would_be_granted(command: EvictPods) -> Task[bool]:
            pods = [pod for pod in command.pods if pod.uid in of_jobs]
            if not (granted := all((yield from gather(self._send(command, pod, dry_run=True) for pod in pods)))):
                self.track(pod for pod in pods if (now := latest(pod)) and now.untracked)
            return granted

        def untrack(command: EvictPods) -> Task[bool]:
            pods = [pod for pod in command.pods if pod.uid in of_jobs]
            if not (done := all((yield from gather(map(self._take_off, pods))))):
                for pod in pods:
                    self._release(pod, evicted=False)
            return done

        def evict(command: EvictPods, pod: Pod) -> Task[None]:
            evicted = yield from self._send(command, pod, dry_run=False)
            if pod.uid in of_jobs:
                self._release(pod, evicted)
            if evicted:
                gone.add(pod.uid)

        for stage in (would_be_granted, untrack):
            commands = list(compress(commands, (yield from gather(map(stage, commands)))))
        yield from gather(evict(command, pod) for command in commands for pod in command.pods)
        return gone

    def _is_wanted(self, command: EvictPods, pod: Pod) -> bool:
        return self._session.is_wanted(replace(command, pods=(pod,)))

    def _send(self, command: EvictPods, pod: Pod, dry_run: bool) -> Task[bool]:
        session, api, what = self._session, self._session.api, f"the eviction of {pod.uid}"
        wanted, is_forced = partial(self._is_wanted, command, pod), session.now >= command.force_at
        if dry_run and is_forced:
            return True
        for pause in _PAUSES:
            evict = partial(api.evict, pod, command.max_grace, dry_run)
            reply, _ = yield from session.send(what, evict, wanted, crash_rate="crash-in-eviction")
            if is_forced and reply is Reply.REFUSED:
                delete = partial(api.delete_pod, pod, SCHEDULER, max(1, command.max_grace))
                reply, _ = yield from session.send(f"the deletion of {pod.uid}", delete, wanted)
            if reply is not Reply.UNKNOWN:
                return dry_run if reply is Reply.UNWANTED else reply in (Reply.OK, Reply.GONE)
            yield pause
        return False

    def _take_off(self, pod: Pod) -> Task[bool]:
        """A lasting refusal is left out, since the operator then knowingly lets the Job count the pod."""
        self._kept_off[pod.uid] += 1
        while pod.uid in self._restoring:
            yield 0.1
        write = partial(self._session.api.patch, pod, SCHEDULER, tracked=False, untracked=True)
        for pause in _PAUSES:
            reply, _ = yield from self._session.send(f"untracking {pod.uid}", write, may_be_refused=False)
            if reply is not Reply.UNKNOWN:
                return True
            yield pause
        return False

    def _release(self, pod: Pod, evicted: bool) -> None:
        self._kept_off[pod.uid] -= 1
        if not evicted:
            self.track([pod])

    def _restore(self, pod: Pod) -> Task[None]:
        session, pause = self._session, 0.1

        def needs_tracking() -> bool:
            latest = session.watches.latest(pod)
            return not (self._kept_off[pod.uid] or latest is None or latest.deleted or latest.phase == "Failed")

        def write() -> Reply:
            stored = session.api.get(pod)
            is_moot = not stored or stored.deleted
            return Reply.GONE if is_moot else session.api.patch(pod, SCHEDULER, tracked=True, untracked=False)

        while needs_tracking():
            reply, _ = yield from session.send(f"tracking {pod.uid}", write, needs_tracking, may_be_refused=False)
            if reply in (Reply.OK, Reply.GONE):
                break
            yield pause
            pause = min(2 * pause, 10)
        self._restoring.remove(pod.uid)
