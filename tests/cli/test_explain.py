"""For every reason, `explain` agrees with the live scheduler, and doing what it suggests starts the gang."""

import pytest

from gangsched.model.reasons import Reason
from tests.cluster import builders as b
from tests.cluster.commands import ask
from tests.cluster.storage import stateful, storage_class
from tests.cluster.waiting import eventually

FLAGS = ("--reserve-after=1s",)


class Scene:
    """The gang `name`, with a pool of nodes to itself."""

    def __init__(self, cluster, scheduler, name):
        self.cluster, self.scheduler, self.name = cluster, scheduler, name
        self.pool = {"nodeSelector": {"pool": name}}

    def nodes(self, count, cpu=4, first=0):
        return [b.node(f"{self.name}-{n}", cpu, labels={"pool": self.name}) for n in range(first, first + count)]

    def gang(self, size, cpu=4, suffix="", **options):
        return b.gang(self.name + suffix, size, cpu, **self.pool, **options)

    async def running(self, size, **options):
        await self.cluster.create(self.gang(size, suffix="-resident", **options))
        await self.cluster.until_bound(f"{self.name}-resident", size)


async def insufficient_capacity(s):
    await s.cluster.create(s.nodes(3))
    await s.running(2)
    await s.cluster.create(s.gang(3))
    return "LowerMinMember"


async def exceeds_cluster(s):
    await s.cluster.create(s.nodes(1), s.gang(3))
    return "AddNodes"


async def no_placement_found(s):
    # No node holds a 6 and a 5, which counting does not show, and no two nodes are alike.
    nodes = [each for n in range(20) for each in s.nodes(1, f"{10_000 + 10 * n}m", first=n)]
    pods = [*b.members(s.name, 20, 6, **s.pool), *b.members(s.name, 10, 5, first=20, **s.pool)]
    await s.cluster.create(nodes, pods, b.pod_group(s.name, 30))
    return "AddNodes"


async def behind_reservation(s):
    await s.cluster.create(s.nodes(2))
    await s.running(1, spec={"expectedRuntimeSeconds": 3000})
    await s.cluster.create(s.gang(2, suffix="-large"))
    await s.cluster.until_condition(f"{s.name}-large", "Reserved")
    await s.cluster.create(s.gang(1))
    return "DeclareRuntime"


async def pod_group_not_found(s):
    await s.cluster.create(s.nodes(2), s.gang(2)[1:])
    return "CreatePodGroup"


async def waiting_for_members(s):
    await s.cluster.create(s.nodes(3), s.gang(1, min_member=3))
    return "AddMembers"


async def wrong_scheduler(s):
    stray = b.pod("stray", 4, group=s.name, labels={b.TAG: "stray"}, schedulerName="other", **s.pool)
    await s.cluster.create(s.nodes(2), s.gang(1, min_member=2), stray)
    return "SetSchedulerName"


async def queue_unavailable(s):
    await s.cluster.create(s.nodes(1), s.gang(1, spec={"queue": "absent"}))
    return "CreateQueue"


async def quota_exceeded(s):
    await s.cluster.create(s.nodes(3), b.queue("small", limit={"cpu": "8"}))
    await s.running(1, spec={"queue": "small"})
    await s.cluster.create(s.gang(2, spec={"queue": "small"}))
    return "RaiseLimit"


async def preempting(s):
    await s.cluster.create(s.nodes(1), b.priority_class("urgent", 100))
    await s.running(1, finalizers=["example.com/slow"], terminationGracePeriodSeconds=600)
    s.scheduler.proxy.hold(f"POST .*/{s.name}-resident-0/eviction")
    await s.cluster.create(s.gang(1, spec={"priorityClassName": "urgent"}))


async def waiting_for_volumes(s):
    claims, (group, pod) = stateful(s.name, 1)
    await s.cluster.create(s.nodes(1), storage_class(), claims, group, pod | {"spec": pod["spec"] | s.pool})


async def bind_failed(s):
    s.scheduler.proxy.refuse(f"POST .*/{s.name}-0/binding", 403)
    await s.cluster.create(s.nodes(1), s.gang(1))


