"""Leader election on a Lease.

No clock is compared across machines. A standby takes over once it has seen the Lease unchanged for its duration,
on its own clock. The leader writes only for a shorter time, counted from when it sent its last good renewal.
"""

import asyncio
import os
import secrets
import socket
import time
from contextlib import suppress
from typing import Any

import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.manifests.scheduler_object import PUBLISHER
from gangsched.model.errors import UserError
from gangsched.model.times import format_time
from gangsched.operator.write_guard import WriteGuard

log = structlog.get_logger()

DURATION = 15
_WRITES_FOR = 10
_RENEW_EVERY = 2
_POLL_EVERY = 0.4
_TIMEOUT = 4


def new_identity() -> str:
    return f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"


class Lease:
    def __init__(self, api: Api, guard: WriteGuard, namespace: str, name: str) -> None:
        self._api, self._guard, self.namespace, self.name = api, guard, namespace, name
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._path = f"{self._collection}/{name}"
        self.identity = new_identity()
        self._held: dict[str, Any] | None = None
        guard.lease_until(0)

    async def acquire(self) -> None:
        version, vacant_at, logged_holder = None, 0.0, None
        while True:
            reply = await self._send("GET", self._path)
            current = reply.json() if reply and reply.ok else None
            spec = current.get("spec", {}) if current else {}
            holder = spec.get("holderIdentity")
            if current and version != (version := current["metadata"]["resourceVersion"]):
                duration = spec.get("leaseDurationSeconds") or DURATION
                vacant_at = time.monotonic() + duration if holder and holder != self.identity else 0
            # A deleted Lease is waited out like any other, since its holder may not have noticed yet.
            if (current or (reply and reply.status == 404)) and time.monotonic() >= vacant_at:
                if await self._take(current):
                    return
            elif holder and holder != logged_holder:
                log.info("standing by", leader=(logged_holder := holder))
            await asyncio.sleep(_POLL_EVERY)

    async def keep(self) -> None:
        """Renew the Lease until it is no longer ours. An outage only blocks writes, and we go on leading afterwards."""
        pause: float = _RENEW_EVERY
        while self._held:
            await asyncio.sleep(pause)
            pause = _RENEW_EVERY if await self._write(self._held, {}) else 0.5
            if pause != _RENEW_EVERY and (reply := await self._send("GET", self._path)):
                if reply.ok and reply.json().get("spec", {}).get("holderIdentity") == self.identity:
                    self._held = reply.json()
                elif reply.ok or reply.status == 404:
                    self._held = None
        self._guard.lease_until(0)

    async def release(self) -> None:
        """Give the Lease up. It is read afresh, because a renewal may have succeeded without our seeing the reply."""
        self._guard.lease_until(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(1.5):
                if self._held and (reply := await self._send("GET", self._path)) and reply.ok:
                    current = reply.json()
                    if current.get("spec", {}).get("holderIdentity") == self.identity:
                        await self._send(
                            "PUT", self._path, current | {"spec": current["spec"] | {"holderIdentity": ""}}
                        )

    async def _take(self, current: dict[str, Any] | None) -> bool:
        transitions = current.get("spec", {}).get("leaseTransitions", 0) + 1 if current else 0
        spec = {"acquireTime": format_time(time.time(), "microseconds"), "leaseTransitions": transitions}
        return await self._write(current or {"metadata": {"name": self.name}}, spec)

    async def _write(self, lease: dict[str, Any], changes: dict[str, Any]) -> bool:
        """The write is conditional on the version in `lease`, so that only one of two candidates succeeds."""
        sent = time.monotonic()
        ours = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION,
            "renewTime": format_time(time.time(), "microseconds"),
        }
        marked = {"annotations": lease["metadata"].get("annotations", {}) | {PUBLISHER: self.identity}}
        body = lease | {"metadata": lease["metadata"] | marked, "spec": lease.get("spec", {}) | ours | changes}
        exists = "resourceVersion" in lease["metadata"]
        reply = await (self._send("PUT", self._path, body) if exists else self._send("POST", self._collection, body))
        if reply and reply.status == 404 and not exists:
            raise UserError(f"the namespace {self.namespace} does not exist; name another with --lease-namespace")
        if reply and reply.ok:
            self._held = reply.json()
            self._guard.lease_until(sent + _WRITES_FOR)
        elif reply and reply.status == 403:
            log.warning("cannot write the Lease", cause=reply.message)
        return bool(reply and reply.ok)

    async def _send(self, method: str, path: str, body: Any = None) -> Reply | None:
        """Returns None if there was no answer in time."""
        try:
            async with asyncio.timeout(_TIMEOUT):
                reply = await self._api.send(method, path, body)
        except TRANSPORT_ERRORS:
            return None
        if reply.retry_after:
            await asyncio.sleep(reply.retry_after)
        return reply
