"""What the fields of Kubernetes' own PodGroup do, and which conditions it gets."""

import pytest

from gangsched.manifests.dialects.kubernetes import KUBERNETES
from gangsched.manifests.groups import read_group, status_patch
from gangsched.model.context import PriorityClass
from tests.engine.builders import node, pod
from tests.engine.world import World

BASIC = {"schedulingPolicy": {"basic": {}}}


def gang(size, min_count=None, pods=None, **spec):
    spec = {"schedulingPolicy": {"gang": {"minCount": min_count or size}}, **spec}
    group = read_group("scheduling.k8s.io/v1beta1", {"metadata": {"name": "g", "uid": "g"}, "spec": spec})
    return [group, *(pod(f"g-{n}", "g", dialect=KUBERNETES, **pods or {}) for n in range(size))]


def written(world, *conditions):
    patch = status_patch(world.report("g"), world.group("g"), {"conditions": list(conditions)}, 0)
    return {each["type"]: (each["status"], each["reason"]) for each in patch.get("conditions", ())}


@pytest.mark.parametrize(
    ("mode", "evicted"), [(None, 1), ("Pod", 1), ({"single": {}}, 1), ("PodGroup", 4), ({"all": {}}, 4)]
)
def test_the_disruption_mode_says_whether_a_surplus_member_goes_alone(mode, evicted):
    world = World(node("n", 4), *gang(4, 2, disruptionMode=mode)).run().put(pod("high", priority=9)).run()
    assert (len(world.evicted), world.bound("high")) == (evicted, 1)
    assert ("DisruptionTarget" in written(world)) == (evicted == 4)
    assert world.is_quiet()


@pytest.mark.parametrize("order", [list, reversed])
def test_each_pod_of_a_basic_group_preempts_for_itself_with_the_groups_priority(order):
    world = World(node("n", 3), PriorityClass("high", 9), *(pod(f"low{n}", priority=5) for n in range(3))).run()
    for fact in order(gang(4, **BASIC, priorityClassName="high")):
        world.put(fact).run()
    assert (len(world.evicted), sum(bool(world.pod(f"g-{n}").node) for n in range(4))) == (3, 3)
    world.restart()
    assert world.run(600).is_quiet()
    assert len(world.evicted) == 3


def test_a_basic_group_that_is_replaced_by_a_gang_gathers_its_pods():
    basic, *pods = gang(2, **BASIC)
    world = World(basic, *pods).run().remove(basic).put(node("n", 1)).run()
    assert world.reason("g") == "PodGroupNotFound"
    assert world.put(gang(2)[0]).run().reason("g") == "ExceedsCluster"
    assert world.remove(*pods).run().state.group_pods == {}


def test_a_basic_group_starts_as_room_allows_in_one_domain():
    racks = [node(rack, cpu, labels={"rack": rack}) for rack, cpu in {"a": 1, "b": 3}.items()]
    world = World(*racks, *gang(4, **BASIC, schedulingConstraints={"topology": [{"key": "rack"}]})).run()
    assert (world.bound("g"), set(world.nodes_of("g"))) == (3, {"b"})
    assert world.is_quiet()


@pytest.mark.parametrize(
    ("spec", "of_pods", "starts"),
    [
        ({"priorityClassName": "high"}, 0, True),
        ({"priorityClassName": "deleted", "priority": 9}, 0, True),
        ({"priorityClassName": "high", "priority": 1}, 9, False),
        ({"priorityClassName": "high", "preemptionPolicy": "Never"}, 9, False),
        ({"priority": 9}, 0, False),
        ({"priority": 0}, 9, True),
    ],
)
def test_the_groups_priority_and_preemption_policy_count(spec, of_pods, starts):
    world = World(node("n", 2), PriorityClass("high", 9), pod("low", cpu=2, priority=5)).run()
    world.put(*gang(2, pods={"priority": of_pods}, **spec)).run()
    assert (world.bound("g"), len(world.evicted)) == (2 * starts, starts)
    assert world.run(600).is_quiet()


def test_a_field_that_we_lack_is_a_scheduler_error_unless_the_group_was_scheduled_once():
    world, kind = World(node("n"), *gang(1, resourceClaims=[{"name": "link"}])).run(), "PodGroupInitiallyScheduled"
    assert written(world) == {kind: ("False", "SchedulerError")}
    assert written(world, {"type": kind, "status": "True"}) == {}


def test_another_schedulers_disruption_target_is_not_taken_back():
    theirs = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "message": "preempted"}
    world = World(node("n"), *gang(1)).run()
    assert written(world, theirs)["DisruptionTarget"] == ("True", "PreemptionByScheduler")
