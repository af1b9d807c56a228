"""Load balancers that drop idle connections, and flow control in the middle of a list."""

import asyncio
from types import SimpleNamespace

from gangsched.client import wire_format
from gangsched.client.api import Api
from gangsched.client.watch import Watch
from gangsched.manifests.resources import RESOURCES
from gangsched.operator.write_guard import WriteGuard
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.builders import nodes, pod_group
from tests.cluster.waiting import PATIENCE, eventually


async def test_case_87_no_watch_may_be_silent_for_20_seconds(scheduler):
    await eventually(lambda: scheduler.proxy.watching("/customresourcedefinitions"))
    await eventually(lambda: all(scheduler.proxy.watching(each.path) for each in RESOURCES))
    asked = {(each.path, int(each.query["timeoutSeconds"])) for each in scheduler.proxy.seen("^WATCH")}
    assert len(asked) > 12
    assert [each for each in asked if each[1] > 15] == []


async def test_case_88_only_the_throttled_page_is_asked_for_again(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(wire_format, "_PAGE_SIZE", 2)
    await cluster.create(nodes(5))
    resource, seen, listed = next(each for each in RESOURCES if each.kind == "Node"), [], asyncio.Event()
    async with fault_proxy(cluster.plane) as proxy:
        proxy.refuse("^GET /api/v1/nodes", 429, after=1, times=1)
        async with Api(str(proxy.endpoint.write_kubeconfig(tmp_path / "config")), None) as api:
            watch = Watch(api, WriteGuard(), resource, SimpleNamespace(put=seen.append))
            running = asyncio.create_task(watch.run(listed.set))
            await asyncio.wait_for(listed.wait(), PATIENCE)
            running.cancel()
            await asyncio.wait([running])
    first, refused, again, _ = proxy.seen("^GET /api/v1/nodes")
    assert (refused.status, again.query, len(seen)) == (429, refused.query, 5)
    assert first.query != again.query
    assert again.began - refused.began > 0.9, "Retry-After is 1"


async def test_case_88_holds_for_the_lists_that_kopf_makes(cluster, stopped_scheduler):
    await cluster.create([pod_group(f"g{number}", 1) for number in range(251)])
    proxy, listing = stopped_scheduler.proxy, "^GET /apis/gangsched.io/[^/]+/podgroups$"
    await stopped_scheduler.start()

    def pages(before):
        kopfs = (each for each in proxy.seen(listing)[before:] if each.query["limit"] != "1")  # We probe with 1.
        return [("continue" in each.query, each.status) for each in kopfs]

    async def refuse_the_second_page():
        """It is tried again if one of our probes took the refusal."""
        await eventually(lambda: proxy.watching("gangsched.io/.*/podgroups"))
        before = len(proxy.seen(listing))
        with proxy.refuse(listing, 429, after=1, times=1):
            proxy.expire("gangsched.io/.*/podgroups")
            await eventually(lambda: (True, 200) in pages(before))
        assert pages(before) == [(False, 200), (True, 429), (True, 200)]

    await eventually(refuse_the_second_page)
