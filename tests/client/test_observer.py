"""Observing a cluster: live, through a snapshot and through kubectl, by an administrator and by a tenant."""

import asyncio
import gzip
import re
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from gangsched.cli.snapshot import snapshot
from gangsched.client import lister, observer, wire_format
from gangsched.client.observer import follow, observe
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.observing.kinds import KINDS
from gangsched.manifests.observing.observation import UPDATES, RecordedStatus
from gangsched.model.errors import UserError
from gangsched.model.groups import PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.workloads import Workload
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster import builders as b
from tests.cluster.storage import DRIVER, HOST, STORAGE, claim, mounting, storage_class, volume
from tests.cluster.waiting import PATIENCE, eventually

SECRET = "hunter2"
TOLD = {"phase": "Pending", "reason": "InsufficientCapacity", "message": "2 of 3 fit", "members": 3}


async def populate(cluster):
    """Something of every kind, with a secret wherever a snapshot must not look."""
    talkative = b.container(
        image=f"example.com/{SECRET}", command=[SECRET], args=[SECRET], env=[{"name": "KEY", "value": SECRET}]
    )
    noted = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "example.com/token": SECRET}
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {b.TAG: "train"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    spread = [term | {"maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"}]
    mounts = [*mounting("data"), {"name": "keys", "secret": {"secretName": SECRET}}]
    limits = {"limits": [{"type": "Container", "defaultRequest": {"memory": "1Gi"}}]}
    disk = {"driver": DRIVER, "volumeHandle": "disk", "volumeAttributes": {"password": SECRET}}
    drivers = [{"name": DRIVER, "nodeID": "a", "allocatable": {"count": 3}}]
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["rare"]}
    attached = {"attacher": DRIVER, "nodeName": "node-0", "source": {"persistentVolumeName": "disk"}}
    await cluster.create(
        b.foreign_crd(b.VOLCANO),
        [*b.nodes(2, gpu=8), b.node("spare", taints=[{"key": "spare", "effect": "NoSchedule"}], unschedulable=True)],
        b.priority_class("urgent", 1000, preemptionPolicy="Never"),
        b.queue("research", guaranteed={"cpu": "4"}, limit={"cpu": "6"}, weight=2),
        b.manifest("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata", overhead={"podFixed": {"cpu": "250m"}}),
        b.squatter("early", "node-0", 1, containers=[talkative], annotations=noted),
        # It comes after the first pod, which must not get its default when a file is read.
        b.manifest("v1", "LimitRange", "defaults", spec=limits),
        b.manifest(
            "v1", "ResourceQuota", "few", spec={"hard": {"pods": "9"}, "scopeSelector": {"matchExpressions": [scope]}}
        ),
        [storage_class(), claim("data"), volume("disk", "node-0", csi=disk), b.budget("train", minAvailable=1)],
        b.manifest(STORAGE, "CSIDriver", DRIVER, spec={"storageCapacity": True}),
        b.manifest(STORAGE, "CSINode", "node-0", spec={"drivers": drivers}),
        b.manifest(STORAGE, "CSIStorageCapacity", "room", storageClassName="disks", capacity="9Gi", nodeTopology={}),
        b.manifest(STORAGE, "VolumeAttachment", "attached", spec=attached),
        b.manifest(
            "gangsched.io/v1alpha1",
            "GangBooking",
            "later",
            spec={
                "nodeSelector": {"matchLabels": {"rack": "r1"}},
                "start": "2090-01-01T00:00:00Z",
                "end": "2090-01-02T00:00:00Z",
            },
        ),
        b.pod_group("train", 3, queue="research", annotations=noted | {b.RUNTIME: "2h"}),
        b.members(
            "train",
            3,
            gpu=8,
            affinity=apart,
            topologySpreadConstraints=spread,
            priorityClassName="urgent",
            preemptionPolicy="Never",
        ),
        b.gang("foreign", 2, dialect=b.VOLCANO, runtimeClassName="kata"),
        b.pod("stateful", volumes=mounts, annotations={b.QUEUE: "research"}),
        b.job("paused", 2, containers=[talkative], spec={"suspend": True}),
        b.stateful_set("none", 0, containers=[talkative]),
        b.deployment("held", 2, spec={"paused": True}),
    )
    await cluster.patch("PodGroup", "train/status", {"status": TOLD})
    ready = {"type": "Ready", "status": "True", "reason": "Ready", "message": ""}
    status = {
        "used": {"cpu": "2"},
        "waiting": 1,
        "conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}],
    }
    await cluster.patch("GangQueue", "research/status", {"status": status})
    await cluster.until_status("early", "Pod", phase="Running")


