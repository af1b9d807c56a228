"""The other schedulers' spellings of a group, its minimum, roles, queue and topology."""

import json

import pytest

from gangsched.manifests.dialects import ANNOTATIONS, read_owner_words
from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.manifests.groups import read_group
from gangsched.manifests.meta import Meta
from gangsched.model.groups import ALL_MEMBERS, Settings
from tests.manifests.test_requests import read

MINIMUM, REQUIRED = "gangsched.io/min-member", "gangsched.io/topology-required"
KOORDINATOR, YUNIKORN, KUEUE = "gang.scheduling.koordinator.sh/", "yunikorn.apache.org/", "kueue.x-k8s.io/"
OF_A_JOB = [{"kind": "Job", "name": "train", "uid": "1", "controller": True}]


def task_groups(*sizes):
    return {f"{YUNIKORN}task-groups": json.dumps([{"name": f"g{size}", "minMember": size} for size in sizes])}


def gathered(strategy):
    spec = {"gatherStrategy": [{"layer": "spineLayer", "strategy": strategy}]}
    return {f"{KOORDINATOR}network-topology-spec": json.dumps(spec)}


@pytest.mark.parametrize("prefix", ["pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.x-k8s.io"])
def test_two_labels_make_a_gang_without_a_pod_group(prefix):
    traits = read({}, labels={f"{prefix}/name": "train", f"{prefix}/min-available": "3"}).traits
    assert (traits.group, traits.settings.min_member) == ("train", 3)


