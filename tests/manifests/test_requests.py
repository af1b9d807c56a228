"""Quantities, durations and effective requests."""

import msgspec
import pytest

from gangsched.manifests.groups import read_group
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.manifests.workloads import job
from gangsched.model.quantities import parse_quantity, to_units
from gangsched.model.times import LONGEST, parse_duration


def read(spec, status=None, **metadata):
    return read_pod(msgspec.convert({"metadata": metadata, "spec": spec, "status": status or {}}, PodManifest))


def container(name="main", sidecar=False, **requests):
    return {"name": name, "resources": {"requests": requests}, **({"restartPolicy": "Always"} if sidecar else {})}


def requests(spec, status=None):
    return {name: amount for name, amount in read(spec, status).shape.requests if name != "pods"}


@pytest.mark.parametrize(
    ("written", "units"),
    [
        ("1E", 10**18),
        ("1e3", 1000),
        ("1e400", 10**30),
        ("1E3", 1000),
        ("1Ei", 2**60),
        ("1.5Gi", 3 * 2**29),
        ("100m", 1),
        (7, 7),
        ("1.", 1),
        (".5k", 500),
        ("+2M", 2 * 10**6),
        ("1n", 1),
        ("0", 0),
        ("9007199254740993", 2**53 + 1),
    ],
)
def test_quantities_are_exact(written, units):
    assert to_units("memory", parse_quantity(written)) == units


@pytest.mark.parametrize("written", ["1K", "", "1gi", "1 Gi", "e3", "1e99999", "٣"])
def test_what_kubernetes_refuses_is_no_quantity(written):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(written)


@pytest.mark.parametrize(
    ("written", "seconds"), [("90m", 5400), ("1H 30m", 5400), ("1.5h", 5400), ("45", 45), ("2d", 172800)]
)
def test_durations(written, seconds):
    assert parse_duration(written) == seconds


def test_the_sum_is_rounded_once():
    assert requests({"containers": [container(memory="400m"), container(memory="400m")]}) == {"memory": 1}


def test_an_init_container_runs_beside_the_sidecars_before_it():
    inits = [
        container("early", True, cpu="1"),
        container("init", cpu="4"),
        container("late", True, cpu="2", memory="5"),
    ]
    spec = {"initContainers": inits, "containers": [container(cpu="1", memory="1")], "overhead": {"cpu": "250m"}}
    assert requests(spec) == {"cpu": 5250, "memory": 6}


def test_pod_level_requests_replace_only_what_they_may():
    spec = {
        "containers": [container(cpu="1", memory="1", **{"example.com/gpu": "1"})],
        "resources": {"requests": {"cpu": "3", "hugepages-2Mi": "4Mi"}},
    }
    assert requests(spec) == {"cpu": 3000, "memory": 1, "example.com/gpu": 1, "hugepages-2Mi": 4 * 2**20}


@pytest.mark.parametrize(
    ("wanted", "reason", "charged"), [("1", "", 3000), ("8", "Deferred", 8000), ("8", "Infeasible", 3000)]
)
def test_a_resize_is_charged_at_its_larger_end(wanted, reason, charged):
    status = {
        "containerStatuses": [{**container(cpu="2"), "allocatedResources": {"cpu": "3"}}],
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
    }
    assert requests({"containers": [container(cpu=wanted)]}, status) == {"cpu": charged}


@pytest.mark.parametrize("spec", [{"resourceClaims": [{"name": "gpu"}]}, {"workloadRef": {"name": "g"}}])
def test_constraints_that_we_lack_are_named(spec):
    assert next(iter(spec)) in read(spec).shape.unsupported


def test_a_pod_with_an_unreadable_selector_is_still_charged():
    term = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["1_0"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    shape = read({"containers": [container(cpu="2")], "affinity": affinity}).shape
    assert ("cpu", 2000) in shape.requests
    assert "cores" in shape.invalid


@pytest.mark.parametrize(("key", "text"), [("min-member", "four"), ("min-member", "0"), ("schedule-timeout", "soon")])
def test_a_bad_annotation_is_named(key, text):
    invalid = read({}, annotations={f"gangsched.io/{key}": text}).traits.settings.invalid
    assert key in invalid
    assert text in invalid


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"minMember": "two"}, "minMember"),
        ({"minMember": -1}, "minMember"),
        ({"minResources": {"cpu": "lots"}}, "lots"),
    ],
)
def test_a_bad_foreign_group_says_why(spec, named):
    assert (
        named in read_group("scheduling.x-k8s.io/v1alpha1", {"metadata": {"name": "g"}, "spec": spec}).settings.invalid
    )


def test_no_deadline_or_grace_period_ends_later_than_a_date_can_say():
    manifest = msgspec.convert({"metadata": {}, "spec": {"activeDeadlineSeconds": 2**63 - 1}}, job.JobManifest)
    traits = read({"activeDeadlineSeconds": 2**31 - 1, "terminationGracePeriodSeconds": 2**63 - 1}).traits
    assert (job.KIND.resource.read(manifest).deadline, traits.deadline, traits.grace) == (None, None, LONGEST)


def test_a_bound_pod_repels_others_even_if_its_node_preference_cannot_be_read():
    unreadable = {"weight": 1, "preference": {"matchExpressions": [{"key": "k", "operator": "Gt", "values": ["x"]}]}}
    repels = {"labelSelector": {"matchLabels": {"app": "a"}}, "topologyKey": "zone"}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [unreadable]},
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [repels]},
    }
    shape = read({"nodeName": "a", "affinity": affinity}).shape
    assert shape.invalid
    assert [each.topology_key for each in shape.anti_affinity] == ["zone"]


@pytest.mark.parametrize(("kinds", "is_invalid"), [(256, False), (257, True)])
def test_a_pod_may_ask_for_only_so_many_kinds_of_resource(kinds, is_invalid):
    shape = read({"containers": [container(**{f"example.com/r{n}": 1 for n in range(kinds)})]}).shape
    assert ("limit of 256" in (shape.invalid or ""), len(shape.requests)) == (is_invalid, kinds + 1)
