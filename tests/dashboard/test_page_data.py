"""What the page is sent beyond the commands' answers."""

import msgspec
from msgspec.structs import replace

from gangsched.dashboard.node_map import node_map
from gangsched.dashboard.page_data import page_data
from gangsched.explain.explainer import Explainer
from gangsched.manifests.observing.observation import Observation
from gangsched.model.bookings import GangBooking
from gangsched.model.devices import AllocatedDevice, Allocation, ClaimEntry, Device, DeviceId
from gangsched.model.pods import Controller
from gangsched.model.policy import Policy
from gangsched.model.workloads import Workload
from tests.engine.builders import GPU, controller, group, job, node, pod, selector
from tests.engine.devices import CLASSES, DRIVER, ask, claim, pool

NOW = 1_800_000_000


def data_of(*facts):
    return page_data(Explainer(Observation(NOW, list(facts)), Policy()).view, list(facts))


def node_with_a_taken_gpu():
    """The gang default/train has the first of its two."""
    devices = [Device(f"gpu-{index}", {f"{DRIVER}/productName": ("string", "Big GPU")}) for index in range(2)]
    member = pod("train-0", "train", node="a", phase="Running", claims=(ClaimEntry("own"),))
    allocation = Allocation((AllocatedDevice("gpu", DeviceId(DRIVER, "a", "gpu-0")),))
    held = replace(claim("own", ask()), allocation=allocation, reserved_for=(member.uid,))
    return [*CLASSES, node("a"), pool("a", *devices, generation=2), group("train", 1), member, held]


def test_a_gang_goes_by_its_highest_workload():
    top = Workload("u1", "default", "JobSet", "whole")
    part = job("whole-0", owner=controller(top))
    facts = [top, part, group("a", 1, user="ada"), pod("a-0", "a", controller=controller(part))]
    facts += [group("b", 1), pod("b-0", "b", controller=Controller("Workflow", "unread", "u2")), pod("bare")]
    found = {each.name: (each.workloads, each.user) for each in data_of(*facts).gangs}
    assert found == {"a": ([("JobSet", "whole")], "ada"), "b": ([("Workflow", "unread")], ""), "Pod/bare": ([], "")}


def test_bookings_name_their_nodes_until_they_end():
    nodes = [node("a", labels={"rack": "r1"}), node("b", labels={"rack": "r2"})]
    times = {"past": (NOW - 9, NOW), "later": (NOW + 5, NOW + 9), "active": (NOW - 5, NOW + 5)}
    bookings = [GangBooking(name, selector(rack="r2"), *span) for name, span in times.items()]
    found = data_of(*nodes, *bookings).bookings
    assert [(each.name, each.nodes) for each in found] == [("active", [1]), ("later", [1])]


def test_devices_name_their_holders_only_to_those_who_may_read_them():
    outdated = replace(pool("a", 3), name="old")
    data = data_of(*node_with_a_taken_gpu(), outdated)
    assert data.device_models == ["Big GPU"]
    assert msgspec.to_builtins(data.devices) == {"a": [["gpu-0", 0, ["default/train"]], ["gpu-1", 0, []]]}
    assert data.shown_to(lambda namespace: namespace == "default") == data
    hidden = data.shown_to(lambda namespace: namespace == "other")
    assert [each.holders for each in hidden.devices["a"]] == [[""], []]
    assert b"train" not in msgspec.json.encode(hidden)


def test_the_map_has_idle_gpus_and_the_schedulers_own_flavors():
    idle = node("a", gpu=8, labels={"example.com/model": "large"}, **{"example.com/counter": 1000})
    found = node_map(Explainer(Observation(NOW, [idle]), Policy(flavor_label="example.com/model")).view)
    assert (found.resources, found.labels, found.nodes[0].flavor) == ([GPU, "cpu"], ["example.com/model"], "large")
