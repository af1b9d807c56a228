"""Dynamic Resource Allocation, with Kubernetes' own claim controller. The tests play the driver."""

import asyncio
import json

import pytest
import pytest_asyncio

from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import control_plane
from tests.cluster.account import Account
from tests.cluster.builders import container, gang, manifest, node, nodes, pod, priority_class
from tests.cluster.cluster import CAPACITY_REASONS, is_live
from tests.cluster.devices import (
    ALPHA,
    API,
    CLAIM,
    DRIVER,
    FINALIZER,
    KUBERNETES,
    ask,
    cel,
    checking_claims,
    claim,
    claim_names,
    claim_template,
    consumers,
    device_class,
    gpus,
    opaque,
    own,
    pool,
    results,
    using,
)
from tests.cluster.waiting import eventually

EXTENDED = "example.com/gpu"
ADMIN_ACCESS = "resource.kubernetes.io/admin-access"
CLAIM_WRITE = r"^(PATCH|PUT|POST|DELETE) .*/resourceclaims"


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def plane():
    async with control_plane(KUBERNETES, features=ALPHA) as running:
        yield running


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def chart_account(plane):
    return await Account.create(plane)


@pytest.fixture(autouse=True)
async def no_device_is_given_twice(cluster):
    async with Api(cluster.plane.endpoint) as api, checking_claims(api):
        yield
    # The wipe finds neither the claims that others made, nor their devices before the controller has freed them.
    path = await cluster.path(CLAIM)
    cluster.wipe_also(*(f"{path}/{name}" for name in await all_claims(cluster)))


async def all_claims(cluster):
    return {body["metadata"]["name"]: body for body in await cluster.api.items(await cluster.path(CLAIM))}


async def claim_of(cluster, name):
    async def check():
        names = claim_names(await cluster.get("Pod", name))
        assert names
        return await cluster.get(CLAIM, names[0])

    return await eventually(check)


async def until_consumers(cluster, name, *pods):
    async def check():
        body = await cluster.get(CLAIM, name)
        assert consumers(body) == sorted(pods)
        return body

    return await eventually(check)


async def until_only_bound_pods_hold_devices(cluster):
    """Every claim is reserved for exactly its bound pods, which run where its devices are, or else is free."""

    async def check():
        pods = await cluster.api.items(await cluster.path("Pod"))
        bound, claims = (
            [each for each in pods if is_live(each) and "nodeName" in each["spec"]],
            await all_claims(cluster),
        )
        assert {name for each in filter(is_live, pods) for name in claim_names(each)} <= claims.keys()
        for name, body in claims.items():
            users = [each for each in bound if name in claim_names(each)]
            assert consumers(body) == sorted(each["metadata"]["name"] for each in users), name
            assert bool(results(body)) == bool(users), name
            local = {each["pool"] for each in results(body) if each["pool"].startswith("node-")}
            assert all(local <= {each["spec"]["nodeName"]} for each in users), name

    await eventually(check)


async def create_as_python_does(cluster, body):
    """With spaces in the opaque parameters, which the API server stores."""
    path = await cluster.path(f"{API}/{body['kind']}")
    headers = {"Content-Type": "application/json"}
    await cluster.api.http.post(path, data=json.dumps(body), headers=headers, raise_for_status=True)
    cluster.wipe_also(f"{path}/{body['metadata']['name']}")


