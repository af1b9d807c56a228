"""`plan` and `explain` on workloads of every kind."""

import json

import pytest

from tests.cluster import builders as b
from tests.explain import kinds
from tests.explain.test_commands import planned


def explained(run, cluster, name):
    code, output, errors = run("explain", name, "-o", "json", cluster=cluster)
    assert code == 0, errors
    return json.loads(output)


@pytest.mark.parametrize("kind", kinds.GANGS)
def test_case_67_plan_answers_for_every_kind(run, kind):
    (fits,) = planned(run, b.nodes(3), kinds.GANGS[kind](3))[1]["gangs"]
    assert (fits["verdict"], len(set(fits["placement"].values()))) == ("Starts", 3)
    (large,) = planned(run, b.nodes(3), kinds.GANGS[kind](4))[1]["gangs"]
    assert (large["verdict"], large["gang"]["reason"], large["placement"]) == ("Waits", "ExceedsCluster", {})
    assert large["suggestions"][0]["text"] == "add 1 more node like node-0"


@pytest.mark.parametrize("kind", kinds.GANGS)
def test_explain_finds_every_kind_as_kubectl_spells_it(run, kind):
    assert explained(run, [*b.nodes(3), *kinds.GANGS[kind](4)], f"{kind}/it")["gang"]["reason"] == "ExceedsCluster"


@pytest.mark.parametrize("name", ["it", "trainjob/it", "jobset/it", "job/it-node-0", "pod/it-node-0-1"])
def test_explain_finds_a_gang_by_any_workload_in_its_chain(run, name):
    assert explained(run, [*b.nodes(1), *kinds.GANGS["trainjob"](2)], name)["gang"]["name"] == "TrainJob/it"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("workflows.argoproj.io/it", "does not read the kind workflows.argoproj.io"),
        ("jobs.batch/it", "has no gang or pod named"),
        ("deploy/idle", "the Deployment idle has no pod"),
    ],
)
def test_explain_says_why_a_workload_has_no_gang(run, name, said):
    assert said in run("explain", name, cluster=[*b.nodes(1), kinds.volcano_job(1), b.deployment("idle", 0)])[2]


def test_each_replica_is_a_gang(run):
    assert planned(run, b.nodes(5), [kinds.lws(2, 3)])[0] == {
        "LeaderWorkerSet/it/0": "Starts",
        "LeaderWorkerSet/it/1": "Starts",
        "LeaderWorkerSet/it/2": "Waits",
    }
    assert explained(run, [*b.nodes(1), kinds.lws(2, 3)], "lws/it/1")["gang"]["name"] == "LeaderWorkerSet/it/1"


def test_exclusive_replicas_take_a_domain_each(run):
    racks = [b.node(f"{rack}{number}", 16, labels={"rack": rack}) for rack in "ab" for number in range(2)]
    exclusive = kinds.lws(2, 3)
    exclusive["metadata"]["annotations"] = {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}
    gangs = planned(run, racks, [exclusive])[1]["gangs"]
    assert sorted("".join(node[0] for node in each["placement"].values()) for each in gangs) == ["", "aa", "bb"]


def test_each_job_of_a_job_set_may_be_a_gang(run):
    each = kinds.replicated("rank", 2, 2, kinds.pods(annotations={b.MIN_MEMBER: "2"}))
    assert planned(run, b.nodes(3), [kinds.job_set(each)])[0] == {"Job/it-rank-0": "Starts", "Job/it-rank-1": "Waits"}


def test_a_stage_that_waits_for_another_to_finish_is_left_out_with_a_note(run):
    later = kinds.replicated("train", 9, dependsOn=[{"name": "fetch", "status": "Complete"}])
    _, answer = planned(run, b.nodes(1), [kinds.job_set(kinds.replicated("fetch", 1), later)])
    assert list(answer["gangs"][0]["placement"]) == ["it-fetch-0-0"]
    assert "JobSet it: the pods of train are left out" in answer["notes"][-1]


@pytest.mark.parametrize(
    "workload",
    [
        b.manifest("sparkoperator.k8s.io/v1beta2", "SparkApplication", "it"),
        b.manifest("kubeflow.org/v1", "TFJob", "it"),
    ],
)
def test_a_workload_whose_pods_are_unknown_is_not_vouched_for(run, workload):
    _, answer = planned(run, b.nodes(1), [b.pod("a"), workload])
    assert (answer["startsNow"], answer["unforeseen"]) == (False, {workload["kind"]: 1})


def test_a_train_job_needs_its_runtime(run):
    code, _, errors = run("plan", cluster=b.nodes(1), file=[kinds.train_job(1)])
    assert code == 2
    assert "TrainJob it: its ClusterTrainingRuntime torch is not among the manifests" in errors


SELECTS = {"nodeSelector": {"kubernetes.io/hostname": "node-2"}}
PATCH = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": SELECTS}}}}]}


@pytest.mark.parametrize(
    "spec",
    [
        {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], **SELECTS}]},
        {"podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "spec": SELECTS}]},
        {"runtimePatches": [{"trainingRuntimeSpec": {"template": {"spec": PATCH}}}]},
    ],
)
def test_a_train_job_may_change_its_runtimes_pods(run, spec):
    _, answer = planned(run, b.nodes(3), [kinds.train_job(1, **spec), kinds.runtime()])
    assert answer["gangs"][0]["placement"] == {"it-node-0-0": "node-2"}


