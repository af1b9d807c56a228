"""Applies events to the state, and marks the gangs that they affect as dirty."""

from typing import TypeVar

from gangsched.engine.binding import attempts, rehearsal
from gangsched.engine.binding import back_off as bind_back_off
from gangsched.engine.claims import device_answers, device_intake, device_supply, preparation, volume_binding
from gangsched.engine.claims.storage_intake import take_storage
from gangsched.engine.eviction import suspension
from gangsched.engine.gangs import spec
from gangsched.engine.gangs.membership import put_pod, regroup, remove_pod
from gangsched.engine.provisioning import requests
from gangsched.engine.queue_intake import take_namespace, take_queue
from gangsched.engine.reservation import bookings
from gangsched.engine.state.changes import Change
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.engine.workload_intake import take_workload
from gangsched.model import events
from gangsched.model.bookings import GangBooking
from gangsched.model.context import Budget, Namespace, PriorityClass, PriorityQuota
from gangsched.model.devices import ClaimTemplate, DeviceClaim, DeviceClass, DeviceTaintRule, ResourceSlice
from gangsched.model.facts import Fact
from gangsched.model.groups import GangKey, PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.provisioning import ProvisioningRequest, ProvisioningServed, RequestTemplate
from gangsched.model.queues import GangQueue
from gangsched.model.reasons import Purpose
from gangsched.model.workloads import WatchedKind, Workload

V = TypeVar("V")


def take_in(state: State, event: events.Event) -> None:
    match event:
        case events.Observed():
            _take_fact(state, event.fact, exists=True)
        case events.TimePassed():
            state.now = state.usage.now = state.meter.now = max(event.now, state.now)
        case events.Deleted():
            _take_fact(state, event.fact, exists=False)
        case events.PodBound():
            attempts.note_bound(state, event.command, event.pod)
        case events.BindRefused():
            attempts.note_unbound(state, event.command, event.pod, event.why, event.stalled)
        case events.BindsWithdrawn():
            for uid in event.pods:
                attempts.note_unbound(state, event.command, uid, None, event.stalled)
        case events.BindsRehearsed():
            rehearsal.note_answer(state, event)
        case events.ChoiceWritten():
            volume_binding.note_answer(state, event.command, event.claim, None)
        case events.ChoiceRefused():
            volume_binding.note_answer(state, event.command, event.claim, event.why)
        case events.ClaimWritten() | events.ClaimRefused():
            device_answers.note_answer(state, event)
        case events.SuspensionRefused():
            suspension.note_refusal(state, event.command, event.why)
        case events.EvictionsRecovered():
            state.recovered_evictions.append(event)
        case events.HoldingsPublished():
            state.published = event
        case events.HistoryRestored():
            state.history.restore(event.runs)
        case events.UsageRestored():
            state.usage.restore(event.through, event.averages)
            if event.is_metered:
                state.meter.turn_on(event.through)
        case events.OutageEnded():
            for gang in state.gangs.values():
                preparation.note_outage(state, gang, event.seconds)
                attempts.note_outage(state, gang, event.seconds)
        case events.BackOffReported():
            bind_back_off.take_over(state, state.gangs[event.gang], event.reason, event.message)
        case events.RequestRefused():
            requests.note_refusal(state, event)
        case events.ProvisioningReported():
            requests.take_over(state, event)
        case events.RetryRequested():
            state.mark_dirty(state.gangs[event.gang])


def _take_fact(state: State, fact: Fact, exists: bool) -> None:
    match fact:
        case Pod() if exists:
            attempts.note_pod(state, fact, exists)
            put_pod(state, device_intake.take_pod(state, fact, exists))
        case Pod():
            attempts.note_pod(state, fact, exists)
            remove_pod(state, fact)
            device_intake.take_pod(state, fact, exists)
        case Node():
            _take_node(state, fact, exists)
        case PodGroup():
            _take_group(state, fact, exists)
        case Workload():
            take_workload(state, fact, exists)
        case WatchedKind():
            (state.workloads.watched.add if exists else state.workloads.watched.discard)(fact.name)
        case GangQueue():
            take_queue(state, fact, exists)
        case GangBooking():
            bookings.take_booking(state, fact, exists)
        case Budget():
            before = state.budgets.get(fact.namespace, {}).get(fact.name)
            discard(state.budgets, fact.namespace, fact.name)
            if exists:
                state.budgets.setdefault(fact.namespace, {})[fact.name] = fact
            if before != fact or not exists:
                state.changes.add(Change.BUDGETS)
            if (before and before.selector) != (fact.selector if exists else None):
                bookings.note_budgets(state, [fact.namespace])
        case PriorityQuota():
            quotas = state.priority_quotas.setdefault(fact.namespace, {})
            if _store(quotas, fact.name, fact if exists and fact.scope else None):
                state.dirty.update((key, gang) for key, gang in state.gangs.items() if key.namespace == fact.namespace)
            if not quotas:
                del state.priority_quotas[fact.namespace]
        case PriorityClass():
            if _store(state.priority_classes, fact.name, fact if exists else None):
                for gang in state.gangs.values():
                    if (gang.group and gang.group.priority_class == fact.name) or gang.spec.suspension:
                        state.mark_dirty(gang)
        case Namespace():
            take_namespace(state, fact, exists)
        case ResourceSlice() | DeviceClass() | DeviceTaintRule() | DeviceClaim() | ClaimTemplate():
            device_supply.take_device_fact(state, fact, exists)
        case ProvisioningRequest() | RequestTemplate() | ProvisioningServed():
            requests.take_fact(state, fact, exists)
        case _:
            take_storage(state, fact, exists)


def _take_node(state: State, node: Node, exists: bool) -> None:
    ledger = state.ledger
    if exists != (node.name in ledger.nodes.index):
        # Nothing ties members to come to a node, so their room may have to move, or may now be found.
        for reservation in state.reservations:
            if reservation.purpose is Purpose.MEMBERS_TO_COME:
                state.mark_dirty(state.gangs[reservation.owner])
    if not (exists and node.ready):
        for uid, assigned in state.assigned.on_node.get(node.name, {}).items():
            if assigned.pod.deleted and uid in state.gang_of:
                state.mark_dirty(state.gang_of[uid])
    if exists:
        ledger.put_node(device_supply.with_known_devices(state, node))
    else:
        ledger.remove_node(node.name)


def _take_group(state: State, group: PodGroup, exists: bool) -> None:
    """Apply a change to a PodGroup, unless it is stale.

    Changes can arrive out of order: the read before a bind overtakes the watch, and a new PodGroup may be seen before
    the deletion of the old one of its name.
    """
    name = (group.namespace, group.name)
    known = state.groups.get(name, {}).get(group.dialect)
    if exists and (known is None or known.version <= group.version):
        state.groups.setdefault(name, {})[group.dialect] = group
    elif not exists and known and known.uid == group.uid:
        discard(state.groups, name, group.dialect)
    else:
        return
    state.gang(GangKey(*name))
    same = exists and known and known.asks_the_same(group) and known.min_resources == group.min_resources
    for uid in () if same else list(state.group_pods.get(name, ())):
        regroup(state, uid)
    for gang in state.named[name].values():
        if same and known and gang.group is known and known.annotated == group.annotated:
            spec.note_status(gang, group)
            state.unreported[gang.key] = None
        else:
            state.mark_dirty(gang)


def _store(table: dict[str, V], key: str, value: V | None) -> bool:
    """Set or delete an entry, and say whether that changed it."""
    before = table.pop(key, None)
    if value is not None:
        table[key] = value
    return before != value
