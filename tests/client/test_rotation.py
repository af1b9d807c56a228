"""Scheduling goes on while certificates, tokens and authorities are replaced, and a lasting 401 costs little."""

import asyncio
import itertools
import json
import ssl
from contextlib import suppress

import aiohttp
import pytest

from gangsched.client.tls import tls_context
from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import ControlPlane, control_plane
from gangsched.sandbox.kubelets import simulated_kubelets
from tests.client.certificates import Certificate
from tests.client.test_credentials import administrator, revoke
from tests.cluster.builders import gang, node
from tests.cluster.cluster import Cluster
from tests.cluster.probes import probe
from tests.cluster.scheduler import Scheduler
from tests.cluster.waiting import eventually


@pytest.fixture
async def own_cluster(tmp_path, monkeypatch):
    """Its API server follows two files: the clients' authority, and the certificate that it shows as api.test."""
    Certificate("clients").write(tmp_path / "clients")
    serving = Certificate("server", Certificate("servers")).write(tmp_path / "serving")
    flags = (f"--client-ca-file={tmp_path / 'clients'}", f"--tls-sni-cert-key={serving},{serving}:api.test")
    start = ControlPlane._start
    monkeypatch.setattr(
        ControlPlane, "_start", lambda self, name, *own: start(self, name, *own, *flags * (name == "kube-apiserver"))
    )
    async with (
        control_plane(controllers=False) as plane,
        Api(plane.endpoint) as api,
        simulated_kubelets(api) as kubelets,
    ):
        cluster = Cluster(plane, api, kubelets, "rotation")
        await cluster.add_namespace("")
        yield cluster


async def test_scheduling_goes_on_through_renewals_and_rotations(own_cluster, tmp_path):
    cluster, plane, numbers = own_cluster, own_cluster.plane, itertools.count()

    async def until_answered(status, authority, client):
        tls = tls_context(authority.pem.encode(), client.pem.encode(), client.key.encode())

        async def check():
            with suppress(aiohttp.ClientError, ssl.SSLError):
                async with (
                    aiohttp.ClientSession() as session,
                    session.get(f"{plane.endpoint.url}/api", ssl=tls, server_hostname="api.test") as response,
                ):
                    return response.status == status
            return False

        await eventually(check)

    def rotate_authority():
        authority = Certificate(f"servers-{next(numbers)}")
        Certificate("server", authority).write(tmp_path / "serving")
        (tmp_path / "ca").write_text(authority.pem)
        return authority

    def renew_certificate():
        """Under a new authority, so that the old one is refused at once, as it would be on expiring."""
        authority = Certificate(f"clients-{next(numbers)}")
        client = Certificate("gangsched", authority, group="system:masters")
        client.write(tmp_path / "client")
        authority.write(tmp_path / "clients")
        return client

    def log_in(user):
        server = {"server": plane.endpoint.url, "certificate-authority": "ca", "tls-server-name": "api.test"}
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": server}],
            "users": [{"name": "a", "user": user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))

    async def schedule():
        await cluster.create(gang(name := f"train-{next(numbers)}", 1, 1))
        await cluster.until_bound(name, 1)

    await cluster.create(node("a", 16))
    authority, client = rotate_authority(), renew_certificate()
    await until_answered(200, authority, client)
    log_in({"client-certificate": "client", "client-key": "client"})
    scheduler = Scheduler(plane, None)
    await scheduler.start(endpoint=plane.endpoint, env={"KUBECONFIG": str(tmp_path / "config")})

    for renewal in range(10):
        if renewal == 5:  # The renewal makes every connection anew, so none can go on under the old authority.
            authority = rotate_authority()
            await until_answered(200, authority, client)
        old, client = client, renew_certificate()
        await until_answered(401, authority, old)
        await schedule()

    first, second = await administrator(cluster, "first"), await administrator(cluster, "second")
    (tmp_path / "token").write_text(first)
    log_in({"tokenFile": "token"})
    renew_certificate()
    await until_answered(401, authority, client)
    await schedule()
    (tmp_path / "token").write_text(second)
    await revoke(cluster, "first", first)
    await schedule()

    assert await scheduler.stop() == 0
    assert "Traceback" not in scheduler.process.output()


async def test_a_lasting_401_costs_under_a_request_a_second_and_is_not_ready(cluster, stopped_scheduler):
    scheduler = stopped_scheduler
    await scheduler.start("--leader-elect=true", "--scheduler-name", cluster.namespace, "--scheduler-name=gangsched")
    with scheduler.proxy.refuse("", 401):
        await asyncio.sleep(2)
        before = len(scheduler.proxy.seen(""))
        await asyncio.sleep(6)
        assert len(scheduler.proxy.seen("")) - before < 6
        assert await probe(scheduler, "/readyz") == 503
    await cluster.create(node("a", 4), gang("train", 2, 2))
    await cluster.until_bound("train", 2)