async def report(cluster, name, condition):
    """Say as the driver that a condition of the claim's first device is true."""
    said = {"type": condition, "status": "True", "reason": "Test", "message": ""}
    device = {field: results(await cluster.get(CLAIM, name))[0][field] for field in ("driver", "pool", "device")}
    conditions = [said | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
    await cluster.patch(CLAIM, f"{name}/status", {"status": {"devices": [device | {"conditions": conditions}]}})


def cause_of(scheduler, event):
    assert scheduler.logged(event)
    return scheduler.logged(event)[0]["cause"]


async def test_a_gang_gets_all_its_devices_or_none_and_may_preempt_for_them(cluster, scheduler):
    await cluster.create([*nodes(2), pool("node-0", gpus(4)), pool("node-1", gpus(4)), priority_class("high", 10)])
    await cluster.create(device_class(config=[opaque(by="class")]), device_class("absent", selectors=cel("false")))
    choices = [{"name": "best", "deviceClassName": "absent"}, {"name": "next", "deviceClassName": "gpu", "count": 2}]
    config = [opaque(by="claim"), *({"requests": [f"gpu/{name}"], **opaque(by=name)} for name in ("best", "next"))]
    await cluster.create(claim_template("two", {"name": "gpu", "firstAvailable": choices}, config=config))

    await cluster.create(gang("first", 3, **own("two")))
    placement = await cluster.until_bound("first", 3)
    allocation = (await claim_of(cluster, "first-0"))["status"]["allocation"]
    assert [each["request"] for each in allocation["devices"]["results"]] == ["gpu/next"] * 2
    assert allocation["devices"]["config"] == [
        {"source": "FromClass", "requests": ["gpu/next"], **opaque(by="class")},
        {"source": "FromClaim", **opaque(by="claim")},
        {"source": "FromClaim", "requests": ["gpu/next"], **opaque(by="next")},
    ]
    here = {"key": "metadata.name", "operator": "In", "values": [placement["first-0"]]}
    assert allocation["nodeSelector"] == {"nodeSelectorTerms": [{"matchFields": [here]}]}
    steps = [line.rpartition("/")[2] for line in scheduler.writes(f"{CLAIM_WRITE}|/binding$")]
    assert (len(steps), steps[-3:]) == (9, ["binding"] * 3)

    await cluster.create(gang("second", 2, **own("two")))
    await cluster.until_waiting("second", CAPACITY_REASONS)
    assert len(scheduler.writes(CLAIM_WRITE)) == 6

    await cluster.create(gang("urgent", 4, priorityClassName="high", **own("two")))
    await cluster.until_bound("urgent", 4)
    assert sorted(scheduler.evictions()) == ["first-0", "first-1", "first-2"]
    await until_only_bound_pods_hold_devices(cluster)


async def test_a_shared_claim_with_parameters_that_json_cannot_keep(cluster, scheduler):
    in_rack = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["b"]}]}]}
    await cluster.create([node("a", 8), node("b-0", 2, labels={"rack": "b"}), node("b-1", 2, labels={"rack": "b"})])
    await cluster.create(device_class(), pool("rack", gpus(1), nodeSelector=in_rack))
    await create_as_python_does(cluster, claim("link", config=[opaque(z="<", a="b")]))
    await cluster.create(gang("g", 3, **using("link")))
    assert set((await cluster.until_bound("g", 3)).values()) == {"b-0", "b-1"}
    link = await until_consumers(cluster, "link", "g-0", "g-1", "g-2")
    assert (link["metadata"]["finalizers"], link["status"]["allocation"]["nodeSelector"]) == ([FINALIZER], in_rack)
    assert len(scheduler.writes("^PUT .*/link$")) == 1

    # Another allocator leaves such bytes in the allocation too.
    await cluster.delete("Pod", "g-0", "g-1", "g-2", force=True)
    await cluster.delete("PodGroup", "g")
    await eventually(lambda: lacks_finalizer(cluster, "link"))
    holder = await cluster.create(pod("holder", 0, schedulerName="other", **using("link")))
    reference = {"resource": "pods", "name": "holder", "uid": holder["metadata"]["uid"]}
    path, headers = await cluster.path(CLAIM, "link"), {"Content-Type": "application/json"}
    await put_finalizer(cluster, path)
    theirs = await cluster.get(CLAIM, "link") | {"status": link["status"] | {"reservedFor": [reference]}}
    await cluster.api.http.put(f"{path}/status", data=json.dumps(theirs), headers=headers, raise_for_status=True)

    with scheduler.proxy.refuse("POST .*/joiner-0/binding", 403):
        await cluster.create(gang("joiner", 1, timeout=3, **using("link")))
        await eventually(lambda: len(scheduler.writes("^PUT .*/link/status$")) >= 2)
        await until_consumers(cluster, "link", "holder")
    await cluster.create(pod("late", **using("link")))
    await cluster.until_bound("late", 1)
    assert {"holder", "late"} <= set(consumers(await cluster.get(CLAIM, "link")))


async def lacks_finalizer(cluster, name):
    return "finalizers" not in (await cluster.get(CLAIM, name))["metadata"]


async def put_finalizer(cluster, path):
    body = await cluster.api.request("GET", path)
    body["metadata"]["finalizers"] = [FINALIZER]
    body["spec"]["devices"]["config"] = [opaque(z="<", a="b")]
    headers = {"Content-Type": "application/json"}
    await cluster.api.http.put(path, data=json.dumps(body), headers=headers, raise_for_status=True)


