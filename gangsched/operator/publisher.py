"""Writes the scheduler's GangScheduler whenever the room that it holds has changed, and reads it back at a start."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
from msgspec.structs import replace

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.manifests.scheduler_object import PATH, RESOURCE, published_body, read_published
from gangsched.model.published import Holdings, Published
from gangsched.operator.bind_traffic import BindTraffic
from gangsched.operator.permissions import ADVICE
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import FIELD_MANAGER, Writer

log = structlog.get_logger()

_GATHER = 0.1
"""Room that is held for less than this is not worth a write."""
_LEAST_PAUSE = 0.4
_BYTES_PER_SECOND = 200_000
_BINDS_GO_FIRST_FOR = 2
_LONGEST_PAUSE = 60


class Publisher:
    def __init__(
        self, api: Api, guard: WriteGuard, traffic: BindTraffic, own: Published, holdings: Callable[[], Holdings]
    ) -> None:
        """`own` has its settings and its Lease. `holdings` must not wake the engine."""
        self._api, self._guard, self._traffic, self._own, self._holdings = api, guard, traffic, own, holdings
        self._writer, self._path = Writer(api, guard), f"{PATH}/{own.name}"
        self._stored = b""
        """What the API server is known to have."""
        self._due, self._writing = asyncio.Event(), asyncio.Lock()
        self._trouble: str | None = None

    async def load(self) -> Holdings:
        """What the last leader held. Scheduling goes on without what cannot be read."""
        reply = await self._api.read(self._path)
        if not reply.ok:
            return Holdings()
        try:
            found = read_published((body := reply.json()).get("spec"), body.get("status"))
        except ValueError as error:
            log.warning("cannot read the GangScheduler", cause=str(error), effect="reserved room is found anew")
            return Holdings()
        self._stored = _encode(found)
        return found.holdings

    def note_change(self) -> None:
        self._due.set()

    async def run(self) -> None:
        pause = _LEAST_PAUSE
        while True:
            await self._due.wait()
            await asyncio.sleep(_GATHER)
            with suppress(TimeoutError):
                async with asyncio.timeout(_BINDS_GO_FIRST_FOR):
                    await self._traffic.idle.wait()
            if await self._write():
                pause = max(_LEAST_PAUSE, len(self._stored) / _BYTES_PER_SECOND)
            else:
                pause = min(2 * pause, _LONGEST_PAUSE)
                self._due.set()
            await asyncio.sleep(pause)

    async def finish(self) -> None:
        """Leave the latest changes to the successor."""
        if self._due.is_set() and self._guard.is_open:
            await self._write()

    async def _write(self) -> bool:
        """Returns whether the object is up to date."""
        async with self._writing:
            await self._guard.until_open()
            self._due.clear()
            if (body := _encode(replace(self._own, holdings=self._holdings()))) == self._stored:
                return True
            path, self._stored = f"{self._path}?fieldManager={FIELD_MANAGER}&force=true", b""
            try:
                reply, _ = await self._writer.send("PATCH", path, body, "application/apply-patch+yaml")
            except TRANSPORT_ERRORS:
                return False
            if reply.ok:
                self._stored, self._trouble = body, None
            elif self._trouble != (cause := _cause(reply)):
                self._trouble = cause
                effect = "commands do not know its settings, and a restart may move reserved room"
                log.warning("cannot publish the scheduler's state", cause=cause, effect=effect)
            return reply.ok


def _encode(published: Published) -> bytes:
    return msgspec.json.encode(published_body(published))


def _cause(reply: Reply) -> str:
    if reply.status == 404:
        return f"the CRD {RESOURCE} is not installed; run `gangsched crds | kubectl apply --server-side -f -`"
    return f"{reply.message}; {ADVICE}" if reply.status == 403 else reply.message
