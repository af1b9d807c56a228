"""A made-up afternoon in a small GPU cluster, as a snapshot. It has something for each panel of the dashboard."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gangsched.manifests.status import Json
from gangsched.manifests.usage.objects import Current, current_body
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.times import format_time
from gangsched.model.usage import DAY, Row, Rows
from gangsched.sandbox.nodes import GPU, node_manifest

NOW = 1_800_000_000 + 6 * 3600
MINUTE, HOUR = 60, 3600
OURS = "gangsched.io/v1alpha1"
H100, A100 = "H100-80GB", "A100-40GB"
_API_VERSIONS = {"Job": "batch/v1", "StatefulSet": "apps/v1", "PyTorchJob": "kubeflow.org/v1"}
_TEAMS = {"language": ("ada", "kofi", "mei"), "vision": ("noor", "tomas"), "product": ("ines",)}


@dataclass(frozen=True)
class Gang:
    kind: str
    name: str
    user: str
    age: int
    """For how many minutes it has run or waited."""
    pods: int = 1
    gpus: int = 8
    first_node: int | None = None
    """Its pods run on the nodes from this one on. None if it waits."""
    flavor: str | None = None
    spec: Json = field(default_factory=dict)
    runs: Sequence[Json] = ()

    @property
    def team(self) -> str:
        return next(team for team, users in _TEAMS.items() if self.user in users)


def _hours(count: float) -> Json:
    return {"expectedRuntimeSeconds": int(count * HOUR)}


def _run(began: int, ended: int, outcome: str, **more: str) -> Json:
    return {
        "start": format_time(NOW - began * MINUTE),
        "end": format_time(NOW - ended * MINUTE),
        "outcome": outcome,
    } | more


_EVICTED = {"evictedFor": "vision/segment", "message": "preempted by gang vision/segment, within its queue's guarantee"}
GANGS = (
    Gang("PyTorchJob", "pretrain-7b", "ada", 320, 4, first_node=0, spec=_hours(6)),
    Gang("PyTorchJob", "segment", "noor", 23, 2, first_node=4, spec=_hours(2)),
    Gang("Job", "distill", "mei", 95, 1, 6, first_node=6, spec=_hours(3)),
    Gang("Job", "detect", "tomas", 48, 1, first_node=7, spec=_hours(2)),
    Gang("StatefulSet", "recommend", "ines", 2900, 3, first_node=8),
    Gang("Job", "tokenize", "kofi", 70, 2, first_node=11),
    Gang("Job", "embed", "ines", 12, 1, 4, first_node=13),
    Gang("Job", "augment", "tomas", 31, 2, 3, first_node=13, spec=_hours(1)),
    Gang(
        "PyTorchJob",
        "finetune-70b",
        "kofi",
        23,
        4,
        flavor=H100,
        spec=_hours(2),
        runs=[_run(400, 391, "Failed"), _run(75, 23, "Evicted", **_EVICTED)],
    ),
    Gang("PyTorchJob", "rlhf", "mei", 4, 2, flavor=H100, spec=_hours(1.5)),
    Gang("Job", "lr-sweep-seed-1", "noor", 3, 2, flavor=A100),
    Gang("Job", "eval-suite", "ada", 55, 1, 2, spec={"hold": True}),
)


def _object(api_version: str, kind: str, name: str, metadata: Json | None = None, **fields: Any) -> Json:
    identity = {"name": name, "uid": f"{kind}-{name}"}
    return {"apiVersion": api_version, "kind": kind, "metadata": identity | (metadata or {}), **fields}


def _nodes() -> Iterator[Json]:
    for index in range(16):
        labels = {FLAVOR_LABEL: H100 if index < 8 else A100, "example.com/rack": f"rack-{index // 4}"}
        node = node_manifest(f"gpu-{index}", {"cpu": 96, "memory": "1Ti", GPU: 8}, labels)
        node["metadata"]["uid"] = f"Node-{index}"
        yield node | {"spec": {"unschedulable": index == 15}}


def _queues() -> Iterator[Json]:
    specs = {
        "research": {"guaranteed": {GPU: "112"}},
        "language": {"parent": "research", "guaranteed": {GPU: "88"}, "weight": 2},
        "vision": {
            "parent": "research",
            "guaranteed": {GPU: "24"},
            "limit": {GPU: "56"},
            "minRuntimeSeconds": 4 * HOUR,
        },
        "product": {"guaranteed": {GPU: "32"}, "limit": {GPU: "48"}},
    }
    return (_object(OURS, "GangQueue", name, spec=spec) for name, spec in specs.items())


def _bookings() -> Iterator[Json]:
    for name, rack, start, end, queues in (("firmware", 3, 150, 210, []), ("paper-deadline", 1, 300, 900, ["vision"])):
        times = {"start": format_time(NOW + start * MINUTE), "end": format_time(NOW + end * MINUTE)}
        selector = {"matchLabels": {"example.com/rack": f"rack-{rack}"}}
        yield _object(OURS, "GangBooking", name, spec={"nodeSelector": selector, "queues": queues, **times})


def _gang(gang: Gang) -> Iterator[Json]:
    since = format_time(NOW - gang.age * MINUTE)
    metadata: Json = {"namespace": gang.team, "creationTimestamp": since}
    spec = {"minMember": gang.pods, "queue": gang.team, **gang.spec}
    by_user = metadata | {"annotations": {"gangsched.io/user": gang.user}}
    yield _object(OURS, "PodGroup", gang.name, by_user, spec=spec, status={"runs": gang.runs})
    owner = {"apiVersion": _API_VERSIONS[gang.kind], "kind": gang.kind, "name": gang.name, "controller": True}
    metadata |= {
        "labels": {"scheduling.x-k8s.io/pod-group": gang.name},
        "ownerReferences": [owner | {"uid": f"{gang.kind}-{gang.name}"}],
    }
    requests = {"cpu": str(6 * gang.gpus), "memory": f"{48 * gang.gpus}Gi", GPU: str(gang.gpus)}
    for index in range(gang.pods):
        status: Json = {"phase": "Pending"}
        spec = {
            "schedulerName": "gangsched",
            "restartPolicy": "Always" if gang.kind == "StatefulSet" else "Never",
            "nodeSelector": {FLAVOR_LABEL: gang.flavor} if gang.flavor else {},
            "containers": [{"name": "main", "resources": {"requests": requests}}],
        }
        if gang.first_node is not None:
            spec["nodeName"] = f"gpu-{gang.first_node + index}"
            bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": since}
            status = {"phase": "Running", "conditions": [bound]}
        yield _object("v1", "Pod", f"{gang.name}-{index}", metadata, spec=spec, status=status)


def usage_rows() -> Rows:
    draw, today = random.Random(7), NOW // DAY
    rows: Rows = {}
    for day in range(today - 45, today + 1):
        share = 0.6 if day % 7 in (2, 3) else 1  # Research slows down at weekends.
        for team, users in _TEAMS.items():
            for user in users:
                for flavor in (H100, A100):
                    gpus = draw.uniform(9, 13) if team == "product" else draw.uniform(2, 13) * share
                    seconds = int(gpus * min(DAY, NOW - day * DAY))
                    rows[Row(day, team, team, user, flavor)] = {GPU: seconds, "cpu": 6000 * seconds}
    return rows


def _usage() -> Json:
    rows = usage_rows()
    body = current_body("gangsched", Current(NOW, min(rows).day, rows))
    body["metadata"]["uid"] = "GangUsage"
    return body


def snapshot() -> str:
    items = [*_nodes(), *_queues(), *_bookings(), *(each for gang in GANGS for each in _gang(gang)), _usage()]
    header = {"apiVersion": OURS, "kind": "Snapshot", "formatVersion": 1, "takenAt": format_time(NOW)}
    return json.dumps(header | {"items": items})


if __name__ == "__main__":
    print(snapshot())
