"""`plan` against the real API server: what it predicts, what it writes, and the defaults that it applies."""

import json

from gangsched.sandbox.proxy import fault_proxy
from tests.cluster import builders as b
from tests.cluster.commands import ask, command
from tests.cluster.waiting import eventually
from tests.explain.clusters import Seeded


async def apply(cluster, manifests):
    """Pods first, so that the gang is whole when its PodGroup comes, and wait for the scheduler's answer."""
    group, *pods = manifests
    await cluster.create(pods, group)

    async def answered():
        status = (await cluster.get("PodGroup", group["metadata"]["name"])).get("status", {})
        assert status.get("reason", "") not in ("Preempting", "PodGroupNotFound")
        assert status.get("members") == len(pods)
        assert status.get("reason") or status["phase"] == "Running"

    await eventually(answered)


async def test_a_sample_of_the_seeded_clusters(cluster, scheduler):
    verdicts = set()
    for seeded in map(Seeded, (5, 9, 61, 64, 68, 81)):
        await cluster.create(seeded.ground)
        for manifests in seeded.before.values():
            await apply(cluster, manifests)
        await scheduler.settle(0.5)
        ((name, manifests),), evicted = seeded.planned.items(), len(scheduler.evictions())
        (outcome,) = (await ask(cluster, "plan", "-f", "-", stdin=json.dumps(manifests)))["gangs"]
        verdicts.add(outcome["verdict"])

        await apply(cluster, manifests)
        if outcome["verdict"] == "Waits":
            await cluster.until_status(name, reason=outcome["gang"]["reason"], scheduled=0)
        else:
            assert await cluster.until_bound(name, len(outcome["placement"])) == outcome["placement"]
        assert set(scheduler.evictions()[evicted:]) == {pod for each in outcome["evictions"] for pod in each["pods"]}
        await cluster.wipe()
    assert verdicts == {"Starts", "Waits", "Preempts"}


async def test_a_statefulset_that_creates_one_pod_at_a_time_still_waits_when_applied_again(cluster):
    ordered = b.stateful_set("db", 2, annotations={b.MIN_MEMBER: "2"})
    await cluster.create(b.node("a"), ordered)

    async def planned():
        answer = await ask(cluster, "plan", "-f", "-", stdin=json.dumps(ordered))
        assert "exists already" in answer["notes"][0]
        return answer["gangs"]

    (outcome,) = await eventually(planned)
    assert (outcome["verdict"], outcome["gang"]["reason"]) == ("Waits", "WaitingForMembers")


async def test_it_applies_the_clusters_defaults_and_writes_nothing(cluster, scheduler, tmp_path):
    limits = {"limits": [{"type": "Container", "defaultRequest": {"memory": "40Gi"}}]}
    await cluster.create(b.nodes(2), b.manifest("v1", "LimitRange", "defaults", spec=limits))

    def job(name, size):
        only_limits = {"name": "main", "image": "example.com/app", "resources": {"limits": {"cpu": 1}}}
        return b.job(name, size, group=None, annotations={b.MIN_MEMBER: str(size)}, containers=[only_limits])

    async with fault_proxy(cluster.plane) as proxy:
        kubeconfig = proxy.endpoint.write_kubeconfig(tmp_path / "proxied")

        async def plan(manifest):
            return await command(kubeconfig, "plan", "-n", cluster.namespace, "-f", "-", stdin=json.dumps(manifest))

        fits, too_large = await plan(job("fits", 2)), await plan(job("large", 3))
        assert (fits.return_value, too_large.return_value) == (0, 1)
        assert "needs 3 x (1 cpu, 40Gi memory); 2 fit even on an empty cluster" in too_large.stdout

        await cluster.create(job("fits", 2), job("large", 3))
        assert all(node in fits.stdout for node in (await cluster.until_bound("fits", 2)).values())
        await cluster.until_waiting("large", "ExceedsCluster")
        again = await plan(job("fits", 2))
        assert (again.return_value, again.stdout.splitlines()[0]) == (0, f"Gang {cluster.namespace}/Job/fits: Runs")
        assert "exists already" in again.stderr
        assert proxy.seen("^GET") == proxy.seen("") != []
