"""A JobSet's stages, and the templates of Jobs that are placed one by one."""

import hashlib

import pytest

from gangsched.model.selectors import Requirement
from tests.manifests.workloads.samples import JOBSET, holding, jobs, jobset_pod, read, sizes, template, workload

EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
KEY = f"{JOBSET}job-key"


def jobset(*replicated, done=(), annotations=None, **spec):
    status = {"replicatedJobsStatus": [{"name": name, "succeeded": 1} for name in done]}
    return workload("JobSet", status, {"annotations": annotations or {}}, replicatedJobs=list(replicated), **spec)


def stages(made):
    return [(each.name, each.after, each.is_later) for each in made.templates]


def key_of(job):
    return hashlib.sha1(f"lab/{job}".encode(), usedforsecurity=False).hexdigest()


def test_what_waits_for_ready_comes_after():
    made = workload("JobSet")
    assert (sizes(made), made.templates[1].after) == ([("driver", 1, 1), ("worker", 8, 8)], ("driver",))
    in_order = jobset(jobs("a"), jobs("b"), jobs("c"), startupPolicy={"startupPolicyOrder": "InOrder"})
    assert [each.after for each in in_order.templates] == [(), ("a",), ("b",)]


def test_what_waits_for_a_completion_is_later_until_then():
    steps = jobs("data"), jobs("ps", 1, 2, [("data", "Complete")]), jobs("worker", 1, 4, [("ps", "Ready")])
    assert stages(jobset(*steps)) == [("data", (), False), ("ps", (), True), ("worker", ("ps",), True)]
    assert stages(jobset(*steps, done=["data"])) == [("ps", (), False), ("worker", ("ps",), False)]
    assert sizes(jobset(jobs("two", 2), done=["two"])) == [("two", 2, 2)]


def test_its_deadline_is_the_least_of_its_jobs_and_it_ends_with_its_condition():
    assert jobset(jobs("a", activeDeadlineSeconds=90), jobs("b"), jobs("c", activeDeadlineSeconds=60)).deadline == 60
    assert [workload("JobSet", holding(each)).has_ended for each in ("Completed", "Failed", "Suspended")] == [1, 1, 0]


def test_under_exclusive_topology_each_job_has_a_leader_and_followers():
    made = jobset(jobs("w", 2, 3), annotations=EXCLUSIVE)
    assert sizes(made) == [("w/0/leader", 1, 1), ("w/0", 2, 2), ("w/1/leader", 1, 1), ("w/1", 2, 2)]
    leader, followers = made.templates[2:]
    own = Requirement(KEY, "In", (key_of("train-w-1"),))
    assert followers.after == (leader.name,) and leader.role == followers.role == "w"
    for each in (leader, followers):
        assert [(term.selector, term.topology_key) for term in each.pod.shape.affinity] == [((own,), "rack")]
        assert each.pod.labels[KEY] == key_of("train-w-1")
    assert (len(leader.pod.shape.anti_affinity), followers.pod.shape.anti_affinity) == (1, ())
    for index, foreseen in ((0, leader), (2, followers)):
        real = read(jobset_pod("w", 1, index, annotations=EXCLUSIVE)).traits
        assert (real.membership, real.role) == (foreseen.pod.traits.membership, "w")
        assert real.membership.head == (index == 0)


def test_the_node_selector_strategy_has_no_leaders():
    made = jobset(jobs("w", 2, 3), annotations=EXCLUSIVE | {"alpha.jobset.sigs.k8s.io/node-selector": "true"})
    assert stages(made) == [("w/0", (), False), ("w/1", (), False)]
    assert [each.values for each in made.templates[1].pod.shape.nodes.selector] == [("lab_train-w-1",)]


def test_affinity_by_a_pods_own_labels_is_foreseen_job_by_job():
    term = {"topologyKey": "rack", "labelSelector": {}, "matchLabelKeys": [KEY]}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    second = jobset(jobs("w", 2, 2, template=template(affinity=affinity))).templates[1]
    assert second.pod.shape.affinity[0].selector == (Requirement(KEY, "In", (key_of("train-w-1"),)),)
    assert read(jobset_pod("w", 1, 0, affinity=affinity)).traits.membership.template == second.name


@pytest.mark.parametrize(
    "replicated", [jobs("w", 2**31 - 1, 2), jobs("w", 5000, template=template({"gangsched.io/x": "x" * 100_000}))]
)
def test_templates_by_job_are_bounded(replicated):
    made = jobset(replicated, annotations=EXCLUSIVE)
    assert made.settings.invalid and len(made.templates) == 1


def test_a_change_of_status_does_not_build_the_templates_again():
    first, again = (jobset(jobs("w", 3, 2), annotations=EXCLUSIVE, done=done) for done in ([], ["w"]))
    assert first.templates[4].pod is again.templates[4].pod


def test_the_coordinator_is_the_head():
    labels = {f"{JOBSET}coordinator": "train-w-0-1.train"}
    heads = [read(jobset_pod("w", 0, index, labels)).traits.membership.head for index in (0, 1, 10)]
    assert heads == [False, True, False]


def test_a_pod_that_names_a_group_keeps_its_own_role():
    role = {"gangsched.io/role": "mine"}
    assert read(jobset_pod("w", 0, 0, role)).traits.role == "w"
    assert read(jobset_pod("w", 0, 0, role | {"scheduling.x-k8s.io/pod-group": "g"})).traits.role == "mine"


def test_256_exclusive_jobs_get_templates_of_their_own_and_one_more_is_told_the_limit():
    assert len(jobset(jobs("w", 256, 2), annotations=EXCLUSIVE).templates) == 512
    assert "256 Jobs" in jobset(jobs("w", 257, 2), annotations=EXCLUSIVE).settings.invalid
