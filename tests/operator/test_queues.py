"""GangQueues: their schema, their status, their limits, and what bad ones do."""

from pathlib import Path

import pytest

from gangsched.sandbox.api import ApiError
from tests.cluster.builders import GPU, QUEUE, VOLCANO, gang, members, node, nodes, pod, queue
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually
from tests.cluster.workloads import volcano_crd

STAMPED_QUEUE = "internal.gangsched.io/queue"
STAMPED_ATTEMPT = "internal.gangsched.io/attempt"
EXAMPLE = Path(__file__).parents[2] / "examples" / "queues.yaml"


def cpus(count):
    return {"cpu": str(count)}


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


async def test_the_schema_refuses_bad_amounts_weights_and_selectors(cluster):
    def requiring(**requirement):
        return {"namespaceSelector": {"matchExpressions": [{"key": "team", **requirement}]}}

    for spec, named in [
        ({"limit": {"cpu": -1}}, "spec.limit.cpu"),
        ({"limit": {"cpu": "-1"}}, "spec.limit.cpu"),
        ({"guaranteed": {"memory": "8GB"}}, "spec.guaranteed.memory"),
        ({"guaranteed": {"cpu": "9" * 65}}, "spec.guaranteed.cpu"),
        ({"guaranteed": {"cpu": 2}, "limit": {"cpu": "1999m"}}, "below the guarantee"),
        ({"guaranteed": {"cpu": 1, "memory": "1Gi"}, "limit": {"cpu": 1, "memory": 10**9}}, "below the guarantee"),
        ({"weight": 0}, "spec.weight"),
        ({"weight": 1e7}, "spec.weight"),
        (requiring(operator="In"), "need values"),
        (requiring(operator="Like", values=["a"]), "operator"),
    ]:
        with pytest.raises(ApiError, match=named) as refusal:
            await cluster.create(queue("bad", **spec))
        assert refusal.value.status == 422


async def test_the_schema_takes_any_limit_that_is_not_below_its_guarantee(cluster):
    many = {f"example.com/r{number}": "9" * 18 for number in range(64)}
    for number, (guaranteed, limit) in enumerate(
        [
            ({"cpu": "2000m", GPU: 8}, {"cpu": 2, "pods": 0}),
            (cpus("1e999"), cpus(1)),
            (cpus("+.5"), cpus("1.")),
            (many, many),
        ]
    ):
        await cluster.create(queue(f"good-{number}", guaranteed=guaranteed, limit=limit))


async def test_status_shows_use_and_borrowing_up_the_tree(cluster, scheduler):
    await cluster.kubectl("apply", f"--filename={EXAMPLE}")
    await cluster.create(nodes(4, 8, gpu=8), gang("train", 3, gpu=8, spec={"queue": "research"}))
    await cluster.until_bound("train", 3)
    await cluster.create(pod("prepare", "500m", annotations={QUEUE: "research"}))
    await cluster.create(gang("next", 2, gpu=8, spec={"queue": "research"}))
    used = {"cpu": "3500m", GPU: "24"}
    await cluster.until_status("research", "GangQueue", used=used, borrowed={GPU: "8"}, running=2, waiting=1)
    await cluster.until_status("company", "GangQueue", used=used, borrowed=None, running=2, waiting=1)
    header, row = (await cluster.kubectl("get", "gq", "research")).splitlines()
    assert header.split() == ["NAME", "PARENT", "USED", "BORROWED", "RUNNING", "WAITING", "REASON", "AGE"]
    assert row.split()[4:7] == ["2", "1", "Ready"]
    assert "3500m" in row
    await cluster.kubectl("wait", "--for=condition=Ready", "gangqueue/production")

    await cluster.delete("Pod", "next-0", "next-1")
    await cluster.finish("train-0", "train-1", "train-2")
    await cluster.until_status("research", "GangQueue", used=cpus("500m"), borrowed=None, running=1, waiting=0)
    await cluster.finish("prepare")
    await cluster.until_status("research", "GangQueue", used=None, running=0)
    await scheduler.settle()


async def test_a_gang_queue_named_default_configures_that_queue(cluster, scheduler):
    await cluster.create(node("a", 8, gpu=1), pod("before", 2))
    await cluster.until_bound("before", 1)
    await cluster.create(queue("default", limit={"cpu": 3, GPU: 0}))
    await cluster.until_status("default", "GangQueue", used=cpus(2), running=1)
    await cluster.create(gang("after", 2), pod("accelerated", gpu=1))
    await cluster.until_waiting("after", "QuotaExceeded")
    await cluster.until_waiting("accelerated", "QuotaExceeded")
    await cluster.delete("GangQueue", "default")
    await cluster.until_bound("after", 2)
    await cluster.until_bound("accelerated", 1)


