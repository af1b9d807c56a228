"""What one object from a cluster adds to an observation. The API server has completed it, so it is read as it is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from gangsched.manifests.files.objects import Manifest
from gangsched.manifests.files.sources import Source
from gangsched.manifests.files.syntax import Parsed
from gangsched.manifests.meta import Quantities, Wire, instant, read_amounts
from gangsched.manifests.observing.kinds import CLASS_KIND, DEVICE_KINDS, SCHEDULER_KIND, USAGE_KIND, Kind
from gangsched.manifests.observing.observation import Heartbeat, MissingKind, Observation, RecordedStatus
from gangsched.manifests.podspec import ConditionManifest
from gangsched.manifests.scheduler_object import read_published
from gangsched.model.devices import DeviceClass
from gangsched.model.facts import Fact
from gangsched.model.groups import OURS, PodGroup
from gangsched.model.pods import Pod
from gangsched.model.published import Published
from gangsched.model.queues import GangQueue, QueueReport

T = TypeVar("T")
ADMISSION_KINDS = ("PriorityClass", "LimitRange", "RuntimeClass")


@dataclass(repr=False)  # As for `Observation`.
class Capture(Generic[T]):
    """A cluster's objects, each in the form that its reader asked for."""

    at: float
    items: list[T]
    namespace: str = "default"
    gaps: list[MissingKind] = field(default_factory=list)
    heartbeats: dict[str, Heartbeat] | None = None


class ObservedObject(msgspec.Struct, gc=False):
    fact: Fact | None = None
    status: RecordedStatus | QueueReport | None = None
    admission: Manifest | None = None
    usage: tuple[str, Any] | None = None
    scheduler: Published | None = None
    gap: MissingKind | None = None


class _Estimate(Wire):
    estimated_start_time: datetime | None = None
    guessed_start_time: datetime | None = None


class _QueueStatus(Wire):
    reason: str = ""
    message: str = ""
    used: Quantities = {}
    borrowed: Quantities = {}
    running: int = 0
    waiting: int = 0
    conditions: tuple[ConditionManifest, ...] = ()


def read_object(kind: Kind, manifest: Any) -> ObservedObject:
    try:
        observed = ObservedObject(kind.read(manifest) if kind.read else None)
        if kind is SCHEDULER_KIND:
            return ObservedObject(scheduler=read_published(manifest.spec, manifest.status))
    except (ValueError, OverflowError) as error:  # The scheduler does without such an object too.
        name = f"{kind.resource}/{manifest.metadata.name}"
        return ObservedObject(gap=MissingKind(name, f"{name} cannot be read and is left out: {error}"))
    if kind.name == USAGE_KIND.name:
        observed.usage = manifest.metadata.name, manifest.spec
    elif kind.untyped and manifest.status:
        observed.status = _recorded_status(observed.fact, manifest.status)
    elif kind.name in ADMISSION_KINDS:
        body = {"apiVersion": kind.api_version, "kind": kind.name} | msgspec.to_builtins(manifest)
        body["metadata"]["namespace"] = manifest.metadata.namespace
        observed.admission = Manifest(body, Source("the cluster", ""), Parsed(body, 0, 0))
    return observed


def assemble(capture: Capture[ObservedObject]) -> Observation:
    seen = Observation(capture.at, [], capture.namespace, gaps=list(capture.gaps), heartbeats=capture.heartbeats)
    _add_objects(seen, capture.items)
    seen.scheduler_gaps = [gap for gap in seen.gaps if gap.plural.startswith(SCHEDULER_KIND.resource)]
    seen.gaps = [gap for gap in seen.gaps if gap not in seen.scheduler_gaps]
    _weigh_device_gaps(seen)
    return seen


def _weigh_device_gaps(seen: Observation) -> None:
    """As in the scheduler, the classes count only if all other kinds of devices have been seen."""
    plurals = {kind.resource for kind in (CLASS_KIND, *DEVICE_KINDS)}
    if gaps := [gap for gap in seen.gaps if gap.plural in plurals]:
        seen.facts = [fact for fact in seen.facts if not isinstance(fact, DeviceClass)]
        if not any(isinstance(fact, Pod) and (fact.claims or fact.extended_claim) for fact in seen.facts):
            seen.gaps, seen.device_gaps = [gap for gap in seen.gaps if gap not in gaps], gaps


def _add_objects(seen: Observation, objects: Iterable[ObservedObject]) -> None:
    for each in objects:
        if each.fact is not None:
            seen.facts.append(each.fact)
        if isinstance(each.status, QueueReport):
            seen.queue_status.append(each.status)
        elif each.status and isinstance(each.fact, PodGroup):
            seen.told[each.fact.uid] = each.status
        if each.admission:
            seen.admission.append(each.admission)
        if each.usage:
            seen.usage.update([each.usage])
        if each.scheduler:
            seen.schedulers[each.scheduler.name] = each.scheduler
        if each.gap:
            seen.gaps.append(each.gap)


def _recorded_status(fact: Fact | None, status: Any) -> RecordedStatus | QueueReport | None:
    try:
        if isinstance(fact, GangQueue):
            return _queue_report(fact, msgspec.convert(status, _QueueStatus))
        if isinstance(fact, PodGroup) and fact.dialect == OURS:
            times = msgspec.convert(status, _Estimate)
            return msgspec.structs.replace(
                msgspec.convert(status, RecordedStatus),
                estimated_start=instant(times.estimated_start_time),
                guessed_start=instant(times.guessed_start_time),
            )
    except (ValueError, msgspec.ValidationError):
        pass  # No scheduler wrote that.
    return None


def _queue_report(queue: GangQueue, status: _QueueStatus) -> QueueReport:
    usable = any(each.type == "Ready" and each.status == "True" for each in status.conditions)
    used, borrowed = read_amounts(status.used), read_amounts(status.borrowed)
    return QueueReport(queue, usable, status.reason, status.message, used, borrowed, status.running, status.waiting)
