"""Roles, and elastic gangs."""

from tests.cluster.builders import VOLCANO, gang, members, node, pod, pod_group, squatter
from tests.cluster.workloads import volcano_crd

ROLES = [{"name": "launcher", "minMember": 1}, {"name": "worker", "minMember": 2}]


def role(name):
    return {"gangsched.io/role": name}


async def test_a_role_with_no_pods_is_named(cluster, scheduler):
    await cluster.create(node("a"), pod_group("mpi", 3, roles=ROLES), members("mpi", 4, labels=role("worker")))
    await cluster.until_waiting("mpi", "WaitingForMembers")
    await cluster.until_status("mpi", message="has 0 of 1 members labelled gangsched.io/role=launcher")

    await cluster.create(pod("the-launcher", group="mpi", labels=role("launcher")))

    assert (await cluster.until_bound("mpi", 4)).keys() == {"the-launcher", "mpi-0", "mpi-1", "mpi-2"}


async def test_workers_do_not_make_up_for_a_launcher_that_has_no_room(cluster, scheduler):
    launcher = pod("the-launcher", 6, group="mpi", labels=role("launcher"))
    await cluster.create(node("a"), launcher, members("mpi", 4, labels=role("worker")))
    await cluster.create(pod_group("mpi", 3, roles=ROLES))
    await cluster.until_waiting("mpi", "ExceedsCluster")
    assert "for the role launcher" in (await cluster.until_status("mpi", reason="ExceedsCluster"))["message"]

    await cluster.create(node("large", 6))

    assert (await cluster.until_bound("mpi", 5))["the-launcher"] == "large"


async def test_losing_the_launcher_degrades_a_gang_with_workers_to_spare(cluster, scheduler):
    launcher = pod("the-launcher", group="mpi", labels=role("launcher"))
    await cluster.create(node("a", 5), pod_group("mpi", 3, roles=ROLES), members("mpi", 4, labels=role("worker")))
    await cluster.create(launcher)
    await cluster.until_bound("mpi", 5)

    await cluster.delete("Pod", "the-launcher", force=True)

    assert "role=launcher" in (await cluster.until_condition("mpi", "Degraded"))["message"]
    await cluster.create(launcher)
    await cluster.until_condition("mpi", "Degraded", holds=False)


async def test_volcanos_task_minimums_are_roles(cluster, stopped_scheduler):
    def task(name):
        return {"dialect": VOLCANO, "annotations": {"volcano.sh/task-spec": name}}

    group = pod_group("tf", 3, dialect=VOLCANO, minTaskMember={"ps": 1, "worker": 2})
    await cluster.create(volcano_crd(), node("a", 3), group, members("tf", 3, **task("worker")))
    await stopped_scheduler.start()
    assert "0 of 1 members" in (await cluster.until_event("tf", "WaitingForMembers"))["note"]

    await cluster.create(pod("the-ps", group="tf", **task("ps")))

    assert (await cluster.until_bound("tf", 3)).keys() == {"the-ps", "tf-0", "tf-1"}


async def test_surplus_members_bind_behind_other_gangs_minimums(cluster, scheduler):
    await cluster.create(node("a", 5), squatter("squatter", "a", 3), gang("elastic", 5, min_member=2))
    await cluster.until_waiting("elastic", "InsufficientCapacity", bound=2)
    await cluster.create(gang("younger", 2))
    await cluster.until_waiting("younger", "InsufficientCapacity")

    await cluster.delete("Pod", "squatter", force=True)

    await cluster.until_bound("younger", 2)
    await cluster.until_waiting("elastic", "InsufficientCapacity", bound=3)
    assert scheduler.evictions() == []
