"""Workloads that are set up less plainly: in several gangs, with roles, with successes, or very large."""

import pytest
from msgspec.structs import replace

from gangsched.engine import reconcile
from gangsched.engine.state.gang_pods import GangPods
from gangsched.model.pods import Pod
from tests.engine.builders import HOST, controller, group, job, node, on_nodes, pod
from tests.engine.workloads.operators import RACK, Operated, jobs, template
from tests.engine.workloads.test_gangs_by_spec import FIVE_PODS, replicas
from tests.manifests.workloads import samples

MIN_MEMBER = "gangsched.io/min-member"


def preempted_and_free_again(world, nodes):
    assert world.run(5).urgent("u", nodes).run(5).bound("u") == nodes
    return world.finish("u").run(600)


def launch_job(world, name, size, deadline=None, **fields):
    made = template(restartPolicy="Never", **fields)
    return world.launch("Job", name, parallelism=size, completions=size, template=made, activeDeadlineSeconds=deadline)


def with_role(replicated, role):
    replicated["template"]["spec"]["template"]["metadata"]["labels"]["gangsched.io/role"] = role
    return replicated


class JobByJob(Operated):
    """Its JobSets have Jobs of two pods at most, which the engine sees."""

    def put(self, *facts):
        return super().put(*(made for each in facts for made in self._with_its_job(each)))

    def _with_its_job(self, fact):
        if not isinstance(fact, Pod) or fact.traits.controller is None or fact.traits.controller.uid:
            return [fact]
        top, role = fact.traits.membership.workload, fact.traits.membership.template
        written = next(each for each in self.workload(top.name).templates if each.name == role)
        index = len(self.pods(f"{top.name}-{role}")) // 2
        own = job(f"{top.name}-{role}-{index}", min(2, written.count), written.pod, owner=top)
        return [own, replace(fact, traits=replace(fact.traits, controller=controller(own)))]


# A workload that we keep suspended must be resumed in the end.


def test_a_job_whose_successes_meet_its_minimum_is_resumed():
    world = launch_job(Operated(4), "a", 4, deadline=9000, annotations={MIN_MEMBER: "2"}).run()
    for each in world.pods("a")[:2]:
        world.change(each, phase="Succeeded")
    world.change(world.workload("a"), succeeded=2)
    assert preempted_and_free_again(world, 4).bound("a") == 2


def test_a_job_with_a_deadline_is_resumed_beside_one_of_its_group_that_has_none():
    world = launch_job(launch_job(Operated(4, group("g", 4)), "a", 2, deadline=9000, group="g"), "b", 2, group="g")
    preempted_and_free_again(world, 4)
    assert (world.bound("a"), world.bound("b")) == (2, 2)


def test_a_workload_whose_pod_group_goes_with_its_pods_is_resumed():
    world = Operated(2, group("g", 2)).job_set("a", jobs("w", 2, group="g", deadline=9000))
    world.run(5).urgent("u", 2).run(5).remove(world.group("g"))
    assert not world.finish("u").run(600).workload("a").suspended


def test_an_elastic_job_waits_suspended_for_all_that_its_annotation_asks():
    roles = {"Master": replicas(1), "Worker": replicas(3) | {"restartPolicy": "OnFailure"}}
    spec = {"elasticPolicy": {"minReplicas": 1}, "runPolicy": {"activeDeadlineSeconds": 9000}}
    world = Operated(4).launch("PyTorchJob", "a", {MIN_MEMBER: "all"}, pytorchReplicaSpecs=roles, **spec)
    assert world.run(5).urgent("u", 4).run(5).workload("a").suspended
    assert world.finish("u").run(600).bound("a") == 4


# Gangs that must start, and whole.


@pytest.mark.parametrize("after", [(), ("d",)])
def test_a_job_sets_driver_starts_if_only_the_workers_have_a_minimum(after):
    """Under the released version, the driver was a pod by itself and each Job of workers a gang."""
    world = Operated(5).job_set("a", jobs("d", 1), jobs("w", 4, after=after, annotations={MIN_MEMBER: "4"}))
    assert world.run(600).bound("a") == 5


@pytest.mark.parametrize("with_group", [False, True])
def test_a_staged_job_set_starts_whose_roles_are_not_named_as_its_jobs(with_group):
    named = "g" if with_group else None
    world = Operated(3, *[group("g", 3, roles=(("ps", 1), ("trainer", 2)))] * with_group)
    stages = with_role(jobs("d", 1, group=named), "ps"), with_role(jobs("w", 2, after=["d"], group=named), "trainer")
    assert world.job_set("a", *stages).run(600).bound("a") == 3


def test_roles_that_declare_different_run_times_run_for_the_longest():
    driver, workers = ({"gangsched.io/expected-runtime": each} for each in ("2h", "1h"))
    world = Operated(3).job_set("a", jobs("d", 1, annotations=driver), jobs("w", 2, annotations=workers)).run()
    assert (world.bound("a"), [gang.spec.runtime for gang in world.state.gangs.values()]) == (3, [7200])


def test_a_stage_that_has_finished_does_not_count_toward_all_of_the_next():
    stages = jobs("init", 2), samples.jobs("w", 1, 3, [("init", "Complete")], template=template())
    world = JobByJob(3, pod("other", gpu=8)).job_set("a", *stages, annotations={MIN_MEMBER: "all"}).run()
    done = {"replicatedJobsStatus": [{"name": "init", "succeeded": 1}]}
    world.finish("a").change(job("a-init-0"), succeeded=2, has_ended=True)
    world.job_set("a", *stages, annotations={MIN_MEMBER: "all"}, status=done)
    assert (world.run().bound("a"), world.finish("other").run().bound("a")) == (0, 3)


