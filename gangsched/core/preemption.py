"""No eviction without a full plan: on real nodes, with every constraint, within quota and within budgets."""

from collections import Counter
from dataclasses import replace

from gangsched.core import candidates, quota, ranks, victims
from gangsched.core.arrays import Mask
from gangsched.core.budgets import Budgets
from gangsched.core.candidates import Candidate, Ground
from gangsched.core.changes import Change
from gangsched.core.decisions import BackOff, Placement, Preempt, Reserve, Victim, Wait
from gangsched.core.departures import SOME_TIME
from gangsched.core.forecast import Forecast
from gangsched.core.gang import Gang
from gangsched.core.holdings import name_owners
from gangsched.core.placement import Problem
from gangsched.core.reservations import Reservation
from gangsched.core.room import in_the_way
from gangsched.core.state import State
from gangsched.core.units import Unit
from gangsched.core.victims import Plan
from gangsched.model.context import Budget
from gangsched.model.reasons import Purpose, Reason
from gangsched.model.times import format_time

_MOST_ROUNDS = 6
"""Of planning again without victims that a budget or a rank forbids."""
_WHILE_THEY_LEAVE = frozenset({Change.ROOM, Change.NODES, Change.DEPARTURES, Change.QUEUES})


def follow(state: State, gang: Gang, problem: Problem, current: Reservation) -> Reserve | BackOff | None:
    """For a gang whose victims are leaving: is the room still coming? None if the gang itself has changed."""
    holds = [each for each in in_the_way(state, gang, backfill=False) if each.purpose is not Purpose.STARVING]
    forecast = Forecast(state, gang, problem, holds)
    leaving, same = _leaving(state, forecast), current.demand == problem.demand.signature
    footprint = current.on(state.ledger.nodes)
    if state.now >= current.deadline:
        return BackOff(f"{name_owners(state, current.blockers)} did not leave in time")
    if placement := forecast.solve(leaving):
        stays = same and len(footprint.rows) == len(current.held) and forecast.holds(footprint, leaving)
        kept = current if stays else replace(current, held=placement.held(), members=placement.members)
        return Reserve(
            kept, gang.wait if gang.wait and gang.wait.reason is Reason.PREEMPTING else _waiting(state, kept)
        )
    if not same:
        return None
    tenants = (each for node in current.held for each in state.ledger.on_node.get(node, {}).values())
    newcomers = [each for each in tenants if each.since >= current.since - 1 and not each.queues]
    if thief := max(newcomers, key=lambda each: (each.since, each.pod.name), default=None):
        return BackOff(f"pod {thief.pod} of {thief.pod.traits.scheduler} took the room that was freed on {thief.node}")
    return BackOff("the nodes or the quota that were freed for it have changed")


def plan(state: State, gang: Gang, problem: Problem, wait: Wait) -> Preempt | Wait:
    """Evictions that start the gang, or else its wait, with what could change that."""
    if state.now < gang.evicts_after:
        message = f"{wait.message}; {gang.spoiled}, so it evicts nobody until {format_time(gang.evicts_after)}"
        return replace(wait, message=message, retry_at=gang.evicts_after)
    if state.policy.preemption == "disabled" or not gang.spec.preempts:
        return wait
    has_victims = candidates.may_have_victims(state, gang)
    if not has_victims and not state.departures.leaving.any():
        return wait

    forecast = Forecast(state, gang, problem, in_the_way(state, gang, backfill=False))
    leaving = _leaving(state, forecast)
    if leaving.any() and (placement := forecast.solve(leaving)):
        # No more need go. But lower priorities must not slip into that room bit by bit, only to be evicted from it.
        held = _reservation(state, gang, problem, placement, [])
        tenants = (state.ledger.tenants[uid] for uid in held.blockers)
        outranked = any(
            each.doomed or (each.queues and each.pod.traits.priority < gang.spec.priority) for each in tenants
        )
        resumed = gang.group is not None and gang.group.saved.reserved_for == Purpose.VICTIMS
        if (has_victims or outranked or resumed) and state.policy.preemption == "enabled" and held.blockers:
            return Preempt((), held, _waiting(state, held))
        return replace(wait, cures=wait.cures | {Change.ROOM}, retry_at=min(held.deadline, wait.retry_at or SOME_TIME))
    if not has_victims:
        return wait

    search = _Search(state, gang, forecast, leaving)
    found = search.run()
    if found is None:
        return search.explain(wait)
    chosen = _by_gang(gang, found.victims)
    names = name_owners(state, frozenset(pod.uid for pod in found.pods))
    if state.policy.preemption == "dry-run":
        message = f"{wait.message}; a dry run would evict {len(found.pods)} pods of {names}"
        return replace(wait, message=message, cures=wait.cures | {Change.ROOM, Change.CLAIMS})
    held = _reservation(state, gang, problem, found.placement, found.victims)
    held.victims = {each.gang: [pod.uid for pod in each.pods] for each in chosen}
    grounds = " and ".join(sorted({_PURPOSES[each.ground] for each in found.victims}))
    message = f"evicts {len(found.pods)} pods of {names} {grounds}, and starts once they have left"
    return Preempt(chosen, held, Wait(Reason.PREEMPTING, message, _WHILE_THEY_LEAVE))


