"""The corners of reading volumes, claims and classes."""

import msgspec
import pytest

from gangsched.manifests import storage
from gangsched.manifests.pods import read_pod
from gangsched.manifests.podspec import PodManifest
from gangsched.model.selectors import NOTHING
from gangsched.model.storage import ANYWHERE, Choice, Claim, Handle, Mounts, Volume


def decode(kind, metadata=None, **fields):
    return msgspec.convert({"metadata": {"name": "x", **(metadata or {})}, **fields}, kind)


def pod(*volumes):
    return read_pod(decode(PodManifest, spec={"volumes": list(volumes)}))


def test_claims_are_no_part_of_the_shape():
    plain = pod({"name": "token", "projected": {}}, {"name": "tmp", "emptyDir": {}})
    claimed = pod({"name": "a", "persistentVolumeClaim": {"claimName": "data"}}, {"name": "b", "ephemeral": {}})
    assert (plain.mounts, claimed.mounts) == (None, Mounts(("data", "x-b"), ("x-b",)))
    assert claimed.shape is plain.shape


@pytest.mark.parametrize(
    ("kind", "source", "readers_clash"),
    [
        ("gcePersistentDisk", {"pdName": "d"}, False),
        ("awsElasticBlockStore", {"volumeID": "d"}, True),
        ("iscsi", {"iqn": "d"}, False),
        ("rbd", {"monitors": ["m"], "image": "d"}, False),
    ],
)
def test_only_ebs_volumes_cannot_be_shared_by_readers(kind, source, readers_clash):
    writer, reader = (pod({kind: source | {"readOnly": each}}).mounts.disks[0] for each in (False, True))
    assert (writer.clashes(reader), reader.clashes(reader)) == (True, readers_clash)


def test_in_tree_volumes_count_for_their_csi_driver():
    volume = decode(storage.VolumeManifest, spec={"awsElasticBlockStore": {"volumeID": "aws://zone/vol-1"}})
    gp2 = decode(storage.StorageClassManifest, provisioner="kubernetes.io/aws-ebs")
    assert storage.read_volume(volume).handle == Handle(storage.read_storage_class(gp2).driver, "vol-1")
    assert pod({"awsElasticBlockStore": {"volumeID": "vol-1"}}).mounts.handles == (Handle("ebs.csi.aws.com", "vol-1"),)


def test_match_fields_and_a_malformed_zone_label_do_not_bind_a_volume():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    spec = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    volume = decode(storage.VolumeManifest, {"labels": {"topology.kubernetes.io/zone": "a____b"}}, spec=spec)
    assert storage.read_volume(volume).reach == ANYWHERE


def test_the_old_class_annotation_wins_and_a_bad_selector_is_named():
    metadata = {"annotations": {"volume.beta.kubernetes.io/storage-class": "old"}}
    spec = {"storageClassName": "new", "selector": {"matchExpressions": [{"key": "tier", "operator": "Near"}]}}
    claim = storage.read_claim(decode(storage.ClaimManifest, metadata, spec=spec))
    assert claim.want.storage_class == "old"
    assert "tier" in claim.invalid


def test_a_capacity_without_a_topology_is_on_no_node():
    capacity = storage.read_capacity(decode(storage.CapacityManifest, capacity="1Ki"))
    assert (capacity.reach.terms, capacity.largest) == ((NOTHING,), 1024)


def test_writes_are_conditional_on_uid_and_version():
    claim, volume = Claim("c", "default", "x", version="1"), Volume("v", "pv", version="2")
    written = (storage.choice_patch(Choice(claim, "n", each))[1]["metadata"] for each in (None, volume))
    assert [(each["uid"], each["resourceVersion"]) for each in written] == [("c", "1"), ("v", "2")]
