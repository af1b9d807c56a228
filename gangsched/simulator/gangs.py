"""Makes a workload of manifests: each gang that the engine would see in them is a job."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from gangsched.core.gangs.intake import take
from gangsched.core.gangs.spec import choose_group, deadline_of, resolve
from gangsched.core.records.gang import Gang
from gangsched.core.records.state import State
from gangsched.manifests.files.inventory import Entry, Inventory
from gangsched.manifests.meta import Meta
from gangsched.model import context
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.times import parse_duration
from gangsched.simulator.workload import FOREVER, Job, Workload

SUBMIT = "simulate.gangsched.io/submit"
RUNTIME = "simulate.gangsched.io/runtime"

_Times = dict[str, float]
"""By annotation."""


def from_manifests(inventory: Inventory, policy: Policy, default_runtime: float | None, now: float = 0) -> Workload:
    workload, state = Workload(), State(policy)
    times: defaultdict[str, _Times] = defaultdict(dict)
    pods: list[Pod] = []
    for entry in inventory.entries:
        told = _times(entry)
        for fact in entry.facts:
            take(state, fact, exists=True)
            if isinstance(fact, Pod | PodGroup):
                times[fact.uid] = told
            # Without the Jobs, the engine evicts pods and never suspends. Their deadlines move to their pods.
            if isinstance(fact, Pod):
                pods.append(fact)
            elif not isinstance(fact, PodGroup | context.Job):
                workload.facts.append(fact)
    # Objects from a cluster carry its clock, and the simulation goes on from the last thing that happened there.
    workload.epoch = now or max((max(pod.created, pod.bound_at or 0) for pod in pods), default=0) or workload.epoch

    ours = [
        gang for gang in state.gangs.values() if any(state.is_ours(pod.traits.scheduler) for pod in gang.all_pods())
    ]
    for gang in ours:
        if gang.members():
            workload.jobs.append(_job(state, gang, times, workload.epoch, default_runtime))
        else:
            workload.skipped["already finished"] += 1
    if empty := sum(not gang.standing for gang in state.gangs.values()):
        workload.skipped["a PodGroup without pods"] = empty

    taken = {uid for gang in ours for uid in gang.standing}
    others = [pod for pod in pods if pod.uid not in taken and not pod.finished and not pod.deleted]
    workload.facts += [pod for pod in others if pod.node]
    for pod in others:
        if not pod.node:
            workload.skipped[f"a pod for {pod.traits.scheduler} (see --scheduler-name)"] += 1
    if mounting := sum(pod.mounts is not None for pod in pods if pod.uid in taken):
        workload.notes.append(f"Pods whose volumes are taken to be ready on every node: {mounting:,}.")
    _add_notes(workload, inventory, staying=sum(pod.node is not None for pod in others))
    return workload


def _times(entry: Entry) -> _Times:
    """From the object's annotations, then from those of its pod template."""
    manifest = entry.manifest
    places: list[tuple[tuple[str, ...], Meta]] = [(("metadata",), entry.meta)]
    if manifest.kind != "Pod" and any(isinstance(fact, Pod) for fact in entry.facts):
        at = ("spec", "template", "metadata")
        places.append((at, manifest.decode(Meta, *at)))
    found: _Times = {}
    for path, meta in places:
        for key, text in meta.annotations.items():
            if not key.startswith("simulate.gangsched.io/"):
                continue
            try:
                if key not in (SUBMIT, RUNTIME):
                    raise ValueError(f"the simulator reads only {SUBMIT} and {RUNTIME}")
                found.setdefault(key, parse_duration(text))
            except ValueError as error:
                raise manifest.error(f"annotation {key}: {error}", *path, "annotations", key) from None
    return found


def _job(state: State, gang: Gang, times: dict[str, _Times], epoch: float, default_runtime: float | None) -> Job:
    group = gang.group = choose_group(state, gang)
    spec, members = resolve(state, gang), gang.members()

    def told(key: str) -> float | None:
        if group and key in times[group.uid]:
            return times[group.uid][key]
        return _extreme(max, (times[pod.uid].get(key) for pod in members))

    can_end = all(pod.traits.finite for pod in members)
    candidates = (told(RUNTIME), spec.runtime, default_runtime if can_end else None)
    runtime = next((each for each in candidates if each is not None), FOREVER)
    deadlines = {traits: deadline_of(state, traits) for traits in gang.traits}
    if all(deadlines.values()):
        runtime = min(runtime, _extreme(max, deadlines.values()) or FOREVER)
    shared = {traits: replace(traits, deadline=deadline) for traits, deadline in deadlines.items()}

    began = _extreme(min, (pod.bound_at or epoch for pod in gang.placed.values()))
    return Job(
        name=str(gang.key),
        submit=0 if gang.placed else told(SUBMIT) or 0,
        runtime=runtime,
        members=tuple((replace(pod, traits=shared[pod.traits], mounts=None), 1) for pod in members),
        queue=spec.queue,
        group=group,
        done=min(epoch - began, runtime) if began else 0,
    )


def _extreme(pick: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return pick(known) if known else None


def _add_notes(workload: Workload, inventory: Inventory, staying: int) -> None:
    if inventory.unread:
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(inventory.unread.items()))
        workload.notes.append(f"Objects not read: {kinds}.")
    if staying:
        workload.notes.append(f"Pods of other schedulers, which keep their room throughout: {staying:,}.")
    if endless := sum(job.runtime == FOREVER for job in workload.jobs):
        cure = f"Annotate them with {RUNTIME}, or give --default-runtime."
        workload.notes.append(f"Gangs with no run time, which never end: {endless:,}. {cure}")
