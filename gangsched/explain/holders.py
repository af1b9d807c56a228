"""Finds the objects on which `hold` and `release` write, from the names that `explain` takes."""

from typing import NamedTuple

from gangsched.explain.dry_run import DryRun
from gangsched.explain.gang_lookup import find_gang
from gangsched.explain.kind_names import POD, read_wanted
from gangsched.explain.scheduler import basis_of
from gangsched.manifests.holds import Holder
from gangsched.manifests.observing.observation import Observation
from gangsched.model.errors import UserError
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.views import GangView
from gangsched.model.workloads import Workload


class Target(NamedTuple):
    """A gang or a workload."""

    holders: list[Holder]
    """Where to write its hold."""
    held: list[Holder]
    """All that hold it now."""
    notes_on_hold: list[str]
    notes_on_release: list[str]
    """What the change does not achieve."""


def find_target(seen: Observation, flags: Policy, written: str) -> Target:
    policy = basis_of(seen, flags).policy
    dry_run = DryRun.of(seen.facts, seen.at, policy)
    dry_run.reconcile()
    view = dry_run.engine.view()
    gangs = [gang for gang in view.gangs.values() if gang.ours]
    if workload := _workload_named(list(view.workloads.values()), gangs, seen.namespace, written):
        gangs = [gang for gang in gangs if workload in gang.workloads]
        holders: list[Holder] = [workload]
        if not gangs and (other := _other_scheduler(workload, policy)):
            raise UserError(f"the {workload.key} is for the scheduler {other}, which would ignore a hold")
    else:
        gangs = [_find_gang(gangs, seen, policy, written)]
        holders = _holders_of(gangs[0])
    related = [*holders, *(each for gang in gangs for each in (gang.group, *gang.workloads, *gang.members) if each)]
    held = list({each.uid: each for each in related if _is_held(each)}.values())
    templated = [each for each in related if isinstance(each, Workload) and _holds_its_pods(each)]
    stopped = {name for gang in gangs if (name := view.stopped_by(gang.settings.queue))}
    on_hold = ["Members that are bound keep running."] if any(gang.placed for gang in gangs) else []
    if isinstance(holders[0], Pod) and holders[0].traits.controller:
        on_hold.append("A pod that replaces one of these is not held. To hold those too, name the workload.")
    return Target(
        holders,
        held,
        on_hold,
        [f"The pod template of {each.key} has gangsched.io/hold, so new pods are held." for each in templated[:1]]
        + [f"Queue {name} is held, so it still waits." for name in sorted(stopped)],
    )


def name_of(holder: Holder) -> str:
    kind = "gang" if isinstance(holder, PodGroup) else holder.kind.lower() if isinstance(holder, Workload) else POD
    return f"{kind}/{holder.name}"


def _workload_named(workloads: list[Workload], gangs: list[GangView], namespace: str, written: str) -> Workload | None:
    """As in `explain`, a bare name means a gang or a pod before it means a workload."""
    first, _, rest = written.partition("/")
    for where, name in ((namespace, written), (first, rest)):
        wanted, here = read_wanted(name), [gang for gang in gangs if gang.key.namespace == where]
        if not wanted.kinds and any(name in (gang.key.name, *(pod.name for pod in gang.pods)) for gang in here):
            return None
        if found := [each for each in workloads if each.namespace == where and wanted.is_(each.kind, each.name)]:
            tops = [each for each in found if not each.owner] or found
            if len(tops) > 1:
                raise UserError(f"{name} could be {' or '.join(sorted(map(name_of, tops)))}; name one of those")
            return tops[0]
    return None


def _find_gang(gangs: list[GangView], seen: Observation, policy: Policy, written: str) -> GangView:
    try:
        return find_gang(gangs, seen.facts, policy, seen.namespace, written)
    except UserError as error:
        if unseen := [gap.cause for gap in seen.gaps if gap.plural.startswith("pod")]:
            raise UserError(f"{error} (as far as can be seen: {'; '.join(unseen)})") from None
        raise


def _holders_of(gang: GangView) -> list[Holder]:
    """Its PodGroup, else the workload that it is, else its pods. None of them may speak for other gangs too."""
    if gang.group and not gang.key.part:
        return [gang.group]
    own: list[Holder] = [
        each
        for each in gang.workloads
        if f"{each.kind}/{each.name}" == gang.key.name or (each.is_periodic and each.uid == gang.key.part)
    ]
    if not (found := own or list(gang.members)):
        raise UserError(f"gang {gang.key} has neither a PodGroup nor a pod that waits or runs")
    return found


def _is_held(holder: Holder) -> bool:
    return bool((holder.traits if isinstance(holder, Pod) else holder).settings.hold)


def _holds_its_pods(workload: Workload) -> bool:
    return any(each.pod and _is_held(each.pod) for each in workload.templates)


def _other_scheduler(workload: Workload, policy: Policy) -> str | None:
    named = [each.pod.traits.scheduler for each in workload.templates if each.pod]
    return named[0] if named and set(named).isdisjoint(policy.scheduler_names) else None