async def unsupported(s):
    constraint = {"networkTopology": {"mode": "hard"}}
    await s.cluster.create(b.foreign_crd(b.VOLCANO), s.nodes(1), s.gang(1, dialect=b.VOLCANO, spec=constraint))


async def invalid_spec(s):
    await s.cluster.create(s.nodes(1), s.gang(1, spec={"priorityClassName": "absent"}))


async def suspended(s):
    await s.cluster.create(s.nodes(2), b.pod_group(s.name, 2), b.job(s.name, 2, 4, spec={"suspend": True}, **s.pool))
    return "Resume"


async def held(s):
    await s.cluster.create(s.nodes(2), b.pod_group(s.name, 2, hold=True), b.members(s.name, 2, 4, **s.pool))
    return "Release"


async def follow(s, change):
    cluster, name = s.cluster, s.name
    match change["kind"]:
        case "AddNodes":
            for at, new in enumerate(change["nodes"], 1):
                cpu = (await cluster.get("Node", new["like"]))["status"]["allocatable"]["cpu"]
                await cluster.create(s.nodes(new["count"], cpu, first=100 * at))
        case "LowerMinMember":
            await cluster.patch("PodGroup", name, {"spec": {"minMember": change["minMember"]}})
        case "DeclareRuntime":
            await cluster.patch("PodGroup", name, {"spec": {"expectedRuntimeSeconds": change["runtimeSeconds"]}})
        case "CreatePodGroup":
            await cluster.create(b.pod_group(name, change["minMember"]))
        case "AddMembers":
            await cluster.create(b.members(name, change["members"][""], 4, first=100, **s.pool))
        case "SetSchedulerName":
            await cluster.delete("Pod", *change["names"], force=True)
            await cluster.create([b.pod(each, 4, group=name, **s.pool) for each in change["names"]])
        case "Resume":
            await cluster.patch(*change["names"][0].split("/"), {"spec": {"suspend": False}})
        case "Release":
            await cluster.patch("PodGroup", name, {"spec": {"hold": False}})
        case "CreateQueue":
            await cluster.create(b.queue(*change["names"]))
        case "RaiseLimit":
            for queue, limit in change["limits"].items():
                await cluster.patch("GangQueue", queue, {"spec": {"limit": limit}})


async def check(s, reason):
    kind = await globals()[reason.name.lower()](s)
    has_pods = reason is not Reason.SUSPENDED

    async def agree():
        explanation = await ask(s.cluster, "explain", f"{s.name}-0" if has_pods else f"job/{s.name}", *FLAGS)
        assert (explanation["gang"]["reason"], explanation["notes"]) == (reason, [])
        if status := (await s.cluster.get("PodGroup", s.name)).get("status"):
            assert status["reason"] == reason
            # The others name a deadline, which a scheduler that has just started would set anew.
            assert (
                explanation["gang"]["message"] == status["message"] or not kind or reason is Reason.BEHIND_RESERVATION
            )
        return explanation

    # A foreign or missing PodGroup has no status, and members do not say which kind of room they wait for.
    if has_pods:
        await s.cluster.until_waiting(s.name, "InsufficientCapacity" if reason is Reason.BEHIND_RESERVATION else reason)
    explanation = await eventually(agree)
    if kind:
        (change,) = next(each["changes"] for each in explanation["suggestions"] if each["changes"][0]["kind"] == kind)
        await follow(s, change)
        await s.cluster.until_condition(s.name, "Scheduled")


# These two need a DRA driver or an autoscaler, and have tests of their own in tests/operator.
REASONS = [each for each in Reason if each not in (Reason.WAITING_FOR_DEVICES, Reason.PROVISIONING)]


@pytest.mark.parametrize("reasons", [REASONS[:4], REASONS[4:]], ids=["room", "others"])
async def test_explain_agrees_with_the_scheduler_and_its_suggestion_works(cluster, stopped_scheduler, reasons):
    await stopped_scheduler.start(*FLAGS)
    for reason in reasons:  # One scheduler serves several, since its start takes longer than they do.
        await check(Scene(cluster, stopped_scheduler, reason.lower()), reason)
