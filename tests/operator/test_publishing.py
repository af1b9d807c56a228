"""What a scheduler publishes, and what the commands make of it."""

import asyncio
import json
from dataclasses import replace

from click.testing import CliRunner

from gangsched.cli.main import gangsched
from gangsched.manifests.scheduler_object import PATH, PUBLISHER
from gangsched.sandbox.api import MERGE
from tests.cluster import builders as b
from tests.cluster.account import may, token_for
from tests.cluster.commands import ask, command
from tests.cluster.waiting import eventually
from tests.packaging.helm import render

RBAC = "rbac.authorization.k8s.io/v1"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"


async def entry(cluster, name, *flags):
    return next(each for each in (await ask(cluster, "status", "--all", *flags))["gangs"] if each["name"] == name)


async def until_state(cluster, state, *flags):
    async def check():
        answer = await ask(cluster, "status", *flags)
        assert answer["scheduler"]["state"] == state
        return answer

    return await eventually(check)


async def test_readers_and_a_successor_keep_the_nodes_and_the_deadline(cluster, stopped_scheduler, tmp_path):
    """The gap leaves a free node, and a gang that backfills it makes other nodes look as good."""

    async def submit(name, size, **spec):
        await cluster.create(b.gang(name, size, 4, spec=spec))

    await cluster.create(b.nodes(8, 4))
    await stopped_scheduler.start("--reserve-after=1s")
    for name, size, spec in (("gap", 1, {}), ("base", 4, {}), ("first", 3, {"expectedRuntimeSeconds": 7200})):
        await submit(name, size, **spec)
        await cluster.until_bound(name, size)
    await cluster.delete("Pod", "gap-0", force=True)
    await submit("big", 4)
    told = await cluster.until_condition("big", "Reserved")
    await submit("brief", 1, expectedRuntimeSeconds=1800)
    nodes = sorted({*(await cluster.until_bound("brief", 1)).values(), *(await cluster.placement("first")).values()})

    async def shown(*flags):
        reservation = (await entry(cluster, "big", *flags))["reservation"]
        assert reservation and reservation["nodeNames"] == nodes
        assert told["message"].endswith(f"held until {reservation['until']}")
        return reservation

    # No flag is given, although the gang is too young to reserve by default.
    assert f"{cluster.namespace}/first" in (await eventually(shown))["waitsFor"]
    answer = await ask(cluster, "explain", "big")
    assert (answer["scheduler"]["settings"]["reserve-after"], answer["notes"]) == ("1s", [])
    assert answer["gang"]["expectedStart"]
    other = await ask(cluster, "explain", "big", "--reserve-after=5m")
    assert (other["gang"]["reservation"], other["scheduler"]["whatIf"]) == (None, {"reserve-after": "5m"})
    assert "would be with --reserve-after=5m" in other["notes"][-1]

    snapshot = str(tmp_path / "cluster.json")
    await command(cluster.plane.kubeconfig, "snapshot", snapshot)
    await shown("--snapshot", snapshot)
    simulated = await asyncio.to_thread(
        CliRunner().invoke, gangsched, ["simulate", "--snapshot", snapshot, "--default-runtime=3h"]
    )
    assert "reserve-after=1s" in simulated.stdout

    await stopped_scheduler.settle()
    published, before = await cluster.api.request("GET", f"{PATH}/gangsched"), len(stopped_scheduler.publications())
    assert cluster.namespace not in json.dumps(published)
    await stopped_scheduler.restart("--reserve-after=1s")
    await stopped_scheduler.settle(1)
    assert stopped_scheduler.publications()[before:] == []
    await shown()


