"""The kinds of Dynamic Resource Allocation, as the scheduler's cache and the observer come to see them."""

import asyncio
import json
from contextlib import aclosing
from dataclasses import replace

import pytest
import pytest_asyncio

from gangsched.client.api import Api
from gangsched.client.observer import capture, follow, observe
from gangsched.client.overrides import NO_OVERRIDES
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.observing.snapshots import strip, write_snapshot
from gangsched.model.devices import ClaimTemplate, DeviceClaim, DeviceClass, DeviceFact, ResourceSlice
from gangsched.operator.device_cache import DeviceCache
from gangsched.operator.write_guard import WriteGuard
from gangsched.sandbox.control_plane import control_plane
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.account import Account
from tests.cluster.builders import node, pod
from tests.cluster.waiting import PATIENCE, eventually
from tests.manifests.test_devices import read, sample

GROUP = " /apis/resource.k8s.io/"
CLAIMS = f"{GROUP}v1/resourceclaims$"
EVERY_KIND = {DeviceClass, ResourceSlice, ClaimTemplate, DeviceClaim}
CLAIMANT = pod("claimant", resourceClaims=[{"name": "gpu", "resourceClaimName": "shared"}])


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def plane():
    async with control_plane("1.34.3") as running:
        yield running


@pytest_asyncio.fixture(scope="module", loop_scope="session")
async def chart_account(plane):
    return await Account.create(plane)


@pytest.fixture
async def proxy(cluster, chart_account, tmp_path):
    async with fault_proxy(cluster.plane) as proxy:
        proxy.admin = str(proxy.endpoint.write_kubeconfig(tmp_path / "admin"))
        proxy.chart = str(replace(proxy.endpoint, token=chart_account.token).write_kubeconfig(tmp_path / "chart"))
        yield proxy


class Seen(list):
    put = list.append

    def kinds(self):
        return set(map(type, self))


@pytest.fixture
async def start(proxy):
    tasks = []
    async with Api(proxy.chart, None, NO_OVERRIDES) as api:

        def start():
            cache = DeviceCache(api, guard := WriteGuard(), seen := Seen())
            tasks.append(asyncio.create_task(cache.run()))
            return cache, guard, seen

        yield start
        assert not tasks[0].done()
        tasks[0].cancel()
        await asyncio.wait(tasks)


async def test_only_classes_are_watched_until_one_exists_and_it_comes_after_the_claims(cluster, proxy, start):
    device_class, *others = sample()
    await cluster.create(others)
    cache, guard, seen = start()
    assert guard.blockers
    await eventually(lambda: proxy.watching("/deviceclasses$"))
    assert {each.path.rpartition("/")[2] for each in proxy.exchanges} == {"deviceclasses"}
    assert guard.is_open

    with proxy.hold(CLAIMS):
        await cluster.create(device_class)
        await eventually(lambda: seen.kinds() == {ResourceSlice, ClaimTemplate})
        assert not guard.is_open
        assert set(map(type, cache.facts())) == seen.kinds()
    await eventually(lambda: guard.is_open)
    assert (seen.kinds(), type(seen[-1])) == (EVERY_KIND, DeviceClass)

    await eventually(lambda: proxy.watching(CLAIMS))
    with proxy.refuse(CLAIMS, 500):
        proxy.cut(CLAIMS)
        await eventually(lambda: guard.blockers == {"resourceclaims"})


async def test_an_api_that_appears_later_is_found_when_a_pod_has_a_claim(cluster, proxy, start):
    await cluster.create(sample())
    with proxy.refuse(GROUP, 404):
        cache, guard, seen = start()
        await eventually(lambda: guard.is_open)
        cache.note_pod(read(pod("plain")), is_waiting=True)
        await asyncio.sleep(1.2)
        assert len(proxy.exchanges) == 1
    cache.note_pod(read(CLAIMANT), is_waiting=True)
    await eventually(lambda: seen.kinds() == EVERY_KIND)


async def test_when_the_claims_are_lost_the_classes_go_too(cluster, proxy, start, chart_account):
    await cluster.create(sample())
    _, guard, seen = start()
    await eventually(lambda: proxy.watching(CLAIMS) and seen.kinds() == EVERY_KIND)
    async with chart_account.lacking(cluster.api, ["list", "watch"], "resourceclaims", "resource.k8s.io"):
        proxy.cut(CLAIMS)
        await eventually(lambda: guard.is_open and not seen)


