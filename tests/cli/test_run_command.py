"""What `gangsched run` says when it cannot start: one line, with the cause."""

import socket
from dataclasses import replace

import pytest
import yaml

from gangsched.manifests.crds import crd_text
from gangsched.sandbox.control_plane import install_crds
from tests.cluster.builders import manifest, node, pod
from tests.cluster.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


async def complaint(scheduler, *flags, **options):
    scheduler.launch(*flags, **options)
    assert await scheduler.until_exit() != 0
    (line,) = scheduler.process.output().splitlines()
    return line


async def account(cluster, rules):
    """The API server as a service account with these rules sees it."""
    role = manifest(f"{RBAC}/v1", "ClusterRole", cluster.namespace, rules=rules)
    subject = {"kind": "ServiceAccount", "name": "limited", "namespace": cluster.namespace}
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": cluster.namespace}
    binding = manifest(f"{RBAC}/v1", "ClusterRoleBinding", cluster.namespace, subjects=[subject], roleRef=reference)
    await cluster.create(manifest("v1", "ServiceAccount", "limited"), role, binding)
    token = await cluster.kubectl("create", "token", "limited")
    return replace(cluster.plane.endpoint, token=token.strip())


@pytest.mark.parametrize("content", [None, "", "{ not yaml", "clusters: []"])
async def test_no_usable_kubeconfig(stopped_scheduler, tmp_path, content):
    if content is not None:
        (tmp_path / "config").write_text(content)
    line = await complaint(stopped_scheduler, env={"KUBECONFIG": str(tmp_path / "config"), "HOME": str(tmp_path)})
    assert "kubeconfig" in line.lower()


async def test_an_unreachable_server(stopped_scheduler, plane):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert address in await complaint(stopped_scheduler, endpoint=replace(plane.endpoint, url=f"https://{address}"))


async def test_credentials_that_the_server_does_not_know(stopped_scheduler, plane):
    assert "credentials" in await complaint(stopped_scheduler, endpoint=replace(plane.endpoint, token="expired"))


async def test_a_missing_crd(cluster, stopped_scheduler):
    async def removed():
        return not await cluster.get("CustomResourceDefinition", "podgroups.gangsched.io")

    await cluster.delete("CustomResourceDefinition", "podgroups.gangsched.io")
    try:
        await eventually(removed)
        assert "gangsched crds" in await complaint(stopped_scheduler)
    finally:
        await install_crds(cluster.api, *yaml.safe_load_all(crd_text()))


@pytest.mark.parametrize("missing", ["nodes", "pods/binding"])
async def test_a_missing_permission(cluster, stopped_scheduler, missing):
    core = {each["name"] for each in (await cluster.api.request("GET", "/api/v1"))["resources"]}
    groups = [group["name"] for group in (await cluster.api.request("GET", "/apis"))["groups"]]
    rules = [
        {"apiGroups": [""], "resources": sorted(core - {missing}), "verbs": ["*"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
    ]
    assert missing in await complaint(stopped_scheduler, endpoint=await account(cluster, rules))


@pytest.mark.parametrize("flag", ["--reserve-after=soon", "--listen=8080", "--preemption=maybe", "--turbo"])
async def test_a_bad_flag(stopped_scheduler, flag):
    assert flag.partition("=")[0] in await complaint(stopped_scheduler, flag)


async def test_a_variable_stands_for_a_flag(cluster, stopped_scheduler):
    await stopped_scheduler.start(env={"GANGSCHED_SCHEDULER_NAME": "batch"})
    await cluster.create(node("a"), pod("named", schedulerName="batch"))
    await cluster.until_bound("named", 1)
