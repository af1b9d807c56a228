"""What the API server refuses on our behalf, and what happens to bad objects that it lets through."""

import pytest

from gangsched.sandbox.api import ApiError
from tests.cluster.builders import (
    COSCHEDULING,
    MIN_MEMBER,
    OURS,
    foreign_crd,
    gang,
    manifest,
    members,
    node,
    pod,
    pod_group,
    priority_class,
)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (manifest(OURS.api_version, "PodGroup", "train"), "spec"),
        (manifest(OURS.api_version, "PodGroup", "train", spec={}), "minMember"),
        (pod_group("train", 0), "minMember"),
        (pod_group("train", 10_001), "minMember"),
        (pod_group("train", "two"), "minMember"),
        (pod_group("train", 2, timeout=-1), "scheduleTimeoutSeconds"),
        (pod_group("train", 2, priorityClassName="system-node-critical"), "priorityClassName"),
        (pod_group("n" * 64, 2), "63"),
    ],
)
async def test_the_schema_refuses(cluster, body, named):
    with pytest.raises(ApiError, match=named) as refusal:
        await cluster.create(body)
    assert refusal.value.status == 422


@pytest.mark.parametrize("plural", ["podgroups", "gangqueues", "gangbookings", "gangusages", "gangschedulers"])
async def test_every_field_is_described(cluster, plural):
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if name != "metadata" and not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    crd = await cluster.get("CustomResourceDefinition", f"{plural}.gangsched.io")
    assert list(undescribed(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []


async def test_bad_annotations_hurt_only_their_gang(cluster, scheduler):
    await cluster.create(
        node("a", 8),
        members("wordy", 2, annotations={MIN_MEMBER: "two"}),
        members("vast", 1, annotations={MIN_MEMBER: "9" * 30}),
        [pod(f"torn-{size}", group="torn", annotations={MIN_MEMBER: size}) for size in "23"],
        gang("hasty", 2, spec={"annotations": {"gangsched.io/schedule-timeout": "soon"}}),
        gang("healthy", 2),
    )
    await cluster.until_bound("healthy", 2)
    for name in ("wordy", "vast", "torn", "hasty"):
        await cluster.until_waiting(name, "InvalidSpec")
    assert "schedule-timeout" in (await cluster.until_status("hasty", reason="InvalidSpec"))["message"]

    await cluster.patch("PodGroup", "hasty", {"metadata": {"annotations": {"gangsched.io/schedule-timeout": "90s"}}})
    await cluster.until_bound("hasty", 2)


@pytest.mark.parametrize("spec", [{"minMember": "many"}, {"minMember": 2, "minResources": {"cpu": "lots"}}, "text"])
async def test_a_malformed_foreign_group_says_why(cluster, stopped_scheduler, spec):
    broken = manifest(COSCHEDULING.api_version, "PodGroup", "broken", spec=spec)
    await cluster.create(foreign_crd(COSCHEDULING), node("a"), broken, members("broken", 2))
    await cluster.create(gang("healthy", 2, dialect=COSCHEDULING))
    await stopped_scheduler.start()
    await cluster.until_bound("healthy", 2)
    await cluster.until_waiting("broken", "InvalidSpec")
    await cluster.until_event("broken", "InvalidSpec")


async def test_a_missing_priority_class_is_named_until_it_exists(cluster, scheduler):
    await cluster.create(node("a"), gang("train", 2, spec={"priorityClassName": "overnight"}))
    assert "overnight" in (await cluster.until_status("train", reason="InvalidSpec"))["message"]
    await cluster.create(priority_class("overnight", 1))
    await cluster.until_bound("train", 2)
