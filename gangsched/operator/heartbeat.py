"""Without leader election, a Lease of its own shows that the scheduler is alive. Nothing waits for this Lease."""

import asyncio
import time
from contextlib import suppress
from typing import Any

import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.manifests.scheduler_object import PUBLISHER
from gangsched.model.published import LeaseName
from gangsched.model.times import format_time
from gangsched.operator.lease import DURATION, new_identity
from gangsched.operator.write_guard import WriteGuard
from gangsched.operator.writer import FIELD_MANAGER, Writer

log = structlog.get_logger()

_RENEW_EVERY = 5
_AFTER_A_REFUSAL = 60
_APPLY = "application/apply-patch+yaml"


class Heartbeat:
    def __init__(self, api: Api, guard: WriteGuard, lease: LeaseName) -> None:
        self._api, self._writer, self._lease, self._identity = api, Writer(api, guard), lease, new_identity()
        collection = f"/apis/coordination.k8s.io/v1/namespaces/{lease.namespace}/leases"
        self._path = f"{collection}/{lease.name}?fieldManager={FIELD_MANAGER}&force=true"
        self._is_held = False

    async def keep(self) -> None:
        """Like every write, a renewal waits while a watch is stale. The scheduler does nothing then."""
        has_warned = False
        while True:
            pause = _RENEW_EVERY
            with suppress(*TRANSPORT_ERRORS):
                async with asyncio.timeout(_RENEW_EVERY):
                    reply, _ = await self._writer.send("PATCH", self._path, self._body(self._identity), _APPLY)
                self._is_held |= reply.ok
                if reply.status in (403, 404, 422):
                    if not has_warned:
                        log.warning("cannot show that it is alive", lease="/".join(self._lease), cause=reply.message)
                    pause, has_warned = _AFTER_A_REFUSAL, True
            await asyncio.sleep(pause)

    async def release(self) -> None:
        with suppress(*TRANSPORT_ERRORS):
            async with asyncio.timeout(1):
                if self._is_held:
                    await self._api.send("PATCH", self._path, self._body(""), _APPLY)

    def _body(self, holder: str) -> dict[str, Any]:
        now = format_time(time.time(), "microseconds")
        return {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": self._lease._asdict() | {"annotations": {PUBLISHER: self._identity}},
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": DURATION, "renewTime": now},
        }
