"""No eviction without a ground and a full plan, and evictions end."""

from collections import Counter
from math import inf

from hack.faultsim.checker import cover, history
from hack.faultsim.checker.history import Entry, EvictionsOrdered, Gang, Pod, Victim
from hack.faultsim.checker.picture import in_flavor
from hack.faultsim.checker.replay import Check, Replay

_SETTLED_AFTER = 2 * 3600
"""From the beginning of a calm. By then its last arrival has had twice the longest back-off."""

_TIME_TO_EVICT = 60
"""More than the scheduler allows itself before a booking, beside the grace periods."""

_STAYS_RECORDED = 60
"""A successor may find an eviction in the record for so long after it was cancelled."""


class _NewEvictions(Check):
    """An eviction that is ordered again, in another way or after a crash, has been judged already."""

    WATCHES: tuple[type, ...] = (EvictionsOrdered, history.EvictionsCancelled)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._ordered_until: dict[str, float] = {}

    def watch(self, entry: Entry) -> None:
        if isinstance(entry, history.EvictionsCancelled):
            self._ordered_until |= dict.fromkeys(entry.pods, entry.at + _STAYS_RECORDED)
        elif isinstance(entry, EvictionsOrdered):
            shown = self.replay.shown
            suspended = {each.name for each in shown.workloads.values() if each.is_suspended and each.is_marked}
            new = []
            for victim in entry.victims:
                is_new = any(self._ordered_until.get(pod, -inf) < entry.at for pod in victim.pods)
                if is_new and victim.gang not in suspended:
                    new.append(victim)
                self._ordered_until |= dict.fromkeys(victim.pods, inf)
            if new:
                self.judge(entry, new)

    def judge(self, entry: EvictionsOrdered, victims: list[Victim]) -> None:
        raise NotImplementedError


class EveryVictimHasAGround(_NewEvictions):
    NAME = "no-ground"
    WATCHES = (*_NewEvictions.WATCHES, history.Stored)

    def __init__(self, replay: Replay) -> None:
        super().__init__(replay)
        self._had_a_maximum: set[str] = set()
        """A gang that backfilled by its queue's maximum run time is held to it, even if that is lifted later."""

    def watch(self, entry: Entry) -> None:
        if isinstance(entry, history.Stored) and isinstance(entry.object, history.Queue) and entry.object.max_runtime:
            self._had_a_maximum.add(entry.object.name)
        super().watch(entry)

    def judge(self, entry: EvictionsOrdered, victims: list[Victim]) -> None:
        shown = self.replay.shown
        for victim in victims:
            if not victim.gang:
                self.fail(entry.at, f"{victim.pods[0]} is another scheduler's")
                continue
            gang = self.replay.gangs[victim.gang]
            if why := self._objection(entry, gang, victim):
                self.fail(
                    entry.at,
                    f"{gang.name} is evicted for {victim.reason}, but {why}",
                    gang.name,
                    victim.preemptor or "",
                )
            going = {pod for each in entry.victims for pod in each.pods}
            left = [pod for pod in shown.placed(gang.name) if pod.name not in going]
            is_cut = left and len(left) + shown.succeeded(gang) < shown.minimum(gang)
            if is_cut and victim.reason != "rollback" and not gang.is_hostile and shown.exists(gang):
                self.fail(entry.at, f"{gang.name} is cut to {len(left)}, below its minimum", gang.name)

    def _objection(self, entry: EvictionsOrdered, gang: Gang, victim: Victim) -> str | None:
        shown, preemptor = self.replay.shown, self.replay.gangs.get(victim.preemptor or "")
        queue, is_known = shown.queues[gang.queue], not gang.is_hostile and shown.exists(gang)
        match victim.reason:
            case "priority" if preemptor:
                if preemptor.queue != gang.queue:
                    return f"{preemptor.name} is in another queue"
                if is_known and preemptor.priority <= gang.priority:
                    return f"{preemptor.name} has no higher priority"
                return "it may override disruption budgets" if victim.may_override_budgets else None
            case "reclaim" if preemptor:
                return self._objection_to_reclaim(entry, gang, preemptor)
            case "rollback" | "degraded":
                # Successes that were never shown to this engine may be missing from its count.
                is_whole = is_known and len(shown.placed(gang.name)) >= shown.minimum(gang)
                return "it has its minimum" if is_whole else None
            case "overrun":
                is_bounded = gang.declared or queue.max_runtime or queue.name in self._had_a_maximum
                return None if is_bounded or not is_known else "it has declared no run time"
            case "interrupted":
                return (
                    None if gang.is_interruptible or queue.is_scavenger or not is_known else "it is not interruptible"
                )
            case "scavenger":
                return None if queue.is_scavenger else "its queue is no scavenger"
            case "booking":
                due = entry.at + 2 * queue.max_grace + _TIME_TO_EVICT
                racks = {
                    each.rack
                    for each in shown.bookings.values()
                    if each.start <= due and entry.at < each.end and not shown.is_for(each, gang)
                }
                nodes = (shown.nodes.get(shown.pods[pod].node or "") for pod in victim.pods)
                return None if any(node and node.rack in racks for node in nodes) else "its nodes are not booked"
            case "drain":
                is_drained = any(each.stop_policy == "HoldAndDrain" for each in shown.path(gang.queue))
                return None if is_drained else "its queue is not being drained"
            case "max_runtime":
                return None if queue.max_runtime else "its queue has no maximum"
        return "that is no ground"

    def _objection_to_reclaim(self, entry: EvictionsOrdered, gang: Gang, preemptor: Gang) -> str | None:
        shown = self.replay.shown
        if preemptor.queue == gang.queue:
            return f"{preemptor.name} is in the same queue"
        side, going = cover.sides(shown, preemptor, gang)[0], {pod for each in entry.victims for pod in each.pods}
        use = shown.use(side, (pod for pod in shown.staying() if pod.name not in going))
        needs = (
            in_flavor(preemptor.requests, each, max(1, shown.missing(preemptor))) for each in shown.flavors(preemptor)
        )
        is_within = any(cover.holds(side, Counter({name: use[name] + n for name, n in need.items()})) for need in needs)
        if not (is_within and (cover.names(side, preemptor) or preemptor.is_hostile)):
            return f"{preemptor.name} is not within the guarantee of {side.name}"
        return (
            "its guarantee covers it"
            if not gang.is_hostile and cover.is_surely_covered(shown, gang, preemptor)
            else None
        )


