"""Where a gang may go, and which goes first."""

import pytest

from gangsched.sandbox.nodes import GPU
from tests.cluster.builders import container, gang, node, nodes, pod, pod_group, priority_class, squatter
from tests.cluster.cluster import CAPACITY_REASONS


def on(name):
    return {"nodeSelector": {"kubernetes.io/hostname": name}}


async def test_case_11_quantities_are_exact(cluster, scheduler):
    # A resource, what a node has, the requests that fill it exactly, and the least that is then too much.
    cases = {
        "exa": ("memory", "1Ei", ["1E", str(2**60 - 10**18)], "1"),
        "exponent": ("cpu", "1e3", ["999999m", "1m"], "1m"),
        "fraction": ("memory", "1.5Gi", [str(3 * 2**29 - 1), "100m"], "100m"),
        "integer": ("cpu", "3", [2, 1], "1m"),
    }
    for name, (resource, room, filling, extra) in cases.items():
        pods = [pod(f"{name}-{i}", 0, group=name, resources={resource: q}, **on(name)) for i, q in enumerate(filling)]
        await cluster.create(node(name, resources={resource: room}), pod_group(name, len(pods)), pods)
        await cluster.until_bound(name, len(pods))
        await cluster.create(pod(f"{name}-extra", 0, resources={resource: extra}, **on(name)))
        await cluster.until_waiting(f"{name}-extra", "InsufficientCapacity")

    await cluster.create(
        pod("no-gpu", resources={GPU: 0}, **on("exa")),
        pod("exacores", "1E"),
        gang("overflow", 16, 0, resources={"memory": "1Ei"}),
    )
    await cluster.until_bound("no-gpu", 1)
    await cluster.until_waiting("exacores", "ExceedsCluster")
    await cluster.until_waiting("overflow", "ExceedsCluster")


async def test_init_containers_and_sidecars_are_charged(cluster, scheduler):
    setup = [container("side", 1, restartPolicy="Always"), container("setup", 3)]
    await cluster.create(node("a", 4), pod("heavy-start", 1, initContainers=setup))
    await cluster.until_bound("heavy-start", 1)
    await cluster.create(pod("small", "1m"))
    await cluster.until_waiting("small", "InsufficientCapacity")


async def test_selectors_taints_and_cordons_rule_out_nodes(cluster, scheduler):
    pool = {"pool": "training"}
    await cluster.create(
        node("open", labels=pool),
        node("unlabelled"),
        node("tainted", labels=pool, taints=[{"key": "repair", "effect": "NoSchedule"}]),
        node("cordoned", labels=pool, unschedulable=True),
        gang("train", 2, 4, nodeSelector=pool),
    )
    await cluster.until_waiting("train", CAPACITY_REASONS)
    await cluster.kubectl("uncordon", "cordoned")
    assert set((await cluster.until_bound("train", 2)).values()) == {"open", "cordoned"}


async def test_members_do_not_share_a_host_port(cluster, scheduler):
    listener = container(ports=[{"containerPort": 29500, "hostPort": 29500}])
    await cluster.create(node("a"), gang("train", 2, containers=[listener]))
    await cluster.until_waiting("train", CAPACITY_REASONS)
    await cluster.create(node("b"))
    assert set((await cluster.until_bound("train", 2)).values()) == {"a", "b"}


async def test_mixed_shapes_find_the_one_placement(cluster, scheduler):
    sizes = [3, 3, 2, 2, 2, 2]
    pods = [pod(f"mixed-{index}", cpu, group="mixed") for index, cpu in enumerate(sizes)]
    await cluster.create(nodes(2, 7), pod_group("mixed", len(sizes)), pods)
    placement = await cluster.until_bound("mixed", len(sizes))
    assert placement["mixed-0"] != placement["mixed-1"]


@pytest.mark.parametrize("where", ["group", "pods"])
async def test_priority_goes_first_then_age(cluster, scheduler, where):
    high = {"priorityClassName": "high"}
    await cluster.create(priority_class("high", 100), node("a", 4), squatter("full", "a"))
    for name, options in [("older", {}), ("newer", {}), ("urgent", {"spec": high} if where == "group" else high)]:
        await cluster.create(gang(name, 2, 2, **options))
        await cluster.until_waiting(name, "InsufficientCapacity")

    await cluster.finish("full")
    for name in ("urgent", "older", "newer"):
        await cluster.finish(*await cluster.until_bound(name, 2))


async def test_rival_gangs_never_split_the_room(cluster, scheduler):
    left, right = gang("left", 6), gang("right", 6)
    await cluster.create(nodes(2, 4), [part for pair in zip(left, right, strict=True) for part in pair])
    await scheduler.settle()
    assert sorted([len(await cluster.placement("left")), len(await cluster.placement("right"))]) == [0, 6]
