"""No member binds until every member's volumes are ready.

A placement with unbound claims does not start. Its room is held, each claim is given a volume or a node, and the gang
waits for the volume controller and the provisioners. Then it is decided again, since only now is it known how far each
volume reaches. What we wrote on claims and volumes is all the state there is, so a restart repeats no write.
"""

from dataclasses import replace

from gangsched.core.acting import attempts
from gangsched.core.gangs.storage_intake import touch_members
from gangsched.core.judging import quota
from gangsched.core.judging.room import in_the_way, room_for, with_promises
from gangsched.core.placing.constraints.rule import Rule
from gangsched.core.placing.constraints.volumes import Volumes
from gangsched.core.placing.placement import Problem
from gangsched.core.records.arrays import Mask
from gangsched.core.records.changes import Change
from gangsched.core.records.decisions import Decision, Placement, Start, Wait
from gangsched.core.records.demand import TO_COME, Demand
from gangsched.core.records.gang import Gang, Preparation
from gangsched.core.records.reservations import Held, Reservation
from gangsched.core.records.state import State
from gangsched.core.records.storage import Promise
from gangsched.model.commands import Provide
from gangsched.model.pods import Pod
from gangsched.model.reasons import CURED_BY_NODES, Purpose, Reason
from gangsched.model.storage import Choice, Claim, ClaimKey
from gangsched.model.times import format_duration, format_time


def settle(state: State, gang: Gang, decision: Decision) -> Decision:
    """What to commit in place of a decision: a wait, if it would start members whose volumes are not ready."""
    demand, earlier = gang.demand, gang.preparation
    if not isinstance(demand, Demand) or not (earlier or demand.mounting):
        return decision
    ready = isinstance(decision, Start) and not _unready(state, decision.placement)
    if earlier:
        gang.preparation = None
        state.touch(gang)
        may_start = not isinstance(decision, Wait) or decision.reason in CURED_BY_NODES
        if not ready and may_start and (planned := _as_planned(state, gang, demand, earlier)):
            decision, ready = Start(planned), True
        if isinstance(decision, Start) and earlier.backfills:
            decision = replace(decision, backfills=True)
    if isinstance(decision, Start) and not ready:
        deadline = earlier.reservation.deadline if earlier else state.now + gang.spec.timeout
        _begin(state, gang, demand, decision, deadline)
    return waiting(state, gang) or decision


def waiting(state: State, gang: Gang) -> Wait | None:
    if not gang.preparation or not (pending := _pending(state, gang.preparation)):
        return None
    claim, until = pending[0], format_time(gang.preparation.reservation.deadline)
    volume, node = state.storage.volume_for(claim), state.storage.node_for(claim)
    what = f"to be bound to volume {volume.name}" if volume else f"for a volume to be provisioned for node {node}"
    others = f", and {len(pending) - 1} more likewise" if len(pending) > 1 else ""
    return Wait(Reason.WAITING_FOR_VOLUMES, f"claim {claim.name} waits {what}{others}; room is held until {until}")


def review(state: State, gang: Gang) -> None:
    """End the wait if it can no longer succeed."""
    preparation, storage = gang.preparation, state.storage
    if preparation is None:
        return
    if _is_obsolete(state, gang, preparation):
        gang.preparation = None
        return
    pending = _pending(state, preparation)
    if failed := next(filter(storage.is_open, pending), None):
        cause = preparation.refusals.get(failed.key, "its selected node or volume was taken back; see its events")
        _give_up(state, gang, f"claim {failed.name} got no volume ({cause})")
    elif state.now >= preparation.reservation.deadline:
        gang.preparation = None
        if pending:
            storage.overdue.update(claim.key for claim in pending)
            _give_up(state, gang, f"claim {pending[0].name} was not bound within {format_duration(gang.spec.timeout)}")


def recover(state: State, gang: Gang) -> None:
    """The last process held room for volumes, so hold it again before any other gang is decided."""
    demand = gang.demand
    if gang.preparation or not isinstance(demand, Demand) or not demand.mounting:
        return
    if gang.was_reserved_for(Purpose.VOLUMES) and (found := _solve(state, gang, demand)):
        _begin(state, gang, demand, Start(found), state.now + gang.spec.timeout)


def extend(state: State, gang: Gang, away: float) -> None:
    """Nothing could be provisioned while the API server was away."""
    if preparation := gang.preparation:
        preparation.reservation = replace(preparation.reservation, deadline=preparation.reservation.deadline + away)
        state.touch(gang)


def is_wanted(state: State, command: int, choice: Choice) -> bool:
    promise = state.storage.promises.get(choice.claim.key)
    gang = state.gangs.get(promise.gang) if promise and promise.command == command else None
    return gang is not None and gang.preparation is not None and choice.claim.key in gang.preparation.claims


