"""What would happen if manifests were applied now: in their order, with the scheduler answering each gang in turn."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from gangsched.core.records.gang import Gang
from gangsched.explain.answers import Eviction, GangEntry, Outcome, Plan
from gangsched.explain.applied_manifests import Arrival, arrivals
from gangsched.explain.dry_run import DryRun
from gangsched.explain.explainer import Explainer
from gangsched.explain.gang_entries import ahead_of, entry, positions
from gangsched.explain.recorded_status import reserves_sooner
from gangsched.explain.suggestions.search import suggest
from gangsched.manifests.files.inventory import Inventory
from gangsched.manifests.observing.observation import Observation
from gangsched.model.context import Namespace
from gangsched.model.errors import UserError
from gangsched.model.events import Observed, TimePassed
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.reasons import Phase, Reason

_BETWEEN_GANGS = 0.001
"""Enough for the first in the file to be the oldest."""
_MOST_ADVISED = 3
_OTHER_WORKLOADS = frozenset(
    {"DaemonSet", "JobSet", "LeaderWorkerSet", "RayCluster", "RayService", "ReplicationController", "SparkApplication"}
)


def make_plan(observation: Observation, policy: Policy, inventory: Inventory) -> Plan:
    explainer = Explainer(observation, policy)
    if explainer.blind_spots:
        raise UserError(f"a plan needs the whole cluster, but {'; '.join(gap.cause for gap in explainer.blind_spots)}")
    dry_run, notes = explainer.dry_run, explainer.notes
    unforeseen = {kind: count for kind, count in sorted(inventory.unread.items()) if _makes_pods(kind)}
    if inventory.unread:
        notes.append(f"Not read: {', '.join(f'{count} {kind}' for kind, count in sorted(inventory.unread.items()))}.")
    if unforeseen:
        notes.append(f"The pods of a {' or '.join(unforeseen)} are not foreseen, so they are not known to start.")
    if reserves_sooner(dry_run.state):
        notes.append("The answer may be wrong: the scheduler reserves sooner, so give its --reserve-after.")
    notes += [f"The namespace {name} must be created first." for name in _missing_namespaces(observation, inventory)]
    arrived = list(arrivals(inventory.entries, observation.facts, notes))
    for _, together in groupby(arrived, lambda each: each.gang):
        _apply(dry_run, list(together))
    dry_run.finish()

    line, advised = positions(dry_run), 0
    outcomes = list(_not_ours(dry_run, arrived))
    new = {pod.uid for arrival in arrived for pod in arrival.pods if not pod.node}
    for gang in _gangs(dry_run, arrived):
        outcome = _outcome(dry_run, gang, line.get(gang.key), grows=not new.isdisjoint(gang.standing))
        if outcome.verdict == "Waits" and (advised := advised + 1) <= _MOST_ADVISED:
            outcome = replace(outcome, suggestions=suggest(dry_run, gang, ahead_of(dry_run.state, gang, line)))
        outcomes.append(outcome)
    if not outcomes:
        raise UserError(" ".join(["the manifests have no Pod, Job or PodGroup to plan.", *notes]))
    starts_now = not unforeseen and all(each.verdict in ("Starts", "Runs") for each in outcomes)
    return Plan(at=explainer.at, starts_now=starts_now, gangs=outcomes, unforeseen=unforeseen, notes=notes)


def _missing_namespaces(observation: Observation, inventory: Inventory) -> list[str]:
    """None can be told where no namespace was seen."""
    seen = {fact.name for fact in observation.facts if isinstance(fact, Namespace)}
    made = inventory.facts()
    used = {fact.namespace for fact in made if isinstance(fact, Pod | PodGroup)}
    return sorted(used - seen - {fact.name for fact in made if isinstance(fact, Namespace)}) if seen else []


def _makes_pods(kind: str) -> bool:
    return kind.endswith("Job") or kind in _OTHER_WORKLOADS


def _apply(dry_run: DryRun, together: list[Arrival]) -> None:
    engine, state = dry_run.engine, dry_run.state

    def create(fact: Fact) -> None:
        engine.handle(Observed(replace(fact, created=state.now) if isinstance(fact, Pod) else fact))

    for arrival in together:
        for fact in arrival.facts:
            create(fact)
            if arrival.in_turn and isinstance(fact, Pod):
                dry_run.run()
                if fact.uid not in state.ledger.tenants:
                    break
    dry_run.run()
    engine.handle(TimePassed(state.now + _BETWEEN_GANGS))
    dry_run.run()


def _gangs(dry_run: DryRun, arrived: list[Arrival]) -> list[Gang]:
    state = dry_run.state
    found: dict[GangKey, Gang] = {}
    for arrival in arrived:
        for fact in (*arrival.facts, *arrival.present):
            if isinstance(fact, Pod) and (gang := state.gang_of.get(fact.uid)):
                found[gang.key] = gang
            elif isinstance(fact, PodGroup):
                found |= state.named.get((fact.namespace, fact.name), {})
    return [gang for gang in found.values() if gang.ours or not gang.standing]


def _not_ours(dry_run: DryRun, arrived: list[Arrival]) -> Iterator[Outcome]:
    """We cannot tell that another scheduler will start them, and a forgotten schedulerName is the likelier cause."""
    state = dry_run.state
    for arrival in arrived:
        pods = [pod for pod in (*arrival.pods, *arrival.present) if not pod.node and not pod.finished]
        if not pods or state.is_ours(pods[0].traits.scheduler):
            continue
        if (gang := state.gang_of.get(pods[0].uid)) and gang.ours:
            continue
        cure = f"set schedulerName: {state.policy.scheduler_names[0]}"
        told = GangEntry(
            namespace=pods[0].namespace,
            name=arrival.subject.replace(" ", "/", 1),
            phase=Phase.PENDING.value,
            queue="",
            minimum=len(pods),
            members=len(pods),
            scheduled=0,
            reason=Reason.WRONG_SCHEDULER.value,
            message=f"pod {pods[0].name} names the scheduler {pods[0].traits.scheduler}; {cure}",
        )
        yield Outcome(gang=told, verdict="Waits")


def _outcome(dry_run: DryRun, gang: Gang, position: int | None, grows: bool) -> Outcome:
    """`grows` is whether the manifests add unbound members to it."""
    state, started = dry_run.state, dry_run.started.get(gang.key, {})
    told = entry(dry_run, gang, position)
    if gang.preempted and not gang.placed and started:
        message = f"would start, only to be {gang.preempted}"
        undone = replace(told, starts_now=False, reason=gang.shown.reason.value if gang.shown else "", message=message)
        return Outcome(gang=undone, verdict="Waits")
    if not gang.ours:
        empty = replace(told, reason=Reason.WAITING_FOR_MEMBERS.value, message=f"has 0 of {told.minimum} members")
        return Outcome(gang=empty, verdict="Waits")
    if told.phase in (Phase.FINISHED, Phase.FAILED):
        return Outcome(gang=told, verdict="Ended")
    is_whole = gang.placed and not gang.missing()[0]
    if (started and (is_whole or gang.spec.stage)) or (is_whole and not grows):
        return Outcome(gang=told, verdict="Starts" if started else "Runs", placement=started)
    causes = {each.gang: each.cause for each in dry_run.evictions}
    evictions = [
        Eviction(gang=str(key), pods=[state.ledger.tenants[uid].pod.name for uid in uids], cause=causes[key])
        for key, uids in dry_run.victims(gang.key).items()
    ]
    promised = dry_run.promised(gang.key)
    return Outcome(gang=told, verdict="Preempts" if evictions else "Waits", placement=promised, evictions=evictions)
