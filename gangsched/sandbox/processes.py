"""Child processes and a directory that do not outlive their owner."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gangsched.model.errors import UserError
from gangsched.sandbox import warden


@dataclass(frozen=True)
class Process:
    name: str
    popen: subprocess.Popen[bytes]
    log: Path

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def last_words(self) -> str:
        return self.output().strip().rpartition("\n")[2][-400:]

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    async def wait(self) -> int:
        while (status := self.popen.poll()) is None:
            await asyncio.sleep(0.05)
        return status


class Processes:
    def __init__(self, home: Path, group: int) -> None:
        self.home = home
        self.group = group
        self._started: list[Process] = []

    def spawn(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Process:
        """Start a program, with its output in a log of its own."""
        log = self.home / f"{name}-{len(self._started)}.log"
        with log.open("wb") as output:
            try:
                popen = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=self.home,
                    env=env,
                    process_group=self.group,
                )
            except OSError as error:
                raise UserError(f"Cannot run {command[0]}: {error.strerror}. Replace or remove it.") from error
        self._started.append(Process(name, popen, log))
        return self._started[-1]

    def kill_all(self) -> None:
        for process in reversed(self._started):
            process.kill()


@contextmanager
def guarded_processes() -> Iterator[Processes]:
    home = Path(tempfile.mkdtemp(prefix="gangsched-sandbox-", dir=_memory_disk()))
    # The warden's last process inherits its output, so `communicate` returns only once all is clean.
    guard = subprocess.Popen(
        [sys.executable, "-I", "-S", warden.__file__, home],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    )
    processes = Processes(home, guard.pid)
    try:
        yield processes
    finally:
        processes.kill_all()
        guard.communicate()


def _memory_disk() -> str | None:
    """etcd syncs every write, which in memory is free. A container's /dev/shm is often too small for its log."""
    path = "/dev/shm"
    usable = "TMPDIR" not in os.environ and os.access(path, os.W_OK) and shutil.disk_usage(path).free > 2**31
    return path if usable else None


def run_until_signalled(main: Coroutine[Any, Any, None]) -> bool:
    """Run to the end and return True, or cancel on SIGINT, SIGTERM or SIGHUP and return False."""

    async def run() -> bool:
        task = asyncio.create_task(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task
        return not task.cancelled()

    return asyncio.run(run())
