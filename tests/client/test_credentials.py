"""Tokens that are replaced while the scheduler runs."""

import json
import sys
import time
from dataclasses import replace

import yaml
from yarl import URL

from gangsched.client import api as scheduler_api
from gangsched.sandbox.api import Api
from tests.cluster.builders import gang, manifest, node
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


async def administrator(cluster, name):
    """The token of a new service account that may do anything."""
    await cluster.create(manifest("v1", "ServiceAccount", name))
    subject = {"kind": "ServiceAccount", "name": name, "namespace": cluster.namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = f"{cluster.namespace}-{name}"
    await cluster.create(
        manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", binding, subjects=[subject], roleRef=role)
    )
    return (await cluster.kubectl("create", "token", name)).strip()


async def revoke(cluster, name, token):
    await cluster.delete("ServiceAccount", name)

    async def is_refused():
        async with Api(replace(cluster.plane.endpoint, token=token)) as api:
            status, _ = await api._send("GET", "/api", None, "application/json")
        assert status == 401

    await eventually(is_refused)


async def test_an_exec_plugin_is_run_again_when_its_token_expires(cluster, stopped_scheduler, tmp_path):
    first, second = await administrator(cluster, "first"), await administrator(cluster, "second")
    answer = tmp_path / "answer.json"
    version = "client.authentication.k8s.io/v1"

    def offer(token):
        answer.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}))

    kubeconfig = stopped_scheduler.proxy.endpoint.write_kubeconfig(tmp_path / "kubeconfig")
    config = yaml.safe_load(kubeconfig.read_text())
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print(open({str(answer)!r}).read())"]}
    config["users"][0]["user"] = {"exec": plugin | {"interactiveMode": "Never"}}
    kubeconfig.write_text(yaml.safe_dump(config))
    offer(first)
    await stopped_scheduler.start(env={"KUBECONFIG": str(kubeconfig)})

    offer(second)
    await revoke(cluster, "first", first)
    await cluster.create(node("a", 4), gang("train", 2, 2))
    await cluster.until_status("train", running=2)
    assert not any(token in stopped_scheduler.process.output() for token in (first, second))


async def test_in_a_pod_the_rotated_token_is_picked_up(cluster, monkeypatch, tmp_path):
    first, second = await administrator(cluster, "first"), await administrator(cluster, "second")
    endpoint, token = cluster.plane.endpoint, tmp_path / "token"
    token.write_text(first)
    (tmp_path / "namespace").write_text("schedulers")
    (tmp_path / "ca.crt").write_bytes(endpoint.certificate.read_bytes())
    monkeypatch.setattr("gangsched.client.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", URL(endpoint.url).host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(URL(endpoint.url).port))

    async with scheduler_api.Api(None, None) as api:
        assert (api.namespace, (await api.send("GET", "/api/v1/nodes")).status) == ("schedulers", 200)
        token.write_text(second)
        await revoke(cluster, "first", first)
        assert (await api.send("GET", "/api/v1/nodes")).status == 200


async def test_retry_after_is_honoured(cluster, scheduler):
    with scheduler.proxy.refuse(BIND, 429, times=2):
        began = time.monotonic()
        await cluster.create(node("a", 4), gang("train", 1, 1))
        await cluster.until_bound("train", 1)
    # The proxy asks for a second each time. Only the lower bound is checked, which no slow machine can break.
    assert (len(scheduler.binds()), time.monotonic() - began >= 2) == (3, True)
