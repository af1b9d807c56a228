"""A history that is made up, a line at a time."""

import itertools

from msgspec.structs import replace

from hack.chaosrun.checker.history import GPU, History, Job, Lease, Node, Pod, Write
from hack.chaosrun.checker.verdict import judge

PODS = "/api/v1/namespaces/default/pods"


class Story:
    """100 s on one node of 4 CPUs and 8 GPUs. Process 1 leads throughout, and a gang's timeout is 5 s."""

    def __init__(self):
        self.history = History(end=100, nodes=[Node(0, "n", {"cpu": 4, GPU: 8}, flavor="a", zone="east", rack="r")])
        self.pods = {}
        self.lead((1, 0, 100))

    def lead(self, *terms):
        self.history.leases = [Lease(at, pid, at, 15) for pid, start, end in terms for at in range(start, end + 1, 2)]
        return self

    def submit(self, at, gang, size, minimum=None, cpu=1, gpu=0, first=0, **fields):
        for name in (f"{gang}-{index}" for index in range(first, first + size)):
            self.add(Pod(at, name, name, gang, minimum or size, 5, {"cpu": cpu, GPU: gpu}, answered=True, **fields))
        return self

    def add(self, pod):
        self.pods[pod.name] = pod = replace(pod, version=round(10 * pod.at))
        self.history.pods.append(pod)
        return self

    def change(self, at, *names, **fields):
        for name in names:
            self.add(replace(self.pods[name], at=at, **fields))
        return self

    def bind(self, at, *names, meant=None, attempt="a", process=1):
        """`meant` is all that the attempt meant to bind."""
        meant = meant or names
        ring = dict(itertools.pairwise([*meant, meant[0]]))
        for name in names:
            self.write(at, "POST", f"{PODS}/{name}/binding", process)
            self.change(at, name, node="n", attempt=attempt, attempt_size=len(meant), attempt_next=ring[name])
        return self

    def squat(self, at, cpu, name="rival"):
        return self.add(Pod(at, name, name, requests={"cpu": cpu}, node="n"))

    def evict(self, at, name):
        return self.write(at, "POST", f"{PODS}/{name}/eviction").change(at + 0.1, name, gone=True)

    def suspend(self, at, job):
        self.history.jobs.append(Job(at + 0.1, job, suspended=True))
        return self.write(at, "PATCH", f"/apis/batch/v1/namespaces/default/jobs/{job}", suspends=True)

    def write(self, at, method="PATCH", path=f"{PODS}/some/status", process=1, **fields):
        self.history.writes.append(Write(at, process, method, path, 200, **fields))
        return self

    def note(self, **lists):
        for name, entry in lists.items():
            getattr(self.history, name).append(entry)
        return self

    def broken(self):
        return {name for name, violations in judge(self.history).items() if violations}
