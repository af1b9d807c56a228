"""The ways to join a gang."""

import pytest
import yaml

from gangsched.manifests.crds import crd_text
from tests.cluster.builders import (
    COSCHEDULING,
    GROUP_LABEL,
    MIN_MEMBER,
    OLD_COSCHEDULING,
    OURS,
    foreign_crd,
    gang,
    job,
    members,
    node,
    pod,
    pod_group,
)
from tests.cluster.cluster import CAPACITY_REASONS
from tests.cluster.waiting import eventually

FOREIGN = pytest.mark.parametrize("dialect", [COSCHEDULING, OLD_COSCHEDULING], ids=lambda each: each.api_version)
VOCABULARY = {
    COSCHEDULING: {"phase", "running", "succeeded", "failed", "occupiedBy", "scheduleStartTime"},
    OLD_COSCHEDULING: {"phase", "running", "succeeded", "failed", "occupiedBy", "scheduleStartTime", "scheduled"},
}


async def starts_only_whole(cluster, name):
    """For a gang of three 1-CPU pods."""
    await cluster.create(node("a", 2))
    await cluster.until_waiting(name, CAPACITY_REASONS)
    await cluster.create(node("b", 1))
    await cluster.until_bound(name, 3)


async def test_our_pod_group(cluster, scheduler):
    await cluster.create(members("train", 3))
    await cluster.until_waiting("train", "PodGroupNotFound")
    await cluster.create(pod_group("train", 3))
    await starts_only_whole(cluster, "train")


@FOREIGN
async def test_a_foreign_pod_group_is_read_and_answered_in_its_own_words(cluster, stopped_scheduler, dialect):
    await cluster.create(foreign_crd(dialect), gang("train", 3, dialect=dialect))
    await stopped_scheduler.start()
    event = await cluster.until_event("train", "ExceedsCluster")
    assert event["regarding"]["apiVersion"] == dialect.api_version
    await starts_only_whole(cluster, "train")

    status = await cluster.until_status("train", dialect.kind, phase="Running", running=3)
    assert set(status) <= VOCABULARY[dialect]
    metadata = (await cluster.get(dialect.kind, "train"))["metadata"]
    assert not metadata.get("annotations")
    assert not metadata.get("finalizers")


@FOREIGN
async def test_a_foreign_crd_may_be_installed_after_start_up(cluster, scheduler, dialect):
    await cluster.create(members("train", 3, dialect=dialect))
    await cluster.until_waiting("train", "PodGroupNotFound")
    await cluster.create(foreign_crd(dialect), pod_group("train", 3, dialect=dialect))
    await starts_only_whole(cluster, "train")


async def test_a_foreign_crd_may_be_removed(cluster, stopped_scheduler):
    crd = await cluster.create(foreign_crd(COSCHEDULING))
    await cluster.create(gang("theirs", 1, min_member=2, dialect=COSCHEDULING))
    await stopped_scheduler.start()
    await cluster.until_waiting("theirs", "WaitingForMembers")
    await cluster.delete("CustomResourceDefinition", crd["metadata"]["name"])
    await cluster.until_waiting("theirs", "PodGroupNotFound")

    await cluster.create(gang("ours", 3))
    await starts_only_whole(cluster, "ours")


async def test_a_foreign_crd_may_lack_the_status_subresource(cluster, stopped_scheduler):
    await cluster.create(foreign_crd(OLD_COSCHEDULING, status_subresource=False))
    await cluster.create(gang("train", 3, dialect=OLD_COSCHEDULING))
    await stopped_scheduler.start()
    await starts_only_whole(cluster, "train")
    await stopped_scheduler.settle()


async def test_our_stand_in_for_the_coscheduling_crd_works(cluster, scheduler):
    crds = {crd["spec"]["group"]: crd for crd in yaml.safe_load_all(crd_text(coscheduling=True))}
    await cluster.create(crds["scheduling.x-k8s.io"], gang("train", 3, dialect=COSCHEDULING))
    await starts_only_whole(cluster, "train")
    await cluster.until_status("train", COSCHEDULING.kind, phase="Running", running=3)
    await scheduler.settle()


async def test_a_crd_that_is_installed_while_the_scheduler_starts_is_found(cluster, stopped_scheduler):
    """It comes after kopf's discovery of the API, and before kopf's list of CRDs."""
    with stopped_scheduler.proxy.hold("^GET .*/customresourcedefinitions$") as held:
        await stopped_scheduler.start()
        await eventually(lambda: held.hits > 0)
        await cluster.create(foreign_crd(COSCHEDULING), gang("train", 3, dialect=COSCHEDULING))
    await starts_only_whole(cluster, "train")


async def test_another_schedulers_group_is_left_alone(cluster, stopped_scheduler):
    theirs = gang("theirs", 2, dialect=COSCHEDULING, schedulerName="scheduler-plugins")
    await cluster.create(foreign_crd(COSCHEDULING), node("a"), theirs, pod_group("empty", 2, dialect=COSCHEDULING))
    await stopped_scheduler.start()
    await stopped_scheduler.settle()
    assert stopped_scheduler.writes() == []


async def test_our_kind_wins_a_clash_of_names(cluster, stopped_scheduler):
    await cluster.create(foreign_crd(COSCHEDULING), pod_group("train", 1, dialect=COSCHEDULING))
    await cluster.create(gang("train", 3, dialect=OURS))
    await stopped_scheduler.start()
    await starts_only_whole(cluster, "train")


async def test_the_annotation_with_a_label(cluster, scheduler):
    await cluster.create(members("train", 3, annotations={MIN_MEMBER: "3"}))
    await starts_only_whole(cluster, "train")


async def test_the_annotation_with_a_controller(cluster, scheduler):
    await cluster.create(job("train", 3, group=None, annotations={MIN_MEMBER: "3"}))
    await starts_only_whole(cluster, "train")
    assert all(GROUP_LABEL not in each["metadata"]["labels"] for each in await cluster.pods("train"))


async def test_pods_with_no_group_are_gangs_of_one(cluster, scheduler):
    await cluster.create(node("a", 2), job("loose", 3, group=None))
    await cluster.until_waiting("loose", "InsufficientCapacity", bound=2)


async def test_groups_of_one_name_in_two_namespaces_are_apart(cluster, scheduler):
    elsewhere = gang("train", 1, min_member=2, first=1)
    namespace = await cluster.add_namespace("-other")
    for body in elsewhere:
        body["metadata"]["namespace"] = namespace
    await cluster.create(node("a"), gang("train", 1, min_member=2), elsewhere)
    assert len(await cluster.until_waiting("train", "WaitingForMembers")) == 2


async def test_scheduler_names_replace_the_default(cluster, stopped_scheduler):
    await cluster.create(node("a"), [pod(name, schedulerName=name) for name in ("gangsched", "batch", "training")])
    await stopped_scheduler.start("--scheduler-name=batch", "--scheduler-name=training")
    await stopped_scheduler.settle()
    assert sorted(stopped_scheduler.binds()) == ["batch", "training"]
    assert stopped_scheduler.writes("/pods/gangsched") == []
