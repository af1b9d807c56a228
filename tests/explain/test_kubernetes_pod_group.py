"""Kubernetes' own PodGroup in files, which keep the pod's field that the sandbox's servers drop."""

import json

import pytest

from tests.cluster import builders as b

JOINS = {"schedulingGroup": {"podGroupName": "g"}}
RACKS = [b.node(rack, 2, labels={"rack": rack}) for rack in "ab"]
IN_A_RACK = {"schedulingConstraints": {"topology": [{"key": "rack"}]}}
BASIC = {"schedulingPolicy": {"basic": {}}}


def group(min_count=1, version="v1beta1", **spec):
    spec = {"schedulingPolicy": {"gang": {"minCount": min_count}}, **spec}
    return b.manifest(f"scheduling.k8s.io/{version}", "PodGroup", "g", spec=spec)


def job(size, **options):
    return b.job("train", size, group=None, **JOINS | options)


def planned(run, *manifests, cluster=RACKS):
    code, output, errors = run("plan", "-o", "json", cluster=cluster, file=list(manifests))
    assert code in (0, 1), errors
    return json.loads(output)["gangs"][0]


@pytest.mark.parametrize("version", ["v1alpha2", "v1beta1"])
def test_min_count_and_the_topology_hold(run, version):
    assert run("plan", cluster=RACKS, file=[group(4, version), job(4)])[0] == 0
    assert planned(run, group(5, version), job(5))["gang"]["reason"] == "ExceedsCluster"
    code, output, _ = run("plan", cluster=RACKS, file=[group(3, version, **IN_A_RACK), job(3)])
    assert (code, "lower minCount to 2" in output) == (1, True), output


def test_the_basic_policy_leaves_the_minimum_to_our_annotation(run):
    assert run("plan", cluster=RACKS, file=[group(**BASIC), job(4)])[0] == 0
    assert planned(run, group(**BASIC), job(5))["verdict"] == "Starts"
    whole = job(5, annotations={b.MIN_MEMBER: "all"})
    assert planned(run, group(**BASIC), whole)["gang"]["reason"] == "ExceedsCluster"


def test_nothing_stands_in_for_the_group(run):
    others = b.pod_group("g", 1), job(2, annotations={b.MIN_MEMBER: "2"}, labels={b.GROUP_LABEL: "g"})
    code, output, _ = run("plan", cluster=RACKS, file=list(others))
    assert (code, "create the PodGroup g with minCount 2" in output) == (1, True), output


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"parentCompositePodGroupName": "all"}, "spec.parentCompositePodGroupName"),
        ({"resourceClaims": [{"name": "link", "resourceClaimName": "link"}]}, "spec.resourceClaims"),
        ({"schedulingConstraints": {"topology": [{"key": "a"}, {"key": "b"}]}}, "more than one key"),
        ({"schedulingConstraints": {"spread": {}}}, "spec.schedulingConstraints.spread"),
        ({"schedulingPolicy": {"elastic": {}}}, "spec.schedulingPolicy.elastic"),
        ({"disruptionMode": {"half": {}}}, "spec.disruptionMode.half"),
    ],
)
def test_what_we_lack_is_named(run, spec, named):
    gang = planned(run, group(**spec), job(1))["gang"]
    assert (gang["reason"], named in gang["message"]) == ("Unsupported", True)


@pytest.mark.parametrize("spec", [{"workloadRef": {"name": "w", "podGroup": "g"}}, {"schedulingGroup": {"other": "g"}}])
def test_other_ways_to_join_are_named(run, spec):
    gang = planned(run, b.pod("p", **spec))["gang"]
    assert (gang["reason"], f"spec.{next(iter(spec))}" in gang["message"]) == ("Unsupported", True)


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"min_count": 0}, "minCount is 0"),
        ({"min_count": 10_001}, "from 1 to 10000"),
        ({"min_count": "2"}, "minCount"),
        ({"schedulingPolicy": {}}, "exactly one of basic and gang"),
        ({"schedulingPolicy": {"basic": {}, "gang": {"minCount": 1}}}, "exactly one of basic and gang"),
        ({"disruptionMode": "All"}, "disruptionMode"),
        ({"disruptionMode": {"all": {}, "single": {}}}, "exactly one of single and all"),
        ({"preemptionPolicy": "never"}, "preemptionPolicy"),
        ({"priority": 2**40}, "32-bit"),
        ({"schedulingConstraints": {"topology": [{"key": ""}]}}, "is empty"),
    ],
)
def test_a_faulty_spec_is_refused_by_name(run, spec, named):
    code, _, errors = run("plan", cluster=RACKS, file=[group(**spec), job(1)])
    assert (code, named in errors) == (2, True), errors
