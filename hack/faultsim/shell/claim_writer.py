"""As `operator/claims/`. Each write names the claim's version, and after a doubt the claim is read again."""

from functools import partial

from msgspec.structs import replace

from gangsched.model.commands import AllocateClaims, ReleaseClaims
from gangsched.model.devices import ClaimRelease, ClaimWrite, DeviceClaim
from gangsched.model.events import ClaimRefused, ClaimWritten
from gangsched.model.pods import Pod
from hack.faultsim.checker.history import SCHEDULER
from hack.faultsim.clock import Task
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.shell.session import Session

_MOST_FAILURES = 5


class ClaimWriter:
    def __init__(self, session: Session) -> None:
        self._session = session

    def allocate(self, command: AllocateClaims) -> None:
        for write in command.writes:
            task = self._reserve(replace(command, writes=(write,)), write)
            self._session.tasks.start(task, partial(self._answer, command.id, write.claim))

    def release(self, command: ReleaseClaims) -> None:
        for undo in command.releases:
            task = self._release(replace(command, releases=(undo,)), undo)
            self._session.tasks.start(task, partial(self._answer, command.id, undo.claim))

    def _answer(self, command: int, claim: DeviceClaim, version: int | None) -> None:
        key = claim.key
        self._session.tell(ClaimWritten(command, key, version) if version else ClaimRefused(command, key, "denied"))

    def _reserve(self, command: AllocateClaims, write: ClaimWrite) -> Task[int | None]:
        session, uids = self._session, tuple(uid for _, uid in write.consumers)
        allocation, stored = write.allocation or write.claim.allocation, write.claim
        for failures in range(_MOST_FAILURES + 1):
            if failures:
                yield 0.05 * (2 ** (failures - 1) - 1) + session.round_trip()
                if not (found := session.api.get(write.claim)):
                    return None
                if (stored := found).allocation:
                    return stored.version if (stored.allocation, stored.reserved_for) == (allocation, uids) else None
            if failures < _MOST_FAILURES:
                reply, version = yield from self._write(command, stored, allocation=allocation, reserved_for=uids)
                if reply in (Reply.OK, Reply.REFUSED, Reply.UNWANTED):
                    return version
        return None

    def _release(self, command: ReleaseClaims, undo: ClaimRelease) -> Task[int | None]:
        session = self._session
        for failures in range(_MOST_FAILURES + 1):
            yield 0.05 * (2**failures - 1) + session.round_trip()
            if not (stored := session.api.get(undo.claim)):
                return undo.claim.version + 1
            if any(
                (pod := session.api.named(Pod, name)) and pod.uid == uid and pod.node for name, uid in undo.consumers
            ):
                return None
            if not stored.reserved_for:
                return stored.version
            if failures < _MOST_FAILURES:
                reply, version = yield from self._write(command, stored, allocation=None, reserved_for=())
                if reply in (Reply.OK, Reply.REFUSED, Reply.UNWANTED):
                    return version
        return None

    def _write(
        self, command: AllocateClaims | ReleaseClaims, claim: DeviceClaim, **fields: object
    ) -> Task[tuple[Reply, int | None]]:
        session, api, versions = self._session, self._session.api, []

        def write() -> Reply:
            if not (stored := api.get(claim)) or stored.version != claim.version:
                return Reply.CONFLICT
            api.put(stored, SCHEDULER, **fields)
            versions.append(api.version)
            return Reply.OK

        reply, _ = yield from session.send(f"a write to {claim.name}", write, partial(session.is_wanted, command))
        return reply, versions[0] if reply is Reply.OK else None