def content(seen):
    admission = sorted((each.kind, each.body["metadata"]["name"]) for each in seen.admission)
    facts = {(type(fact), getattr(fact, "uid", None) or fact.name): fact for fact in seen.facts}
    return facts, seen.told, seen.queue_status, admission, seen.gaps


def names(seen, kind):
    return sorted(fact.name for fact in seen.facts if isinstance(fact, kind))


async def take_snapshot(*arguments):
    result = await asyncio.to_thread(CliRunner().invoke, snapshot, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def documented_kinds():
    manual = (Path(__file__).parents[2] / "docs/reference/snapshots.md").read_text().replace("\\\n", "")
    return re.search(r"kubectl get -A -o json (\S+)", manual)[1]


async def until(observations, holds):
    async with asyncio.timeout(PATIENCE):
        while not holds(seen := await anext(observations)):
            pass
    return seen


@pytest.fixture
async def proxy(cluster, tmp_path):
    async with fault_proxy(cluster.plane) as proxy:
        proxy.kubeconfig = str(proxy.endpoint.write_kubeconfig(tmp_path / "proxied"))
        yield proxy


async def test_snapshots_and_kubectl_show_what_the_cluster_shows(cluster, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(wire_format, "_PAGE_SIZE", 3)
    await populate(cluster)
    kinds = f"{documented_kinds()},podgroups.scheduling.volcano.sh,replicasets"
    files = [tmp_path / name for name in ("s.json.gz", "s.yaml", "dump.json", "dump.yaml", "stripped.json")]

    async def capture_at_rest():
        before = await observe(proxy.kubeconfig, None)
        for file in files[:2]:
            await take_snapshot(file, "--kubeconfig", proxy.kubeconfig)
        for file in files[2:4]:
            file.write_text(await cluster.kubectl("get", "-A", "-o", file.suffix[1:], kinds))
        assert content(await observe(proxy.kubeconfig, None)) == content(before), "the controllers are still at work"
        return before

    live = await eventually(capture_at_rest)
    await take_snapshot(files[4], "--snapshot", files[3])

    for file in files:
        assert content(observe_files([str(file)])) == content(live), file.name
    others = {type(fact) for fact in live.facts} - {Workload}
    assert len(others) == len({kind.name for kind in KINDS if kind.read and not kind.workload} - {"DeviceClass"})
    assert names(live, Workload) == ["held", "none", "paused"]
    assert (len(names(live, Pod)), names(live, PodGroup), live.gaps) == (7, ["foreign", "train"], [])
    assert list(live.told.values()) == [RecordedStatus(**TOLD)]
    assert [(each.usable, each.used, each.waiting) for each in live.queue_status] == [(True, (("cpu", 2000),), 1)]
    assert {each.kind for each in live.admission} == {"LimitRange", "RuntimeClass", "PriorityClass"}
    assert {exchange.method for exchange in proxy.exchanges} == {"GET"}

    assert SECRET in files[2].read_text()
    for text in (gzip.decompress(files[0].read_bytes()).decode(), files[1].read_text(), files[4].read_text()):
        assert not re.search(f"{SECRET}|managedFields|example.com/app", text)


async def test_a_tenant_sees_its_own_groups_and_what_it_may_not_list(cluster, tenant, tmp_path):
    other = await cluster.add_namespace("-other")
    theirs = b.pod("theirs")
    theirs["metadata"]["namespace"] = other
    await cluster.create(b.nodes(1), b.gang("train", 1), theirs)
    await cluster.patch("PodGroup", "train/status", {"status": TOLD})

    seen = await observe(tenant, None, cluster.namespace)
    assert (names(seen, Pod), names(seen, Node), list(seen.told.values())) == (
        ["train-0"],
        [],
        [RecordedStatus(**TOLD)],
    )
    gaps = dict(seen.gaps)
    assert gaps["nodes"] == "you may not list nodes"
    assert gaps["pods"] == "you may not list pods in all namespaces"
    assert gaps["limitranges"] == f"you may not list limitranges, not even in namespace {cluster.namespace}"
    assert "podgroups.scheduling.sigs.k8s.io" not in gaps, "it is not installed, so nothing is missing"

    result = await take_snapshot(tmp_path / "s.json", "--kubeconfig", tenant, "-n", cluster.namespace)
    assert "you may not list nodes" in result.stderr
    saved = observe_files([str(tmp_path / "s.json")])
    assert (content(saved), saved.namespace) == (content(seen), cluster.namespace)

    async with aclosing(follow(tenant, None, cluster.namespace)) as observations:
        stale = await until(observations, lambda seen: UPDATES in dict(seen.gaps))
    assert "you may not watch pod" in dict(stale.gaps)[UPDATES]


async def test_a_server_that_refuses_or_hangs_fails_with_its_cause(cluster, proxy, tmp_path, monkeypatch):
    stranger = replace(cluster.plane.endpoint, token="wrong").write_kubeconfig(tmp_path / "stranger")
    with pytest.raises(UserError, match="refused the credentials"):
        await observe(str(stranger), None)
    with proxy.refuse("/nodes", 500), pytest.raises(UserError, match="failed to answer"):
        await observe(proxy.kubeconfig, None)
    with proxy.refuse("/nodes", 429, times=1):
        assert (await observe(proxy.kubeconfig, None)).gaps == []
    monkeypatch.setattr(lister, "_TIMEOUT", 0.2)
    with proxy.hold(""), pytest.raises(UserError, match=r"cannot reach the API server .*\(no answer\)"):
        await observe(proxy.kubeconfig, None)


async def test_following_sees_changes_without_listing_again(cluster, proxy, monkeypatch):
    async with aclosing(follow(proxy.kubeconfig, None)) as observations:
        assert names(await anext(observations), Pod) == []
        await cluster.create(b.gang("train", 2))
        await until(observations, lambda seen: names(seen, Pod) == ["train-0", "train-1"])
        await cluster.patch("PodGroup", "train/status", {"status": TOLD})
        await until(observations, lambda seen: list(seen.told.values()) == [RecordedStatus(**TOLD)])
        monkeypatch.setattr(observer, "_REFRESH_EVERY", 0.2)
        await cluster.delete("Pod", "train-0", force=True)
        last = await until(observations, lambda seen: names(seen, Pod) == ["train-1"])
        await until(observations, lambda seen: seen.at > last.at + 0.3)
    assert len(proxy.seen("^GET /api/v1/pods")) == 1


async def test_following_outlives_an_outage_and_finds_a_new_crd(cluster, proxy, monkeypatch):
    monkeypatch.setattr(observer, "_RELIST_EVERY", 0.5)
    await cluster.create(b.pod("old"))
    async with aclosing(follow(proxy.kubeconfig, None)) as observations:
        await anext(observations)
        await eventually(lambda: proxy.watching("/pods"))
        with proxy.refuse("", 500):
            stale = await until(observations, lambda seen: seen.gaps)
            await cluster.delete("Pod", "old", force=True)
            await cluster.create(b.pod("new"))
            proxy.expire("/pods")
        assert (names(stale, Pod), [gap.plural for gap in stale.gaps]) == (["old"], [UPDATES])
        await until(observations, lambda seen: (names(seen, Pod), seen.gaps) == (["new"], []))

        await cluster.create(b.foreign_crd(b.COSCHEDULING), b.pod_group("late", 2, dialect=b.COSCHEDULING))
        await until(observations, lambda seen: names(seen, PodGroup) == ["late"])
