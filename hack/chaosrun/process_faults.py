"""Faults that befall the leader or the API server. Each says whether it took effect."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import ExitStack
from random import Random

from hack.chaosrun.replicas import Replica
from hack.chaosrun.request_faults import CLAIMS, EVICTIONS, until_undone
from hack.chaosrun.stage import PATIENCE, Stage
from hack.chaosrun.waiting import until

_TIME_TO_FAIL_OVER = 40


async def kill_in_mid_bind(stage: Stage, dice: Random) -> bool:
    """Half of the time, the next leader cannot finish the attempt either, and must undo it."""
    leader = await _leader_with_standby(stage)
    gang = stage.workload.bait(dice, minimum=3)
    last = gang.binds_of_member(dice.randrange(gang.size))
    with ExitStack() as stack:
        held = stack.enter_context(leader.proxy.hold(last))
        with stage.outage(0):
            if not await until(lambda: held.hits and stage.recorder.placed(gang.name), PATIENCE):
                return False
        leader.process.kill()
        if dice.random() < 0.5:
            for standby in stage.replicas.running:
                stack.enter_context(standby.proxy.refuse(last, 403))
        await _until_replaced(stage, leader)
        await until_undone(stage, gang)
    return True


async def kill_in_mid_eviction(stage: Stage, dice: Random) -> bool:
    return await _kill_between(stage, EVICTIONS, dice.randint(1, 2), lambda: stage.workload.duel(dice))


async def kill_in_mid_allocation(stage: Stage, dice: Random) -> bool:
    return await _kill_between(stage, CLAIMS, dice.randint(1, 4), lambda: stage.workload.bait(dice, 5, claims=True))


async def _kill_between(stage: Stage, pattern: str, writes: int, provoke: Callable[[], object]) -> bool:
    """So many of these writes land, and the leader dies with the next in hand."""
    leader = await _leader_with_standby(stage)
    with stage.outage(0), leader.proxy.hold(pattern, after=writes) as held:
        provoke()
        if not await until(lambda: held.hits, PATIENCE):
            return False
        await asyncio.sleep(0.2)
        leader.process.kill()
        await asyncio.sleep(0.2)  # For the proxy to drop what it holds.
    return await _until_replaced(stage, leader)


async def terminate(stage: Stage, dice: Random) -> bool:
    leader = await _leader_with_standby(stage)
    with stage.outage(1):
        await _until_binding(stage, leader, dice)
        leader.process.popen.send_signal(signal.SIGTERM)
        return await _until_replaced(stage, leader)


async def freeze(stage: Stage, dice: Random) -> bool:
    """The leader wakes with writes in hand, after another has taken its Lease."""
    leader = await _leader_with_standby(stage)
    with stage.silence(1):
        with leader.proxy.refuse("/status$|/binding$", 429, after=1):
            await _until_binding(stage, leader, dice)
            leader.process.popen.send_signal(signal.SIGSTOP)
        replaced = await _until_replaced(stage, leader)
    await asyncio.sleep(1)
    leader.process.popen.send_signal(signal.SIGCONT)
    return replaced


async def pause(stage: Stage, dice: Random) -> bool:
    """A freeze that is longer than a gang's timeout, but too short to cost the Lease."""
    leader = await stage.replicas.leader()
    with stage.silence(3):
        binding = await _until_binding(stage, leader, dice)
        leader.process.popen.send_signal(signal.SIGSTOP)
        await asyncio.sleep(dice.uniform(3, 6))
        leader.process.popen.send_signal(signal.SIGCONT)
    return binding


async def cut_off_the_lease(stage: Stage, dice: Random) -> bool:
    """The leader sees all and could write all, but cannot renew."""
    leader = await _leader_with_standby(stage)
    with leader.proxy.hold("/leases") if dice.random() < 0.5 else leader.proxy.refuse("/leases", 500):
        replaced = await _until_replaced(stage, leader)
        stage.workload.bait(dice)
        await asyncio.sleep(2)
    return replaced


async def restart_api_server(stage: Stage, dice: Random) -> bool:
    leader = await stage.replicas.leader()
    with stage.outage(6):
        await _until_binding(stage, leader, dice)
        stage.plane.stop("kube-controller-manager")  # Its own back-off would hold Jobs up for a minute.
        await stage.plane.restart_api_server()
        stage.plane.start_controllers()
    return True


async def _leader_with_standby(stage: Stage) -> Replica:
    await stage.replicas.until_warm()
    return await stage.replicas.leader()


async def _until_binding(stage: Stage, leader: Replica, dice: Random) -> bool:
    with leader.proxy.delay(stage.workload.bait(dice, minimum=4).binds, 0) as seen:
        return await until(lambda: seen.hits, PATIENCE, step=0.002)


async def _until_replaced(stage: Stage, leader: Replica) -> bool:
    return await until(lambda: stage.recorder.holder not in (leader.pid, None), _TIME_TO_FAIL_OVER)