async def test_without_permission_other_gangs_run_until_it_is_granted(cluster, stopped_scheduler, chart_account):
    scheduler = stopped_scheduler
    await cluster.create(sample(), node("a"))
    async with chart_account.lacking(cluster.api, ["list", "watch"], "resourceclaims", "resource.k8s.io"):
        await scheduler.start()
        await cluster.create(pod("plain"))
        await cluster.until_bound("plain", 1)
        (line,) = scheduler.logged("may not watch devices; pods that need them wait")
        assert (line["kind"], "resourceclaims" in line["add_rule"]) == ("ResourceClaim", True)
    await cluster.create(pod("next"))
    await eventually(lambda: bool(scheduler.logged("watching devices")))
    await cluster.until_bound("next", 1)
    assert scheduler.logged("permissions are missing") == []


async def test_parameters_that_python_cannot_decode_hurt_only_their_claims(cluster, proxy, start):
    *others, claim = sample()
    await cluster.create(others)
    path, names = await cluster.path("resource.k8s.io/v1/ResourceClaim"), []

    async def create(parameter):
        names.append(f"odd-{len(names)}")
        body = json.dumps(claim | {"metadata": {"name": names[-1]}}).encode().replace(b'"hunter2"', parameter)
        async with Api(proxy.admin, None, NO_OVERRIDES) as api:
            headers = {"Content-Type": "application/json"}
            async with api.session.post(api.server + path, data=body, headers=headers) as response:
                assert response.status == 201

    odd = b"[" * 3000 + b"]" * 3000, b'"\\ud800"', b'"\xff"'
    for parameter in odd:
        await create(parameter)
    _, guard, seen = start()
    await eventually(lambda: guard.is_open)
    for parameter in odd:
        await create(parameter)
    await eventually(lambda: {each.name for each in seen if isinstance(each, DeviceClaim)} == set(names))
    claims = [each for each in (*seen, *(await observe(proxy.admin, None)).facts) if isinstance(each, DeviceClaim)]
    assert ["opaque parameters" in each.spec.unsupported for each in claims] == [True] * 12
    async with Api(proxy.admin, None, NO_OVERRIDES) as api:  # The harness could not decode the reply.
        assert (await api.send("DELETE", path)).ok


def device_facts(seen):
    return {type(fact): fact for fact in seen.facts if isinstance(fact, DeviceFact)}


async def test_the_observer_follows_and_a_snapshot_drops_the_parameters(cluster, proxy, tmp_path):
    device_class, *others = sample()
    await cluster.create(others)
    async with asyncio.timeout(PATIENCE), aclosing(follow(proxy.admin, None)) as observations:
        assert device_facts(await anext(observations)) == {}
        assert not proxy.seen(CLAIMS)
        await cluster.create(device_class)
        while DeviceClass not in (live := device_facts(await anext(observations))):
            pass
    assert live.keys() == EVERY_KIND

    file = tmp_path / "snapshot.json"
    file.write_bytes(b"".join(write_snapshot(await capture(proxy.admin, None, None, strip, NO_OVERRIDES), False)))
    saved = device_facts(observe_files([str(file)]))
    assert "hunter2" not in file.read_text()
    assert json.loads(live[DeviceClaim].config[0].parameters) == {"token": "hunter2"}
    assert (saved[ResourceSlice], saved[ClaimTemplate]) == (live[ResourceSlice], live[ClaimTemplate])
    assert saved[DeviceClaim].spec is live[DeviceClaim].spec


async def test_an_observer_that_may_not_see_claims_is_told_only_if_a_pod_has_one(cluster, proxy):
    await cluster.create(sample())
    with proxy.refuse("/resourceclaims$", 403):
        seen = await observe(proxy.admin, None)
        assert (seen.gaps, DeviceClass in device_facts(seen)) == ([], False)
        await cluster.create(CLAIMANT)
        assert [gap.plural for gap in (await observe(proxy.admin, None)).gaps] == ["resourceclaims"]
