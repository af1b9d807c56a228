"""What must hold whenever the engine is at rest, judged by a recount from the API server's side."""

from collections import Counter, defaultdict

from gangsched.core.records.arrays import LARGEST
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod


def check(world):
    state = world.engine.state
    pods = {pod.uid: pod for pod in world.all(Pod)}
    where = {uid: pod.node for uid, pod in pods.items() if pod.node and not pod.finished}
    for gang in state.gangs.values():
        if attempt := gang.attempt:
            where |= {uid: binding.node for uid, binding in attempt.flying.items()}
            assert attempt.flying or attempt.deadline > world.now, f"{gang.key}: an attempt outlived its timeout"
    assert {uid: tenant.node for uid, tenant in state.ledger.tenants.items()} == where

    used, ours = defaultdict(Counter), defaultdict(Counter)
    for uid, name in where.items():
        used[name].update(dict(pods[uid].shape.requests))
        if pods[uid].stamp or not pods[uid].node:
            ours[name].update(dict(pods[uid].shape.requests))
    for node in world.all(Node):
        row, allocatable = state.ledger.nodes.index[node.name], Counter(dict(node.allocatable))
        assert ours[node.name] <= allocatable, f"we overfilled {node.name}"
        for name in state.ledger.resources():
            left = allocatable[name] - used[node.name][name]
            assert state.ledger.spare[row].get(name, 0) == left
            assert state.ledger.free(name)[row] == max(-LARGEST, min(left, LARGEST))

    for key, reservation in state.ledger.reservations.items():
        assert key in state.gangs
        attempt = state.gangs[key].attempt
        assert reservation.deadline > world.now or (attempt and attempt.flying), f"{key}: a reservation has lapsed"
    check_roster(state)


def check_roster(state):
    """What was entered of a gang must not outlast a change to it."""
    roster = state.roster
    running = [gang for gang in state.gangs.values() if gang.listed]
    assert roster.gangs() == sorted((gang for gang in running if gang.key not in roster.missing), key=lambda g: g.key)
    assert roster.missing.keys() <= {gang.key for gang in running}
    entered = roster.table()[["slot", "queue", "priority", "started", "queued_since"]].tolist()
    assert sorted(entered) == sorted(
        (state.ledger.tenants[uid].slot, roster.queues[gang.queue], spec.priority, gang.started, gang.queued_since or 0)
        for gang, spec in ((gang, gang.spec) for gang in roster.gangs())
        for uid in gang.placed
    )
    staying = {slot for slot, stays in roster.table()[["slot", "stays"]].tolist() if stays}
    for gang in roster.gangs():
        for uid, pod in gang.placed.items():
            stays = bool(gang.attempt) or pod.traits.system or not state.is_ours(pod.traits.scheduler)
            assert (state.ledger.tenants[uid].slot in staying) == stays
