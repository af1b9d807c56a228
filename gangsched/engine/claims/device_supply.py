"""Applies changes to slices, classes and taint rules, and adds the devices that each node reaches to its allocatable.

That count is an upper bound. Where a node advertises a resource itself, as with a device plugin, its own number holds.
"""

import numpy as np
from msgspec.structs import replace

from gangsched.engine.claims.device_intake import reshape, take_claim
from gangsched.engine.state.arrays import Ints
from gangsched.engine.state.changes import Change
from gangsched.engine.state.state import State
from gangsched.model.device_capacity import most_shares
from gangsched.model.devices import (
    ClaimTemplate,
    DeviceClaim,
    DeviceClass,
    DeviceFact,
    DeviceTaintRule,
    ResourceSlice,
)
from gangsched.model.nodes import Node
from gangsched.model.quantities import CLASS_RESOURCE, Tally, add, freeze


def take_device_fact(state: State, fact: DeviceFact, exists: bool) -> None:
    devices = state.devices
    match fact:
        case DeviceClaim():
            take_claim(state, fact, exists)
            return
        case ClaimTemplate():
            _take_template(state, fact, exists)
            return
        case ResourceSlice():
            if (slots := devices.table.put_slice(fact.name, fact if exists else None)) is None:
                return
            devices.matching.forget(slots)
        case DeviceClass():
            if devices.matching.classes.pop(fact.name, None) != fact or not exists:
                devices.classes_are_edited = True
            if exists:
                devices.matching.classes[fact.name] = fact
        case DeviceTaintRule():
            devices.matching.rules.pop(fact.name, None)
            if exists:
                devices.matching.rules[fact.name] = fact
    devices.table.note_change()
    devices.is_edited = True


def with_known_devices(state: State, node: Node) -> Node:
    """The node with the devices that it had. If it has changed, they are counted again before the next decision."""
    known = state.ledger.nodes.get(node.name)
    if state.devices.counts or node.devices or (known and known.devices):
        node = _with_devices(node, dict(known.devices) if known else {})
        if node != known:
            state.devices.edited_nodes.add(node.name)
    return node


def apply_device_edits(state: State) -> None:
    devices, ledger = state.devices, state.ledger
    devices.claims.catch_up()
    if devices.edited_namespaces:
        _apply_template_edits(state)
    if not (devices.is_edited or devices.edited_nodes):
        return
    before, devices.counts = devices.counts, _counts(state)
    size = len(ledger.nodes.rows)
    differs = np.zeros(size, np.bool_)
    for name in before.keys() | devices.counts.keys():
        old, new = (each.get(name, np.zeros(0, np.int64)) for each in (before, devices.counts))
        differs |= np.pad(old, (0, size - len(old))) != np.pad(new, (0, size - len(new)))
    differs[[ledger.nodes.index[name] for name in devices.edited_nodes if name in ledger.nodes.index]] = True
    for row in np.flatnonzero(differs).tolist():
        if node := ledger.nodes.rows[row]:
            ledger.put_node(_with_devices(node, {name: each.item(row) for name, each in devices.counts.items()}))
    extended = _extended(state)
    if devices.classes_are_edited or extended != devices.extended:
        devices.extended = extended
        _reshape_all(state)
    if devices.is_edited:
        state.changes.add(Change.NODES)
    devices.is_edited, devices.classes_are_edited, devices.edited_nodes = False, False, set()


def _take_template(state: State, template: ClaimTemplate, exists: bool) -> None:
    claims, key = state.devices.claims, (template.namespace, template.name)
    if claims.templates.pop(key, None) != template or not exists:
        state.devices.edited_namespaces.add(template.namespace)
    if exists:
        claims.templates[key] = template


def _apply_template_edits(state: State) -> None:
    """Only pods that have no claim yet, and stand-ins, depend on a template."""
    namespaces, state.devices.edited_namespaces = state.devices.edited_namespaces, set()
    for gang in [each for key, each in state.gangs.items() if key.namespace in namespaces]:
        if uids := [uid for uid, pod in gang.waiting.items() if any(each.claim is None for each in pod.claims)]:
            reshape(state, uids)
        if uids or gang.spec.is_staged or gang.spec.suspension:
            state.mark_dirty(gang)


def served(state: State) -> dict[str, Ints]:
    """By resource, how many requests each device could serve."""
    table, matching = state.devices.table, state.devices.matching
    found: dict[str, Ints] = {}
    shares = np.ones(len(table.ids), np.int64)
    for slot in np.flatnonzero(table.columns["is_shareable"]).tolist():
        shares[slot] = most_shares(table.devices[slot])
    for each in matching.classes.values():
        found[each.resource] = np.maximum(
            found.get(each.resource, 0), shares * matching.select(each.selectors).selected
        )
    return found


def _counts(state: State) -> dict[str, Ints]:
    return {name: state.devices.table.per_node(values) for name, values in served(state).items()}


def _extended(state: State) -> dict[str, DeviceClass]:
    """Of two classes with one extended resource the newer counts, and then the first by name."""
    provided = {name for node in state.ledger.nodes.rows if node for name, _ in node.devices}
    classes = sorted(state.devices.matching.classes.values(), key=lambda each: (-each.created, each.name))
    usable = (each for each in reversed(classes) if each.resource in provided and not each.unsupported)
    return {name: each for each in usable for name in (each.resource, CLASS_RESOURCE + each.name)}


def _with_devices(node: Node, counts: Tally) -> Node:
    allocatable = dict(node.allocatable)
    add(allocatable, node.devices, -1)
    added = freeze({name: count for name, count in counts.items() if name not in allocatable})
    add(allocatable, added)
    return replace(node, allocatable=freeze(allocatable), devices=added)


def _reshape_all(state: State) -> None:
    reshape(state, state.devices.claims.by_uid)
    for gang in list(state.gangs.values()):
        reshape(state, gang.waiting)
        if gang.spec.is_staged or gang.spec.suspension or any(pod.shape.devices for pod in gang.waiting.values()):
            state.mark_dirty(gang)
