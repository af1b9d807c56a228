"""Plays the controllers that create some pods only once others run. A pod is taken to be Ready when it is bound."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from gangsched.manifests.files.lineage import Workloads
from gangsched.model.pods import Pod
from gangsched.model.workloads import Workload, WorkloadKey


@dataclass(slots=True, eq=False)
class _Stage:
    pods: list[Pod]
    unbound: int
    """How many more of its pods must be bound before its followers are created."""
    awaited: int = 0
    followers: list["_Stage"] = field(default_factory=list)


class Stages:
    """A template waits only for pods that are among those given."""

    def __init__(self, pods: Iterable[Pod], workloads: Workloads) -> None:
        self._pods = list(pods)
        self._stage_of: dict[str, _Stage] = {}
        replicas: dict[tuple[WorkloadKey, int | None], dict[str, list[Pod]]] = {}
        for pod in self._pods:
            member = pod.traits.membership
            if owner := member.workload if member else pod.traits.controller:
                replica = WorkloadKey(pod.namespace, owner.kind, owner.name), member.replica if member else None
                replicas.setdefault(replica, {}).setdefault(member.template if member else "", []).append(pod)
        for (key, _), by_template in replicas.items():
            if key in workloads:
                self._link(workloads[key], by_template)

    def first(self) -> list[Pod]:
        """The pods that wait for no other."""
        return [pod for pod in self._pods if pod.uid not in self._stage_of or not self._stage_of[pod.uid].awaited]

    def on_bound(self, uid: str) -> list[Pod]:
        """The pods that are created now. A pod that is bound for the second time brings none."""
        if not (stage := self._stage_of.pop(uid, None)):
            return []
        stage.unbound -= 1
        created = []
        for follower in stage.followers if stage.unbound == 0 else ():
            follower.awaited -= 1
            created += [] if follower.awaited else follower.pods
        return created

    def _link(self, workload: Workload, by_template: dict[str, list[Pod]]) -> None:
        if workload.starts_in_order:
            in_order = [_Stage([pod], 1) for pods in by_template.values() for pod in pods]
            links = list(pairwise(in_order))
        else:
            templates = [each for each in workload.templates if each.name in by_template]
            stages = {
                each.name: _Stage(pods, max(1, min(each.minimum, len(pods))))
                for each in templates
                for pods in [by_template[each.name]]
            }
            links = [(stages[name], stages[each.name]) for each in templates for name in each.after if name in stages]
        for earlier, later in links:
            earlier.followers.append(later)
            later.awaited += 1
        for stage in {each for link in links for each in link}:
            self._stage_of |= dict.fromkeys((pod.uid for pod in stage.pods), stage)
