"""Writes the status of our cluster-scoped objects: GangQueues and GangBookings."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import structlog

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.resources import CustomResource
from gangsched.manifests.status import Json
from gangsched.model.bookings import GangBooking
from gangsched.model.queues import GangQueue
from gangsched.operator.custom_resources import CustomResourceCache
from gangsched.operator.writer import Writer

log = structlog.get_logger()

R = TypeVar("R")


class ObjectStatusWriter(Generic[R]):
    def __init__(
        self,
        writer: Writer,
        custom_resources: CustomResourceCache,
        resource: CustomResource,
        patch_of: Callable[[R, Mapping[str, Any], float], Json],
    ) -> None:
        """`patch_of` is given a report, the object's present status and the time."""
        self._writer, self._custom_resources = writer, custom_resources
        self._resource, self._patch_of = resource, patch_of
        self._latest: dict[str, tuple[str, R]] = {}
        """By the object's name, its UID and its report."""
        self._arrived = asyncio.Event()

    def add(self, reports: Iterable[tuple[GangQueue | GangBooking, R]]) -> None:
        for subject, report in reports:
            self._latest[subject.name] = subject.uid, report
            self._arrived.set()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            for name in list(self._latest):
                if not await self._write(name, *(due := self._latest.pop(name))):
                    self._latest.setdefault(name, due)
                    self._arrived.set()
                    await asyncio.sleep(1)

    async def _write(self, name: str, uid: str, report: R) -> bool:
        """Returns False if the write failed and is worth trying again."""
        resource = self._resource
        current = self._custom_resources.status(resource, uid)
        if current is None or not (patch := self._patch_of(report, current, time.time())):
            return True
        path, body = f"{resource.path}/{name}/status", {"metadata": {"uid": uid}, "status": patch}
        try:
            reply, _ = await self._writer.send("PATCH", path, body, "application/merge-patch+json")
        except TRANSPORT_ERRORS:
            return False
        if reply.ok:
            self._custom_resources.note_status(resource, reply.json())
        elif reply.status not in (404, 409):
            log.warning(
                "cannot write status", **{resource.kind.removeprefix("Gang").lower(): name}, cause=reply.message
            )
        return reply.status < 500