def test_successes_do_not_count_once_a_suspension_makes_their_pods_run_again():
    world = Operated(5).launch("PyTorchJob", "a", **FIVE_PODS["PyTorchJob"]).run()
    done = world.pods("a-worker")[0]
    world.change(done, phase="Succeeded").run().urgent("u", 5)
    world.settle(until=lambda: world.workload("a").suspended)
    world.remove(done).run(5)
    for each in world.pods("u")[:4]:
        world.change(each, phase="Succeeded")
    assert (world.run(5).bound("a"), world.finish("u").run().bound("a")) == (0, 5)


# Evictions that would fail the workload.


def test_a_workload_that_its_user_resumed_once_its_pods_were_gone_is_suspended_again():
    roles = {"Master": replicas(1), "Worker": replicas(1) | {"restartPolicy": "Never"}}
    world = Operated(2).launch("PyTorchJob", "a", pytorchReplicaSpecs=roles, runPolicy={"activeDeadlineSeconds": 9000})
    world.run(5).urgent("u", 2).run(5).change(world.workload("a"), suspended=False)
    assert world.run(5).finish("u").run(5).bound("a") == 2
    assert (world.urgent("v", 2).run(5).bound("v"), world.failed) == (2, set())


def test_a_ray_job_is_suspended_also_if_we_placed_its_submitter():
    cluster = FIVE_PODS["RayCluster"]
    top = samples.workload("RayJob", None, {"namespace": "default", "name": "top"}, rayClusterSpec=cluster)
    submitter = job("submitter", owner=controller(top))
    world = Operated(5, top, submitter).launch("RayCluster", "a", **cluster)
    world.change(world.workload("a"), owner=controller(top), can_suspend=False, survives_eviction=False)
    world.put(pod("submit", controller=controller(submitter))).run(5).urgent("u", 5)
    world.settle(until=lambda: world.evicted)
    assert world.get(top).suspended


def test_spark_is_suspended_for_its_driver_and_not_for_an_executor():
    top = samples.workload("SparkApplication", None, {"namespace": "default"})
    made = samples.SAMPLES["SparkApplication"].pods
    driver, executor = (replace(samples.read(made[role]), namespace="default", uid=role, name=role) for role in made)
    world = Operated(2, top, replace(driver, node="n0"), replace(executor, node="n1")).run(5)
    world.put(pod("u1", gpu=8, priority=1000, nodes=on_nodes(**{HOST: "n1"}))).run(31)
    assert (world.evicted, world.get(top).suspended) == (["executor"], False)
    world.remove("u1").put(replace(executor, uid="next", name="next")).run(5)
    assert world.put(pod("u0", gpu=8, priority=1000, nodes=on_nodes(**{HOST: "n0"}))).run(1).get(top).suspended


# Each Job of a JobSet as a gang, which is how the released version read an annotation on its pods.


@pytest.mark.parametrize("minimum", ["1", "2"])
@pytest.mark.parametrize("exclusive", [False, True])
def test_each_job_of_a_staged_job_set_starts_with_its_own_minimum(minimum, exclusive):
    stated, placement = {MIN_MEMBER: minimum}, {"alpha.jobset.sigs.k8s.io/exclusive-topology": RACK}
    stages = [jobs("d", 1, annotations={MIN_MEMBER: "1"}), jobs("w", 2, replicas=2, after=["d"], annotations=stated)]
    if exclusive:
        world = Operated(4).job_set("a", jobs("w", 2, replicas=2, annotations=stated), annotations=placement)
    else:
        world = JobByJob(5).job_set("a", *stages)
    assert world.run(1).bound("a") == 5 - exclusive


# Cost.


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


def test_one_jobs_count_does_not_concern_the_gangs_of_the_others(monkeypatch):
    world = JobByJob(60).job_set("a", jobs("w", 2, replicas=30, annotations={MIN_MEMBER: "2"})).run()
    reconciled = count_calls(monkeypatch, reconcile, "reconcile")
    world.change(job("a-w-7"), failed=1).run()
    assert [gang.key.name for _, gang in reconciled] == ["Job/a-w-7"]


def test_a_suspended_jobs_pods_are_not_all_looked_at_whenever_one_leaves(monkeypatch):
    world = launch_job(Operated(100), "a", 100, grace=30).run()
    world.change(world.workload("a"), suspended=True, marked=True).stop_workload(world.workload("a"))
    world.run(1)
    looked_at = count_calls(monkeypatch, GangPods, "get")
    for each in world.pods("a")[1:]:
        world.remove(each).settle()
    assert len(looked_at) < 2000
    assert (world.workload("a").suspended, world.run(30).bound("a")) == (True, 100)


def test_of_two_job_sets_that_were_bound_in_part_pod_by_pod_one_comes_to_run():
    world = Operated(0).job_set("a", jobs("w", 3)).job_set("b", jobs("w", 3)).run()
    world.put(*(node(f"n{n}", gpu=8) for n in range(4)))
    for number, each in enumerate([*world.pods("a")[:2], *world.pods("b")[:2]]):
        world.change(each, node=f"n{number}", phase="Running")
    world.restart()
    assert sorted([world.run(400).bound("a"), world.bound("b")]) == [0, 3]
