"""`gangsched run` as a process. It reaches the API server through a fault proxy, which also counts its writes."""

import asyncio
import itertools
import json
import signal
import sys
from contextlib import suppress

from gangsched.manifests.scheduler_object import PATH as SCHEDULERS
from gangsched.sandbox.processes import Process
from tests.cluster.forked import Forked
from tests.cluster.waiting import PATIENCE, eventually

BIND = r"^POST .*/binding$"
EVICT = r"^(POST .*/eviction|DELETE .*/pods/[^/]+)$"
_DEFAULT_FLAGS = ("--listen=127.0.0.1:0", "--leader-elect=false")
_numbers = itertools.count()


class Scheduler:
    def __init__(self, plane, proxy):
        self.proxy = proxy
        self.runs = []
        self._plane = plane

    @property
    def process(self):
        return self.runs[-1]

    def launch(self, *flags, endpoint=None, env=None, forks=False):
        """Start it without waiting. Flags override the defaults; an endpoint replaces the proxy."""
        kubeconfig = (endpoint or self.proxy.endpoint).write_kubeconfig(self._plane.home / f"kubeconfig-{id(self)}")
        environment = self._plane.client_environment() | {"KUBECONFIG": str(kubeconfig)} | (env or {})
        arguments, processes = ["run", *_DEFAULT_FLAGS, *flags], self._plane.processes
        if forks:
            log = processes.home / f"gangsched-fork-{next(_numbers)}.log"
            self.runs.append(Process("gangsched", Forked(processes, arguments, environment, log), log))
        else:
            self.runs.append(processes.spawn("gangsched", [sys.executable, "-m", "gangsched", *arguments], environment))

    async def start(self, *flags, endpoint=None, env=None):
        """Only an interpreter of its own would see the variables that are read during imports."""
        self.launch(*flags, endpoint=endpoint, env=env, forks=not env)
        await self.until_ready()

    async def until_ready(self):
        await eventually(lambda: bool(self.logged("ready")) or not self.process.running, 2 * PATIENCE)
        assert self.process.running, self.process.output()

    async def until_exit(self):
        return await asyncio.wait_for(self.process.wait(), PATIENCE)

    async def stop(self, how=signal.SIGTERM):
        self.process.popen.send_signal(how)
        return await self.until_exit()

    async def crash(self):
        await self.stop(signal.SIGKILL)
        await asyncio.sleep(0.1)  # For the proxy to drop the requests that it holds.

    async def restart(self, *flags):
        await self.crash()
        await self.start(*flags)

    def logged(self, event):
        """The current run's log records of that event."""
        records = []
        for line in self.process.output().splitlines():
            with suppress(ValueError):
                records.append(json.loads(line))
        return [record for record in records if record.get("event") == event]

    def writes(self, pattern=""):
        """Every write that it has tried, in any run. Dry runs, reviews, Leases and publishing are not counted."""
        seen = self.proxy.seen(pattern)
        return [each.line for each in seen if each.is_write and not _is_housekeeping(each.path)]

    def publications(self):
        return [each.line for each in self.proxy.seen(SCHEDULERS) if each.is_write]

    def binds(self):
        """The name of the pod in each bind that it has tried."""
        return [line.split("/")[-2] for line in self.writes(BIND)]

    def evictions(self):
        return [line.removesuffix("/eviction").split("/")[-1] for line in self.writes(EVICT)]

    async def settle(self, seconds=1.5):
        """Wait until it has written nothing for so long, which a loop of writes never allows."""

        async def check():
            before, published = len(self.writes()), len(self.publications())
            await asyncio.sleep(seconds)
            assert self.writes()[before:] + self.publications()[published:] == []

        await eventually(check)


def _is_housekeeping(path):
    return path.startswith(("/apis/authorization.k8s.io/", "/apis/coordination.k8s.io/", SCHEDULERS))