async def test_case_21_broken_queues_say_why_and_a_repair_needs_no_restart(cluster, scheduler):
    flaws = {
        "hen": ("ParentCycle", {"parent": "egg"}),
        "orphan": ("ParentNotFound", {"parent": "missing"}),
        "greedy": ("GuaranteesExceedParent", {"parent": "small", "guaranteed": cpus(3)}),
        "vast": ("InvalidSpec", {"limit": {"cpu": "1e999999999"}}),
    }
    await cluster.create(node("a", 8), queue("egg", parent="hen"), queue("small", guaranteed=cpus(2)), queue("sound"))
    await cluster.create([queue(name, **spec) for name, (_, spec) in flaws.items()])
    await cluster.until_status("sound", "GangQueue", reason="Ready")
    for name, (reason, _) in flaws.items():
        await cluster.until_status(name, "GangQueue", reason=reason)
        assert condition(await cluster.get("GangQueue", name), "Ready")["status"] == "False"
    await cluster.create([pod(name, annotations={QUEUE: name}) for name in (*flaws, "sound")])
    await cluster.until_bound("sound", 1)
    for name in flaws:
        await cluster.until_waiting(name, "QueueUnavailable")

    await cluster.patch("GangQueue", "egg", {"spec": {"parent": None}})
    await cluster.create(queue("missing"))
    await cluster.patch("GangQueue", "small", {"spec": {"guaranteed": cpus(3)}})
    await cluster.patch("GangQueue", "vast", {"spec": {"limit": cpus(2)}})
    for name in flaws:
        await cluster.until_bound(name, 1)
        await cluster.until_status(name, "GangQueue", reason="Ready")


async def test_case_23_only_gangs_within_the_limit_ask_for_nodes(cluster, scheduler):
    names = [f"gang-{index}" for index in range(12)]

    async def until_asking(count):
        async def check():
            pods = await cluster.api.items(await cluster.path("Pod"))
            reasons = sorted(condition(each, "PodScheduled").get("reason", "") for each in pods)
            assert reasons == ["QuotaExceeded"] * 2 * (len(names) - count) + ["Unschedulable"] * 2 * count

        await eventually(check)
        for name in names[:count]:
            await cluster.until_waiting(name, "ExceedsCluster")

    await cluster.create(queue("team", limit={GPU: 128}))
    for name in names:
        await cluster.create(*gang(name, 2, gpu=32, spec={"queue": "team"}))
    await until_asking(2)
    assert sum(b"Unschedulable" in each.body for each in scheduler.proxy.seen("PATCH .*/pods/")) == 4
    await cluster.patch("GangQueue", "team", {"spec": {"limit": {GPU: 192}}})
    await until_asking(3)
    await scheduler.settle()


async def test_a_selector_follows_the_namespaces_labels(cluster, scheduler):
    async def relabel(team):
        await cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": {"team": team}}})

    await cluster.create(node("a", 8), queue("research", namespaceSelector={"matchLabels": {"team": "research"}}))
    await cluster.create(gang("train", 2, spec={"queue": "research"}))
    await cluster.create(pod("forged", annotations={QUEUE: "research", STAMPED_QUEUE: "default"}))
    await cluster.until_waiting("forged", "QueueUnavailable")
    assert "team=research" in (await cluster.until_status("train", reason="QueueUnavailable"))["message"]
    await relabel("research")
    await cluster.until_bound("train", 2)

    await cluster.create(pod("large", 8, annotations={QUEUE: "research"}))
    await cluster.until_waiting("large", "InsufficientCapacity")
    await relabel("sales")
    await cluster.until_waiting("large", "QueueUnavailable")
    await cluster.until_status("train", phase="Running", running=2)
    assert scheduler.evictions() == []


