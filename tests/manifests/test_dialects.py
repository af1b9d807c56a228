"""The other schedulers' spellings of a group, a minimum and a role."""

import pytest

from gangsched.manifests.groups import read_group
from gangsched.model.groups import Dialect
from tests.manifests.test_requests import read


@pytest.mark.parametrize("prefix", ["pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.x-k8s.io"])
def test_two_labels_make_a_gang_without_a_pod_group(prefix):
    traits = read({}, labels={f"{prefix}/name": "train", f"{prefix}/min-available": "3"}).traits
    assert (traits.group, traits.settings.min_member) == ("train", 3)


@pytest.mark.parametrize("key", ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"])
def test_either_of_volcanos_annotations_joins_its_group(key):
    traits = read({}, annotations={key: "train"}).traits
    assert (traits.group, traits.dialect) == ("train", Dialect.VOLCANO)


@pytest.mark.parametrize("place", ["labels", "annotations"])
def test_volcanos_task_is_a_role(place):
    assert read({}, **{place: {"volcano.sh/task-spec": "ps"}}).traits.role == "ps"


def test_the_built_in_pod_group_of_kuberay_and_jobset_is_unsupported():
    assert read({"schedulingGroup": {"podGroupName": "ray"}}).shape.unsupported == "spec.schedulingGroup"


def test_quota_names_in_min_resources_are_not_resources():
    written = {"cpu": 2, "requests.cpu": 2, "limits.memory": "1Gi", "count/pods": 2, "pods": 2, "pods.example/x": 1}
    group = read_group(Dialect.VOLCANO, {"metadata": {"name": "train"}, "spec": {"minResources": written}})
    assert group.min_resources == (("cpu", 2000), ("pods.example/x", 1))
