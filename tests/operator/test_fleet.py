"""Flavors, holds and maximum run times on the real control plane, with the chart's permissions."""

import asyncio

import pytest
from click.shell_completion import ShellComplete

from gangsched.cli.main import gangsched
from gangsched.model.errors import UserError
from gangsched.sandbox.nodes import GPU, fleet
from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.builders import budget, gang, job, node, pod, pod_group, queue, stateful_set
from tests.cluster.commands import ask, command
from tests.cluster.probes import metric
from tests.cluster.victims import assert_unharmed

H100 = f"{GPU}:H100"
SLOW = {"terminationGracePeriodSeconds": 604800, "annotations": {SHUTDOWN_SECONDS: "604800"}}


async def run(cluster, *words):
    result = await command(cluster.plane.kubeconfig, *words, "-n", cluster.namespace)
    return result.output.strip()


async def test_a_team_gets_its_h100s_back_and_the_borrower_loses_no_more(cluster, scheduler):
    await cluster.create(fleet(16, cpu="32", memory="256Gi", gpus=8, flavors=["H100"]))
    await cluster.create([queue(name, guaranteed={H100: 64}) for name in "ab"])
    of_a = {"gangsched.io/queue": "a"}
    await cluster.create([pod(f"a{number}", gpu=8, annotations=of_a) for number in range(12)])
    await cluster.until_status("a", "GangQueue", running=12)

    await cluster.create(gang("b", 8, gpu=8, spec={"queue": "b"}, nodeSelector={f"{GPU}.product": "H100"}))

    await cluster.until_bound("b", 8)
    await cluster.until_status("a", "GangQueue", used={"cpu": "8", GPU: "64", H100: "64"})
    assert len(scheduler.evictions()) == 4
    assert (await ask(cluster, "explain", "b"))["gang"]["flavors"] == ["H100"]
    assert (await run(cluster, "queues")).splitlines()[2].split()[:3] == [H100, "64", "64"]
    for gauge in ("used", "guaranteed"):
        assert await metric(scheduler, f"gangsched_queue_{gauge}_amount", queue="a", resource=H100) == 64


async def test_gangs_workloads_and_queues_are_held_and_released(cluster, scheduler, tenant):
    await cluster.create(queue("lab"), pod_group("g", 2, queue="lab"), job("g", 2, spec={"backoffLimit": 0}))
    await cluster.create(job("j", 2, group=None), pod("lone"))
    await cluster.until_waiting("g", "ExceedsCluster")
    await cluster.until_waiting("j", "ExceedsCluster")
    for name, written in (("g", "gang/g"), ("j", "job/j"), ("lone", "pod/lone")):
        assert await run(cluster, "hold", name) == f"{written} held"
        await cluster.until_waiting(name, "Held")
    await cluster.create(node("n", 8))
    for words in (("hold", "queue/lab"), ("release", "g", "-n", cluster.namespace)):
        with pytest.raises(UserError, match="you may not patch gang"):
            await command(tenant, *words)
    for name, error in (("queue/lob", "gangqueue/lob does not exist"), ("queue/../x", "cannot be"), ("lonr", "mean")):
        with pytest.raises(UserError, match=error):
            await run(cluster, "hold", name)
    completer = ShellComplete(gangsched, {}, "gangsched", "_COMPLETE")
    before = ["hold", "--kubeconfig", str(cluster.plane.kubeconfig), "-n", cluster.namespace]
    assert [each.value for each in await asyncio.to_thread(completer.get_completions, before, "")] == ["g", "queue/lab"]
    assert scheduler.binds() == []

    for name, size in (("g", 2), ("j", 2), ("lone", 1)):
        assert (await run(cluster, "release", name)).endswith(" released")
        await cluster.until_bound(name, size)
    since = (await cluster.until_status("g", running=2))["queuedSince"]

    assert await run(cluster, "hold", "--drain", "gq", "lab") == "gangqueue/lab held and draining"
    await cluster.until_waiting("g", "Held")
    await cluster.until_status("lab", "GangQueue", reason="Held", running=0)
    assert "Queue lab is held" in await run(cluster, "release", "g")
    await run(cluster, "release", "queue/lab")
    await cluster.until_bound("g", 2)
    await cluster.until_status("g", running=2, queuedSince=since)
    await assert_unharmed(cluster, "g")


async def test_gangs_past_the_maximum_stay_held_across_a_crash(cluster, scheduler):
    safe, whole = {"backoffLimit": 0}, {"gangsched.io/min-member": "2"}
    await cluster.create(node("n", 16), queue("default", maxRuntimeSeconds=3, maxGracePeriodSeconds=1))
    await cluster.create(pod_group("g", 2), job("g", 2, spec=safe, **SLOW), budget("bare", minAvailable=2))
    await cluster.create(job("j", 2, group=None, spec=safe, annotations=whole), gang("bare", 2, **SLOW))
    await cluster.create(gang("long", 1, spec={"expectedRuntimeSeconds": 4}), stateful_set("service", 1))
    await cluster.until_status("long", reason="InvalidSpec")
    await cluster.until_event("g", "MaxRuntimeNear")
    for name in "gj":
        await cluster.until_waiting(name, "Held")
    await cluster.until_gone("bare")
    assert "cannot patch" in (await cluster.until_event("service", "HoldFailed"))["note"]
    await cluster.delete("StatefulSet", "service")

    await scheduler.restart()

    for name in "gj":
        await cluster.until_waiting(name, "Held")
        assert "maxRuntimeSeconds" in (await ask(cluster, "explain", name))["gang"]["message"]
    await cluster.patch("GangQueue", "default", {"spec": {"maxRuntimeSeconds": 600}})
    await cluster.until_bound("long", 1)
    for name in "gj":
        assert await cluster.placement(name) == {}
        await run(cluster, "release", name)
        await cluster.until_bound(name, 2)
        await assert_unharmed(cluster, name)