async def test_partitions_shares_taints_and_admin_access(cluster, scheduler):
    def kind(name):
        return {"attributes": {"kind": {"string": name}}}

    def only(name, **exactly):
        return ask(selectors=cel(f"device.attributes['{DRIVER}'].kind == '{name}'"), **exactly)

    def part(name, memory):
        counters = [{"counterSet": "gpu", "counters": {"memory": {"value": memory}}}]
        return {"name": name, "consumesCounters": counters, **kind(name.partition("-")[0])}

    policy = {"default": "10Gi", "validRange": {"min": "10Gi", "step": "10Gi"}}
    shareable = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": "50Gi", "requestPolicy": policy}}}
    counters = [{"name": "gpu", "counters": {"memory": {"value": "80Gi"}}}]
    taint = {"key": "example.com/hot", "effect": "NoSchedule"}
    rule = {"deviceSelector": {"pool": "node-3"}, "taint": taint}
    toleration = {"key": "example.com/hot", "operator": "Exists", "tolerationSeconds": 60}
    await cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": {ADMIN_ACCESS: "true"}}})
    await cluster.create(
        # Watches are in no order. A rule that comes before the first class is in the first list.
        manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", "rule", spec=rule),
        [*nodes(4, 8), device_class()],
        pool(
            "node-0", [part("whole", "80Gi"), part("half-0", "40Gi"), part("half-1", "40Gi")], sharedCounters=counters
        ),
        pool("node-1", gpus(1, **shareable, **kind("shared"))),
        pool("node-2", gpus(1, taints=[taint], **kind("hot"))),
        [claim_template(name, only(name)) for name in ("whole", "half", "hot", "ruled")],
        claim_template("share", only("shared", capacity={"requests": {"memory": "15Gi"}})),
        claim_template("tolerant", only("hot", tolerations=[toleration])),
        claim_template("admin", only("hot", tolerations=[toleration], adminAccess=True)),
        pool("node-3", gpus(1, **kind("ruled"))),
        [pod(name, **own(name)) for name in ("hot", "ruled")],
    )
    for name in ("hot", "ruled"):
        await cluster.until_waiting(name, CAPACITY_REASONS)
    await cluster.delete("resource.k8s.io/v1alpha3/DeviceTaintRule", "rule")
    await cluster.until_bound("ruled", 1)
    starting = {"half": 1, "share": 2, "tolerant": 1, "admin": 1}
    for name, size in starting.items():
        await cluster.create(gang(name, size, **own(name)))
    for name, size in starting.items():
        await cluster.until_bound(name, size)

    shares = [results(await claim_of(cluster, name))[0] for name in ("share-0", "share-1")]
    assert [each["consumedCapacity"] for each in shares] == [{"memory": "20Gi"}] * 2
    assert shares[0]["shareID"] != shares[1]["shareID"]
    assert results(await claim_of(cluster, "tolerant-0"))[0]["tolerations"] == [toleration]
    assert results(await claim_of(cluster, "admin-0"))[0]["adminAccess"]

    await cluster.create(pod("whole", **own("whole")), pod("third", **own("share")))
    for name in ("whole", "third"):
        await cluster.until_waiting(name, CAPACITY_REASONS)
    await cluster.finish("half-0", "share-0")
    for name in ("whole", "third"):
        await cluster.until_bound(name, 1)
    await until_only_bound_pods_hold_devices(cluster)


async def test_no_member_binds_before_every_binding_condition_holds(cluster, scheduler):
    attached = gpus(4, bindingConditions=["Attached"], bindingFailureConditions=["Broken"])
    await cluster.create([*nodes(1), device_class(), pool("node-0", attached)], claim_template("one"))
    await cluster.create(gang("good", 2, **own("one")), gang("bad", 2, **own("one")))
    names = {}
    for member in ("good-0", "good-1", "bad-0", "bad-1"):
        names[member] = (await claim_of(cluster, member))["metadata"]["name"]
        body = await until_consumers(cluster, names[member], member)
    assert results(body)[0]["bindingFailureConditions"] == ["Broken"]
    assert "allocationTimestamp" in body["status"]["allocation"]

    await report(cluster, names["good-0"], "Attached")
    await report(cluster, names["bad-0"], "Attached")
    await cluster.until_waiting("good", "WaitingForDevices")
    await report(cluster, names["bad-1"], "Broken")
    for member in ("bad-0", "bad-1"):
        assert not (await until_consumers(cluster, names[member])).get("status")
    assert scheduler.binds() == []

    await report(cluster, names["good-1"], "Attached")
    await cluster.until_bound("good", 2)
    assert sorted(scheduler.binds()) == ["good-0", "good-1"]


