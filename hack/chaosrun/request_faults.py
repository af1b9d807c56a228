"""Faults between the leader and the API server. Each says whether it took effect."""

import asyncio
import time
from contextlib import ExitStack
from random import Random

from gangsched.sandbox.proxy import Exchange, FaultProxy
from hack.chaosrun.checker.attempts import SLACK
from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.gangs import TIMEOUT, Gang
from hack.chaosrun.stage import PATIENCE, Stage
from hack.chaosrun.waiting import until

_BINDS = "^POST .*/binding$"
_REQUESTS = (_BINDS, _BINDS, "^(POST|PATCH) (?!.*/leases)", "^(GET|POST) .*/(pods|podgroups)/")
_VITAL = ("pods", "pods", "nodes", "podgroups")
_WATCHED = (*_VITAL, *_VITAL, "jobs", "jobs", "gangqueues", "gangbookings", "resourceclaims", "persistentvolumeclaims")
EVICTIONS = "^(POST .*/eviction$|PATCH .*/(jobs|configmaps)/|PATCH .*/pods/[^/]+$)"
CLAIMS = "^(PUT|PATCH) .*/(resourceclaims|persistentvolumeclaims)/"
_LONG_SILENCE = 6
"""Longer than any watch of the vital kinds is asked to last."""
_WATCH_RECOVERY = 3
"""A pause before the next watch, and the second for which that one must last."""


async def dropped_watch(stage: Stage, dice: Random) -> bool:
    proxy, pattern = (await stage.replicas.leader()).proxy, _watch_of(dice.choice(_WATCHED))
    with stage.outage(_WATCH_RECOVERY):
        return await until(lambda: proxy.cut(pattern, abruptly=True), PATIENCE)


async def silent_watch(stage: Stage, dice: Random) -> bool:
    proxy, pattern = (await stage.replicas.leader()).proxy, _watch_of(dice.choice(_VITAL))
    with stage.silence(_WATCH_RECOVERY):
        if not await until(lambda: proxy.watching(pattern), PATIENCE):
            return False
        proxy.silence(pattern).lift()
        # It lasts until the scheduler gives the connection up, unless another fault breaks that first.
        if await _until_seen(proxy, pattern, _LONG_SILENCE):
            return False
        await _until_seen(proxy, pattern, 2 * _LONG_SILENCE)
    return True


async def expired_watch(stage: Stage, dice: Random) -> bool:
    proxy, kind = (await stage.replicas.leader()).proxy, dice.choice(_WATCHED)
    with stage.outage(_WATCH_RECOVERY):
        # What happens in this gap can be learnt only from the new list.
        with stage.silence(0), proxy.silence(_watch_of(kind)):
            await asyncio.sleep(dice.uniform(0, 1))
        proxy.expire(_watch_of(kind))
        return await _until_seen(proxy, f"^GET .*/{kind}$", PATIENCE)


async def throttling(stage: Stage, dice: Random) -> bool:
    return await _refuse(stage, dice, 429)


async def server_error(stage: Stage, dice: Random) -> bool:
    return await _refuse(stage, dice, 500)


async def lost_reply(stage: Stage, dice: Random) -> bool:
    proxy = (await stage.replicas.leader()).proxy
    # More than one, since another fault may refuse the first.
    with proxy.lose_reply(_BINDS, times=3) as fault:
        stage.workload.bait(dice)
        return await until(lambda: any(map(_was_done, fault.struck)), PATIENCE)


async def refused_bind(stage: Stage, dice: Random) -> bool:
    """A refusal that passes before the timeout."""
    proxy = (await stage.replicas.leader()).proxy
    with proxy.refuse(_BINDS, 403, times=1) as fault:
        stage.workload.bait(dice)
        return await until(lambda: fault.hits, PATIENCE)


async def refused_eviction(stage: Stage, dice: Random) -> bool:
    """It strikes the record, a suspension, a resumption, an eviction or a Job's finalizer."""
    proxy, status = (await stage.replicas.leader()).proxy, dice.choice((403, 429, 500, 500))
    # Only a suspension has a harmless way round a 403. Without the other rights, evictions are said to cost more.
    pattern = "^PATCH .*/jobs/" if status == 403 else EVICTIONS
    with stage.outage(1), proxy.refuse(pattern, status, after=dice.randrange(2) * (status != 403), times=2) as fault:
        stage.workload.duel(dice, is_job=True if status == 403 else None)
        return await until(lambda: fault.hits, PATIENCE)


async def lost_eviction_reply(stage: Stage, dice: Random) -> bool:
    with (await stage.replicas.leader()).proxy.lose_reply(EVICTIONS, after=dice.randrange(2), times=3) as fault:
        stage.workload.duel(dice)
        return await until(lambda: any(map(_was_done, fault.struck)), PATIENCE)


async def refused_claim(stage: Stage, dice: Random) -> bool:
    proxy, status = (await stage.replicas.leader()).proxy, dice.choice((403, 409, 429, 500))
    with stage.outage(1), proxy.refuse(CLAIMS, status, after=dice.randrange(2), times=2) as fault:
        stage.workload.bait(dice, claims=True)
        return await until(lambda: fault.hits, PATIENCE)


async def lost_claim_reply(stage: Stage, dice: Random) -> bool:
    with (await stage.replicas.leader()).proxy.lose_reply(CLAIMS, after=dice.randrange(2), times=2) as fault:
        stage.workload.bait(dice, claims=True)
        return await until(lambda: any(map(_was_done, fault.struck)), PATIENCE)


async def forbidden_member(stage: Stage, dice: Random) -> bool:
    """A refusal that lasts, as by an admission policy, so that the attempt must be undone."""
    await stage.replicas.leader()
    gang = stage.workload.bait(dice, minimum=3)
    with ExitStack() as stack:
        pattern = gang.binds_of_member(dice.randrange(gang.size))
        faults = [stack.enter_context(each.proxy.refuse(pattern, 403)) for each in stage.replicas.running]
        if not await until(lambda: any(fault.hits for fault in faults) and stage.recorder.placed(gang.name), PATIENCE):
            return False
        await until_undone(stage, gang)
    return True


async def until_undone(stage: Stage, gang: Gang) -> None:
    """Or until it is so late that the checker will object."""
    since = time.time()

    def over() -> bool:
        overdue = Clock(stage.recorder.history).longest_under_one_leader(since, time.time()) > TIMEOUT + SLACK + 2
        return overdue or not stage.recorder.placed(gang.name)

    await until(over, 30, step=0.25)


async def _refuse(stage: Stage, dice: Random, status: int) -> bool:
    proxy, of_a_watch = (await stage.replicas.leader()).proxy, dice.random() < 0.25
    pattern = _watch_of(dice.choice(_WATCHED)) if of_a_watch else dice.choice(_REQUESTS)
    with stage.outage(_WATCH_RECOVERY if of_a_watch else 1), proxy.refuse(pattern, status) as fault:
        if not of_a_watch:
            stage.workload.bait(dice)
        await until(lambda: fault.hits, PATIENCE)
        await asyncio.sleep(dice.uniform(0, 1))
    return fault.hits > 0


def _was_done(exchange: Exchange) -> bool:
    return exchange.is_write and exchange.status in (200, 201)


def _watch_of(kind: str) -> str:
    return f"^WATCH .*/{kind}$"


async def _until_seen(proxy: FaultProxy, pattern: str, seconds: float) -> bool:
    before = len(proxy.seen(pattern))
    return await until(lambda: len(proxy.seen(pattern)) > before, seconds, step=0.2)