_PURPOSES = {
    Ground.PRIORITY: "for their lower priority",
    Ground.RECLAIM: "to reclaim its queue's guarantee",
    Ground.OVERRUN: "for overrunning inside its reservation",
}


class _Search:
    def __init__(self, state: State, gang: Gang, forecast: Forecast, leaving: Mask) -> None:
        self._state, self._gang, self._forecast, self._leaving = state, gang, forecast, leaving
        self._budgets = Budgets(state)
        self._offered: list[Candidate] = []
        self._budget: Budget | None = None
        self._outranked = False
        demand = forecast.problem.demand
        self._sides = [
            q for q in state.queues.path(gang.spec.queue) if not q.guaranteed.keys().isdisjoint(demand.least)
        ]

    def run(self) -> Plan | None:
        """Claim the guarantees that hold the gang now, then those that would once victims inside are gone."""
        state, gang, forecast = self._state, self._gang, self._forecast
        sides = [queue for queue in self._sides if quota.is_within(state, gang, queue)]
        if found := self._among(candidates.find(state, gang, forecast.problem.pool, sides)):
            return found
        limits = forecast.caps
        for queue in reversed(self._sides) if self._offered else ():
            if queue not in sides:
                forecast.caps = limits + quota.guarantee(state, queue, gang)
                if found := self._among(candidates.find(state, gang, forecast.problem.pool, [*sides, queue])):
                    return found
        return None

    def explain(self, wait: Wait) -> Wait:
        state, message = self._state, wait.message
        cures = set(wait.cures)
        if self._budget:
            message += f"; the disruption budget {self._budget.name} forbids evictions that might help"
            cures |= {Change.BUDGETS, Change.CLAIMS}
        if self._outranked:
            message += "; it may not displace a gang that a guarantee covers while another gang is owed its guarantee"
        busy = any(
            other.attempt for gangs in state.running.get(self._gang.spec.queue, {}).values() for other in gangs.values()
        )
        if self._sides or self._outranked or busy:
            cures.add(Change.CLAIMS)
        # If even all of them going would not help, neither does one of them ending.
        plain = not (self._budget or self._outranked)
        beyond = frozenset(pod.uid for each in self._offered for pod in each.unit.pods) if plain else frozenset()
        return replace(wait, message=message, cures=frozenset(cures), beyond=beyond)

    def _among(self, offered: list[Candidate]) -> Plan | None:
        self._offered = self._offered or offered
        offered = _without(offered, self._over_budget_alone(offered))
        for _ in range(_MOST_ROUNDS):
            found = victims.choose(self._state, self._forecast, self._leaving, offered) if offered else None
            if found is None:
                return None
            forbidden = self._over_budget(found, offered) or self._outranking(found, offered)
            if not forbidden:
                return found
            offered = _without(offered, forbidden)
        return None

    def _over_budget_alone(self, offered: list[Candidate]) -> set[Unit]:
        found = set()
        for each in offered if self._state.budgets else ():
            pods = each.unit.gang.placed.values() if each.unit.is_minimum else each.unit.pods
            if budget := self._budgets.broken_by(self._budgets.cost(pods)):
                self._budget = budget
                found.add(each.unit)
        return found

    def _over_budget(self, found: Plan, offered: list[Candidate]) -> set[Unit]:
        """Give each budget to the plan's first victims, and forbid all others that would draw on what is then spent."""
        budgets = self._budgets
        if not (budget := budgets.broken_by(budgets.cost(found.pods))):
            return set()
        self._budget = budget
        spent: Counter[Budget] = Counter()
        planned, forbidden = {each.unit for each in found.victims}, set()
        for each in sorted(offered, key=lambda each: each.unit not in planned):
            if budgets.broken_by(spent + (cost := budgets.cost(each.unit.pods))):
                forbidden.add(each.unit)
            else:
                spent += cost
        return forbidden or {each.unit for each in offered if budget in budgets.cost(each.unit.pods)}

    def _outranking(self, found: Plan, offered: list[Candidate]) -> set[Unit]:
        """A victim may outrank its preemptor only if nobody is owed afterwards."""
        state, gang = self._state, self._gang
        if not any(each.worth[2] and each.ground is Ground.PRIORITY for each in found.victims):
            return set()
        going = {pod.uid for pod in found.pods}
        newcomer = Unit(gang, [], True, Reservation(gang.key, Purpose.VICTIMS, found.placement.held(), 0).total)
        running = [each for each in ranks.running_units(state) if not each.pods or each.pods[0].uid not in going]
        own = ranks.rank(ranks.cover(state, [*running, newcomer]), newcomer)
        if all(each.worth[2:] < own for each in found.victims if each.ground is Ground.PRIORITY):
            return set()
        evicted = [ranks.Waiter(each.unit.gang, each.unit.amounts) for each in found.victims if each.unit.is_minimum]
        if not ranks.somebody_is_owed(state, [*running, newcomer], evicted, gang):
            return set()
        self._outranked = True
        return {each.unit for each in offered if each.ground is Ground.PRIORITY and each.worth[2:] >= own}


