"""Runs gangsched's command line with stopwatches around its EngineRunner, and a heartbeat on its event loop.

On SIGUSR1 it writes what it has seen to a file in its directory. All times are on the monotonic clock, which the
processes of one machine share.
"""

import asyncio
import gc
import signal
import time
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec
import uvloop

FILE = "probe.json"
_BEAT = 0.005


class Moment(msgspec.Struct, array_like=True, gc=False):
    wall: float
    cpu: float
    """Of the loop's thread."""


class Stall(msgspec.Struct, array_like=True, gc=False):
    """The time between two heartbeats, which overstates a stall by at most one beat."""

    began: float
    wall: float
    cpu: float


class Record(msgspec.Struct):
    listed: float = 0
    loaded: float = 0
    ends: dict[str, Moment] = {}
    """When the watch handed over each pod that had ended."""
    starts: list[Moment] = []
    """When the engine ordered each gang's binds."""
    stalls: list[Stall] = []
    collection_cpu: float = 0


def _now() -> Moment:
    return Moment(time.monotonic(), time.thread_time())


def _beat(record: Record, last: Moment) -> None:
    now = _now()
    if now.wall - last.wall > 2 * _BEAT:
        record.stalls.append(Stall(last.wall, now.wall - last.wall, now.cpu - last.cpu))
    asyncio.get_running_loop().call_later(_BEAT, _beat, record, now)


def _save(record: Record) -> None:
    began = time.thread_time()
    gc.collect()
    record.collection_cpu = time.thread_time() - began
    Path(f"{FILE}.new").write_bytes(msgspec.json.encode(record))
    Path(f"{FILE}.new").rename(FILE)


async def _probed(scheduler: Coroutine[Any, Any, None]) -> None:
    # Imported only now, since `gangsched run` prepares its imports.
    from gangsched.model.commands import Bind, Command
    from gangsched.model.facts import Fact
    from gangsched.model.pods import Pod
    from gangsched.operator import leadership
    from gangsched.operator.engine_runner import EngineRunner, Execute

    record = Record()

    class TimedRunner(EngineRunner):
        def __init__(self, *arguments: Any) -> None:
            record.listed = time.monotonic()
            _beat(record, _now())
            super().__init__(*arguments)

        def put(self, fact: Fact) -> None:
            if isinstance(fact, Pod) and fact.finished:
                record.ends.setdefault(fact.name, _now())
            super().put(fact)

        async def run(self, execute: Execute, *arguments: Any) -> None:
            def timed(commands: Sequence[Command]) -> None:
                record.starts += (_now() for command in commands if isinstance(command, Bind))
                execute(commands)

            record.loaded = time.monotonic()
            await super().run(timed, *arguments)

    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, _save, record)
    with patch.object(leadership, "EngineRunner", TimedRunner):
        await scheduler


if __name__ == "__main__":
    from gangsched.cli.main import main

    run = uvloop.run
    with patch.object(uvloop, "run", lambda scheduler: run(_probed(scheduler))):
        main()
