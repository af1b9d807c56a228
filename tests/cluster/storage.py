"""Manifests of storage classes, claims and volumes, in a line each."""

from tests.cluster.builders import manifest, pod, pod_group

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
CLAIM, STORAGE, DRIVER = "PersistentVolumeClaim", "storage.k8s.io/v1", "disks.example.com"


def storage_class(name="disks", provisioner=DRIVER, **fields):
    fields |= {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest(STORAGE, "StorageClass", name, **fields)


def claim_spec(size="1Gi", mode="ReadWriteOnce", **spec):
    return {"storageClassName": "disks", "accessModes": [mode], "resources": {"requests": {"storage": size}}, **spec}


def claim(name, **options):
    return manifest("v1", CLAIM, name, spec=claim_spec(**options))


def volume(name, on=None, size="1Gi", mode="ReadWriteOnce", labels=None, **spec):
    fields = {"storageClassName": "disks", "accessModes": [mode], "capacity": {"storage": size}}
    fields["csi"] = {"driver": DRIVER, "volumeHandle": name}
    if on:
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [on]}]}
        fields["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    body = manifest("v1", "PersistentVolume", name, spec=fields | spec)
    body["metadata"]["labels"] = labels or {}
    return body


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def stateful(name, size, cpu=1, **spec):
    """A PodGroup and its pods NAME-0..., each with a claim data-NAME-0... of its own."""
    names = [f"{name}-{index}" for index in range(size)]
    pods = [pod(each, cpu, group=name, volumes=mounting(f"data-{each}")) for each in names]
    return [claim(f"data-{each}") for each in names], [pod_group(name, size, **spec), *pods]
