"""Work that a scheduler is killed in the middle of, and what its successor must make of it."""

from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.builders import gang, job, node, pod_group, priority_class, queue
from tests.cluster.cluster import condition
from tests.cluster.scheduler import BIND
from tests.cluster.victims import HIGH, SUSPENDED_MARK, assert_unharmed
from tests.cluster.waiting import eventually

RESERVE_AT_ONCE = "--reserve-after=0s"
_AGES = ("big", "small", "victim")


def on(pool):
    return {"nodeSelector": {"pool": pool}}


async def interrupt(cluster, scheduler):
    """Leaves a reservation, a suspended Job whose pods terminate, a half-bound gang and a queue at its limit."""
    pools = {"a-0": "a", "a-1": "a", "b-0": "b", "c-0": "c", "d-0": "d"}
    await cluster.create([node(name, labels={"pool": pool}) for name, pool in pools.items()])
    await cluster.create(priority_class("polite", 100, preemptionPolicy="Never"))
    await cluster.create(priority_class("high", 100), queue("lab", limit={"cpu": "4"}))
    slow = {"annotations": {SHUTDOWN_SECONDS: "600"}, "terminationGracePeriodSeconds": 600}
    await cluster.create(pod_group("victim", 2), job("victim", 2, 2, spec={"backoffLimit": 0}, **slow, **on("b")))
    await cluster.create(gang("first", 1, 4, spec={"queue": "lab", "expectedRuntimeSeconds": 3600}, **on("a")))
    await cluster.until_status("first", running=1)
    await cluster.until_status("victim", running=2)

    await cluster.create(gang("big", 2, 4, **on("a")))
    await cluster.until_condition("big", "Reserved")
    await cluster.create(gang("small", 1, 4, spec={"expectedRuntimeSeconds": 7200}, **on("a")))
    await cluster.until_status("small", reason="BehindReservation")
    await cluster.create(gang("capped", 1, spec={"queue": "lab"}, **on("d")))
    await cluster.until_status("capped", reason="QuotaExceeded")

    await cluster.create(gang("urgent", 1, 4, **HIGH, **on("b")))
    await cluster.until_status("urgent", reason="Preempting")
    await cluster.until_condition("victim", "Preempted")
    await cluster.until_bound("victim", 0)

    with scheduler.proxy.hold(BIND, after=2):
        await cluster.create(gang("half", 4, timeout=600, **on("c")))
        await cluster.until_bound("half", 2)
        await scheduler.crash()
    # It would fit beside the two that are bound, and is more urgent. But an unfinished attempt goes first.
    await cluster.create(gang("rival", 1, 2, priorityClassName="polite", **on("c")))


async def take_over(cluster, scheduler, *flags):
    left = {name: (await cluster.get("PodGroup", name))["status"] for name in _AGES}
    suspended, half = await cluster.get("Job", "victim"), await cluster.placement("half")
    assert suspended["spec"]["suspend"]
    assert SUSPENDED_MARK in suspended["metadata"]["annotations"]
    assert condition({"status": left["big"]}, "Reserved")["status"] == "True"
    assert len(half) == 2
    await scheduler.start(RESERVE_AT_ONCE, *flags)

    assert half.items() < (await cluster.until_bound("half", 4, seconds=60)).items()
    await cluster.until_waiting("rival", "InsufficientCapacity")
    await scheduler.settle(1)
    assert sorted(scheduler.binds()) == sorted({f"half-{index}" for index in range(4)} - half.keys())
    assert (await cluster.until_condition("big", "Reserved"))["reason"] == "Starving"
    assert "estimatedStartTime" in await cluster.until_status("big", queuedSince=left["big"]["queuedSince"])
    await cluster.until_status("small", reason="BehindReservation", queuedSince=left["small"]["queuedSince"])
    await cluster.until_status("capped", reason="QuotaExceeded")
    await cluster.until_status("urgent", reason="Preempting")

    await cluster.finish("first-0")
    await cluster.until_bound("big", 2)
    await cluster.until_bound("capped", 1)

    for pod in await cluster.pods("victim"):
        await cluster.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {SHUTDOWN_SECONDS: "0"}}})
    await cluster.until_bound("urgent", 1)
    await cluster.until_waiting("victim", ("InsufficientCapacity", "BehindReservation"))
    await cluster.until_status("victim", queuedSince=left["victim"]["queuedSince"])
    await cluster.finish("urgent-0")
    await cluster.finish(*await cluster.until_bound("victim", 2))

    async def has_completed():
        assert condition(await cluster.get("Job", "victim"), "Complete")

    await eventually(has_completed)
    await assert_unharmed(cluster, "victim")
    assert scheduler.evictions() == []
