"""An eviction serves a gang or a booking that has a right to the room. It is finished once begun, and does not recur.

The scheduler's record says on what ground each pod goes. That only tells the checker which ground to test.
"""

from collections import defaultdict
from collections.abc import Iterator

from hack.chaosrun.checker.clock import Clock
from hack.chaosrun.checker.history import GPU, History, Order, Pod, Queue, Violation
from hack.chaosrun.checker.quota import charge

_OLDEST_VIEW = 12
"""A ground need only have held at some time within so many seconds before the order, since a watch may be silent."""
_WATCH_LAG = 2
_BOOKING_NOTICE = 10
"""5 s, a grace period of 2 s, as much again for a disruption budget, and a second to spare."""
_TIME_TO_FINISH = 10
_MOST_ROUNDS = 4
"""Faults can make an eviction vain, and newcomers can evict its beneficiary, so it may recur a few times."""


def groundless_evictions(history: History) -> Iterator[Violation]:
    pods, gangs = {pod.uid: pod for pod in history.pods}, history.gangs()
    justified: set[str] = set()
    for order in history.preemptions():
        # An order is given anew when a suspension fails or a budget has been waited out, and keeps its first ground.
        if fresh := [uid for uid in order.pods if uid not in justified]:
            if objection := _objection(history, gangs, order, pods[fresh[0]]):
                yield Violation(order.at, f"{pods[fresh[0]].name} was to go for '{order.reason}', but {objection}")
            else:
                justified.update(fresh)


def _objection(history: History, gangs: dict[str, list[Pod]], order: Order, victim: Pod) -> str | None:
    if not victim.gang:
        return "it is not a pod of ours"
    own = _lately(gangs[victim.gang], order.at)
    if order.reason == "booking":
        racks = {node.rack for node in history.nodes if any(pod.node == node.name and pod.uses_room for pod in own)}
        near = (each for each in history.bookings if each.start - _BOOKING_NOTICE <= order.at <= each.end + _WATCH_LAG)
        is_in_the_way = any(each.rack in racks and victim.queue not in each.queues for each in near)
        return None if is_in_the_way else "its gang was in no booking's way"

    waiting = [pod for pod in _lately(gangs.get(order.beneficiary, []), order.at) if pod.waits]
    if not waiting:
        return f"no gang {order.beneficiary} waited"
    claimant = waiting[0]
    if order.reason == "priority":
        outranks = claimant.queue == victim.queue and claimant.priority > victim.priority
        return None if outranks else f"{claimant.gang} has no higher priority in its queue"
    if order.reason == "degraded":
        before = [pod for pod in own if pod.at <= order.at]
        stayed = {pod.uid for pod in before if pod.placed} - {pod.uid for pod in before if not pod.placed}
        return None if len(stayed) < victim.minimum else "its gang had its minimum"
    if order.reason != "reclaim":
        return "no gang of a run gives that ground"
    # Replacements may reclaim too, and they can be as few as one.
    has_started = any(pod.node for pod in gangs[claimant.gang] if pod.at < order.at)
    asks = charge([claimant] * (1 if has_started else claimant.minimum), {})
    guaranteed = history.queues.get(claimant.queue, Queue()).guaranteed
    within = (0 < asks[name.partition(":")[0]] <= amount for name, amount in guaranteed.items())
    if claimant.queue == victim.queue or not any(within):
        return f"{claimant.gang} has no guarantee to take back from it"
    return "its queue was within its guarantee" if _is_covered(history, victim, order.at) else None


def _is_covered(history: History, victim: Pod, at: float) -> bool:
    """Beyond doubt: the guarantee names all that is scarce of what it uses, and holds all that its queue could run."""
    guaranteed = history.queues.get(victim.queue, Queue()).guaranteed
    nodes = {node.name: node for node in history.nodes}
    lately = _lately([pod for pod in history.pods if pod.queue == victim.queue], at)
    peers = {pod.uid: pod for pod in lately if pod.waits or pod.uses_room}.values()
    uses, everything = charge((pod for pod in peers if pod.gang == victim.gang), nodes), charge(peers, {})
    elsewhere = {name for queue in history.queues.values() for name in queue.guaranteed} - guaranteed.keys() - {GPU}
    return (
        not uses.keys().isdisjoint(guaranteed)
        and uses.keys().isdisjoint(elsewhere)
        and (
            GPU not in uses
            or GPU in guaranteed
            or all(name in guaranteed for name in uses if name.startswith(f"{GPU}:"))
        )
        and all(everything[name.partition(":")[0]] <= amount for name, amount in guaranteed.items())
    )


def _lately(versions: list[Pod], at: float) -> list[Pod]:
    """Every version that the scheduler may have taken for the current one."""
    before = {pod.uid: pod for pod in versions if pod.at < at - _OLDEST_VIEW}
    since = [pod for pod in versions if at - _OLDEST_VIEW <= pod.at <= at + _WATCH_LAG]
    return [*before.values(), *since]


def unfinished_evictions(history: History) -> Iterator[Violation]:
    """Once one pod of an order has been evicted, the others must not run on without it."""
    clock, pods = Clock(history), {pod.uid: pod for pod in history.pods}
    evicted = {
        write.target: write.began for write in reversed(history.writes) if write.evicts and write.status in (200, 201)
    }
    left = {pod.uid: pod.at for pod in reversed(history.pods) if pod.node and not pod.placed}
    for order in history.orders:
        began = min((evicted[pods[uid].name] for uid in order.pods if pods[uid].name in evicted), default=None)
        if began is None or began < order.at:
            continue
        if any(order.at < other.at < began and set(other.pods) & set(order.pods) for other in history.orders):
            continue  # It was cancelled, and a later one took some of its pods.
        for uid in order.pods:
            if clock.longest_under_one_leader(began, left.get(uid, history.end)) > _TIME_TO_FINISH:
                yield Violation(began, f"{pods[uid].name} ran on after the pods that were to go with it had gone")
                break


def eviction_loops(history: History) -> Iterator[Violation]:
    """Two gangs meet again and again, whichever of them evicts the other."""
    gang_of = {pod.uid: pod.gang for pod in history.pods}
    rounds: defaultdict[frozenset[str], list[Order]] = defaultdict(list)
    for order in (order for order in history.orders if order.beneficiary):
        earlier = rounds[frozenset((order.beneficiary, gang_of[order.pods[0]]))]
        if all(set(order.pods).isdisjoint(each.pods) for each in earlier):
            earlier.append(order)
    for pair, orders in rounds.items():
        if len(orders) > _MOST_ROUNDS:
            yield Violation(orders[0].at, f"{' and '.join(sorted(pair))} met in {len(orders)} evictions")
