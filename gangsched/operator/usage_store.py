"""Reads and writes a scheduler's GangUsage objects. Packing them takes long, and so is done on a thread."""

import asyncio
from dataclasses import replace
from typing import Any, NamedTuple

import structlog

from gangsched.client.api import Api, Reply
from gangsched.manifests.status import Json
from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import PATH, RESOURCE, Current, Unreadable
from gangsched.manifests.usage.packing import bounded
from gangsched.model.history import PastRun
from gangsched.model.usage import Reading, Rows, merged
from gangsched.operator import metrics
from gangsched.operator.permissions import ADVICE
from gangsched.operator.writer import FIELD_MANAGER, Writer

log = structlog.get_logger()


class Refused(Exception):
    def __init__(self, reply: Reply) -> None:
        self.is_lasting = reply.status < 500 and reply.status != 409
        """Whether it is of no use to try again before somebody has changed something."""
        causes = {
            404: f"the CRD {RESOURCE} is not installed; run `gangsched crds | kubectl apply --server-side -f -`",
            403: f"{reply.message}; {ADVICE}",
        }
        super().__init__(causes.get(reply.status, reply.message))


class _Span(NamedTuple):
    since: int
    through: int
    rows: Rows


class UsageStore:
    """Its methods raise `Refused` and `Unreadable`, and `write` also `TRANSPORT_ERRORS`."""

    def __init__(self, api: Api, writer: Writer, scheduler: str) -> None:
        self._api, self._writer, self._scheduler = api, writer, scheduler
        self._unstored: list[_Span] = []
        """A write that got no answer may have landed, or may yet. So spans stay apart, and the stored time decides."""
        self._readings: list[Reading] = []
        self._history: tuple[PastRun, ...] | None = None
        """None until a run has ended in this process."""

    async def read(self) -> Current:
        return (await self._read())[0]

    async def write(self, reading: Reading) -> None:
        """Store this reading, and any that could not be stored before."""
        self._readings.append(reading)
        self._history = reading.history or self._history
        while self._readings:  # One is left over if a write was cancelled.
            self._unstored = await asyncio.to_thread(_with_reading, self._unstored, self._readings[0])
            del self._readings[0]
        current, stored = await self._read()
        self._unstored = [span for span in self._unstored if span.through > current.through]
        current = await asyncio.to_thread(_with_spans, current, self._unstored)
        current = replace(current, averages=reading.averages, history=self._history or current.history)
        for period in current.periods_to_archive():
            archive = await self._get(objects.archive_name(self._scheduler, period))
            spec = archive.get("spec", {}) if archive else None
            try:
                body = await asyncio.to_thread(objects.archive_body, self._scheduler, period, current, spec)
            except Unreadable as error:
                metrics.USAGE_FAILURES.inc()
                log.error("cannot archive usage", cause=str(error), effect="past days stay in the current object")
                break
            await self._put(body, archive)
            current = current.without(period)
        await self._put(await asyncio.to_thread(objects.current_body, self._scheduler, current), stored)
        self._unstored = []

    async def _read(self) -> tuple[Current, Json | None]:
        if stored := await self._get(self._scheduler):
            found = [stored]
        elif (reply := await self._api.read(PATH)).ok:
            found = reply.json()["items"]
        else:
            raise Refused(reply)
        specs: dict[str, Any] = {each["metadata"]["name"]: each.get("spec") for each in found}
        return await asyncio.to_thread(objects.read_current, self._scheduler, specs), stored

    async def _get(self, name: str) -> Json | None:
        reply = await self._api.read(f"{PATH}/{name}")
        if not reply.ok and reply.status != 404:
            raise Refused(reply)
        return reply.json() if reply.ok else None

    async def _put(self, body: Json, stored: Json | None) -> None:
        """It fails if the object has changed since it was read. Others' labels and annotations are kept."""
        method, path = "POST", PATH
        if stored:
            method, path, old = "PUT", f"{PATH}/{body['metadata']['name']}", stored["metadata"]
            body["metadata"] = old | {"labels": old.get("labels", {}) | body["metadata"]["labels"]}
        reply, _ = await self._writer.send(method, f"{path}?fieldManager={FIELD_MANAGER}", body)
        if not reply.ok:
            raise Refused(reply)


def _with_reading(spans: list[_Span], reading: Reading) -> list[_Span]:
    """The two oldest become one if there are many, so that memory stays bounded while nothing can be stored."""
    spans = [*spans, _Span(reading.since, reading.through, bounded(reading.rows()))]
    if len(spans) > 3:
        first, second = spans[:2]
        spans[:2] = [_Span(first.since, second.through, bounded(merged([*first.rows.items(), *second.rows.items()])))]
    return spans


def _with_spans(current: Current, spans: list[_Span]) -> Current:
    for span in spans:
        if span.since < current.through < span.through:
            log.warning("some usage is left out", cause="another process has counted a part of the same time")
        current = current.with_use(*span)
    return current
