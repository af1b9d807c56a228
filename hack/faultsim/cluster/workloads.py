"""The controllers of Jobs, JobSets and StatefulSets. Each acts a moment after a change, on all that is stored then."""

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from gangsched.model.pods import Controller, Pod
from gangsched.model.workloads import Template, Workload
from hack.faultsim.checker.history import Counted
from hack.faultsim.cluster.api_server import ApiServer, Change
from hack.faultsim.names import GANG
from hack.faultsim.world import World

_ITSELF = "controller"


def controller_of(workload: Workload) -> Controller:
    return Controller(workload.kind, workload.name, workload.uid, backs_off=workload.kind == "Job")


class WorkloadControllers:
    def __init__(self, world: World, api: ApiServer) -> None:
        self._world, self._api = world, api
        self._due: set[str] = set()
        self._counted: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        """By a Job's UID, whether each pod that it has counted succeeded."""
        self._backs_off_until: dict[str, float] = {}
        self._templates: dict[str, tuple[Template, ...]] = {}
        """A JobSet's, by its UID. It is read as having only those whose Jobs are unfinished."""
        api.listen(Pod, self._note_pod)
        api.listen(Workload, lambda change: self._sync_soon(change.fact.name.partition("-")[0]))

    def _note_pod(self, change: Change) -> None:
        pod, old = change.fact, change.old
        if not (owner := pod.traits.controller):
            return
        has_ended = pod.finished or pod.deleted or not change.exists
        if has_ended and pod.tracked and change.by != _ITSELF and pod.uid not in self._counted[owner.uid]:
            # A pod that ended by itself while untracked is counted once its finalizer is back.
            self._count(owner, pod, "kubelet" if old and old.finished else change.by)
        if has_ended or not old or old.phase != pod.phase:
            self._sync_soon(pod.labels[GANG])

    def _count(self, job: Controller, pod: Pod, by: str) -> None:
        """A Job counts a pod that has its finalizer as failed as soon as that pod terminates."""
        counted, now = self._counted[job.uid], self._world.clock.now
        counted[pod.uid] = pod.phase == "Succeeded"
        if not counted[pod.uid]:
            self._world.history.append(Counted(now, pod.labels[GANG], pod.uid, by))
            pause = min(10 * 2 ** (len(counted) - sum(counted.values()) - 1), 600)
            self._backs_off_until[job.uid] = now + pause
            self._world.clock.after(pause, partial(self._sync_soon, pod.labels[GANG]))

    def _sync_soon(self, gang: str) -> None:
        if gang not in self._due:
            self._due.add(gang)
            self._world.clock.after(self._world.between(0.01, 0.8), partial(self._sync, gang))

    def _sync(self, gang: str) -> None:
        self._due.remove(gang)
        match top := self._api.named(Workload, gang):
            case None:
                self._collect_garbage(gang)
            case Workload(kind="Job"):
                self._sync_job(gang, top)
            case Workload(kind="JobSet"):
                self._sync_job_set(top)
            case Workload():
                self._sync_stateful_set(top)

    def _sync_job(self, gang: str, job: Workload) -> None:
        api, now, counted = self._api, self._world.clock.now, self._counted[job.uid]
        pods = [each for each in api.pods_of(gang) if each.traits.controller == controller_of(job)]
        active = [each for each in pods if not (each.finished or each.deleted)]
        succeeded, [template] = sum(counted.values()), job.templates
        has_ended = job.has_ended or succeeded >= template.count or now >= (job.deadline_at or now + 1)
        deadline_at = None if job.suspended or not job.deadline else job.deadline_at or now // 1 + job.deadline
        if deadline_at and not job.deadline_at:
            self._world.clock.at(deadline_at, partial(self._sync_soon, gang))
        if job.suspended or has_ended:
            self._delete(active)
        elif now >= self._backs_off_until.get(job.uid, 0):
            for _ in range(template.count - succeeded - len(active)):
                self._create(job, template, f"{job.name}-{self._world.serial()}")
        for pod in (each for each in pods if each.uid in counted):
            api.patch(pod, _ITSELF, tracked=False)
        status = {"succeeded": succeeded, "failed": len(counted) - succeeded, "deadline_at": deadline_at}
        api.patch(job, _ITSELF, has_ended=has_ended, can_suspend=job.can_suspend and not has_ended, **status)

    def _sync_job_set(self, top: Workload) -> None:
        """One failed pod restarts it whole: its Jobs are made again once their pods are gone."""
        api, jobs = self._api, self._jobs_of(top.name)
        written = self._templates.setdefault(top.uid, top.templates)
        if any(each.failed for each in jobs):
            api.patch(top, _ITSELF, failed=top.failed + 1, templates=written)
            self._collect_garbage(top.name)
            return
        if not jobs and api.pods_of(top.name):
            return
        ready = {pod.traits.role for pod in api.pods_of(top.name) if pod.phase == "Running" and not pod.deleted}
        done = {each.name.partition("-")[2] for each in jobs if each.has_ended}
        left = tuple(replace(each, after=()) if done else each for each in written if each.name not in done)
        api.patch(top, _ITSELF, templates=left, has_ended=not left)
        for template in left:
            may_run = ready.issuperset(template.after) and not top.suspended
            if job := api.named(Workload, name := f"{top.name}-{template.name}"):
                if top.suspended or may_run:
                    api.patch(job, _ITSELF, suspended=top.suspended)
            elif may_run:
                only = (replace(template, name="", role="", after=()),)
                job = Workload(f"{name}#{self._world.serial()}", top.namespace, "Job", name, only, controller_of(top))
                api.put(job, _ITSELF, created=self._world.clock.now // 1, can_suspend=True)
        for job in self._jobs_of(top.name):
            self._sync_job(top.name, job)

    def _sync_stateful_set(self, top: Workload) -> None:
        for name in (f"{top.name}-{number}" for number in range(top.templates[0].count)):
            if not (pod := self._api.named(Pod, name)):
                self._create(top, top.templates[0], name)
            elif pod.finished:
                self._api.delete_pod(pod, _ITSELF)

    def _jobs_of(self, gang: str) -> list[Workload]:
        return [each for each in self._api.all(Workload) if each.owner and each.owner.name == gang]

    def _collect_garbage(self, gang: str) -> None:
        self._delete(self._api.pods_of(gang))
        for job in self._jobs_of(gang):
            self._api.remove(job, _ITSELF)

    def _create(self, owner: Workload, template: Template, name: str) -> None:
        assert template.pod
        world, traits = self._world, replace(template.pod.traits, controller=controller_of(owner))
        made = {"name": name, "uid": name if owner.kind == "Job" else f"{name}#{world.serial()}"}
        self._api.put(
            template.pod, _ITSELF, **made, traits=traits, created=world.clock.now // 1, tracked=owner.kind == "Job"
        )

    def _delete(self, pods: list[Pod]) -> None:
        for pod in pods:
            self._api.delete_pod(pod, _ITSELF, tracked=False)