@pytest.mark.parametrize(("works", "workers"), [(True, 2), (False, 3)])
def test_an_mpi_launcher_may_be_one_of_a_train_jobs_nodes(run, works, workers):
    runtime = kinds.runtime(kinds.replicated("node", 1), mpi={"runLauncherAsNode": works})
    runtime["spec"]["template"]["spec"]["replicatedJobs"][-1]["name"] = "launcher"
    (outcome,) = planned(run, b.nodes(4), [kinds.train_job(3), runtime])[1]["gangs"]
    assert sorted(outcome["placement"]) == ["it-launcher-0-0", *(f"it-node-0-{n}" for n in range(workers))]


def test_every_template_gets_the_clusters_defaults(run):
    limits = b.manifest("v1", "LimitRange", "a", spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]})
    usual = b.priority_class("usual", 7, globalDefault=True)
    (outcome,) = planned(run, [*b.nodes(3), limits, usual], kinds.GANGS["pytorchjob"](3))[1]["gangs"]
    assert (outcome["gang"]["needs"]["memory"], outcome["gang"]["priority"]) == ("3Gi", 7)


@pytest.mark.parametrize(
    ("workload", "said"),
    [
        (kinds.lws(2, 2**31), "more than the limit of 200,000 pods"),
        (kinds.lws(2**31), "a gang may have at most 10,000"),
        (kinds.job_set(kinds.replicated("a", 1, 2**31)), "a gang may have at most 10,000"),
        (kinds.job_set(kinds.replicated("a", -1)), "spec.replicatedJobs[0].template.spec.parallelism is negative"),
        (kinds.job_set(kinds.replicated("a", 1, template={"spec": {}})), "template.spec has no containers"),
    ],
)
def test_a_faulty_workload_is_refused_at_once(run, workload, said):
    code, _, errors = run("plan", cluster=b.nodes(1), file=[workload])
    assert (code, said in errors) == (2, True), errors


def test_applying_a_workload_again_adds_only_what_it_has_grown_by(run):
    assert planned(run, [*b.nodes(4), kinds.lws(2)], [kinds.lws(2, 2)])[0] == {
        "LeaderWorkerSet/it/0": "Starts",
        "LeaderWorkerSet/it/1": "Starts",
    }
    _, answer = planned(run, [*b.nodes(4), *kinds.GANGS["jobset"](2)], kinds.GANGS["jobset"](4))
    assert (answer["gangs"][0]["gang"]["members"], "exists already" in answer["notes"][-1]) == (2, True)


@pytest.mark.parametrize(
    ("name", "workloads"),
    [
        ("Job it", [b.job("it", 2, 3, group=None, annotations={b.MIN_MEMBER: "2"}, spec={"suspend": True})]),
        ("Job it", [b.job("it", 2, 3, group=None, spec={"suspend": True})]),
        ("Job it", [b.pod_group("it", 2), b.job("it", 2, 3, spec={"suspend": True})]),
        ("JobSet it", [kinds.job_set(kinds.replicated("rank", 2), suspend=True)]),
        ("TrainJob it", [kinds.runtime(), kinds.train_job(2, suspend=True)]),
        (
            "RayJob it",
            [b.manifest("ray.io/v1", "RayJob", "it", spec={"rayClusterSpec": kinds.ray(2), "suspend": True})],
        ),
    ],
)
def test_case_63_a_suspended_workload_is_found_and_told_to_resume(run, name, workloads):
    answer = explained(run, [*b.nodes(2), *workloads], name.replace(" ", "/"))
    assert (answer["gang"]["reason"], [each["text"] for each in answer["suggestions"]]) == (
        "Suspended",
        [f"resume {name}"],
    )
    crowded = explained(run, [*b.nodes(1), *workloads], name.replace(" ", "/"))
    assert crowded["suggestions"][0]["changes"][0]["kind"] == "Resume"
    assert [each["gang"]["reason"] for each in planned(run, b.nodes(2), workloads)[1]["gangs"]] == ["Suspended"]


def test_a_topology_on_the_workload_can_be_relaxed(run):
    job = b.job("it", 2, 3, group=None)
    job["metadata"]["annotations"] = {"kai.scheduler/topology-required-placement": "kubernetes.io/hostname"}
    suggestions = explained(run, [*b.nodes(2), job], "job/it")["suggestions"]
    assert ["PreferTopology"] in [[change["kind"] for change in each["changes"]] for each in suggestions]


def test_kueues_topology_on_a_job_sets_pods_holds_for_the_whole_set(run):
    racks = [
        b.node(f"{rack}{number}", labels={"rack": rack})
        for rack, size in (("a", 2), ("b", 4))
        for number in range(size)
    ]
    pods = kinds.pods(annotations={"kueue.x-k8s.io/podset-required-topology": "rack"})
    (outcome,) = planned(run, racks, [kinds.job_set(kinds.replicated("rank", 2, 2, pods))])[1]["gangs"]
    assert sorted(outcome["placement"].values()) == ["b0", "b1", "b2", "b3"]


@pytest.mark.parametrize("kind", kinds.GANGS)
def test_plan_names_victims_of_every_kind(run, kind):
    urgent = [b.priority_class("high", 9), *b.gang("urgent", 2, 4, spec={"priorityClassName": "high"})]
    outcome = planned(run, b.nodes(2), [*kinds.GANGS[kind](2), *urgent])[1]["gangs"][-1]
    assert (outcome["verdict"], [len(each["pods"]) for each in outcome["evictions"]]) == ("Preempts", [2])