async def test_plain_requests_are_met_by_devices_where_no_plugin_advertises_them(cluster, scheduler):
    def needing(name, count, **fields):
        return container(name, resources={EXTENDED: str(count)}, **fields)

    await cluster.create([*nodes(1, 8), device_class(extendedResourceName=EXTENDED), pool("node-0", gpus(8))])
    starters = [needing("sidecar", 1, restartPolicy="Always"), needing("fetch", 2)]
    await cluster.create(gang("g", 2, initContainers=starters, containers=[needing("a", 1), needing("b", 2)]))
    await cluster.until_bound("g", 2)

    member, made = await cluster.get("Pod", "g-0"), await claim_of(cluster, "g-0")
    assert made["metadata"]["annotations"] == {"resource.kubernetes.io/extended-resource-claim": "true"}
    assert made["metadata"]["ownerReferences"][0]["uid"] == member["metadata"]["uid"]
    given = {
        each["containerName"]: {
            result["device"] for result in results(made) if result["request"] == each["requestName"]
        }
        for each in member["status"]["extendedResourceClaimStatus"]["requestMappings"]
    }
    assert {name: len(devices) for name, devices in given.items()} == {"sidecar": 1, "fetch": 2, "a": 1, "b": 2}
    assert (given["fetch"], len(set().union(*given.values()))) == (given["b"], 4)

    await cluster.create(pod("next", resources={EXTENDED: "4"}))
    await cluster.until_waiting("next", CAPACITY_REASONS)
    await cluster.finish("g-0")
    await cluster.delete("Pod", "g-0")  # The claim controller of 1.34 does not free such a claim when its pod ends.
    await cluster.until_bound("next", 1)

    # Without its feature gate, the server drops the field that tells the kubelet of the claim.
    scheduler.proxy.rewrite_reply = lambda body: body.replace(b"extendedResourceClaimStatus", b"unknown")
    await cluster.delete("Pod", "next")
    await cluster.create(pod("dropped", resources={EXTENDED: "1"}))
    assert "enable DRAExtendedResource" in await eventually(lambda: cause_of(scheduler, "claims not allocated"))
    assert "dropped" not in scheduler.binds()


async def test_conflicts_and_lost_replies_cost_no_allocation(cluster, scheduler):
    proxy = scheduler.proxy
    await cluster.create([*nodes(1, 8), device_class(extendedResourceName=EXTENDED), pool("node-0", gpus(4))])
    await cluster.create([claim(name) for name in ("edited", "lost", "failing")])
    held = proxy.hold("PATCH .*/resourceclaims/edited/status")
    faults = [
        held,
        proxy.lose_reply("PATCH .*/resourceclaims/lost$"),
        proxy.lose_reply("PATCH .*/resourceclaims/lost/status"),
        proxy.refuse("PATCH .*/resourceclaims/failing/status", 500, times=2),
        proxy.lose_reply("POST .*/resourceclaims$"),
    ]
    await cluster.create([pod(name, **using(name)) for name in ("edited", "lost", "failing")])
    await cluster.create(pod("plain", resources={EXTENDED: "1"}))
    await eventually(lambda: held.hits > 0)
    await cluster.patch(CLAIM, "edited", {"metadata": {"labels": {"edited": "yes"}}})
    held.lift()
    for name in ("edited", "lost", "failing", "plain"):
        await cluster.until_bound(name, 1)
    assert all(fault.hits for fault in faults)
    assert scheduler.logged("claims not allocated") == []
    await until_only_bound_pods_hold_devices(cluster)


# The requests at which a pod can be stopped. Those that start with x- are for a claim for extended resources.
STEPS = {
    "finalizer": "PATCH .*/resourceclaims/{}-[^/]*$",
    "status": "PATCH .*/resourceclaims/{}-[^/]*/status$",
    "bind": "POST .*/pods/{}/binding$",
    "x-create": "GET .*/pods/{}$",
    "x-pod": "PATCH .*/pods/{}/status$",
    "x-status": "PATCH .*/resourceclaims/{}-[^/]*/status$",
    "x-bind": "POST .*/pods/{}/binding$",
    "x-delete": "DELETE .*/resourceclaims/{}-",
    "x-finalizer": "PATCH .*/resourceclaims/{}-[^/]*$",
}