@pytest.mark.parametrize("key", ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"])
def test_either_of_volcanos_annotations_joins_its_group(key):
    traits = read({}, annotations={key: "train"}).traits
    assert (traits.group, traits.dialect) == ("train", VOLCANO)


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_volcanos_task_is_a_role(place):
    assert read({}, **{place: {"volcano.sh/task-spec": "ps"}}).traits.role == "ps"


def test_quota_names_in_min_resources_are_not_resources():
    written = {"cpu": 2, "requests.cpu": 2, "limits.memory": "1Gi", "count/pods": 2, "pods": 2, "pods.example/x": 1}
    group = read_group(
        "scheduling.volcano.sh/v1beta1", {"metadata": {"name": "train"}, "spec": {"minResources": written}}
    )
    assert group.min_resources == (("cpu", 2000), ("pods.example/x", 1))


@pytest.mark.parametrize("text", ["all", "All", " ALL "])
def test_the_minimum_may_be_all(text):
    assert read({}, annotations={MINIMUM: text}).traits.settings == Settings(ALL_MEMBERS)


@pytest.mark.parametrize(
    ("labels", "annotations", "group", "size"),
    [
        ({}, {"scheduling.k8s.io/group-name": "g", "scheduling.volcano.sh/group-min-member": "3"}, "g", 3),
        ({}, {"pod-group-name": "g"}, "g", None),
        ({}, {"pod-group-name": "g", "kai.scheduler/batch-min-member": "3"}, "g", 3),
        (
            {},
            {f"{KOORDINATOR}name": "g", f"{KOORDINATOR}min-available": "3", f"{KOORDINATOR}total-number": "5"},
            "g",
            3,
        ),
        ({"scheduling.x-k8s.io/pod-group": "g"}, {f"{KOORDINATOR}total-number": "5"}, "g", 5),
        ({f"{YUNIKORN}app-id": "g"}, task_groups(3), "g", 3),
        ({"applicationId": "g"}, task_groups(3, 0), "g", 3),
        ({"spark-app-selector": "g"}, {f"{YUNIKORN}task-group-name": "g3"}, "g", None),
        ({f"{KUEUE}pod-group-name": "g"}, {f"{KUEUE}pod-group-total-count": "3"}, "g", 3),
        ({}, {f"{KUEUE}pod-group-name": "g", f"{KUEUE}pod-group-total-count": "3"}, "g", 3),
    ],
)
def test_case_65_other_schedulers_words_make_a_gang(labels, annotations, group, size):
    traits = read({}, labels=labels, annotations=annotations).traits
    assert (traits.group, traits.settings) == (group, Settings(size))
    assert set(annotations) <= set(ANNOTATIONS)


@pytest.mark.parametrize("key", ["scheduling.volcano.sh/group-min-member", "kai.scheduler/batch-min-member"])
def test_case_65_a_workload_may_give_the_size(key):
    assert read_owner_words(Meta(annotations={key: "3"})) == Settings(3)
    assert read_owner_words(Meta(annotations={key: "0"})) == Settings()


@pytest.mark.parametrize(
    ("labels", "annotations"),
    [
        ({}, {"scheduling.volcano.sh/queue-name": "lab"}),
        ({"volcano.sh/queue-name": "lab"}, {}),
        ({"kai.scheduler/queue": "lab"}, {}),
        ({"quota.scheduling.koordinator.sh/name": "lab"}, {}),
        ({}, {f"{YUNIKORN}queue": "root.research.lab"}),
        ({"queue": "root.lab", f"{YUNIKORN}app-id": "a"}, {}),
        ({f"{KUEUE}queue-name": "lab"}, {}),
    ],
)
def test_case_66_another_schedulers_queue_is_a_hint(labels, annotations):
    traits = read({}, labels=labels, annotations=annotations).traits
    assert (traits.group, traits.settings) == (None, Settings(queue_hint="lab"))
    assert read_owner_words(Meta(labels=labels, annotations=annotations)) == Settings(queue_hint="lab")
    ours = annotations | {"gangsched.io/queue": "own"}
    assert read({}, labels=labels, annotations=ours).traits.settings == Settings(queue="own")


@pytest.mark.parametrize("key", [f"{KUEUE}podset-{{}}-topology", "kai.scheduler/topology-{}-placement"])
def test_case_66_a_topology_by_node_labels_is_honoured(key):
    annotations = {key.format("required"): "block", key.format("preferred"): "rack"}
    assert read({}, annotations=annotations).traits.settings == Settings(required="block", preferred=("rack",))
    assert read({}, annotations=annotations, ownerReferences=OF_A_JOB).traits.settings.min_member == ALL_MEMBERS
    assert read({}, annotations=annotations | {REQUIRED: "zone"}).traits.settings.required == "zone"


@pytest.mark.parametrize(
    ("annotations", "named", "cure"),
    [
        ({"volcano.sh/network-topology-mode": "hard"}, "network-topology-mode", {REQUIRED: "rack"}),
        ({"volcano.sh/network-topology-highest-tier": "1"}, "highest-tier", {REQUIRED: "rack"}),
        ({"kai.scheduler/segment-topology-required-placement": "rack"}, "segment-topology", {REQUIRED: "rack"}),
        (gathered("MustGather"), "network-topology-spec", {REQUIRED: "rack"}),
        ({f"{KUEUE}podset-slice-required-topology": "rack"}, "podset-slice", {REQUIRED: "rack"}),
        (task_groups(1, 4), 'min-member: "5"', {MINIMUM: "5"}),
        ({f"{KOORDINATOR}name": "a", f"{KOORDINATOR}groups": '["default/a", "default/b"]'}, "groups", None),
        ({"gpu-fraction": "0.5"}, "gpu-fraction", None),
        ({"gpu-memory": "2000"}, "gpu-memory", None),
    ],
)
def test_case_66_what_we_cannot_honour_is_refused_by_name(annotations, named, cure):
    said = read({}, annotations=annotations).traits.settings.unsupported
    assert named in said
    assert "which gangsched does not implement; " in said
    assert set(annotations) <= set(ANNOTATIONS)
    if cure:
        assert read({}, annotations=annotations | cure).traits.settings.unsupported is None


@pytest.mark.parametrize("name", ["volcano.sh/vgpu-number", "koordinator.sh/gpu-core", "koordinator.sh/gpu"])
def test_a_share_of_a_gpu_that_its_scheduler_must_pick_is_unsupported_but_charged(name):
    shape = read({"containers": [{"resources": {"requests": {name: 1}}}]}).shape
    assert (shape.unsupported.split()[0], dict(shape.requests)[name]) == (name, 1)


@pytest.mark.parametrize(
    ("labels", "annotations"),
    [
        ({"queue": "emails", "applicationId": "shop", "spark-app-selector": "x", "pod-group-name": "x"}, {}),
        ({f"{YUNIKORN}app-id": "not-a-gang", "queue": "root.default"}, {}),
        ({"volcano.sh/queue-name": "default"}, {"gpu-memory": "80GB"}),
        ({}, {"volcano.sh/network-topology-mode": "Soft", "volcano.sh/network-topology-highest-tier": "1"}),
        ({}, gathered("PreferGather")),
        ({}, {f"{KUEUE}podset-unconstrained-topology": "true"}),
    ],
)
def test_words_that_ask_for_nothing_change_nothing(labels, annotations):
    traits = read({}, labels=labels, annotations=annotations).traits
    assert (traits.group, traits.settings) == (None, Settings())


@pytest.mark.parametrize(
    ("spec", "labels", "annotations"),
    [
        ({}, {}, {f"{KUEUE}workload": "job-train"}),
        ({}, {f"{KUEUE}tas": "true"}, {}),
        ({"schedulingGates": [{"name": f"{KUEUE}admission"}]}, {}, {}),
    ],
)
def test_a_topology_that_kueue_applies_is_left_to_it(spec, labels, annotations):
    asked = {f"{KUEUE}podset-required-topology": "block", f"{KUEUE}podset-slice-required-topology": "rack"}
    pod = read(spec, labels=labels, annotations=asked | annotations, ownerReferences=OF_A_JOB)
    assert pod.traits.settings == Settings()


def test_the_group_that_kueue_makes_of_a_stateful_set_is_no_gang():
    annotations = {f"{KUEUE}pod-group-total-count": "3", f"{KUEUE}pod-group-fast-admission": "true"}
    traits = read({}, labels={f"{KUEUE}pod-group-name": "db"}, annotations=annotations).traits
    assert (traits.group, traits.settings) == (None, Settings())


def test_the_size_of_another_group_is_not_taken():
    labels = {"scheduling.x-k8s.io/pod-group": "ours", f"{KUEUE}pod-group-name": "theirs"}
    traits = read({}, labels=labels, annotations={f"{KUEUE}pod-group-total-count": "3"}).traits
    assert (traits.group, traits.settings) == ("ours", Settings())


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("kai.scheduler/batch-min-member", "many"),
        (f"{KOORDINATOR}min-available", "9" * 5000),
        (f"{YUNIKORN}task-groups", "[{"),
        (f"{YUNIKORN}task-groups", '[{"minMember": 99999999999}]'),
        (f"{YUNIKORN}task-groups", '[{"other": ' + "[" * 60_000),
        (f"{YUNIKORN}task-groups", "[" + "{}," * 30_000 + "{}]"),
    ],
    ids=range(6),
)
def test_a_size_that_cannot_be_read_is_invalid_unless_ours_overrules_it(key, text):
    assert read({}, annotations={key: text}).traits.settings.invalid.startswith(key)
    assert read({}, annotations={key: text, MINIMUM: "2"}).traits.settings == Settings(2)


def test_a_pod_group_may_carry_koordinators_words():
    def settings(*names):
        metadata = {"name": "a", "annotations": {f"{KOORDINATOR}groups": json.dumps(names)}}
        return read_group("scheduling.x-k8s.io/v1alpha1", {"metadata": metadata, "spec": {"minMember": 2}}).settings

    assert settings("default/a") == Settings(2)
    assert "group of gangs" in settings("default/a", "default/b").unsupported
