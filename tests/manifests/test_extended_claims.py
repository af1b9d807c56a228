"""How the devices for a pod's plain requests are divided among its containers."""

import random

import pytest

from gangsched.manifests.devices.extended import divide
from gangsched.manifests.podspec import Container, PodSpec, PodStatus, Resources
from gangsched.manifests.requests import effective_requests
from gangsched.model.devices import (
    AllocatedDevice,
    Allocation,
    ClaimSpec,
    ClaimWrite,
    DeviceClaim,
    DeviceId,
    DeviceRequest,
)

GPU = "example.com/gpu"


def needing(name, count, **fields):
    return Container(name, Resources({"cpu": "1", GPU: str(count)}), **fields)


def devices_by_container(pod):
    count = dict(effective_requests(pod, PodStatus()))[GPU]
    claim = DeviceClaim("", "default", "made", ClaimSpec(((DeviceRequest(GPU, "gpu", count),),)))
    allocation = Allocation(tuple(AllocatedDevice(GPU, DeviceId("d", "p", str(index))) for index in range(count)))
    division = divide(ClaimWrite(claim, (("p", "uid"),), allocation), allocation, pod)
    given = {each.name: set() for each in (*pod.init_containers, *pod.containers)}
    for mapping in division.mappings:
        found = {each.device for each in division.allocation.devices if each.request == mapping["requestName"]}
        given[mapping["containerName"]] |= found
    assert len(set().union(*given.values())) == count
    return given


def test_each_container_gets_enough_and_shares_nothing_with_one_that_runs_beside_it():
    for dice in map(random.Random, range(300)):
        counts = {name: dice.randint(name == "a", 4) for name in "wxyzab"}
        starters = [needing(name, counts[name], restart_policy=dice.choice([None, "Always"])) for name in "wxyz"]
        pod = PodSpec(init_containers=tuple(starters), containers=tuple(needing(name, counts[name]) for name in "ab"))
        given, in_use = devices_by_container(pod), set()
        for each in (*pod.init_containers, *pod.containers):
            assert given[each.name].isdisjoint(in_use)
            assert len(given[each.name]) >= counts[each.name]
            if each.restart_policy or each in pod.containers:
                assert len(given[each.name]) == counts[each.name]
                in_use |= given[each.name]


def test_devices_that_no_container_asks_for_are_refused():
    with pytest.raises(ValueError, match=f"containers ask for 1 {GPU}, but the pod for 2"):
        devices_by_container(PodSpec(containers=(needing("a", 1),), overhead={GPU: "1"}))
