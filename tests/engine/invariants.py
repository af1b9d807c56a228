"""What must hold whenever the engine is at rest, judged by a recount from the API server's side."""

from collections import Counter, defaultdict
from copy import copy
from itertools import islice

from gangsched.engine.state.arrays import LARGEST
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod


def check(world):
    state = world.state
    pods = {pod.uid: pod for pod in world.all(Pod)}
    where = {uid: pod.node for uid, pod in pods.items() if pod.node and not pod.finished}
    for gang in state.gangs.values():
        if attempt := gang.attempt:
            where |= {uid: binding.node for uid, binding in attempt.in_flight.items()}
            assert attempt.in_flight or attempt.deadline > world.now, f"{gang.key}: an attempt outlived its timeout"
    assert {uid: assigned.node for uid, assigned in state.assigned.items()} == where

    used, ours = defaultdict(Counter), defaultdict(Counter)
    for uid, name in where.items():
        # What a pod is charged for its devices, and a node credited, is checked in devices.py.
        needs = state.assigned[uid].pod.shape.devices
        requests = Counter(dict(pods[uid].shape.requests))
        requests.update(dict(needs.charged if needs else ()))
        used[name].update(requests)
        if pods[uid].binding_record or not pods[uid].node:
            ours[name].update(requests)
    for node in world.all(Node):
        row, allocatable = (
            state.ledger.nodes.index[node.name],
            Counter(dict(node.allocatable + state.ledger.nodes.get(node.name).devices)),
        )
        assert ours[node.name] <= allocatable, f"we overfilled {node.name}"
        for name in state.ledger.resources():
            left = allocatable[name] - used[node.name][name]
            assert state.ledger.spare[row].get(name, 0) == left
            assert state.ledger.free(name)[row] == max(-LARGEST, min(left, LARGEST))

    for reservation in state.reservations:
        key = reservation.owner
        assert key in state.gangs
        attempt = state.gangs[key].attempt
        assert state.reservations.deadline(key) > world.now or (attempt and attempt.in_flight), (
            f"{key}: a reservation has lapsed"
        )
    check_running_gangs(state)


def check_running_gangs(state):
    """What the table says of a gang must not outlast a change to it."""
    table = copy(state.assigned)
    running = [gang for _, gang in sorted(state.gangs.items()) if gang.queue and gang.placed]
    levels = {uid: (gang.queue, gang.spec.priority) for gang in running for uid in gang.placed}
    assert {uid: each.level for uid, each in table.items() if each.level} == levels
    counted = {(queue, priority): n for queue, some in table.levels.items() for priority, n in some.items()}
    assert counted == Counter((gang.queue, gang.spec.priority) for gang in running)
    assert table.undescribed.keys() <= {gang.key for gang in running}

    described = [gang for gang in running if gang.key not in table.undescribed]
    table._first = table._first.copy()
    table._first[[table[uid].slot for key in table.undescribed for uid in state.gangs[key].placed]] = -1
    keys, slots, columns = table.by_gang()
    assert keys == [gang.key for gang in described]
    rows = zip(slots.tolist(), columns[["started", "queued_since", "stays"]].tolist(), strict=True)
    for gang in described:
        assert dict(islice(rows, len(gang.placed))) == {
            table[uid].slot: (gang.run.started, gang.queued_since or 0, never_a_victim(state, pod))
            for uid, pod in gang.placed.items()
        }
    assert not list(rows)


def never_a_victim(state, pod):
    labels = state.pod_index.namespaces.get(pod.namespace, {})
    return pod.traits.system and (pod.namespace == "kube-system" or labels.get("gangsched.io/system-pods") == "true")
