"""Volumes, with Kubernetes' own volume and ephemeral controllers. The tests play the provisioner."""

from gangsched.manifests.storage import SELECTED_NODE
from tests.cluster.builders import gang, manifest, members, node, nodes, pod, pod_group, squatter
from tests.cluster.storage import (
    CLAIM,
    DRIVER,
    HOST,
    STORAGE,
    ZONE,
    claim,
    claim_spec,
    mounting,
    stateful,
    storage_class,
    volume,
)
from tests.cluster.waiting import eventually

WAITING = "WaitingForVolumes"


async def until_selected(cluster, name):
    async def check():
        metadata = (await cluster.get(CLAIM, name)).get("metadata", {})
        assert SELECTED_NODE in metadata.get("annotations", {})
        return metadata

    return await eventually(check)


async def provision(cluster, name):
    """Returns the node for which the volume was made."""
    metadata = await until_selected(cluster, name)
    reference = {field: metadata[field] for field in ("namespace", "name", "uid")}
    await cluster.create(volume(f"{name}-pv", metadata["annotations"][SELECTED_NODE], claimRef=reference))
    return metadata["annotations"][SELECTED_NODE]


async def until_said(cluster, group, words):
    async def check():
        conditions = (await cluster.get("PodGroup", group)).get("status", {}).get("conditions", ())
        assert any(words in each["message"] for each in conditions), conditions

    await eventually(check)


async def test_case_12_a_provisioner_that_never_acts(cluster, scheduler):
    await cluster.create(nodes(2), storage_class(), *stateful("stuck", 2, cpu=4, timeout=6))
    await provision(cluster, "data-stuck-0")
    assert (await cluster.until_condition("stuck", "Reserved"))["reason"] == "Volumes"
    await cluster.until_waiting("stuck", WAITING)

    await cluster.create(gang("other", 2, cpu=4))
    await cluster.until_bound("other", 2)
    await cluster.finish("other-0", "other-1")
    await until_said(cluster, "stuck", "claim data-stuck-1 of pod stuck-1 was not bound in time")
    await cluster.until_condition("stuck", "Reserved", holds=False)
    await scheduler.settle()
    assert sorted(scheduler.binds()) == ["other-0", "other-1"]

    await provision(cluster, "data-stuck-1")
    await cluster.until_bound("stuck", 2)


async def test_provisioning_fails_once_and_survives_a_crash(cluster, scheduler):
    topology = [{"matchLabelExpressions": [{"key": HOST, "values": ["node-1", "node-2"]}]}]
    await cluster.create(nodes(3), storage_class(allowedTopologies=topology), *stateful("db", 2, cpu=4))
    await until_selected(cluster, "data-db-1")
    await cluster.patch(CLAIM, "data-db-1", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    await until_selected(cluster, "data-db-1")
    await cluster.until_condition("db", "Reserved")

    await scheduler.restart()
    wanted = {name: await provision(cluster, f"data-{name}") for name in ("db-0", "db-1")}
    assert await cluster.until_bound("db", 2) == wanted
    assert set(wanted.values()) == {"node-1", "node-2"}
    assert len(scheduler.writes("persistentvolumeclaims")) == 3


async def test_members_take_the_smallest_local_volumes(cluster, scheduler):
    volumes = [volume("tiny", "node-1", "1Mi"), volume("fit", "node-1", "2Gi"), volume("large", "node-1", "9Gi")]
    await cluster.create(nodes(3), storage_class(provisioner="kubernetes.io/no-provisioner"), volumes)
    await cluster.create(*stateful("db", 2, cpu=4))
    await cluster.until_waiting("db", "ExceedsCluster")
    await until_said(cluster, "db", "claim data-db-0")

    await cluster.create(volume("late", "node-2"))
    placement = await cluster.until_bound("db", 2)
    taken = {on: (await cluster.get(CLAIM, f"data-{name}"))["spec"]["volumeName"] for name, on in placement.items()}
    assert taken == {"node-1": "fit", "node-2": "late"}
    annotations = (await cluster.get("PersistentVolume", "fit"))["metadata"]["annotations"]
    assert annotations["pv.kubernetes.io/bound-by-controller"] == "yes"


async def test_a_missing_claim_is_named_and_its_volume_s_zone_followed(cluster, scheduler):
    zoned = [node(f"in-{zone}", labels={ZONE: zone}) for zone in "abc"]
    await cluster.create(zoned, gang("train", 2, cpu=4, volumes=mounting("corpus")))
    await cluster.until_waiting("train", WAITING)
    await until_said(cluster, "train", "claim corpus of pod train-0 does not exist")

    options = {"mode": "ReadOnlyMany", "storageClassName": ""}
    await cluster.create(volume("corpus-pv", labels={ZONE: "b__c"}, **options), claim("corpus", **options))
    assert set((await cluster.until_bound("train", 2)).values()) == {"in-b", "in-c"}


async def test_ephemeral_claims_go_where_there_is_capacity_and_room_to_attach(cluster, scheduler):
    def capacity(on, size):
        fields = {"storageClassName": "disks", "nodeTopology": {"matchLabels": {HOST: on}}, "capacity": size}
        return manifest(STORAGE, "CSIStorageCapacity", on, **fields)

    limited = {"drivers": [{"name": DRIVER, "nodeID": "node-1", "allocatable": {"count": 1}}]}
    await cluster.create(
        nodes(3),
        storage_class(),
        manifest(STORAGE, "CSIDriver", DRIVER, spec={"storageCapacity": True}),
        manifest(STORAGE, "CSINode", "node-1", spec=limited),
        [capacity("node-0", "1Mi"), capacity("node-1", "9Gi"), capacity("node-2", "1Gi")],
    )
    scratch = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]
    await cluster.create(gang("job", 2, volumes=scratch))
    wanted = {name: await provision(cluster, f"{name}-scratch") for name in ("job-0", "job-1")}
    assert await cluster.until_bound("job", 2) == wanted
    assert set(wanted.values()) == {"node-1", "node-2"}


async def test_volumes_that_cannot_be_shared(cluster, scheduler):
    options = {"mode": "ReadWriteOncePod", "storageClassName": ""}
    disk = [{"name": "disk", "iscsi": {"targetPortal": "127.0.0.1:3260", "iqn": "iqn.2001-04.com.example:a", "lun": 0}}]
    await cluster.create(nodes(2), volume("sole-pv", **options), claim("sole", **options))
    await cluster.create(pod_group("pair", 2), members("pair", 2, volumes=disk))
    assert len(set((await cluster.until_bound("pair", 2)).values())) == 2

    await cluster.create(squatter("first", "node-0", 1, volumes=mounting("sole")))
    await cluster.create(pod("second", volumes=mounting("sole")))
    await cluster.until_waiting("second", "InsufficientCapacity")
    await cluster.finish("first")
    await cluster.until_bound("second", 1)
