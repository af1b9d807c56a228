"""Decides what should happen to one gang now. This changes no state; `commit.py` acts on the answer."""

from dataclasses import replace

from gangsched.engine import flavor_choice
from gangsched.engine.capacity import backfill
from gangsched.engine.capacity.booking_bias import with_bookings
from gangsched.engine.capacity.diagnosis import diagnose, likeness
from gangsched.engine.capacity.free import Free, quota_now, room_now
from gangsched.engine.capacity.reservation_access import Obstacles
from gangsched.engine.claims import device_release, device_selectors, preparation
from gangsched.engine.flavor_choice import Form
from gangsched.engine.gangs import guesses, rejections
from gangsched.engine.placement.placer import Placer
from gangsched.engine.preemption import preemption
from gangsched.engine.provisioning import new_nodes
from gangsched.engine.quota import limits, user_limit
from gangsched.engine.reservation import starvation
from gangsched.engine.state.causes import NoRoom, Wait
from gangsched.engine.state.decisions import Decision, Evict, Placement, Prepare, Reserve, Start
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.groups import GangKey
from gangsched.model.reasons import Purpose


def decide(state: State, gang: Gang, demand: Demand) -> Decision:
    """Choose the first of these that is possible for the gang.

    1. Start, if its demand fits in the room and quota that are free for it. If it has claims, prepare them first.
    2. Go on with an earlier preemption, if it has already reserved the room of its victims.
    3. Evict, if it may take victims whose leaving would start it.
    4. Reserve nodes, if it has waited long enough and will fit once running pods have ended.
    5. Wait, with the causes for which the steps above failed.

    A gang that is backing off after failed binds or volumes tries none of them. Where it has a choice of flavors, each
    step tries them one at a time, and then all together. Spanning flavors evicts nobody.
    """
    back_off = gang.history.bind_back_off
    if back_off and state.now < (back_off.wait.retry_at or 0):
        return back_off.wait
    if demand.has_devices and (refusal := device_selectors.refusal(state, demand)):
        return refusal

    for_victims = state.reservations.get(gang.key, Purpose.VICTIMS)
    tried: list[tuple[Form, Wait]] = []
    for asking in flavor_choice.forms_of(state, gang, demand):
        form = flavor_choice.set_up(state, *asking)
        if form.spans and for_victims and for_victims.victims and tried:
            break  # It would start on some of its victims' room, and the others would have gone in vain.
        if not isinstance(outcome := start_or_wait(state, *form), Wait):
            return outcome
        tried.append((form, outcome))
    for form, _ in tried if gang.spec.interruptible else ():
        if not (form.spans and for_victims) and (interrupted := _start_as_interruptible(state, form)):
            return interrupted
    wait = flavor_choice.merged([each for _, each in tried])
    if wait.is_hopeless and demand.rest and demand.total > 1:
        # Operators fill minResources carelessly, so it does not keep out a gang whose members would fit.
        return decide(state, gang, replace(demand, rest=()))
    if device_release.holds_devices(state, demand):
        return device_release.GIVES_BACK
    if demand.partial or wait.is_hopeless:
        return wait

    forms = [form for form, each in tried if not each.is_hopeless]
    if held_back := user_limit.waits_for_own_gangs(state, gang, [each.placer.demand for each in forms]):
        return held_back
    if for_victims:
        planned = next((each for each in forms if each.placer.demand.signature == for_victims.demand), forms[0])
        if follow_up := preemption.follow_up(state, planned.gang, planned.placer, for_victims):
            return follow_up
        forms.sort(key=lambda each: each is not planned)
    decision = _evict_or_wait(state, [each for each in forms if not each.spans], wait)
    if not isinstance(decision, Wait) or new_nodes.is_due_to_start(state, gang):
        return decision
    return _reserve_or_wait(state, gang, forms, decision)


def _start_as_interruptible(state: State, form: Form) -> Start | Prepare | None:
    gang, placer, obstacles = form
    if not (
        entered := [each for each in obstacles.spare if not each.is_firm and backfill.may_interrupt(state, gang, each)]
    ):
        return None
    obstacles = obstacles.without(entered)
    placer = placer.for_other(placer.demand.with_reserved_members(obstacles.in_the_way))
    outcome = start_or_wait(state, gang, placer, obstacles, yields_to=tuple(each.owner for each in entered))
    return None if isinstance(outcome, Wait) else outcome


