"""The life of a gang's request: it is opened, follows what the autoscaler says, and is closed.

A gang has at most one open request. Every object of ours that belongs to no open request is deleted when it is seen.
That one rule covers a gang that has started or gone, a creation that lands late, and whatever a crash left behind.
"""

from collections import Counter

from gangsched.engine.gangs import owners
from gangsched.engine.provisioning import pod_sets
from gangsched.engine.reservation import reserve
from gangsched.engine.state.causes import AsksForNodesLater, NodesRequested, Wait, blocked
from gangsched.engine.state.demand import Demand
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.provisioning import OpenRequest, Provisioning, RequestKey
from gangsched.engine.state.state import State
from gangsched.model.commands import DeleteRequest, RequestNodes
from gangsched.model.events import ProvisioningReported, RequestRefused
from gangsched.model.provisioning import (
    MOST_POD_SETS,
    NAME_PREFIX,
    ProvisioningFact,
    ProvisioningRequest,
    ProvisioningServed,
    RequestPart,
)
from gangsched.model.reasons import Purpose, Reason

BOOKING = 600.0
"""For how many seconds Cluster Autoscaler keeps the nodes of a provisioned request, and so we do."""
_TIME_TO_APPEAR = 300.0
_TIME_TO_COMPLETE = 30.0
"""A request outlasts the re-creation of a member, if that takes no longer."""
_AFTER_A_FAILURE, _AFTER_A_CHANGE, _LONGEST_PAUSE = 30.0, 2.0, 1800.0


def send(state: State, gang: Gang, demand: Demand) -> bool:
    """Ask for the demand's nodes. Returns False if no request can describe it."""
    if any(pod.claims or pod.shape.devices for pod in demand.distinct_pods):
        return False  # A template without the claims would buy nodes that lack the devices.
    wanted = pod_sets.members(state, demand)
    purpose = pod_sets.purpose(state, gang, demand, wanted)
    # Operators fill minResources carelessly, so after a failure it no longer keeps nodes from several members.
    if demand.total == 1 or not gang.provisioning.failures:
        wanted += pod_sets.to_come(demand)
    if len(wanted) > MOST_POD_SETS:
        return False
    name = f"{NAME_PREFIX}{purpose[:10]}-{int(state.now * 1000):x}"
    wanted = [pod_sets.in_one_domain(state, gang, demand, name, each) for each in wanted]
    oldest = min(gang.pods.members(), key=lambda pod: (pod.created, pod.name), default=None)
    owner = gang.group or next(iter(owners.tops(state, gang)), oldest)
    state.commands.append(RequestNodes(gang.key, name, purpose, tuple(wanted), owner))
    _open(state, gang, OpenRequest(name, purpose, state.now))
    return True


def close(state: State, gang: Gang, why: str | None = None, first_pause: float = _AFTER_A_FAILURE) -> None:
    """Give up the gang's request and its nodes. With `why`, say so and back off."""
    record, table = gang.provisioning, state.requests
    if record.request is None:
        return
    key = gang.key.namespace, record.request.name
    del table.open[key]
    table.per_namespace -= Counter([key[0]])
    table.quota -= table.quota_of.pop(gang.key)
    table.is_outdated, table.held_among = True, None
    _delete(state, key)
    release_nodes(state, gang)
    gang.provisioning = record._replace(request=None, wait=None)
    if why:
        why = f"ProvisioningRequest {key[1]} {why}"
        until = state.now + min(first_pause * 2 ** min(record.failures, 16), _LONGEST_PAUSE)
        pause = Wait(AsksForNodesLater(why, until), retry_at=until)
        gang.provisioning = Provisioning(None, pause, record.failures + 1, pause)
        gang.events.add("ProvisioningFailed", why, warning=True)
    state.mark_dirty(gang)


def release_nodes(state: State, gang: Gang) -> None:
    if state.reservations.get(gang.key, Purpose.PROVISIONING):
        reserve.release(state, gang.key, keeping=set(Purpose) - {Purpose.PROVISIONING})
        state.mark_dirty(gang)


