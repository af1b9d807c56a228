"""For pods with claims, the same feasible nodes as the real kube-scheduler. DIFFERENTIAL_CASES sets how many cases."""

import json
import math
import os
from collections import Counter

from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import control_plane
from tests.cluster.devices import ALPHA, KUBERNETES
from tests.cluster.differential.devices import FIXTURES, PROBES, DeviceCases
from tests.cluster.differential.ours import Judge, read_cluster, without
from tests.cluster.differential.theirs import Bench

CASES = int(os.environ.get("DIFFERENTIAL_CASES", "300"))

# kube-scheduler does not say why a claim cannot be allocated, so leaving each of these out must change some answer.
FIELDS = {
    "allocation",
    "allocationMode",
    "adminAccess",
    "allowMultipleAllocations",
    "constraints",
    "consumesCounters",
    "extendedResourceName",
    "requestPolicy",
    "taints",
    "tolerations",
}


async def test_the_feasible_nodes_of_a_pod_with_claims_are_those_of_kube_scheduler():
    differences, sizes, unproven = [], Counter(), set(FIELDS)
    async with control_plane(KUBERNETES, controllers=False, features=ALPHA) as plane, Api(plane.endpoint) as api:
        bench = Bench(plane, api)
        await bench.create(FIXTURES)
        for seed in range(math.ceil(CASES / PROBES)):
            theirs = await bench.ask_about_devices(DeviceCases(seed))
            objects = await read_cluster(api)
            await bench.wipe()
            judge = Judge(objects)
            ours = {name: judge.feasible(judge.pods[name]) for name in theirs}
            for name, (nodes, message) in theirs.items():
                sizes[len(nodes)] += 1
                if ours[name] != nodes:
                    apart = f"only ours {sorted(ours[name] - nodes)}, only theirs {sorted(nodes - ours[name])}"
                    differences.append(f"seed {seed}, {name}: {apart}. {message}")
                    print(differences[-1], json.dumps(judge.pods[name]["spec"]), sep="\n")
            for field in sorted(unproven):
                judge = Judge([(resource, without(field, body)) for resource, body in objects])
                if any(judge.feasible(judge.pods[name]) != nodes for name, nodes in ours.items()):
                    unproven.remove(field)

    print(f"\n{sizes.total()} cases, {len(differences)} differences; by feasible nodes: {sorted(sizes.items())}")
    assert differences == []
    assert unproven == set()
