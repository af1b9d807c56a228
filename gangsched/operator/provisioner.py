"""Creates and deletes ProvisioningRequests and their PodTemplates."""

import asyncio
from collections.abc import Callable

import structlog

from gangsched.client.api import TRANSPORT_ERRORS, Reply
from gangsched.manifests.provisioning import part_path, request_bodies
from gangsched.manifests.status import Json
from gangsched.model.commands import DeleteRequest, RequestNodes
from gangsched.model.events import RequestRefused
from gangsched.model.policy import Policy
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.writer import NoLongerWanted, Writer

log = structlog.get_logger()

_LONGEST_PAUSE = 600


class Provisioner:
    def __init__(self, policy: Policy, writer: Writer, runner: EngineRunner) -> None:
        self._policy, self._writer, self._runner = policy, writer, runner
        self._requests = asyncio.Semaphore(4)

    async def request(self, command: RequestNodes) -> None:
        """What is created in part, or too late, the engine sees and has deleted."""
        log.info("asking for nodes", gang=str(command.gang), request=command.name)
        policy = self._policy
        for path, body in request_bodies(command, policy.scheduler_names[0], policy.provisioning_class or ""):
            reply = await self._send("POST", path, body, command, is_final=lambda reply: reply.status < 500)
            if reply is None:
                return
            # After a lost reply, the object is there already.
            if not reply.ok and reply.status != 409:
                log.warning("cannot ask for nodes", gang=str(command.gang), cause=reply.message)
                self._runner.engine.handle(RequestRefused(command.gang, command.name, reply.message))
                return

    async def delete(self, command: DeleteRequest) -> None:
        def is_final(reply: Reply) -> bool:
            if not (is_gone := reply.ok or reply.status in (404, 409)):
                log.warning("cannot delete a request for nodes", cause=reply.message)
            return is_gone

        for part in command.parts:
            options = {"preconditions": {"uid": part.uid}, "propagationPolicy": "Background"}
            await self._send("DELETE", part_path(part), options, DeleteRequest((part,)), is_final)

    async def _send(
        self,
        method: str,
        path: str,
        body: Json,
        part_of: RequestNodes | DeleteRequest,
        is_final: Callable[[Reply], bool],
    ) -> Reply | None:
        """Repeat a write until its reply is final. Returns None once it is no longer wanted."""
        pause = 0.25
        while True:
            try:
                async with self._requests:
                    reply, _ = await self._writer.send(
                        method, path, body, wanted=lambda: self._runner.engine.is_wanted(part_of)
                    )
                if is_final(reply):
                    return reply
            except NoLongerWanted:
                return None
            except TRANSPORT_ERRORS:
                pass
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
