"""Makes a workload of manifests: each gang that the engine would see in them is a job."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from gangsched.engine.engine import Engine
from gangsched.manifests.files.expansion import Annotated
from gangsched.manifests.files.inventory import Entry, Inventory
from gangsched.model import workloads
from gangsched.model.events import Observed
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.quantities import in_words
from gangsched.model.times import parse_duration
from gangsched.model.views import EngineView, GangView
from gangsched.simulator.workload import FOREVER, Job, Skipped, Workload, with_checkpoint

SUBMIT = "simulate.gangsched.io/submit"
RUNTIME = "simulate.gangsched.io/runtime"
CHECKPOINT = "simulate.gangsched.io/checkpoint"

_Times = dict[str, float]
"""Seconds, by the name of the annotation."""


def from_manifests(inventory: Inventory, policy: Policy, default_runtime: float | None, now: float = 0) -> Workload:
    workload, engine = Workload(), Engine(policy)
    times: defaultdict[str, _Times] = defaultdict(dict)
    pods: list[Pod] = []
    for entry in inventory.entries:
        annotated = _times(entry, inventory)
        for fact in entry.facts:
            engine.handle(Observed(fact))
            if isinstance(fact, Pod):
                times[fact.uid] = annotated
                pods.append(fact)
            elif isinstance(fact, PodGroup):
                times[fact.uid] = annotated
            elif not isinstance(fact, workloads.Workload):
                workload.facts.append(fact)
    # Objects from a cluster carry its clock, and the simulation goes on from the last thing that happened there.
    if date := now or max((max(pod.created, pod.bound_at or 0) for pod in pods), default=0):
        workload.epoch = workload.date = date

    view = engine.view()
    gangs = list(view.gangs.values())
    ours = [gang for gang in gangs if any(pod.traits.scheduler in policy.scheduler_names for pod in gang.pods)]
    for gang in ours:
        if gang.members:
            workload.jobs.append(_job(view, gang, times, workload.epoch, default_runtime))
        else:
            workload.skipped.append(Skipped("already finished", str(gang.key), gang.reported_settings.queue))
    in_use = {gang.group.uid for gang in ours if gang.group and gang.group.is_pod_by_pod}
    for gang in (each for each in gangs if not each.pods and not (each.group and each.group.uid in in_use)):
        cause = "suspended" if any(each.suspended for each in gang.workloads) else "a PodGroup without pods"
        workload.skipped.append(Skipped(cause, str(gang.key), gang.settings.queue))

    taken = {pod.uid for gang in ours for pod in gang.pods}
    others = [pod for pod in pods if pod.uid not in taken and not pod.finished and not pod.deleted]
    workload.facts += [pod for pod in others if pod.node]
    for pod in others:
        if not pod.node:
            cause = f"a pod for {pod.traits.scheduler} (see --scheduler-name)"
            workload.skipped.append(Skipped(cause, f"{pod.namespace}/{pod.name}", None))
    if mounting := sum(pod.mounts is not None for pod in pods if pod.uid in taken):
        workload.notes.append(f"Pods whose volumes are taken to be ready on every node: {mounting:,}.")
    if shared := ", ".join(map(in_words, sorted(view.counted_in_shares))):
        workload.notes.append(f"Shareable devices, whose utilization is of the most shares they could give: {shared}.")
    _add_notes(workload, inventory, staying=sum(pod.node is not None for pod in others))
    return workload


def _times(entry: Entry, inventory: Inventory) -> _Times:
    """The object's own annotations overrule those of its pod templates, of which the first counts."""
    own = Annotated(entry.manifest, ("metadata",), entry.meta.annotations)
    found: _Times = {}
    for manifest, path, annotations in (own, *inventory.annotated.get(entry.meta.uid, ())):
        for key, text in annotations.items():
            if not key.startswith("simulate.gangsched.io/"):
                continue
            try:
                if key not in (SUBMIT, RUNTIME, CHECKPOINT):
                    raise ValueError(f"the simulator reads only {SUBMIT}, {RUNTIME} and {CHECKPOINT}")
                found.setdefault(key, parse_duration(text))
            except ValueError as error:
                raise manifest.error(f"annotation {key}: {error}", *path, "annotations", key) from None
    return found


def _job(
    view: EngineView, gang: GangView, times: dict[str, _Times], epoch: float, default_runtime: float | None
) -> Job:
    group, settings, members = gang.group, gang.settings, gang.members

    def annotated(key: str) -> float | None:
        if group and key in times[group.uid]:
            return times[group.uid][key]
        return _extreme(max, (times[pod.uid].get(key) for pod in members))

    can_end = all(pod.traits.finite for pod in members)
    candidates = (annotated(RUNTIME), settings.runtime, default_runtime if can_end else None)
    runtime = next((each for each in candidates if each is not None), FOREVER)
    deadlines = {traits: view.deadline_of(gang.key.namespace, traits) for traits in {pod.traits for pod in members}}
    if all(deadlines.values()):
        runtime = min(runtime, _extreme(max, deadlines.values()) or FOREVER)
    shared = {traits: replace(traits, deadline=deadline) for traits, deadline in deadlines.items()}

    began = _extreme(min, (pod.bound_at or epoch for pod in gang.placed))
    job = Job(
        name=str(gang.key),
        submit=0 if gang.placed else annotated(SUBMIT) or 0,
        runtime=runtime,
        members=tuple((replace(pod, traits=shared[pod.traits], mounts=None), 1) for pod in members),
        queue=settings.queue,
        group=group,
        done=min(epoch - began, runtime) if began else 0,
        owners=tuple(map(_as_simulated, gang.workloads)),
    )
    return with_checkpoint(job, annotated(CHECKPOINT))


def _as_simulated(owner: workloads.Workload) -> workloads.Workload:
    """Its pods are evicted where it would be suspended, which takes as long, and they have its deadline."""
    return replace(owner, can_suspend=False, deadline=None, deadline_at=None)


def _extreme(pick: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return pick(known) if known else None


def _add_notes(workload: Workload, inventory: Inventory, staying: int) -> None:
    workload.notes += inventory.notes()
    if staying:
        workload.notes.append(f"Pods of other schedulers, which keep their room throughout: {staying:,}.")
    if endless := sum(job.runtime == FOREVER for job in workload.jobs):
        cure = f"Annotate them with {RUNTIME}, or give --default-runtime."
        workload.notes.append(f"Gangs with no run time, which never end: {endless:,}. {cure}")
