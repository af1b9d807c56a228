"""The same feasible nodes as the real kube-scheduler. DIFFERENTIAL_CASES sets how many cases; -s shows the figures."""

import json
import math
import os
import re
from collections import Counter

from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import control_plane
from tests.cluster.differential.cases import FIXTURES, PROBES, Cases
from tests.cluster.differential.ours import Judge, read_cluster, without
from tests.cluster.differential.theirs import Bench

CASES = int(os.environ.get("DIFFERENTIAL_CASES", "300"))

# kube-scheduler must give each of these reasons for some node, or agreeing with it would prove little.
REFUSALS = (
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient example.com/gpu",
    "Insufficient hugepages-2Mi",
    "Too many pods",
    "Pod's node affinity/selector",
    "untolerated taint",
    "were unschedulable",
    "free ports",
    "match pod affinity rules",
    "match pod anti-affinity rules",
    "existing pods anti-affinity rules",
    r"topology spread constraints[,.]",
    "missing required label",
    "PersistentVolume's node affinity|volume node affinity conflict",
    "no available volume zone",
    "available persistent volumes to bind",
    "enough free storage",
    "max volume count",
    "ReadWriteOncePod",
    "no available disk",
    "unbound immediate",
    "persistentvolumeclaim .* not found",
)
# Its reasons do not name these fields, so leaving each out must change the answer in some case.
PROBE_FIELDS = (
    "initContainers",
    "restartPolicy",
    "overhead",
    "nodeSelector",
    "matchFields",
    "tolerations",
    "hostIP",
    "namespaces",
    "namespaceSelector",
    "minDomains",
    "nodeAffinityPolicy",
    "nodeTaintsPolicy",
    "ephemeral",
)
CLUSTER_FIELDS = ("nominatedNodeName", "deletionTimestamp", "containerStatuses", "allowedTopologies")

NEWER_FIELDS = {"containerStatuses", "spec.resources"}
# These seldom change an answer, so only the long run is sure to meet such a case.
RARE_FIELDS = {"deletionTimestamp", "hostIP", "nodeAffinityPolicy"}


def fields_that_matter(objects, answers, known):
    """Those not yet known that change a probe's feasible nodes."""

    def variants(pod):
        yield from ((field, without(field, pod)) for field in PROBE_FIELDS)
        yield "spec.resources", pod | {"spec": pod["spec"] | {"resources": None}}

    found, judge = set(known), Judge(objects)
    for name, nodes in answers.items():
        for field, pod in variants(judge.pods[name]):
            if field not in found and pod != judge.pods[name] and judge.feasible(pod) != nodes:
                found.add(field)
    for field in set(CLUSTER_FIELDS) - found:
        judge = Judge([(resource, without(field, body)) for resource, body in objects])
        if any(judge.feasible(judge.pods[name]) != nodes for name, nodes in answers.items()):
            found.add(field)
    return found


def is_meant(objects, name, ours, theirs):
    """kube-scheduler forgets the anti-affinity of nominated pods where it skips its inter-pod filter, and we do not.

    It does so for a pod that has no required terms, and that no bound pod's terms select.
    """

    def forgotten(body):
        return without("podAntiAffinity", body) if body.get("status", {}).get("nominatedNodeName") else body

    judge = Judge([(resource, forgotten(body)) for resource, body in objects])
    pod = judge.pods[name]
    has_terms = {"podAffinity", "podAntiAffinity"} & pod["spec"].get("affinity", {}).keys()
    return ours < theirs and not has_terms and not judge.is_selected_by_a_term(pod) and judge.feasible(pod) == theirs


async def test_the_feasible_nodes_are_those_of_kube_scheduler():
    differences, refusals, sizes, fields, meant = [], Counter(), Counter(), set(), 0
    async with control_plane(controllers=False) as plane, Api(plane.endpoint) as api:
        bench = Bench(plane, api)
        await bench.create(FIXTURES)
        is_older = int((await api.request("GET", "/version"))["minor"]) < 34
        for seed in range(math.ceil(CASES / PROBES)):
            theirs = await bench.ask(Cases(seed).without_newer_features() if is_older else Cases(seed))
            objects = await read_cluster(api)
            await bench.wipe()
            judge = Judge(objects)
            ours = {name: judge.feasible(judge.pods[name]) for name in theirs}
            for name, (nodes, message) in theirs.items():
                sizes[len(nodes)] += 1
                refusals.update(each for each in REFUSALS if re.search(each, message))
                if ours[name] != nodes and is_meant(objects, name, ours[name], nodes):
                    meant += 1
                elif ours[name] != nodes:
                    apart = f"only ours {sorted(ours[name] - nodes)}, only theirs {sorted(nodes - ours[name])}"
                    differences.append(f"seed {seed}, {name}: {apart}. {message}")
                    print(differences[-1], json.dumps(judge.pods[name]["spec"]), sep="\n")
            fields = fields_that_matter(objects, ours, fields)

    print(f"\n{sizes.total()} cases, {meant} differences that are meant, {len(differences)} others")
    print(f"cases by number of feasible nodes: {sorted(sizes.items())}\ncases by refusal: {dict(refusals)}")
    assert differences == []
    assert [each for each in REFUSALS if not refusals[each]] == []
    excused = (NEWER_FIELDS if is_older else set()) | (RARE_FIELDS if CASES < 4000 else set())
    assert {*PROBE_FIELDS, *CLUSTER_FIELDS, "spec.resources"} - fields <= excused
