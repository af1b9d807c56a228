"""Answers `plan`: what would happen if manifests were applied now, in their order, and each gang were tried in turn."""

import time
from collections.abc import Iterator
from itertools import groupby
from math import inf

from msgspec.structs import replace

from gangsched.explain.answers import Eviction, GangEntry, Outcome, Plan
from gangsched.explain.applied_manifests import AppliedManifest, apply_manifests
from gangsched.explain.dry_run import DryRun
from gangsched.explain.explainer import Explainer
from gangsched.explain.flavors import flavor_entries
from gangsched.explain.gang_entries import gang_entry
from gangsched.explain.line import ahead_of, positions
from gangsched.explain.recorded_status import scheduler_reserves_sooner
from gangsched.explain.suggestions.budget import USUAL_SECONDS, Budget
from gangsched.explain.suggestions.search import suggest
from gangsched.manifests.files.claim_controller import ClaimController
from gangsched.manifests.files.expansion import MOST_PODS
from gangsched.manifests.files.inventory import Inventory, take_inventory
from gangsched.manifests.files.lineage import workloads_in
from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.files.stages import Stages
from gangsched.manifests.observing.observation import Observation
from gangsched.model.context import Namespace, PriorityClass
from gangsched.model.errors import UserError
from gangsched.model.events import Observed, TimePassed
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reasons import Phase, Reason
from gangsched.model.views import EngineView, GangView
from gangsched.model.workloads import WorkloadKey

_SECONDS_BETWEEN_GANGS = 0.001
"""A little time passes after each gang, so that the first in the file is the oldest."""
_MOST_WITH_SUGGESTIONS = 3
_UNREAD_WORKLOADS = frozenset({"AppWrapper", "DaemonSet", "RayService", "ScheduledSparkApplication", "Workflow"})


def inventory_for(seen: Observation, manifests: list[Manifest], most_pods: int = MOST_PODS) -> Inventory:
    """What the manifests would become in this cluster."""
    classes = [fact for fact in seen.facts if isinstance(fact, PriorityClass)]
    return take_inventory(manifests, seen.namespace, classes, seen.admission, workloads_in(seen.facts), most_pods)


def make_plan(observation: Observation, policy: Policy, inventory: Inventory, seconds: float = inf) -> Plan:
    """Raises `TimeoutError` if the manifests' own gangs take more than so many seconds."""
    explainer = Explainer(observation, policy)
    if explainer.vital_gaps:
        raise UserError(f"a plan needs the whole cluster, but {'; '.join(gap.cause for gap in explainer.vital_gaps)}")
    dry_run, notes = explainer.dry_run, [each for each in explainer.notes if each not in explainer.basis.notes]
    unforeseen = _unforeseen(inventory)
    notes += inventory.notes()
    if unforeseen:
        notes.append(f"The pods of a {' or '.join(unforeseen)} are not foreseen, so they are not known to start.")
    if not explainer.basis.entry.settings and scheduler_reserves_sooner(explainer.view):
        notes.append("The answer may be wrong: the scheduler reserves sooner, so give its --reserve-after.")
    notes += [f"The namespace {name} must be created first." for name in _missing_namespaces(observation, inventory)]
    if observation.device_gaps and any(isinstance(fact, Pod) and fact.claims for fact in inventory.facts()):
        notes.append(f"The answer may be wrong: {'; '.join(gap.cause for gap in observation.device_gaps)}.")

    applied = list(apply_manifests(inventory.entries, observation.facts, notes))
    controller = ClaimController([*observation.facts, *(fact for each in applied for fact in each.facts)])
    dry_run.deadline = time.monotonic() + seconds
    for _, of_one_gang in groupby(applied, lambda each: each.gang):
        _submit(dry_run, list(of_one_gang), controller)
    dry_run.finish()

    outcomes = _outcomes(dry_run, applied, budget := Budget(USUAL_SECONDS))
    if not outcomes:
        raise UserError(" ".join(["the manifests have no pod, workload or PodGroup to plan.", *notes]))
    starts_now = not unforeseen and all(each.verdict in ("Starts", "Runs") for each in outcomes)
    if budget.has_refused:
        notes.append("The search for suggestions ran out of time, so there may be more.")
    scheduler, notes = explainer.basis.entry, notes + explainer.basis.notes
    if scheduler.state == "Stopped":
        outcomes = [replace(each, gang=_once_it_runs(each.gang)) for each in outcomes]
    return Plan(
        at=explainer.at, starts_now=starts_now, gangs=outcomes, unforeseen=unforeseen, notes=notes, scheduler=scheduler
    )


def _once_it_runs(entry: GangEntry) -> GangEntry:
    return replace(entry, starts_now=False, would_start=entry.starts_now)


def _missing_namespaces(observation: Observation, inventory: Inventory) -> list[str]:
    """If the observation has no namespace at all, they were not listed, and so none is known to be missing."""
    seen = {fact.name for fact in observation.facts if isinstance(fact, Namespace)}
    made = inventory.facts()
    used = {fact.namespace for fact in made if isinstance(fact, Pod | PodGroup)}
    return sorted(used - seen - {fact.name for fact in made if isinstance(fact, Namespace)}) if seen else []


def _unforeseen(inventory: Inventory) -> dict[str, int]:
    """Of a kind that we do not read, only the name can tell that it makes pods."""
    counts = inventory.unforeseen.copy()
    for (_, kind), count in inventory.unread.items():
        if kind.endswith("Job") or kind in _UNREAD_WORKLOADS:
            counts[kind] += count
    return dict(sorted(counts.items()))