def show(state: State, gang: Gang, wait: Wait | None) -> None:
    if wait != gang.provisioning.wait:
        gang.provisioning = gang.provisioning._replace(wait=wait)
        state.unreported[gang.key] = None


def reconcile(state: State, gang: Gang) -> None:
    """Close the gang's request if it has ended or no longer serves the gang."""
    record = gang.provisioning
    if record.request:
        _follow(state, gang, record.request)
    elif record.failures and gang.placed and not gang.attempt and not gang.missing()[0]:
        gang.provisioning = Provisioning()
    elif not gang.wants_its_minimum:
        release_nodes(state, gang)


def forget(state: State, gang: Gang) -> None:
    close(state, gang)
    state.dirty.pop(gang.key, None)
    state.requests.held_back.pop(gang.key, None)


def next_deadline(gang: Gang) -> float | None:
    if request := gang.provisioning.request:
        return min((at for at, _ in _deadlines(request)), default=None)
    return gang.provisioning.pause.retry_at if gang.provisioning.pause else None


def count_quota(state: State, gang: Gang) -> None:
    """Count what the gang will use against the other gangs that would ask."""
    table, least = state.requests, gang.demand.least if isinstance(gang.demand, Demand) else {}
    path = state.queues.path(gang.spec.queue) if least else ()
    table.quota -= table.quota_of.get(gang.key, Counter())
    table.quota_of[gang.key] = Counter({(queue.name, name): least[name] for queue in path for name in least})
    table.quota += table.quota_of[gang.key]


def take_fact(state: State, fact: ProvisioningFact, exists: bool) -> None:
    table = state.requests
    if isinstance(fact, ProvisioningServed):
        table.is_served = exists
        state.dirty.update((key, gang) for key, gang in state.gangs.items() if gang.wait)
        return
    key = _key(fact)
    is_known = fact.uid in table.parts.get(key, ())
    gang = state.gangs[table.open[key]] if key in table.open else None
    if not exists or fact.scheduler != state.policy.scheduler_names[0]:
        discard(table.parts, key, fact.uid)
        if gang and is_known:
            close(state, gang, "was deleted" if isinstance(fact, ProvisioningRequest) else "lost a PodTemplate")
        return
    table.parts.setdefault(key, {})[fact.uid] = fact
    if gang and (request := gang.provisioning.request):
        if isinstance(fact, ProvisioningRequest) and fact != request.seen:
            _update(state, gang, request._replace(seen=fact))
            state.mark_dirty(gang)
    elif table.is_recovered and not is_known:
        state.commands.append(DeleteRequest((fact,)))


def note_refusal(state: State, event: RequestRefused) -> None:
    if key := state.requests.open.get((event.gang.namespace, event.name)):
        close(state, state.gangs[key], f"could not be created ({event.why})")


def take_over(state: State, event: ProvisioningReported) -> None:
    """In a dry run, repeat what the running scheduler says of the gang."""
    gang = state.gangs[event.gang]
    gang.provisioning = Provisioning(wait=blocked(Reason.PROVISIONING, event.message), is_reported=True)
    if event.holds_nodes:
        state.requests.to_hold.append(gang.key)


def recover(state: State) -> None:
    """Take up the whole requests that the last process left for gangs that still need them, and delete the rest."""
    table = state.requests
    table.is_recovered = True
    for _, parts in sorted(table.parts.items()):
        seen = next((each for each in parts.values() if isinstance(each, ProvisioningRequest)), None)
        if seen is None or len(parts) <= seen.pod_sets or not seen.name.startswith(NAME_PREFIX):
            continue
        for gang in state.named.get((seen.namespace, seen.gang), {}).values():
            if not gang.provisioning.request and seen.purpose == _purpose(state, gang):
                _open(state, gang, OpenRequest(seen.name, seen.purpose, seen.created, seen))
                state.mark_dirty(gang)
    for key in sorted(table.parts.keys() - table.open.keys()):
        _delete(state, key)


