"""Describes one gang after a dry run, in the entry that `status`, `explain` and `plan` all print."""

from collections.abc import Iterable
from math import inf

from gangsched.explain.answers import GangEntry, ReservationEntry, quantities
from gangsched.explain.dry_run import DryRun
from gangsched.model.quantities import total
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Phase, Reason
from gangsched.model.reports import Report
from gangsched.model.text import counted, listed
from gangsched.model.times import format_time
from gangsched.model.views import EngineView, GangView, ReservationView

_MOST_AWAITED = 10


def gang_entry(dry_run: DryRun, view: EngineView, gang: GangView, position: int | None) -> GangEntry:
    settings, report, reservation = gang.reported_settings, view.report(gang.key), view.reservations.get(gang.key)
    starting = dry_run.started.get(gang.key, {})
    # The engine counts the dry run's binds as done, but in the cluster those pods are still unbound.
    unbound = [pod for pod in gang.placed if pod.node is None]
    scheduled = report.counts.scheduled - len(unbound)
    needs: Iterable[tuple[str, int]] = ()
    if starting:
        needs = total(pod.shape.requests for pod in unbound).items()
    elif request := view.requests.get(gang.key):
        needs = request.least
    waits = gang.queued_since is not None and bool(starting or report.reason)
    return GangEntry(
        namespace=gang.key.namespace,
        name=gang.key.name,
        position=position,
        phase=(Phase.PENDING if starting and not scheduled else report.phase).value,
        queue=settings.queue,
        priority=settings.priority,
        minimum=settings.minimum,
        members=report.counts.members,
        scheduled=scheduled,
        needs=quantities(needs),
        runtime_seconds=settings.runtime,
        queued_since=format_time(gang.queued_since) if gang.queued_since else None,
        wait_seconds=max(0, int(view.now - (gang.queued_since or 0))) if waits else None,
        reason="" if starting else report.reason,
        message=_start_message(gang, starting) if starting else report.message,
        starts_now=bool(starting),
        expected_start=format_time(report.estimated_start) if report.estimated_start and not starting else None,
        guessed_start=format_time(report.guessed_start) if report.guessed_start and not starting else None,
        may_reserve_at=None if reservation or starting else _may_reserve_at(view, gang),
        reservation=_reservation_entry(view, reservation, report) if reservation else None,
        flavors=list(view.flavors_of(gang.key)),
        preempted=gang.preempted,
    )


def _reservation_entry(view: EngineView, reservation: ReservationView, report: Report) -> ReservationEntry:
    present = (uid for uid in reservation.blockers if uid in view.assigned_pods)
    awaited = {str(view.gang_of.get(uid) or view.assigned_pods[uid].pod) for uid in present}
    return ReservationEntry(
        purpose=reservation.purpose.value,
        nodes=len(reservation.amounts),
        until=format_time(reservation.deadline) if reservation.deadline < inf else None,
        message=next(each.message for each in report.conditions if each.type == "Reserved"),
        node_names=sorted(reservation.amounts),
        waits_for=sorted(awaited)[:_MOST_AWAITED],
    )


def _start_message(gang: GangView, placement: dict[str, str]) -> str:
    left = f"; {counted(len(gang.waiting), 'other')} must wait" if gang.waiting else ""
    return f"there is room for {counted(len(placement), 'member')} on {listed(sorted(set(placement.values())))}{left}"


def _may_reserve_at(view: EngineView, gang: GangView) -> str | None:
    request = view.requests.get(gang.key)
    if not request or not request.is_minimum or request.partial:
        return None
    if gang.reason not in UNSCHEDULABLE_REASONS - {Reason.EXCEEDS_CLUSTER}:
        return None
    at = (gang.queued_since or view.now) + view.policy.reserve_after
    return format_time(at) if at > view.now else None