async def test_with_no_scheduler_nothing_starts_or_is_used(cluster, stopped_scheduler, tmp_path):
    await cluster.create(b.node("a"))
    (note,) = (await until_state(cluster, "Unknown"))["notes"]
    assert "Either no scheduler runs" in note and "older releases" in note

    await stopped_scheduler.start()
    await until_state(cluster, "Running")
    await cluster.create(b.gang("quick", 3))
    await cluster.until_bound("quick", 3)
    await stopped_scheduler.settle(0.7)
    assert len(stopped_scheduler.publications()) == 1, "a gang that has room costs no write"
    await cluster.delete("Pod", "quick-0", "quick-1", "quick-2", force=True)
    await cluster.delete("PodGroup", "quick")
    await stopped_scheduler.stop()
    await cluster.create(b.gang("train", 2))
    snapshot = str(tmp_path / "cluster.yaml")
    await command(cluster.plane.kubeconfig, "snapshot", snapshot)
    for flags in ((), ("--snapshot", snapshot)):
        answer = await ask(cluster, "status", *flags)
        (gang,), (note,) = answer["gangs"], answer["notes"]
        assert (gang["reason"], gang["startsNow"], gang["wouldStart"]) == ("NoScheduler", False, True)
        assert note.startswith("No scheduler runs") and answer["scheduler"]["lastSeen"] in note
    assert (await ask(cluster, "queues"))["queues"][0]["resources"] == []
    planned = await command(cluster.plane.kubeconfig, "plan", "-f", "-", stdin=json.dumps(b.pod("more")))
    assert "Starts, once a scheduler runs" in planned.stdout


async def test_a_viewer_finds_the_lease_of_a_scheduler_with_several_names(cluster, stopped_scheduler, tmp_path):
    name, flags = cluster.namespace, ("--scheduler-name=other",)
    chart = await render(schedulerNames=[name, "other"])
    role = next(each for each in chart if each["metadata"]["name"].endswith("-view"))
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": name}]
    await cluster.create(
        b.manifest("v1", "ServiceAccount", "viewer"),
        b.manifest(RBAC, "ClusterRole", name, rules=role["rules"]),
        b.manifest(RBAC, "ClusterRoleBinding", name, subjects=subjects, roleRef={"kind": "ClusterRole", "name": name}),
    )
    user = f"system:serviceaccount:{name}:viewer"
    await eventually(lambda: may(cluster.api, user, "list", "gangschedulers", group="gangsched.io"))
    assert not await may(cluster.api, user, "patch", "gangschedulers", group="gangsched.io", name=name)
    token = await token_for(cluster.api, name, "viewer")
    viewer = replace(cluster.plane.endpoint, token=token).write_kubeconfig(tmp_path / "viewer")

    await stopped_scheduler.start("--leader-elect=true", f"--scheduler-name={name}", *flags, "--placement=spread")
    await until_state(cluster, "Running")
    for words in ((), flags):
        found = json.loads((await command(viewer, "status", "-o", "json", *words)).stdout)["scheduler"]
        assert (found["name"], found["state"], found["whatIf"]) == (name, "Running", {})
        assert (found["settings"]["placement"], found["settings"]["scheduler-name"]) == ("spread", f"{name},other")
    (note,) = (await until_state(cluster, "Unknown", "--scheduler-name=absent"))["notes"]
    assert f"--scheduler-name for {name}" in note

    # After a rollback, a release that publishes nothing takes the Lease and leaves its annotation.
    await stopped_scheduler.crash()
    older = {"spec": {"holderIdentity": "older"}}
    assert (
        PUBLISHER
        in (await cluster.api.request("PATCH", f"{LEASES}/{name}", older, content_type=MERGE))["metadata"][
            "annotations"
        ]
    )
    answer = await ask(cluster, "status", *flags)
    assert (answer["scheduler"]["state"], answer["scheduler"]["settings"]) == ("Running", {})
    assert "older release" in answer["notes"][0]

    # A crash releases nothing. The time that the Lease states is not trusted, since that clock is not the server's.
    lapsing = {"spec": {"leaseDurationSeconds": 1, "renewTime": "2999-01-01T00:00:00.000000Z"}}
    await cluster.api.request("PATCH", f"{LEASES}/{name}", lapsing, content_type=MERGE)
    await until_state(cluster, "Stopped")


async def test_it_outlasts_a_refusal_and_replaces_an_unreadable_object(cluster, stopped_scheduler):
    await cluster.create(
        b.node("a"), b.manifest("gangsched.io/v1alpha1", "GangScheduler", "gangsched", spec={"format": 9})
    )
    assert "its format is 9" in (await until_state(cluster, "Unknown"))["notes"][0]
    stopped_scheduler.proxy.refuse(f"^PATCH {PATH}", 403, times=2)
    await stopped_scheduler.start()
    await cluster.create(b.pod("one"))
    await cluster.until_bound("one", 1)
    await until_state(cluster, "Running")
    assert len(stopped_scheduler.logged("cannot publish the scheduler's state")) == 1
    assert stopped_scheduler.logged("cannot read the GangScheduler")
