"""Translates the engine's records into the frozen values of `model/views.py`, where each part is documented."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from copy import copy
from functools import partial
from types import MappingProxyType
from typing import Generic, TypeVar

from propcache.api import cached_property

from gangsched.engine.capacity.free import quota_now
from gangsched.engine.capacity.reservation_access import obstacles_now
from gangsched.engine.gangs import owners, spec
from gangsched.engine.gangs.order import pool_of
from gangsched.engine.gangs.spec import resolve
from gangsched.engine.gangs.time_to_leave import time_to_leave
from gangsched.engine.gangs.workload_spec import deadline_of
from gangsched.engine.pending.line import Line
from gangsched.engine.queries import device_totals, flavors
from gangsched.engine.quota.admission import unavailable
from gangsched.engine.state.demand import Demand, Tier
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.gang_pods import Standing
from gangsched.engine.state.gang_records import Spec
from gangsched.engine.state.queues import Queue
from gangsched.engine.state.reservations import PREPARING, Reservation
from gangsched.engine.state.state import State
from gangsched.engine.status.gang_report import report, reported_wait
from gangsched.engine.status.queue_reports import report_queues
from gangsched.engine.status.start_order import in_order_of_starts
from gangsched.model.context import PriorityClass
from gangsched.model.devices import ClaimTemplate, ResourceSlice
from gangsched.model.groups import GangKey
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod, Traits
from gangsched.model.quantities import freeze, total
from gangsched.model.queues import QueueReport
from gangsched.model.reasons import Purpose
from gangsched.model.reports import Report
from gangsched.model.views import (
    AssignedPodView,
    CommonDevices,
    FlavorWait,
    GangRequest,
    GangSettings,
    GangView,
    QueueView,
    QuotaLeft,
    ReservationView,
)
from gangsched.model.workloads import Workload, WorkloadKey

K = TypeVar("K")
R = TypeVar("R")
V = TypeVar("V")


class LazyView:
    def __init__(self, state: State) -> None:
        self._state = state
        self.now, self.policy, self.has_changed_gangs = state.now, state.policy, bool(state.dirty)

    @cached_property
    def gangs(self) -> Mapping[GangKey, GangView]:
        return _Translated(self._state.gangs, partial(_gang, self._state))

    @cached_property
    def gang_of(self) -> Mapping[str, GangKey]:
        return _Translated(self._state.gang_of, lambda gang: gang.key)

    @cached_property
    def requests(self) -> Mapping[GangKey, GangRequest]:
        return _Translated(self._demands, _request)

    @cached_property
    def reservations(self) -> Mapping[GangKey, ReservationView]:
        return _Translated({each.owner: each for each in self._state.reservations}, _reservation)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(filter(None, self._state.ledger.nodes.rows))

    @cached_property
    def common_devices(self) -> tuple[CommonDevices, ...]:
        return device_totals.common_devices(self._state)

    @cached_property
    def counted_in_shares(self) -> frozenset[str]:
        return device_totals.counted_in_shares(self._state)

    @cached_property
    def claim_templates(self) -> tuple[ClaimTemplate, ...]:
        return tuple(self._state.devices.claims.templates.values())

    @cached_property
    def assigned_pods(self) -> Mapping[str, AssignedPodView]:
        return _Translated(self._state.assigned, lambda each: AssignedPodView(each.pod, each.node, each.evicting))

    @cached_property
    def queues(self) -> Mapping[str, QueueView]:
        return _Translated(self._state.queues.by_name, partial(_queue, self._state))

    @property
    def priority_classes(self) -> Mapping[str, PriorityClass]:
        return MappingProxyType(self._state.priority_classes)

    @property
    def workloads(self) -> Mapping[WorkloadKey, Workload]:
        return MappingProxyType(self._state.workloads.by_key)

    def gangs_named(self, namespace: str, name: str) -> tuple[GangKey, ...]:
        return tuple(self._state.named.get((namespace, name), ()))

    def pods_on(self, node: str) -> tuple[Pod, ...]:
        return tuple(each.pod for each in self._state.assigned.on_node.get(node, {}).values())

    def local_slices(self, node: str) -> tuple[ResourceSlice, ...]:
        return device_totals.local_slices(self._state, node)

    def deadline_of(self, namespace: str, traits: Traits) -> float | None:
        return deadline_of(self._state, namespace, traits)

    def line(self, without: Container[GangKey]) -> tuple[GangKey, ...]:
        line = Line(self._state)
        for key in self._demands:
            if key not in without:
                line.wake(self._state.gangs[key])
        return tuple(gang.key for gang in in_order_of_starts(self._state, list(iter(line.pop, None))))

    def report(self, gang: GangKey) -> Report:
        return report(self._state, _as_it_ran(self._state, self._state.gangs[gang]))

    def queue_reports(self) -> tuple[QueueReport, ...]:
        return tuple(report_queues(self._state).values())

    def planned_placement(self, gang: GangKey) -> Mapping[str, str]:
        reservation = self._state.reservations.of(gang)
        if reservation is None or reservation.evicts_at or reservation.purpose not in (Purpose.VICTIMS, *PREPARING):
            return {}
        return {pod.name: node for pod, node in reservation.members if pod.uid in self._state.gang_of}

    def reservers_in_the_way(self, gang: GangKey) -> tuple[GangKey, ...]:
        return tuple(each.owner for each in obstacles_now(self._state, self._state.gangs[gang]).in_the_way)

    def booking_deadlines(self, gang: GangKey) -> tuple[float, ...]:
        state, record = self._state, self._state.gangs[gang]
        return tuple(each.since - time_to_leave(state, record) for each in obstacles_now(state, record).booked)

    def eligible_nodes(self, gang: GangKey) -> frozenset[str]:
        pool = self._pool(gang)
        return frozenset(name for name, row in self._state.ledger.nodes.index.items() if pool >> row & 1)

    def share_nodes(self, gang: GangKey, other: GangKey) -> bool:
        return bool(self._pool(gang) & self._pool(other))

    def quota_left(self, gang: GangKey) -> tuple[QuotaLeft, ...]:
        state, record = self._state, self._state.gangs[gang]
        caps = quota_now(state, record, self._demands[gang].resources, obstacles_now(state, record))
        return tuple(QuotaLeft(cap.queue.name, cap.resource, cap.most, cap.left, bool(cap.payer)) for cap in caps)

    def flavors_of(self, gang: GangKey) -> tuple[str, ...]:
        return flavors.flavors_of(self._state, self._state.gangs[gang])

    def flavor_waits(self, gang: GangKey) -> tuple[FlavorWait, ...]:
        return flavors.flavor_waits(self._state, self._state.gangs[gang], self._demands[gang])

    def stopped_by(self, queue: str) -> str | None:
        stopped = self._state.queues.stopped_by(queue)
        return stopped.name if stopped else None

    def home(self, namespace: str) -> str:
        return self._state.queues.home(namespace)

    def admits(self, queue: str, namespace: str) -> bool:
        return unavailable(self._state, queue, namespace) is None

    @cached_property
    def _demands(self) -> dict[GangKey, Demand]:
        return {key: gang.demand for key, gang in self._state.gangs.items() if isinstance(gang.demand, Demand)}

    def _pool(self, gang: GangKey) -> int:
        return pool_of(self._state, self._state.gangs[gang])


class _Translated(Mapping[K, V], Generic[K, R, V]):
    """A read-only mapping that translates each record when it is first read."""

    def __init__(self, records: Mapping[K, R], translate: Callable[[R], V]) -> None:
        self._records, self._translate = records, translate
        self._values: dict[K, V] = {}

    def __getitem__(self, key: K) -> V:
        if (value := self._values.get(key)) is None:
            value = self._values[key] = self._translate(self._records[key])
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._records

    def __iter__(self) -> Iterator[K]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


def _gang(state: State, gang: Gang) -> GangView:
    if gang.key in state.dirty:
        # The engine works these out in its next step. Doing it on a copy leaves the engine as it is.
        gang = copy(gang)
        owners.preview(state, gang)
        spec.update(state, gang)
    settings, as_it_ran, reported = _settings(gang.spec), _as_it_ran(state, gang), reported_wait(gang)
    missing, missing_roles = gang.missing()
    return GangView(
        key=gang.key,
        group=gang.group,
        workloads=_workloads(state, gang),
        ours=gang.spec.ours,
        settings=settings,
        reported_settings=settings if as_it_ran is gang else _settings(as_it_ran.spec),
        waiting=tuple(gang.waiting.values()),
        gated=tuple(gang.pods[Standing.GATED].values()),
        wrong_scheduler=tuple(gang.pods[Standing.WRONG_SCHEDULER].values()),
        placed=tuple(gang.placed.values()),
        terminating=tuple(gang.pods[Standing.LEAVING].values()),
        ended=(*gang.pods[Standing.SUCCEEDED].values(), *gang.pods[Standing.FAILED].values()),
        succeeded=sum(gang.successes.values()),
        credited=sum(gang.credited().values()),
        missing=missing,
        missing_roles=tuple(missing_roles.items()),
        queued_since=gang.queued_since,
        preempted=gang.history.evicted.preempted,
        runs=gang.history.runs,
        reason=gang.refreshed_wait.reason if gang.refreshed_wait else None,
        reported_reason=reported.reason if reported else None,
        lender=gang.outlook.lender,
    )


def _workloads(state: State, gang: Gang) -> tuple[Workload, ...]:
    traits = gang.pods.traits or {pod.traits for pod in gang.pods.all()}
    chains = (each for one in traits for each in state.workloads.chain(gang.key.namespace, one))
    sources = (
        each for owner in gang.owners for each in state.workloads.upward(state.workloads.by_key.get(owner.source))
    )
    found = {each.key: each for each in (*chains, *sources, *owners.tops(state, gang))}
    return tuple(sorted(found.values(), key=lambda each: (-len(state.workloads.upward(each)), each.key)))


def _as_it_ran(state: State, gang: Gang) -> Gang:
    """The engine reads settings from members only. For a gang that has none left, read them from its other pods."""
    if gang.pods.traits or not gang.pods.standing:
        return gang
    return dataclasses.replace(gang, spec=resolve(state, gang, Counter(pod.traits for pod in gang.pods.all())))


def _settings(spec: Spec) -> GangSettings:
    return GangSettings(
        minimum=spec.minimum,
        roles=spec.roles,
        queue=spec.queue,
        user=spec.user,
        priority=spec.priority,
        runtime=spec.runtime,
        grace=spec.grace,
        required=spec.required,
        preferred=spec.preferred,
        leader_first=spec.is_staged,
    )


def _request(demand: Demand) -> GangRequest:
    chosen = zip(demand.pod_sets, [1] * len(demand.pod_sets) if demand.partial else demand.first_choice, strict=True)
    needs = ([(name, amount * count) for name, amount in pod_set.shape.requests] for pod_set, count in chosen)
    return GangRequest(
        pods=tuple(demand.pods),
        shapes=tuple((pod_set.shape, len(pod_set.pods)) for pod_set in demand.pod_sets),
        count=demand.total,
        roles=tuple(demand.roles.items()),
        partial=demand.partial,
        is_minimum=demand.tier is Tier.MINIMUM,
        extra=demand.rest,
        least=freeze(demand.least),
        first_choice=freeze(total([demand.rest, *needs])),
    )


def _reservation(reservation: Reservation) -> ReservationView:
    return ReservationView(
        purpose=reservation.purpose,
        amounts={node: freeze(amounts) for node, amounts in reservation.amounts.items()},
        deadline=reservation.deadline,
        start=reservation.start,
        victims={key: tuple(uids) for key, uids in reservation.victims.items()},
        blockers=reservation.blockers,
    )


def _queue(state: State, queue: Queue) -> QueueView:
    return QueueView(
        spec=queue.spec,
        path=tuple(each.name for each in queue.path),
        used=freeze(queue.used),
        max_runtime=queue.times.max_runtime,
        limit_per_user=queue.limit_per_user,
        running_priorities=tuple(state.assigned.levels.get(queue.name, ())),
    )
