"""What the API server refuses at apply time in a PodGroup's minResources, roles and topology."""

import pytest

from gangsched.sandbox.api import ApiError
from tests.cluster.builders import pod_group


def roles(*pairs):
    return {"roles": [{"name": name, "minMember": count} for name, count in pairs]}


async def test_every_field_is_kept(cluster):
    spec = {
        "minResources": {"cpu": "1.5", "memory": "16Gi", "nvidia.com/gpu": 8, "ephemeral-storage": "1e9"},
        "topology": {"required": "topology.kubernetes.io/zone", "preferred": ["example.com/block", "rack"]},
        **roles(("launcher", 1), ("Worker_2", 3), ("evaluator", 0)),
    }

    stored = await cluster.create(pod_group("train", 4, **spec))

    assert stored["spec"] == {"minMember": 4, **spec}


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({"minResources": {"cpu": -1}}, "cpu in body should be greater than or equal to 0"),
        ({"minResources": {"cpu": "-500m"}}, "cpu in body should match"),
        ({"minResources": {"memory": "16GB"}}, "memory in body should match"),
        ({"minResources": {"memory": ""}}, "memory in body should match"),
        (roles(("worker", 1), ("worker", 2)), "Duplicate value"),
        (roles(("launcher", 1), ("worker", 4)), "may not add up to more than spec.minMember"),
        (roles(("worker", -1)), "greater than or equal to 0"),
        (roles(("two words", 1)), "must be a label value"),
        ({"roles": [{"name": "worker"}]}, "minMember: Required value"),
        ({"topology": {"required": "zone=a"}}, "must be the key of a node label"),
        ({"topology": {"preferred": ["block,rack"]}}, "must be the key of a node label"),
        ({"topology": {"preferred": ["rack", "rack"]}}, "only once"),
        ({"topology": {"preferred": list("abcdefghi")}}, "at most 8"),
    ],
)
async def test_a_bad_value_is_refused_with_its_cause(cluster, spec, says):
    with pytest.raises(ApiError, match=says):
        await cluster.create(pod_group("train", 4, **spec))
