"""States what went into a simulation, for a reader who did not see the command."""

from collections import Counter
from importlib.metadata import version

from gangsched.model.bookings import GangBooking
from gangsched.model.quantities import Amounts, describe
from gangsched.model.queues import GangQueue, StopPolicy
from gangsched.model.text import counted
from gangsched.model.times import format_time
from gangsched.simulator.inputs import Inputs
from gangsched.simulator.spelling import exact_duration
from gangsched.simulator.workload import Workload

_TIMES = {"max_grace": "longest grace period", "min_runtime": "least run time", "max_runtime": "longest run time"}


def describe_inputs(inputs: Inputs, workload: Workload, until: float | None, flavor_label: str) -> dict[str, list[str]]:
    """Lines of text by subject."""
    logs = [f"--{kind} {path}" for kind in ("swf", "csv", "sacct") if (path := getattr(inputs, kind))]
    flags = {
        "queue-by": inputs.queue_by,
        "date-format": inputs.date_format,
        "encoding": None if inputs.encoding == Inputs.encoding else inputs.encoding,
        "default-runtime": None if inputs.default_runtime is None else exact_duration(inputs.default_runtime),
        "until": None if until is None else exact_duration(until),
    }
    kinds = Counter((node.allocatable, node.labels.get(flavor_label)) for node in workload.nodes())
    queues = sorted((fact for fact in workload.facts if isinstance(fact, GangQueue)), key=lambda queue: queue.name)
    plain = [queue.name for queue in queues if queue == GangQueue(queue.name)]
    subjects = {
        "files": [*logs, *(f"-f {path}" for path in inputs.filenames)] or [workload.name],
        "flags": [f"--{flag} {value}" for flag, value in flags.items() if value],
        "start": [] if workload.date is None else [format_time(workload.date)],
        "nodes": [
            f"{counted(count, 'node')} of {describe(size)}{f', flavor {flavor}' if flavor else ''}"
            for (size, flavor), count in kinds.most_common()
        ],
        "queues": [
            *(_queue(queue) for queue in queues if queue != GangQueue(queue.name)),
            *([f"{counted(len(plain), 'queue')} with weight 1 and no quota"] if plain else []),
        ],
        "bookings": [_booking(fact) for fact in workload.facts if isinstance(fact, GangBooking)],
        "version": [f"gangsched {version('gangsched')}"],
    }
    return {subject: lines for subject, lines in subjects.items() if lines}


def _queue(queue: GangQueue) -> str:
    amounts: dict[str, Amounts | None] = {
        "guaranteed": queue.guaranteed,
        "limit": queue.limit,
        "limit per user": queue.limit_per_user,
    }
    parts = [
        queue.parent and f"in {queue.parent}",
        f"weight {queue.weight:g}",
        *(f"{title} {_amounts(some)}" for title, some in amounts.items() if some),
        *(f"{_TIMES.get(name, name.replace('_', ' '))} {exact_duration(seconds)}" for name, seconds in queue.times),
        queue.scavenger is not None and f"scavenger {str(queue.scavenger).lower()}",
        queue.stop_policy is not StopPolicy.NONE and f"stop policy {queue.stop_policy}",
        bool(queue.namespace_selector) and "only for some namespaces",
    ]
    return f"{queue.name}: {'; '.join(part for part in parts if part)}"


def _amounts(amounts: Amounts) -> str:
    return ", ".join(f"{pair[1]} pods" if pair[0] == "pods" else describe([pair]) for pair in amounts)


def _booking(booking: GangBooking) -> str:
    purpose = ", ".join(booking.queues) or "maintenance"
    return f"{booking.name}: {format_time(booking.start)} to {format_time(booking.end)}, for {purpose}"