def _submit(dry_run: DryRun, manifests: list[AppliedManifest], controller: ClaimController) -> None:
    """Create the objects of one gang, each stage once the one before is bound, and let the engine answer."""
    engine = dry_run.engine
    now = engine.view().now
    facts = [fact for manifest in manifests for fact in manifest.facts]
    for fact in facts:
        if not isinstance(fact, Pod):
            engine.handle(Observed(fact))
    existing = {pod.uid: pod for manifest in manifests for pod in manifest.existing_pods}
    stages = Stages([*existing.values(), *(fact for fact in facts if isinstance(fact, Pod))], workloads_in(facts))
    due, unbound = stages.first(), list[str]()
    while due:
        for pod in due:
            if pod.uid not in existing:
                for fact in controller.with_claims(replace(pod, created=now)):
                    engine.handle(Observed(fact))
        dry_run.settle()
        assigned, created = engine.view().assigned_pods, [*unbound, *(pod.uid for pod in due)]
        unbound = [uid for uid in created if uid not in assigned]
        due = [pod for uid in created if uid in assigned for pod in stages.on_bound(uid)]
    dry_run.settle()
    engine.handle(TimePassed(now + _SECONDS_BETWEEN_GANGS))
    dry_run.settle()


def _outcomes(dry_run: DryRun, applied: list[AppliedManifest], budget: Budget) -> list[Outcome]:
    view, line, waiting = dry_run.engine.view(), positions(dry_run), 0
    outcomes = list(_for_other_schedulers(view, applied))
    new = {pod.uid for manifest in applied for pod in manifest.new_pods if not pod.node}
    for gang in _gangs_of(view, applied):
        outcome = _outcome(dry_run, view, gang, line.get(gang.key), grows=any(pod.uid in new for pod in gang.pods))
        if outcome.verdict == "Waits" and (waiting := waiting + 1) <= _MOST_WITH_SUGGESTIONS:
            suggestions = suggest(dry_run, gang, ahead_of(view, gang, line), budget)
            outcome = replace(outcome, by_flavor=flavor_entries(view, gang.key), suggestions=suggestions)
        outcomes.append(outcome)
    return outcomes


def _gangs_of(view: EngineView, applied: list[AppliedManifest]) -> list[GangView]:
    keys: list[GangKey] = []
    suspended: dict[WorkloadKey | None, list[GangKey]] = {}
    for gang in (each for each in view.gangs.values() if each.reason in (Reason.SUSPENDED, Reason.HELD)):
        for workload in gang.workloads:
            suspended.setdefault(workload.key, []).append(gang.key)
    for manifest in applied:
        for key in (manifest.workload, *workloads_in(manifest.facts)):
            keys += suspended.get(key, ())
        for fact in (*manifest.facts, *manifest.existing_pods):
            if isinstance(fact, Pod) and fact.uid in view.gang_of:
                keys.append(view.gang_of[fact.uid])
            elif isinstance(fact, PodGroup) and not (
                fact.is_pod_by_pod and any(each.new_pods or each.existing_pods for each in applied)
            ):
                keys += view.gangs_named(fact.namespace, fact.name)
    gangs = (view.gangs[key] for key in dict.fromkeys(keys))
    return [gang for gang in gangs if gang.ours or not gang.pods]


def _for_other_schedulers(view: EngineView, applied: list[AppliedManifest]) -> Iterator[Outcome]:
    """Such pods count as waiting. We cannot know that they would start, and most often schedulerName was forgotten."""
    for manifest in applied:
        pods = [pod for pod in (*manifest.new_pods, *manifest.existing_pods) if not pod.node and not pod.finished]
        if not pods or pods[0].traits.scheduler in view.policy.scheduler_names:
            continue
        if (key := view.gang_of.get(pods[0].uid)) and view.gangs[key].ours:
            continue
        advice = f"set schedulerName: {view.policy.scheduler_names[0]}"
        entry = GangEntry(
            namespace=pods[0].namespace,
            name=manifest.subject.replace(" ", "/", 1),
            phase=Phase.PENDING.value,
            queue="",
            minimum=len(pods),
            members=len(pods),
            scheduled=0,
            reason=Reason.WRONG_SCHEDULER.value,
            message=f"pod {pods[0].name} names the scheduler {pods[0].traits.scheduler}; {advice}",
        )
        yield Outcome(gang=entry, verdict="Waits")


def _outcome(dry_run: DryRun, view: EngineView, gang: GangView, position: int | None, grows: bool) -> Outcome:
    """`grows` is whether the manifests add unbound members to the gang."""
    started, entry = dry_run.started.get(gang.key, {}), gang_entry(dry_run, view, gang, position)
    if gang.preempted and not gang.placed and started:
        message = f"would start, only to be {gang.preempted}"
        undone = replace(entry, starts_now=False, reason=gang.reason.value if gang.reason else "", message=message)
        return Outcome(gang=undone, verdict="Waits")
    if not gang.ours:
        empty = replace(entry, reason=Reason.WAITING_FOR_MEMBERS.value, message=f"has 0 of {entry.minimum} members")
        return Outcome(gang=empty, verdict="Waits")
    if entry.phase in (Phase.FINISHED, Phase.FAILED):
        return Outcome(gang=entry, verdict="Ended")
    is_whole = gang.placed and not gang.missing
    if (started and (is_whole or gang.settings.leader_first)) or (is_whole and not grows):
        return Outcome(gang=entry, verdict="Starts" if started else "Runs", placement=started)
    causes = {each.gang: each.cause for each in dry_run.evictions}
    evictions = [
        Eviction(gang=str(key), pods=[view.assigned_pods[uid].pod.name for uid in uids], cause=causes[key])
        for key, uids in dry_run.victims(gang.key).items()
    ]
    placement = dict(view.planned_placement(gang.key))
    return Outcome(gang=entry, verdict="Preempts" if evictions else "Waits", placement=placement, evictions=evictions)
