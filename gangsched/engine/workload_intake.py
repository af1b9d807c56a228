"""Takes in a changed workload, and marks the gangs that it concerns."""

from gangsched.engine.eviction import suspension
from gangsched.engine.gangs import owners
from gangsched.engine.gangs.membership import regroup
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.workloads import Workload


def take_workload(state: State, workload: Workload, exists: bool) -> None:
    workloads, key = state.workloads, workload.key
    old, new = workloads.by_key.get(key), workload if exists else None
    if old == new or (old and not exists and old.uid != workload.uid):
        return
    chain = workloads.upward(workload)
    workloads.put(key, new)
    suspension.note_workload(state, old, new, key)
    for gang in (gang for each in chain for gang in workloads.gangs_of(each.key)):
        if not _is_a_siblings(gang, workload):
            state.mark_dirty(state.gangs[gang])
    # A workload that runs pod by pod may have thousands of gangs, and its counts change with each pod's end.
    if new and (old is None or _bears_on_each_pod(old) != _bears_on_each_pod(new)):
        for uid in list(dict.fromkeys(workloads.pods_under(key))):
            regroup(state, uid)
    if new and chain[-1].suspended:
        owners.attach_suspended(state, chain[-1])


def _is_a_siblings(gang: GangKey, workload: Workload) -> bool:
    """Each of a thousand controllers below one top may have a gang of its own, which the others do not concern."""
    kind, _, name = gang.name.partition("/")
    return workload.owner is not None and kind == workload.kind and name not in ("", workload.name)


def _bears_on_each_pod(workload: Workload) -> object:
    counts = [each.count for each in workload.templates] if workload.owner else None
    identity = workload.uid, workload.owner, workload.is_periodic
    return identity, workload.settings, workload.deadline, workload.deadline_at, workload.can_suspend, counts
