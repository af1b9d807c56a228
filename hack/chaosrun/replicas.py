"""Two schedulers, restarted when they end. Each process has a proxy of its own, so every write has one author."""

import asyncio
import json
import sys
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gangsched.model.errors import UserError
from gangsched.sandbox.control_plane import ControlPlane
from gangsched.sandbox.processes import Process
from gangsched.sandbox.proxy import Exchange, FaultProxy, fault_proxy
from hack.chaosrun.checker.history import Order, Span, Write
from hack.chaosrun.objects import read_orders
from hack.chaosrun.recorder import Recorder
from hack.chaosrun.waiting import until

_HOUSEKEEPING = ("/apis/authorization.k8s.io/", "/apis/coordination.k8s.io/")
_FLAGS = ("--listen=127.0.0.1:0", "--reserve-after=10s")
_TIME_TO_LEAD = 90
_NOTICEABLE = 0.05


@dataclass
class Replica:
    process: Process
    proxy: FaultProxy
    starved: float = 0
    """For how many seconds it has waited for a core."""

    @property
    def pid(self) -> int:
        return self.process.popen.pid

    @property
    def ready(self) -> bool:
        return self.process.running and '"event": "ready"' in self.process.output()


class Replicas:
    def __init__(self, plane: ControlPlane, recorder: Recorder, proxies: AsyncExitStack) -> None:
        self.all: list[Replica] = []
        self._plane, self._recorder, self._proxies = plane, recorder, proxies

    @property
    def running(self) -> list[Replica]:
        return [replica for replica in self.all if replica.process.running]

    async def run(self) -> None:
        while True:
            if len(self.running) < 2:
                await self._start()
            await asyncio.sleep(0.5)
            self._note_starvation()

    async def leader(self) -> Replica:
        while not (leaders := self._leaders()):
            if not await until(self._leaders, _TIME_TO_LEAD):
                raise UserError(f"No replica led for {_TIME_TO_LEAD} s. One said: {self.all[-1].process.last_words()}")
        return leaders[0]

    async def until_warm(self) -> bool:
        return await until(lambda: sum(replica.ready for replica in self.running) == 2, _TIME_TO_LEAD, step=0.25)

    def writes(self) -> list[Write]:
        writes = [
            Write(each.began, replica.pid, each.method, each.path, each.status, _suspends(each))
            for replica in self.all
            for each in replica.proxy.exchanges
            if each.is_write and not each.path.startswith(_HOUSEKEEPING)
        ]
        return sorted(writes, key=lambda write: write.began)

    def orders(self) -> list[Order]:
        """Each write of the record repeats the entries that are still under way."""
        writes = (each for replica in self.all for each in replica.proxy.seen("^PATCH .*/configmaps/.*-evictions$"))
        first: dict[object, Order] = {}
        for write in sorted(writes, key=lambda each: each.began):
            for order in read_orders(write.began, json.loads(write.body)):
                first.setdefault((order.pods, order.reason, order.beneficiary), order)
        return list(first.values())

    def _note_starvation(self) -> None:
        """The time for which the leader waited for a core does not count against it. Only Linux tells it."""
        for replica in self.running:
            with suppress(OSError):
                starved = int(Path(f"/proc/{replica.pid}/schedstat").read_text().split()[1]) / 1e9
                seconds, replica.starved = starved - replica.starved, starved
                if seconds > _NOTICEABLE and replica.pid == self._recorder.holder:
                    self._recorder.history.outages.append(Span(time.time() - seconds, time.time()))

    def _leaders(self) -> list[Replica]:
        return [replica for replica in self.running if replica.pid == self._recorder.holder]

    async def _start(self) -> None:
        plane = self._plane
        proxy = await self._proxies.enter_async_context(fault_proxy(plane))
        kubeconfig = proxy.endpoint.write_kubeconfig(plane.home / f"kubeconfig-{len(self.all)}")
        command = [sys.executable, "-m", "gangsched", "run", *_FLAGS, f"--kubeconfig={kubeconfig}"]
        self.all.append(Replica(plane.processes.spawn("gangsched", command, plane.client_environment()), proxy))


def _suspends(exchange: Exchange) -> bool:
    return "/jobs/" in exchange.path and json.loads(exchange.body or "{}").get("spec", {}).get("suspend") is True
