"""Says on what date a simulation begins. That matters only to bookings, which name dates."""

import time

from gangsched.model.bookings import GangBooking
from gangsched.model.times import format_time
from gangsched.simulator.trace import Trace
from gangsched.simulator.workload import EPOCH, Workload


def set_clock(workload: Workload, trace: Trace | None) -> None:
    """It begins at the cluster's time if the objects come from one, else at the first job's date, else now."""
    if not (bookings := [fact for fact in workload.facts if isinstance(fact, GangBooking)]):
        return
    if workload.epoch == EPOCH:
        first = min((record.submit for record in trace.records), default=0) if trace else 0
        workload.epoch = first if first >= EPOCH else time.time() // 1
    workload.date = workload.epoch
    over = sum(each.end <= workload.epoch for each in bookings)
    note = f"For its bookings, the simulation begins at {format_time(workload.epoch)}."
    workload.notes.append(f"{note} Bookings that have ended by then: {over:,}." if over else note)