async def test_a_queue_deleted_while_in_use_keeps_its_pods_and_their_charge(cluster, scheduler):
    team = queue("team", limit=cpus(2))
    await cluster.create(node("a", 8), team, gang("first", 2, spec={"queue": "team"}))
    await cluster.until_bound("first", 2)
    await cluster.create(gang("second", 2, spec={"queue": "team"}))
    await cluster.until_waiting("second", "QuotaExceeded")

    await cluster.delete("GangQueue", "team")
    assert "does not exist" in (await cluster.until_status("second", reason="QueueUnavailable"))["message"]
    await cluster.create(pod("elsewhere"))
    await cluster.until_bound("elsewhere", 1)
    await cluster.create(team)
    await cluster.until_status("team", "GangQueue", used=cpus(2), running=1, waiting=1)
    await cluster.until_waiting("second", "QuotaExceeded")
    assert scheduler.evictions() == []


async def test_edits_free_no_quota_before_or_after_a_restart(cluster, scheduler):
    closed = queue("closed", guaranteed=cpus(8), namespaceSelector={"matchLabels": {"team": "other"}})
    await cluster.create(node("a", 8), queue("team", limit=cpus(4)), closed)
    await cluster.create(gang("train", 2, spec={"queue": "team"}))
    await cluster.create([pod(name, annotations={QUEUE: "team"}) for name in ("moved", "forged")])
    await cluster.until_status("team", "GangQueue", used=cpus(4))
    await cluster.until_status("train", running=2)

    await cluster.patch("PodGroup", "train", {"spec": {"queue": "default"}})
    await cluster.patch("Pod", "train-0", annotated({STAMPED_QUEUE: "default"}))
    await cluster.patch("Pod", "train-1", annotated({STAMPED_QUEUE: None, STAMPED_ATTEMPT: None}))
    await cluster.patch("Pod", "moved", annotated({QUEUE: "default"}))
    await cluster.patch("Pod", "forged", annotated({STAMPED_QUEUE: "closed"}))
    await cluster.create(pod("more", annotations={QUEUE: "team"}))
    await cluster.until_waiting("more", "QuotaExceeded")

    await scheduler.restart()
    await cluster.create(pod("yet-more", annotations={QUEUE: "team"}))
    await cluster.until_waiting("yet-more", "QuotaExceeded")
    await cluster.until_status("team", "GangQueue", used=cpus(4), waiting=2)
    await cluster.until_status("closed", "GangQueue", used=None)


async def test_case_44_pods_that_outlive_their_pod_group_stay_charged(cluster, scheduler):
    await cluster.create(node("a", 4), queue("team", limit=cpus(4)), gang("tf", 4, spec={"queue": "team"}))
    await cluster.until_bound("tf", 4)
    await cluster.finish("tf-2", "tf-3")
    await cluster.delete("PodGroup", "tf")

    await scheduler.restart("--reserve-after=0s")
    await cluster.create(gang("next", 3, spec={"queue": "team"}), gang("whole", 4))
    await cluster.until_status("next", reason="QuotaExceeded")
    await cluster.until_status("whole", reason="InsufficientCapacity")
    await cluster.until_status("team", "GangQueue", used=cpus(2), waiting=1)
    # Nobody reserves behind pods that are not expected to end.
    await cluster.create(pod("small", 2, annotations={QUEUE: "team"}))
    await cluster.until_bound("small", 1)


async def test_a_volcano_queue_is_ours_of_that_name_or_else_default(cluster, stopped_scheduler):
    await cluster.create(volcano_crd(), node("a", 8), queue("team", limit=cpus(2)), queue("default"))
    await stopped_scheduler.start()
    await cluster.create(*gang("known", 2, dialect=VOLCANO, spec={"queue": "team"}))
    await cluster.create(*gang("unknown", 3, dialect=VOLCANO, spec={"queue": "theirs"}))
    await cluster.until_status("team", "GangQueue", used=cpus(2))
    await cluster.until_status("default", "GangQueue", used=cpus(3))
    assert "theirs" in (await cluster.until_event("unknown", "QueueMapped"))["note"]

    await cluster.create(members("known", 1, dialect=VOLCANO, first=2))
    await cluster.until_waiting("known", "QuotaExceeded", bound=2)
    assert "QueueMapped" not in [event["reason"] for event in await cluster.events("known")]


def selecting(**labels):
    return {"namespaceSelector": {"matchLabels": labels}}