def provided(state: State, command: int, key: ClaimKey, refusal: str | None) -> None:
    storage = state.storage
    promise = storage.promises.get(key)
    if promise is None or promise.command != command:
        return
    if refusal:
        del storage.promises[key]
        if (gang := state.gangs.get(promise.gang)) and gang.preparation:
            gang.preparation.refusals[key] = refusal
    else:
        promise.written = True
        if not storage.drop_kept_promises([key]):
            return
    state.ledger.changes.add(Change.STORAGE)
    touch_members(state, [key])


def _begin(state: State, gang: Gang, demand: Demand, start: Start, deadline: float) -> None:
    placement = start.placement
    # The search has left no trace, but the same members in the same order make the same choices.
    rule = Volumes(state, demand)
    for pod, node in placement.members:
        rule.add(pod, state.ledger.nodes.index[node], 1)
    if choices := rule.choices():
        command = state.command_id()
        for choice in choices:
            state.storage.promises[choice.claim.key] = Promise(choice, gang.key, command)
            state.storage.overdue.discard(choice.claim.key)
        state.commands.append(Provide(command, gang.key, tuple(choices)))
        touch_members(state, (choice.claim.key for choice in choices))

    held = _held(state, gang, demand, placement)
    reservation = Reservation(gang.key, Purpose.VOLUMES, held, deadline, members=placement.members)
    claims = {claim.key: claim.uid for pod, _ in placement.members for claim in state.storage.claims_of(pod)}
    gang.preparation = Preparation(reservation, claims, _asked(gang), start.backfills)
    state.ledger.reserve(gang.key, reservation)
    for key in start.displaces:
        state.touch(state.gangs[key])
    state.touch(gang)


def _held(state: State, gang: Gang, demand: Demand, placement: Placement) -> Held:
    held = placement.held()
    # A gang has one reservation, and members that arrive early must not cost it the room for those still to come.
    current = state.ledger.reservations.get(gang.key)
    if demand.partial and current and current.purpose is Purpose.MEMBERS_TO_COME:
        for node, amounts in current.held.items():
            planned = held.setdefault(node, {})
            planned |= {name: max(amount, planned.get(name, 0)) for name, amount in amounts.items()}
    return held


def _unready(state: State, placement: Placement) -> list[Claim]:
    storage = state.storage
    return [claim for pod, _ in placement.members for claim in storage.claims_of(pod) if not storage.is_ready(claim)]


def _pending(state: State, preparation: Preparation) -> list[Claim]:
    claims = (state.storage.claims[key] for key in preparation.claims)
    return [claim for claim in claims if not state.storage.is_ready(claim)]


def _asked(gang: Gang) -> object:
    spec = gang.spec
    return spec.minimum, spec.roles, spec.required, spec.queue, spec.obstacle


def _is_obsolete(state: State, gang: Gang, preparation: Preparation) -> bool:
    """Whether the gang, one of the planned members or one of their claims is no longer what was planned for."""
    if preparation.asked != _asked(gang) or any(p.uid not in gang.waiting for p, _ in preparation.reservation.members):
        return True
    claims = ((state.storage.claims.get(key), uid) for key, uid in preparation.claims.items())
    return any(claim is None or claim.uid != uid or claim.lost or claim.deleting for claim, uid in claims)


def _give_up(state: State, gang: Gang, cause: str) -> None:
    gang.preparation = None
    gang.tell(Reason.WAITING_FOR_VOLUMES, f"{cause}, so its room was released", warning=True)
    attempts.back_off(state, gang, cause, Reason.WAITING_FOR_VOLUMES)


class _Planned(Rule):
    def __init__(self, state: State, demand: Demand, members: list[tuple[Pod, str]]) -> None:
        super().__init__(state, demand)
        self._node_of = {pod.uid: node for pod, node in members}

    def classify(self, pod: Pod) -> str | None:
        return self._node_of.get(pod.uid)

    def allowed(self, pod: Pod) -> Mask | None:
        if pod.traits.role == TO_COME:
            return None
        mask = self.nodes.present() & False
        if (row := self.nodes.index.get(self._node_of.get(pod.uid, ""))) is not None:
            mask[row] = True
        return mask


def _as_planned(state: State, gang: Gang, demand: Demand, preparation: Preparation) -> Placement | None:
    """The search is not exact, and may miss the very placement for which the volumes were made."""
    found = _solve(state, gang, demand, _Planned(state, demand, preparation.reservation.members))
    return found if found and not _unready(state, found) else None


def _solve(state: State, gang: Gang, demand: Demand, *rules: Rule) -> Placement | None:
    obstacles = in_the_way(state, gang)
    problem = Problem(state, with_promises(demand, obstacles))
    problem.rules.extend(rules)
    caps = quota.limits(state, gang, demand, obstacles, spare=True)
    if quota.exceeded(caps, demand):
        return None
    found = problem.solve(room_for(state, gang, demand.resources, obstacles), allowance=quota.allowance(caps, demand))
    return found if isinstance(found, Placement) else None
