"""What can be known of the chart without a cluster."""

import re
import tomllib

import pytest
import yaml

from gangsched.cli.run import run
from gangsched.manifests.workloads import KINDS
from tests.packaging.helm import CHART, MONITORING, ROOT, HelmError, arguments_of, helm, only, render

METADATA = yaml.safe_load((CHART / "Chart.yaml").read_text())
VALUES = yaml.safe_load((CHART / "values.yaml").read_text())


def parsed(flags):
    return run.make_context("run", list(flags)).params


async def test_it_passes_the_linter():
    assert "0 chart(s) failed" in await helm("lint", "--strict", "--kube-version=1.30.0", CHART, values=MONITORING)


@pytest.mark.parametrize("selector", [None, {"pool": "system"}])
async def test_case_89_it_fixes_no_user_and_runs_only_on_linux(selector):
    pod = only("Deployment", await render(nodeSelector=selector))["spec"]["template"]["spec"]
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux", **(selector or {})}
    assert not re.search("runAsUser|runAsGroup|fsGroup", str(pod))
    assert pod["securityContext"]["runAsNonRoot"]
    assert re.search(r"^USER [1-9]\d*:", (ROOT / "Dockerfile").read_text(), re.MULTILINE), "the kubelet needs a number"


def test_its_crds_are_copies_of_the_sources():
    def contents(*paths):
        return {path.name: path.read_text() for path in paths}

    sources = contents(*(ROOT / "crds").iterdir(), ROOT / "gangsched/manifests/definitions/coscheduling.yaml")
    assert contents(*(CHART / "crds").iterdir(), CHART / "files/coscheduling.yaml") == sources, "run hack/sync-crds"


def test_it_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (METADATA["version"], METADATA["appVersion"]) == (version, version)


async def test_it_takes_the_versions_of_kubernetes_that_the_docs_name():
    oldest = re.fullmatch(r">=(\d+\.\d+)\.0-0", METADATA["kubeVersion"])[1]
    for page in (ROOT / "README.md", CHART / "README.md", ROOT / "docs/admin-guide.md"):
        assert re.search(rf"Kubernetes\s+{oldest}\s+(or|and)\s+later", page.read_text()), page
    assert await render("--kube-version=1.30.3-gke.1")
    with pytest.raises(HelmError, match="kubeVersion"):
        await render("--kube-version=1.29.9")


def test_its_readme_names_every_value():
    readme = (CHART / "README.md").read_text()
    assert [name for name in VALUES if not re.search(rf"`{name}[`.]", readme)] == []


async def test_its_defaults_are_those_of_the_command():
    given = parsed(arguments_of(only("Deployment", await render("--namespace=system"))))
    assert given == parsed(["--listen=:8080", "--lease-namespace=system"])


async def test_every_flag_has_a_value():
    bodies = await render(
        schedulerNames=["batch", "volcano"],
        placement="spread",
        reserveAfter=2_000_000,
        usageHalfLife=0,
        preemption="dry-run",
        flavorLabel="example.com/model",
        provisioningClass="atomic.example.com",
        listen={"host": "::", "port": 9090},
        leaderElect=False,
        replicas=1,
        leaseNamespace="leases",
        kubeconfig={"secret": "remote", "key": "config"},
        context="east: a",
    )
    deployment = only("Deployment", bodies)
    given = parsed(arguments_of(deployment))
    assert given.keys() == {option.name for option in run.params}
    assert given == {
        "scheduler_names": ("batch", "volcano"),
        "placement": "spread",
        "reserve_after": 2_000_000,
        "usage_half_life": 0,
        "preemption": "dry-run",
        "flavor_label": "example.com/model",
        "provisioning_class": "atomic.example.com",
        "listen": ("::", 9090),
        "leader_elect": False,
        "lease_namespace": "leases",
        "kubeconfig": "/etc/gangsched/config",
        "context": "east: a",
        "as_user": None,
        "as_groups": (),
        "request_timeout": None,
    }
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}


async def test_the_rights_to_workloads_follow_the_kinds_that_the_scheduler_reads():
    bodies = await render()
    roles = {body["metadata"]["name"]: body["rules"] for body in bodies if body["kind"] == "ClusterRole"}
    groups = {kind.resource.group for kind in KINDS}

    def granted(role):
        rules = [rule for rule in roles[role] if groups.intersection(rule["apiGroups"])]
        return {(*rule["apiGroups"], *rule["resources"]): rule["verbs"] for rule in rules}

    read, by_name = ["get", "list", "watch"], {(kind.resource.group, kind.resource.plural): kind for kind in KINDS}
    assert granted("gangsched") == {name: read + ["patch"] * bool(kind.suspend) for name, kind in by_name.items()}
    assert granted("gangsched-view") == {name: read for name, kind in by_name.items() if not kind.is_built_in}


async def test_the_record_of_evictions_is_granted_by_name_even_with_no_lease():
    bodies = await render(schedulerNames=["batch", "volcano"], leaseNamespace="leases", leaderElect=False, replicas=1)
    role = only("Role", bodies)
    assert role["metadata"]["namespace"] == only("RoleBinding", bodies)["metadata"]["namespace"] == "leases"
    assert [(rule["resources"], rule["resourceNames"]) for rule in role["rules"]] == [
        (["configmaps"], ["batch-evictions"]),
        (["leases"], ["batch-heartbeat"]),
    ]


async def test_the_right_to_the_lease_follows_its_name_and_namespace():
    bodies = await render("--namespace=system", schedulerNames=["batch", "volcano"], leaseNamespace="leases")
    role, binding = only("Role", bodies), only("RoleBinding", bodies)
    assert role["metadata"]["namespace"] == binding["metadata"]["namespace"] == "leases"
    assert binding["subjects"][0]["namespace"] == "system"
    assert [rule.get("resourceNames") for rule in role["rules"] if "update" in rule["verbs"]] == [["batch"]]
    assert only("FlowSchema", bodies)["spec"]["rules"][0]["resourceRules"][0]["namespaces"] == ["leases"]


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ({}, f"gangsched:{METADATA['appVersion']}"),
        ({"repository": "example.com/gangsched", "tag": "7"}, "example.com/gangsched:7"),
        ({"tag": "7", "digest": f"sha256:{'a' * 64}"}, f"gangsched@sha256:{'a' * 64}"),
    ],
)
async def test_the_image_is_named_by_digest_or_tag(image, reference):
    pod = only("Deployment", await render(image=image))["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == reference


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"alerts": {"enable": True}}, "enable"),
        ({"replicas": -1}, "replicas"),
        ({"preemption": "maybe"}, "preemption"),
        ({"flavorLabel": "GPU model"}, "flavorLabel"),
        ({"provisioningClass": "Any Class"}, "provisioningClass"),
        ({"reserveAfter": "soon"}, "reserveAfter"),
        ({"schedulerNames": []}, "schedulerNames"),
        ({"schedulerNames": ["Gang Sched"]}, "schedulerNames"),
        ({"listen": {"port": 0}}, "port"),
        ({"image": {"digest": "latest"}}, "digest"),
        ({"leaderElect": False}, "replicas=1"),
        ({"context": "east"}, "kubeconfig.secret"),
        ({"priorityClass": {"create": True}}, "system-"),
        ({"coscheduling": {"createCRD": True}}, "must see the cluster"),
    ],
    ids=str,
)
async def test_a_bad_value_is_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        await render(**values)