def _evict_or_wait(state: State, forms: list[Form], wait: Wait) -> Evict | Wait:
    """The plan of the first form that may evict now, or else the one that may the soonest."""
    waits, put_off = [wait], []
    for gang, placer, _ in forms:
        if isinstance(decision := preemption.evict_or_wait(state, gang, placer, wait), Wait):
            waits.append(decision)
        elif decision.is_due:
            return decision
        else:
            put_off.append(decision)
    return (
        min(put_off, key=lambda each: each.reservation.evicts_at or 0)
        if put_off
        else flavor_choice.merged(waits[1:] or waits)
    )


def _reserve_or_wait(state: State, gang: Gang, forms: list[Form], wait: Wait) -> Reserve | Wait:
    """A gang reserves across flavors only if no one flavor will ever hold it."""
    waits: list[Wait] = []
    plans: list[Reserve] = []
    for form in forms:
        if not (form.spans and plans):
            decision = starvation.reserve_or_wait(state, form.gang, form.placer, wait)
            waits.append(decision) if isinstance(decision, Wait) else plans.append(decision)
    return flavor_choice.soonest(state, gang, plans) if plans else flavor_choice.merged(waits)


def start_or_wait(
    state: State, gang: Gang, placer: Placer, obstacles: Obstacles, yields_to: tuple[GangKey, ...] = ()
) -> Start | Prepare | Wait:
    """Try to place the demand now. `obstacles` are the other gangs' reservations, and what it may do with each."""
    caps, work = quota_now(state, gang, placer.demand.resources, obstacles), state.work.done
    if (alike := likeness(state, gang, placer, obstacles, caps)) and isinstance(
        known := state.changes.recall(alike), Wait
    ):
        return known
    free = Free(room_now(state, gang, placer.demand.resources, obstacles), caps)
    bias, avoided = backfill.bias(state, obstacles.backfillable), rejections.avoided(state, placer.demand)
    bias = with_bookings(state, gang, bias)
    found = (free if avoided is None else free.avoiding(avoided)).place(placer, bias)
    if avoided is not None and not isinstance(found, Placement):
        found = free.place(placer, bias)
    if gang.preparation and not (isinstance(found, Placement) and preparation.is_ready(state, found)):
        found = preparation.as_prepared(state, placer, free, gang.preparation) or found
    if not isinstance(found, Placement):
        wait = diagnose(state, gang, placer, found, free, obstacles)
        # Only what plain counting has shown is shared, since a search draws on the gang's own budget.
        is_shared = alike and isinstance(wait.main, NoRoom) and state.work.done == work
        return state.changes.until_the_next(alike, lambda: wait) if is_shared else wait

    # The gang displaces the reservations that yield to it on the nodes that it takes. Under a queue limit it displaces
    # them on all nodes, since it may take quota that their owners were counting on.
    displaces = obstacles.displaced(state, None if free.caps else {node for _, node in found.members})
    # What another gang of its workload has reserved for it shrinks as well.
    displaces += tuple(each.owner for each in obstacles.own if each.owner != gang.key)
    backfills = _backfills(state, gang, placer.demand, found, obstacles)
    if backfills and not guesses.is_expected_to_end(gang):
        displaces += tuple(each.owner for each in obstacles.backfillable)
    start = Start(
        found, backfills, displaces, yields_to or (gang.preparation.start.yields_to if gang.preparation else ())
    )
    return start if preparation.is_ready(state, found) else preparation.prepare(state, gang, placer.demand, free, start)


def _backfills(state: State, gang: Gang, demand: Demand, placement: Placement, obstacles: Obstacles) -> bool:
    """Whether the placement takes reserved nodes or quota that the gang may use only by backfilling."""
    if gang.preparation and gang.preparation.start.backfills:
        return True
    if not obstacles.backfillable:
        return False
    if any(node in each.amounts for each in obstacles.backfillable for _, node in placement.members):
        return True
    return limits.exceeded(quota_now(state, gang, demand.resources, Obstacles(state, gang)), demand) is not None