async def two_nodes_with_devices(cluster, each):
    pools = [pool(name, gpus(each)) for name in ("node-0", "node-1")]
    await cluster.create([*nodes(2, 64), device_class(extendedResourceName=EXTENDED), *pools], claim_template("one"))


def pair(name, step, on, **options):
    devices = {"resources": {EXTENDED: "1"}} if step.startswith("x-") else own("one")
    return gang(name, 2, nodeSelector={"kubernetes.io/hostname": on}, **devices, **options)


async def crash_and_lose_node_1(cluster, scheduler, faults):
    await scheduler.crash()
    for fault in faults:
        fault.lift()
    await cluster.patch("Node", "node-1", {"spec": {"unschedulable": True}})
    await scheduler.start()


async def test_kill_9_at_each_step_of_an_allocation(cluster, scheduler):
    """Each gang's first member gets past the step, and its second does not. Those on node-1 can then never start."""
    steps = ["finalizer", "status", "x-create", "x-pod", "x-status"]
    going_on = {f"{step}-on": (step, "node-0") for step in (*steps, "bind", "x-bind")}
    given_up = {f"{step}-off": (step, "node-1") for step in steps}
    gangs = going_on | given_up
    await two_nodes_with_devices(cluster, 2 * len(going_on))
    faults = [scheduler.proxy.hold(STEPS[step].format(f"{name}-1")) for name, (step, _) in gangs.items()]
    await asyncio.gather(*(cluster.create(pair(name, *where)) for name, where in gangs.items()))
    await eventually(lambda: all(fault.hits for fault in faults))
    for name in gangs:
        await until_consumers(cluster, (await claim_of(cluster, f"{name}-0"))["metadata"]["name"], f"{name}-0")

    await crash_and_lose_node_1(cluster, scheduler, faults)
    for name in going_on:
        await cluster.until_bound(name, 2)
    await until_only_bound_pods_hold_devices(cluster)
    for name in given_up:
        assert await cluster.placement(name) == {}


async def test_a_rollback_frees_every_device_even_with_kill_9_at_each_step_of_it(cluster, scheduler):
    """No gang's second member can be bound, so its claim is released and the first member evicted."""
    passed_while_allocating = {"status": 1, "x-pod": 1, "x-delete": 0, "x-finalizer": 0}
    names = ["whole", "x-whole", *passed_while_allocating]
    await two_nodes_with_devices(cluster, 2 * len(names))
    refusal = scheduler.proxy.refuse("POST .*-1/binding$", 403)
    faults = [
        scheduler.proxy.hold(STEPS[step].format(f"{step}-1"), after=passed)
        for step, passed in passed_while_allocating.items()
    ]
    await asyncio.gather(*(cluster.create(pair(name, name, "node-1", timeout=3)) for name in names))
    await eventually(lambda: all(fault.hits for fault in faults) and len(scheduler.logged("claims released")) >= 2)

    await crash_and_lose_node_1(cluster, scheduler, [*faults, refusal])
    for name in names:
        await cluster.until_bound(name, 0)
    await until_only_bound_pods_hold_devices(cluster)


async def test_a_release_spares_a_pod_that_is_bound_before_the_watch_says_so(cluster, scheduler):
    await cluster.create([*nodes(1), device_class(), pool("node-0", gpus(1))], claim("c"))
    with scheduler.proxy.refuse("POST .*/binding", 403), scheduler.proxy.hold("GET .*/resourceclaims/c$") as read:
        await cluster.create(gang("g", 1, timeout=3, **using("c")))
        await eventually(lambda: read.hits > 0)
        lag = scheduler.proxy.hold("WATCH /api/v1/pods")
        binding = manifest("v1", "Binding", "g-0", target={"kind": "Node", "name": "node-0"})
        await cluster.api.request("POST", await cluster.path("Pod", "g-0/binding"), binding)
    with lag:
        assert await eventually(lambda: cause_of(scheduler, "claims not released")) == "c: pod g-0 is bound"
    assert consumers(await cluster.get(CLAIM, "c")) == ["g-0"]
