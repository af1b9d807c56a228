"""The record of evictions that are under way, from which a successor finishes them.

It is a ConfigMap beside the Lease, because whoever can write it can have pods evicted. It is written by server-side
apply, which creates or replaces it in one request, and which RBAC can limit to one name.
"""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.model.commands import EvictPods, SuspendWorkload
from gangsched.model.events import EvictionsRecovered
from gangsched.operator.writer import FIELD_MANAGER, Writer

log = structlog.get_logger()

Removal = EvictPods | SuspendWorkload

_FORMAT = "1"
_LARGEST = 1_000_000  # in bytes; a ConfigMap holds 1 MiB
_REVIEW_AFTER = 1
"""Entries that end within this many seconds of each other are dropped in one write."""


class RecordName(NamedTuple):
    namespace: str
    name: str


class _Entry(NamedTuple):
    command: Removal
    text: str


class EvictionRecord:
    def __init__(self, api: Api, writer: Writer, name: RecordName, is_wanted: Callable[[Removal], bool]) -> None:
        """`is_wanted` must not wake the engine, since the engine's work is what brings on a review."""
        self._api, self._writer, self._name, self._is_wanted = api, writer, name, is_wanted
        self._path = f"/api/v1/namespaces/{name.namespace}/configmaps/{name.name}"
        self.recovered: list[EvictionsRecovered] = []
        """What an earlier leader left. It stays in the record until the first review, when it has been ordered anew."""
        self._entries: list[_Entry] = []
        self._stored = "[]"
        self._writing = asyncio.Lock()
        self._review_due = asyncio.Event()
        self._logged: set[str] = set()

    async def load(self) -> None:
        """A record that we may not read is passed over in silence, since the check at start-up reports that."""
        reply = await self._api.read(self._path)
        if not reply.ok:
            return
        data = reply.json().get("data") or {}
        try:
            if data.get("format") != _FORMAT:
                raise ValueError(f"its format is {data.get('format')!r:.40}, and not {_FORMAT!r}")
            self.recovered = msgspec.json.decode(data.get("evictions", ""), type=list[EvictionsRecovered])
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            self._log_once("cannot read the record of evictions", str(error))
        self._stored = self._text()

    async def add(self, commands: Sequence[Removal]) -> None:
        """Record the commands of one step in one write. This also returns if they can never be recorded."""
        entries = [_Entry(each, _encode(_as_recovered(each))) for each in commands if not self._has(each)]
        if len(self._text()) + sum(len(each.text) + 1 for each in entries) > _LARGEST:
            self._log_once("evicting without a record, which would be too large", f"it holds {_LARGEST} bytes")
        else:
            self._entries += entries
        await self._write()

    def review_soon(self) -> None:
        if self._entries or self.recovered:
            self._review_due.set()

    async def run(self) -> None:
        """Drop the entries whose pods all terminate, or are to stay after all."""
        while True:
            await self._review_due.wait()
            await asyncio.sleep(_REVIEW_AFTER)
            self._review_due.clear()
            before = len(self._entries) + len(self.recovered)
            self._entries, self.recovered = [each for each in self._entries if self._is_wanted(each.command)], []
            if len(self._entries) < before:
                await self._write()

    def _has(self, command: Removal) -> bool:
        if not (isinstance(command, EvictPods) and command.is_fallback):
            return False
        recorded = {pod.uid for each in self._entries for pod in each.command.pods}
        return all(pod.uid in recorded for pod in command.pods)

    def _text(self) -> str:
        texts = dict.fromkeys([*map(_encode, self.recovered), *(each.text for each in self._entries)])
        return f"[{','.join(texts)}]"

    async def _write(self) -> None:
        """Writes take turns, or an older one could land last. Each has all that was added while it waited."""
        path, pause = f"{self._path}?fieldManager={FIELD_MANAGER}&force=true", 0.1
        async with self._writing:
            while (text := self._text()) != self._stored:
                data = {"format": _FORMAT, "evictions": text}
                body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": self._name._asdict(), "data": data}
                stored, self._stored = self._stored, ""  # Without an answer, it may hold either.
                with suppress(*TRANSPORT_ERRORS):
                    reply, _ = await self._writer.send("PATCH", path, body, "application/apply-patch+yaml")
                    if reply.ok:
                        self._stored = text
                        return
                    if reply.status < 500 and reply.status != 409:
                        self._stored = stored
                        self._log_once("evicting without a record, which was refused", reply.message)
                        return
                    self._log_once("evictions wait until their record can be written", reply.message)
                await asyncio.sleep(pause)
                pause = min(2 * pause, 5)

    def _log_once(self, event: str, cause: str) -> None:
        if event not in self._logged:
            self._logged.add(event)
            log.warning(event, configmap="/".join(self._name), cause=cause)


def _as_recovered(command: Removal) -> EvictionsRecovered:
    return EvictionsRecovered(tuple(pod.uid for pod in command.pods), command.cause, command.reason)


def _encode(entry: EvictionsRecovered) -> str:
    """The text is ASCII, so that its length is its size, and the server's YAML parser takes any cause."""
    return json.dumps({"pods": entry.pods, "cause": entry.cause, "reason": entry.reason}, separators=(",", ":"))
