"""A world in which workloads are read from manifests, and their operators are played as JobSet and LWS behave."""

import itertools

import msgspec
from msgspec.structs import replace

from gangsched.manifests.workloads import leaderworkerset
from gangsched.model.pods import Pod
from tests.engine.builders import node, pod
from tests.engine.world import World
from tests.manifests.workloads import samples

RACK = "example.com/rack"


def template(grace=0, group=None, annotations=None, **spec):
    """Its pod takes a whole node."""
    container = {"name": "c", "resources": {"limits": {"nvidia.com/gpu": 8}}}
    labels = {"scheduling.x-k8s.io/pod-group": group} if group else {}
    spec = {"schedulerName": "gangsched", "containers": [container], "terminationGracePeriodSeconds": grace, **spec}
    return {"metadata": {"labels": labels, "annotations": annotations or {}}, "spec": spec}


def jobs(name, pods, replicas=1, after=(), deadline=None, **fields):
    """A JobSet's replicatedJob, which waits for those in `after` to be Ready."""
    depends_on = [(each, "Ready") for each in after]
    return samples.jobs(name, replicas, pods, depends_on, template=template(**fields), activeDeadlineSeconds=deadline)


class Operated(World):
    def __init__(self, nodes, *facts, **policy):
        """The nodes have 8 GPUs each, and stand in racks of two."""
        self.manifests, self._made, self._priorities = {}, {}, {}
        self._serial = itertools.count()
        self.failed = set()
        """The workloads that lost a pod to an eviction which they do not survive."""
        made = (node(f"n{n}", gpu=8, labels={RACK: f"r{n // 2}"}) for n in range(nodes))
        super().__init__(*made, *facts, **policy)

    def launch(self, kind, name, annotations=None, priority=0, status=None, **spec):
        """Create the workload, or change it. Fields that are left out are those of the kind's sample."""
        meta = {"name": name, "namespace": "default", "uid": f"uid-{name}", "annotations": annotations or {}}
        created = self.workload(name).created if name in self._made else self.now // 1
        self.manifests[name], self._priorities[name] = samples.body(kind, status, meta, **spec), priority
        self._made[name] = replace(samples.read_body(kind, self.manifests[name]), created=created)
        return self.put(self._made[name])

    def job_set(self, name, *replicated, **fields):
        return self.launch("JobSet", name, replicatedJobs=list(replicated), **fields)

    def lws(self, name, replicas, size, grace=0, **fields):
        group = {"size": size, "workerTemplate": template(grace)}
        return self.launch("LeaderWorkerSet", name, replicas=replicas, leaderWorkerTemplate=group, **fields)

    def urgent(self, name, size):
        return self.submit(name, size, gpu=8, priority=1000)

    def small(self):
        """A waiting pod, which takes any node that is left unguarded."""
        return self.put(pod("small", gpu=8)).run(1)

    def workload(self, name):
        return self.get(self._made[name])

    def delete(self, name):
        self.remove(self._made.pop(name))
        return self.drop(name)

    def drop(self, prefix):
        """Delete the pods whose names begin so, as a controller does."""
        for each in self.pods(prefix):
            if not each.node or each.finished:
                self.remove(each)
            elif not each.deleted:
                self.put(replace(each, deleted=self.now + each.traits.grace))
        return self

    def pods(self, prefix):
        return [each for each in self.all(Pod) if f"{each.name}-".startswith(f"{prefix}-")]

    def step(self):
        for name in self._made:
            self._operate(name)
        return super().step()

    def restart_workload(self, workload):
        """Its operator makes new pods by itself."""

    def evict_pod(self, pod, command):
        name = pod.name.partition("-")[0]
        if name in self._made and not (self.workload(name).survives_eviction or self.workload(name).suspended):
            self.failed.add(name)
        super().evict_pod(pod, command)

    def _operate(self, name):
        workload = self.workload(name)
        if workload.suspended or workload.has_ended:
            return
        if workload.replicas is None:
            self._create_missing(name, name, workload.templates)
            return
        manifest = msgspec.convert(self.manifests[name], leaderworkerset.LeaderWorkerSetManifest)
        for index in {*range(workload.replicas), *(each.traits.membership.replica for each in self.pods(name))}:
            group = f"{name}-{index}"
            if index >= workload.replicas or any(each.deleted for each in self.pods(group)):
                self.drop(group)
            else:
                self._create_missing(name, group, leaderworkerset.group_templates(manifest, index))

    def _create_missing(self, name, prefix, templates):
        def of(template):
            return self.pods(f"{prefix}-{template}")

        counts = {each.name: each.count for each in templates}
        for each in templates:
            running = (sum(bool(made.node) and not made.deleted for made in of(first)) for first in each.after)
            if each.is_later or any(n < counts[first] for n, first in zip(running, each.after, strict=True)):
                continue
            traits = replace(each.pod.traits, priority=self._priorities[name])
            for _ in range(each.count - len(of(each.name))):
                made = f"{prefix}-{each.name}-{next(self._serial)}"
                self.put(replace(each.pod, uid=made, name=made, traits=traits, created=0))