class EveryPlanIsFull(_NewEvictions):
    NAME = "bad-plan"

    def judge(self, entry: EvictionsOrdered, victims: list[Victim]) -> None:
        shown = self.replay.shown
        if not (name := victims[0].preemptor):
            return
        gang, going = self.replay.gangs[name], {pod for each in entry.victims for pod in each.pods}
        staying = [pod for pod in shown.staying() if pod.name not in going]
        named = name, *(each.gang for each in victims)
        if name in shown.deleted:
            self.fail(entry.at, f"{name} evicts, though its workload has been deleted", *named)
        elif not shown.fits(gang, max(1, shown.missing(gang) * shown.exists(gang)), staying):
            self.fail(entry.at, f"{name} does not fit without its victims", *named)
        for victim in victims:
            pods = [shown.pods[pod] for pod in victim.pods]
            budget, running = shown.budgets.get(victim.gang), sum(pod.phase == "Running" for pod in pods)
            if budget and running > budget.allowed and victim.reason not in ("reclaim", "scavenger", "interrupted"):
                self.fail(entry.at, f"{name} breaks the disruption budget of {victim.gang}", *named)
            if set(entry.reservers) <= {name} and self._is_needless(gang, victim, staying, going):
                self.fail(entry.at, f"{name} could do without {victim.gang}", *named)

    def _is_needless(self, gang: Gang, victim: Victim, staying: list[Pod], going: set[str]) -> bool:
        """In every flavor that it may have planned for, and even if no pod that is leaving were counted on."""
        shown = self.replay.shown
        # It may need a gang of its own side gone in order to be covered, and a device until its claim is freed.
        is_needed_for_cover = victim.gang and any(
            each.guaranteed and shown.is_under(victim.gang, each) for each in shown.path(gang.queue)
        )
        if is_needed_for_cover or shown.bookings or gang.is_hostile or "device" in gang.requests:
            return False
        beside = [pod for pod in shown.assigned() if pod.name not in going or pod.name in victim.pods]
        most = shown.minimum(gang) - len(shown.placed(gang.name))
        flavors = [each for each in shown.flavors(gang) if shown.fits(gang, shown.missing(gang), staying, each)]
        return bool(flavors) and all(shown.fits(gang, most, beside, each) for each in flavors)


class EvictionsEnd(_NewEvictions):
    NAME = "evictions-go-on"

    def judge(self, entry: EvictionsOrdered, victims: list[Victim]) -> None:
        replay = self.replay
        if replay.phase in ("calm", "drain") and entry.at > replay.phase_began + _SETTLED_AFTER:
            self.fail(entry.at, f"{victims[0].gang} is evicted long after the last change", victims[0].gang)