async def test_case_73_a_gang_that_names_no_queue_or_a_closed_queues_child_stays_in_its_quota(cluster, scheduler):
    await cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": {"team": "b"}}})
    await cluster.create(node("n", 8), queue("a", **selecting(team="a")), queue("child", parent="a"))
    await cluster.create(queue("b", limit=cpus(2), **selecting(team="b")), queue("extra"))
    await cluster.until_status("extra", "GangQueue", reason="Ready")

    await cluster.create(gang("unnamed", 2))
    await cluster.until_status("b", "GangQueue", used=cpus(2))
    await cluster.create(gang("more", 1, spec={"queue": "default"}), gang("intruder", 1, spec={"queue": "child"}))
    await cluster.until_status("more", reason="QuotaExceeded", queue="b")
    assert "queue a above it" in (await cluster.until_status("intruder", reason="QueueUnavailable"))["message"]

    await cluster.patch("Namespace", cluster.namespace, annotated({QUEUE: "extra"}))
    await cluster.until_bound("more", 1)
    await cluster.until_status("extra", "GangQueue", used=cpus(1))
    await cluster.until_status("unnamed", queue="b", running=2)


async def store_unchecked(cluster, body):
    """Create a queue as under a CRD that does not compare limits with guarantees."""
    crd = "CustomResourceDefinition", "gangqueues.gangsched.io"
    checked, unchecked = [(await cluster.get(*crd))["spec"]["versions"] for _ in range(2)]
    del unchecked[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["x-kubernetes-validations"]

    async def until_it_is_refused(wanted):
        try:
            await cluster.api.request("POST", f"{await cluster.path('GangQueue')}?dryRun=All", probe)
        except ApiError:
            assert wanted
        else:
            assert not wanted

    probe = body | {"metadata": {"name": "probe"}}
    await cluster.patch(*crd, {"spec": {"versions": unchecked}})
    try:
        await eventually(lambda: until_it_is_refused(False))
        await cluster.create(body)
    finally:
        await cluster.patch(*crd, {"spec": {"versions": checked}})
        await eventually(lambda: until_it_is_refused(True))


async def test_case_74_a_limit_below_the_guarantee_is_refused_and_a_stored_one_protects_no_loan(
    cluster, stopped_scheduler
):
    await cluster.create(node("n", 4), queue("a", guaranteed=cpus(4)), queue("sound", guaranteed=cpus(2)))
    with pytest.raises(ApiError, match="below the guarantee"):
        await cluster.patch("GangQueue", "sound", {"spec": {"limit": cpus(1)}})

    await store_unchecked(cluster, queue("b", guaranteed=cpus(2), limit=cpus(1)))
    for name in ("covered", "borrower"):
        await cluster.create(pod(name, 2, annotations={QUEUE: "b"}, nodeName="n"))
    await stopped_scheduler.start()
    await cluster.until_status("b", "GangQueue", reason="InvalidSpec", used=cpus(4))
    await cluster.patch("GangQueue", "b", {"spec": {"weight": 2}})

    await cluster.create(gang("owed", 2, spec={"queue": "a"}))
    await cluster.until_bound("owed", 2)
    await cluster.until_status("b", "GangQueue", used=cpus(2), borrowed=None)
    await cluster.patch("GangQueue", "b", {"spec": {"limit": cpus(2)}})
    await cluster.until_status("b", "GangQueue", reason="Ready")


async def test_a_restart_keeps_the_charge_under_a_lowered_limit_and_moves_none_to_a_full_queue(cluster, scheduler):
    await cluster.create(node("a", 8), queue("team", limit=cpus(4)), queue("tiny", limit=cpus(1)), queue("default"))
    await cluster.create([pod(name, 2, annotations={QUEUE: "team"}) for name in ("kept", "edited")])
    await cluster.until_status("team", "GangQueue", used=cpus(4))
    await cluster.patch("GangQueue", "team", {"spec": {"limit": cpus(1)}})
    await cluster.patch("Pod", "edited", annotated({QUEUE: "tiny", STAMPED_QUEUE: "tiny"}))

    await scheduler.restart()
    await cluster.until_status("team", "GangQueue", used=cpus(2))
    await cluster.until_status("default", "GangQueue", used=cpus(2))
    await cluster.until_status("tiny", "GangQueue", used=None)


async def test_case_94_a_resource_that_no_node_offers_gets_a_warning(cluster, scheduler):
    await cluster.create(
        node("a", 8, gpu=8), queue("typo", limit={f"{GPU}s": 4}), pod("p", annotations={QUEUE: "typo"})
    )
    await cluster.until_bound("p", 1)
    status = await cluster.until_status("typo", "GangQueue", reason="ResourceNotOffered")
    assert f"no node offers {GPU}s; did you mean {GPU}?" in status["message"]
    assert condition(await cluster.get("GangQueue", "typo"), "Ready")["status"] == "True"