def is_wanted(state: State, command: RequestNodes | DeleteRequest) -> bool:
    if isinstance(command, RequestNodes):
        return (command.gang.namespace, command.name) in state.requests.open
    return any(part.uid in state.requests.parts.get(_key(part), ()) for part in command.parts)


def _key(part: RequestPart) -> RequestKey:
    return part.namespace, part.name if isinstance(part, ProvisioningRequest) else part.request


def _purpose(state: State, gang: Gang) -> str | None:
    demand = gang.demand
    if not isinstance(demand, Demand) or demand.partial:
        return None
    return pod_sets.purpose(state, gang, demand, pod_sets.members(state, demand))


def _open(state: State, gang: Gang, request: OpenRequest) -> None:
    state.requests.open[gang.key.namespace, request.name] = gang.key
    state.requests.per_namespace[gang.key.namespace] += 1
    state.requests.is_outdated |= state.queues.has_limits  # Another request may have to give way.
    count_quota(state, gang)
    _update(state, gang, request)


def _update(state: State, gang: Gang, request: OpenRequest) -> None:
    seen = request.seen
    if seen and seen.provisioned_at is not None and request.provisioned_at is None:
        at = min(seen.provisioned_at, state.now)
        request, state.requests.held_among = request._replace(provisioned_at=at), None
    until = None if request.provisioned_at is None else request.provisioned_at + BOOKING
    gang.provisioning = gang.provisioning._replace(request=request, pause=None)
    answer = (seen.accepted, seen.retrying) if seen else (False, None)
    show(state, gang, Wait(NodesRequested(request.name, *answer, until)))


def _follow(state: State, gang: Gang, request: OpenRequest) -> None:
    demand = gang.demand
    is_incomplete = isinstance(demand, Wait) and demand.reason is Reason.WAITING_FOR_MEMBERS and bool(gang.waiting)
    request = request._replace(incomplete_at=(request.incomplete_at or state.now) if is_incomplete else None)
    _update(state, gang, request)
    ended = (request.seen and request.seen.ended) or next((w for at, w in _deadlines(request) if at <= state.now), None)
    if not gang.wants_its_minimum and not is_incomplete:
        release_nodes(state, gang)
        count_quota(state, gang)
        # The autoscaler may remove empty nodes that no request books, so it stays until the members are on them.
        is_starting = gang.attempt or gang.preparation or state.reservations.get(gang.key, Purpose.MEMBERS_TO_COME)
        if ended or request.provisioned_at is None or not is_starting:
            close(state, gang)
    elif ended:
        close(state, gang, ended)
    elif not is_incomplete and request.purpose != _purpose(state, gang):
        close(state, gang, "was withdrawn, since the gang has changed", _AFTER_A_CHANGE)
    elif (held := state.reservations.get(gang.key, Purpose.PROVISIONING)) and held.deadline <= state.now:
        release_nodes(state, gang)
        state.requests.held_among = None


def _deadlines(request: OpenRequest) -> list[tuple[float, str]]:
    """The times at which the request is given up, each with the cause."""
    found = []
    if request.seen is None:
        found.append((request.sent_at + _TIME_TO_APPEAR, "was never seen"))
    if request.provisioned_at is not None:
        found.append((request.provisioned_at + BOOKING, "has expired before the gang could start"))
    if request.incomplete_at is not None:
        found.append((request.incomplete_at + _TIME_TO_COMPLETE, "was withdrawn, since the gang lacks members"))
    return found


def _delete(state: State, key: RequestKey) -> None:
    """The request goes first, so that the autoscaler never sees it without its templates."""
    if parts := state.requests.parts.get(key):
        in_order = sorted(parts.values(), key=lambda part: (not isinstance(part, ProvisioningRequest), part.name))
        state.commands.append(DeleteRequest(tuple(in_order)))
