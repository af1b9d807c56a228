"""Carries out the engine's writes to claims. Like a bind, each is answered only once its outcome is known."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from msgspec.structs import replace

from gangsched.client.api import Api
from gangsched.model.commands import AllocateClaims, ReleaseClaims
from gangsched.model.devices import ClaimRelease, ClaimWrite, DeviceClaim
from gangsched.model.events import ClaimRefused, ClaimWritten
from gangsched.operator.bind_traffic import BindTraffic
from gangsched.operator.claims import steps
from gangsched.operator.claims.requests import ClaimRequests, ReadAgain, Refused
from gangsched.operator.engine_runner import EngineRunner

log = structlog.get_logger()


class ClaimWriter:
    def __init__(self, api: Api, runner: EngineRunner, traffic: BindTraffic) -> None:
        self._api, self._runner, self._traffic = api, runner, traffic

    async def allocate(self, command: AllocateClaims) -> None:
        def answer(write: ClaimWrite) -> Awaitable[str | None]:
            return self._answer(replace(command, writes=(write,)), write.claim, partial(steps.reserve, write=write))

        with self._traffic.busy():
            _log("allocated", command, await self._traffic.for_each(command.writes, answer))

    async def release(self, command: ReleaseClaims) -> None:
        def answer(undo: ClaimRelease) -> Awaitable[str | None]:
            return self._answer(replace(command, releases=(undo,)), undo.claim, partial(steps.release, undo=undo))

        with self._traffic.busy():
            _log("released", command, await self._traffic.for_each(command.releases, answer))

    async def _answer(
        self,
        command: AllocateClaims | ReleaseClaims,
        claim: DeviceClaim,
        carry_out: Callable[[ClaimRequests], Awaitable[int]],
    ) -> str | None:
        """Returns why it was refused, if it was."""

        def is_wanted() -> bool:
            return not self._traffic.stopping and self._runner.engine.is_wanted(command)

        requests, version = ClaimRequests(self._api, self._traffic, claim, is_wanted), None
        try:
            while version is None:
                with suppress(ReadAgain):
                    version = await carry_out(requests)
        except Refused as refusal:
            self._runner.engine.handle(ClaimRefused(command.id, claim.key, str(refusal)))
            return f"{claim.name}: {refusal}"
        self._runner.engine.handle(ClaimWritten(command.id, claim.key, version))
        return None


def _log(done: str, command: AllocateClaims | ReleaseClaims, answers: list[str | None]) -> None:
    if refusals := [each for each in answers if each]:
        log.warning(f"claims not {done}", gang=str(command.gang), claims=len(refusals), cause=refusals[0])
    else:
        log.info(f"claims {done}", gang=str(command.gang), claims=len(answers))
