"""The manifests in the two guides apply as they are, and the recipes do what they promise on the sandbox's nodes."""

import pytest
import yaml

from gangsched.sandbox.nodes import GPU, fleet
from tests.cluster.builders import gang, job, manifest, pod_group, squatter
from tests.cluster.cluster import is_live
from tests.cluster.waiting import eventually
from tests.docs.pages import ADMIN_GUIDE, USER_GUIDE, manifests, section

MODELS = dict.fromkeys(["node-0", "node-1"], "NVIDIA-A100-SXM4-80GB") | dict.fromkeys(
    ["node-2", "node-3"], "NVIDIA-H100-80GB-HBM3"
)


@pytest.fixture
async def four_nodes(cluster):
    await cluster.create(fleet(4, cpu="32", memory="256Gi", gpus=8))


async def follow(cluster, title, guide=ADMIN_GUIDE):
    """Apply the first manifest under that heading."""
    await cluster.apply(manifests(section(guide, title))[0])


async def submit(cluster, name, size, *, namespace=None, **spec):
    """Does what examples/submit does."""
    for body in (pod_group(name, size, **spec), job(name, size, gpu=8)):
        body["metadata"]["namespace"] = namespace or cluster.namespace
        await cluster.create(body)


async def until_job_is_on(cluster, name, count):
    """The nodes of a Job's pods, once it has so many bound."""

    async def check():
        pods = await cluster.api.items(f"{await cluster.path('Pod')}?labelSelector=job-name={name}")
        nodes = sorted(pod["spec"]["nodeName"] for pod in pods if is_live(pod) and "nodeName" in pod["spec"])
        assert len(nodes) == count
        return nodes

    return await eventually(check)


@pytest.mark.parametrize("guide", [USER_GUIDE, ADMIN_GUIDE], ids=["user", "admin"])
async def test_every_manifest_is_accepted(cluster, guide):
    blocks = manifests(guide.read_text())
    assert blocks

    for block in blocks:
        applied = await cluster.apply(block)
        assert len(applied) == len(list(yaml.safe_load_all(block))), block


async def test_the_first_job_of_the_users_guide_starts(cluster, four_nodes, scheduler):
    await follow(cluster, "Run a job", USER_GUIDE)

    await cluster.until_status("pretrain", phase="Running", scheduled=3)


async def test_four_teams_borrow_and_get_their_guarantee_back(cluster, four_nodes, scheduler):
    await follow(cluster, "Four teams share a cluster")
    await cluster.create(manifest("v1", "Namespace", "vision"), manifest("v1", "Namespace", "speech"))
    await submit(cluster, "detect", 1, namespace="vision")
    covered = await cluster.until_bound("detect", 1)
    await submit(cluster, "segment", 3, namespace="vision")
    await cluster.until_bound("segment", 3)

    await submit(cluster, "dictate", 1, namespace="speech")

    await cluster.until_bound("dictate", 1)
    await cluster.until_waiting("segment", "InsufficientCapacity")
    assert await cluster.placement("detect") == covered

    # Two nodes are idle, but not for a gang that names another team's queue. One that names none is in its own.
    await submit(cluster, "intruder", 1, namespace="speech", queue="vision")
    await submit(cluster, "unnamed", 1, namespace="speech")
    await cluster.until_waiting("intruder", "QueueUnavailable")
    await cluster.until_bound("unnamed", 1)
    await cluster.until_status("speech", "GangQueue", running=2)


async def test_a_cap_on_pods_keeps_a_gang_off_idle_nodes(cluster, four_nodes, scheduler):
    await follow(cluster, "Cap running pods")
    await submit(cluster, "sweep-a", 2, queue="sweeps")
    first = await cluster.until_bound("sweep-a", 2)

    await submit(cluster, "sweep-b", 2, queue="sweeps")
    await cluster.until_waiting("sweep-b", "QuotaExceeded")

    await cluster.finish(*first)
    await cluster.until_bound("sweep-b", 2)


async def test_a_user_at_the_limit_waits_and_a_colleague_starts(cluster, four_nodes, scheduler):
    await follow(cluster, "Share a queue among users")
    for name in ("ann-1", "ann-2", "bob-1"):
        group, *pods = gang(name, 2, gpu=8)
        group["spec"]["queue"] = "lab"
        group["metadata"]["annotations"] = {"gangsched.io/user": name[:3]}
        await cluster.create(group, pods)
        await (cluster.until_waiting(name, "QuotaExceeded") if name == "ann-2" else cluster.until_bound(name, 2))

    await cluster.finish(*await cluster.placement("ann-1"))
    await cluster.until_bound("ann-2", 2)


async def test_a_job_moves_to_the_front_and_evicts_nobody(cluster, four_nodes, stopped_scheduler):
    # The older gang reserves at once, so the one that passes it must also take the reservation over.
    await stopped_scheduler.start("--reserve-after=0s")
    await follow(cluster, "Move a job to the front without evicting")
    await cluster.create(gang("running", 4, gpu=8))
    running = await cluster.until_bound("running", 4)
    await submit(cluster, "older", 4)
    await cluster.until_condition("older", "Reserved")
    await submit(cluster, "deadline", 4)
    await cluster.until_waiting("deadline", "InsufficientCapacity")

    await cluster.patch("PodGroup", "deadline", {"spec": {"priorityClassName": "next-in-line"}})

    assert (await cluster.until_condition("deadline", "Reserved"))["reason"] == "Starving"
    await stopped_scheduler.settle()
    assert stopped_scheduler.evictions() == []
    assert await cluster.placement("running") == running

    await cluster.finish(*running)
    await cluster.until_bound("deadline", 4)
    assert await cluster.placement("older") == {}


@pytest.mark.parametrize(
    ("busy", "nodes"),
    [([], ["node-2", "node-3"]), (["node-3"], ["node-0", "node-1"]), (["node-1", "node-3"], [])],
    ids=["the preferred model", "another model", "no mix"],
)
async def test_a_job_prefers_one_gpu_model_and_never_mixes(cluster, four_nodes, stopped_scheduler, busy, nodes):
    for name, model in MODELS.items():
        await cluster.patch("Node", name, {"metadata": {"labels": {f"{GPU}.product": model}}})
    await cluster.create([squatter(f"on-{name}", name, gpu=8) for name in busy])
    await stopped_scheduler.start()

    await follow(cluster, "Prefer one GPU model, and never mix")

    if not nodes:

        async def says_that_it_waits():
            events = await cluster.api.items(await cluster.path("Event"))
            assert "InsufficientCapacity" in [event["reason"] for event in events]

        await eventually(says_that_it_waits)
        await stopped_scheduler.settle()
    assert await until_job_is_on(cluster, "train", len(nodes)) == nodes
