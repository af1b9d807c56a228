"""Starts the binding of PersistentVolumeClaims, by giving each a volume or the node for which to provision one."""

import asyncio
from contextlib import suppress

import structlog
from msgspec.structs import replace

from gangsched.client.api import TRANSPORT_ERRORS
from gangsched.manifests.storage import choice_patch
from gangsched.model.commands import BindVolumes
from gangsched.model.events import ChoiceRefused, ChoiceWritten
from gangsched.model.storage import Choice
from gangsched.operator.engine_runner import EngineRunner
from gangsched.operator.writer import Writer

log = structlog.get_logger()


class VolumeBinder:
    def __init__(self, writer: Writer, runner: EngineRunner) -> None:
        self._writer, self._runner = writer, runner
        self._requests = asyncio.Semaphore(16)

    async def provide(self, command: BindVolumes) -> None:
        log.info("providing volumes", gang=str(command.gang), claims=len(command.choices))
        await asyncio.gather(*(self._answer(command, choice) for choice in command.choices))

    async def _answer(self, command: BindVolumes, choice: Choice) -> None:
        key, refusal = choice.claim.key, await self._write(command, choice)
        self._runner.engine.handle(
            ChoiceRefused(command.id, key, refusal) if refusal else ChoiceWritten(command.id, key)
        )

    async def _write(self, command: BindVolumes, choice: Choice) -> str | None:
        """Returns why it was not written, if so. The patch names a version, so a retry after a lost reply is safe."""
        path, patch = choice_patch(choice)
        pause = 0.1
        while True:
            with suppress(*TRANSPORT_ERRORS):
                async with self._requests:
                    if not self._runner.engine.is_wanted(replace(command, choices=(choice,))):
                        return "its gang no longer waits for it"
                    reply, _ = await self._writer.send("PATCH", path, patch, "application/merge-patch+json")
                if reply.ok:
                    return None
                log.warning("volume refused", claim="/".join(choice.claim.key), cause=reply.message)
                if reply.status < 500:
                    return reply.message
            await asyncio.sleep(pause)
            pause = min(2 * pause, 5)