def _without(offered: list[Candidate], forbidden: set[Unit]) -> list[Candidate]:
    """A gang goes whole or keeps its minimum, so that is spared with any of its members."""
    spared = {each.gang for each in forbidden}
    return [c for c in offered if c.unit not in forbidden and not (c.unit.is_minimum and c.unit.gang in spared)]


def _leaving(state: State, forecast: Forecast) -> Mask:
    """Pods that are stuck terminating are not counted on."""
    return state.departures.leaving & (forecast.ends < SOME_TIME)


def _reservation(
    state: State, gang: Gang, problem: Problem, placement: Placement, chosen: list[Candidate]
) -> Reservation:
    held, pods = placement.held(), [pod for each in chosen for pod in each.unit.pods]
    tenants = (each for node in held for each in state.ledger.on_node.get(node, {}).values())
    leaving = [
        each for each in tenants if state.departures.leaving[each.slot] and each.ends > state.now - gang.spec.timeout
    ]
    gone_by = max([state.now, *(state.now + pod.traits.grace for pod in pods), *(each.ends for each in leaving)])
    return Reservation(
        gang.key,
        Purpose.VICTIMS,
        held,
        deadline=gone_by + gang.spec.timeout,
        since=state.now,
        demand=problem.demand.signature,
        blockers=frozenset(pod.uid for pod in (*pods, *(each.pod for each in leaving))),
        members=placement.members,
    )


def _waiting(state: State, held: Reservation) -> Wait:
    message = f"starts once the terminating pods of {name_owners(state, held.blockers)} have left"
    return Wait(Reason.PREEMPTING, message, _WHILE_THEY_LEAVE)


def _by_gang(gang: Gang, chosen: list[Candidate]) -> tuple[Victim, ...]:
    found: dict[Gang, Victim] = {}
    for each in chosen:
        victim = each.unit.gang
        if victim not in found:
            cause = {
                Ground.PRIORITY: f"which has priority {gang.spec.priority} against its {victim.spec.priority}",
                Ground.RECLAIM: f"which reclaims the guarantee of queue {each.side and each.side.name}",
                Ground.OVERRUN: "in whose reservation it has overrun its declared run time",
            }[each.ground]
            found[victim] = Victim(
                victim.key, [], f"preempted by gang {gang.key}, {cause}", each.ground is Ground.OVERRUN
            )
        found[victim].pods.extend(each.unit.pods)
    return tuple(found.values())
