"""Reads the Standard Workload Format of the Parallel Workloads Archive. Each processor is a member with one CPU."""

import math
import re

from gangsched.manifests.files.sources import Source
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.times import LONGEST
from gangsched.simulator.trace import MOST_JOBS, ONE_CPU, Part, Trace, TraceJob
from gangsched.simulator.workload import Skipped

_FIELDS = 18
_JOB, _SUBMIT, _RUNTIME, _GIVEN, _ASKED, _LIMIT, _STATUS = 0, 1, 3, 4, 7, 8, 10
_OWNERS = {"user": 11, "group": 12, "account": 12, "queue": 14, "partition": 15}
_PARTS, _CANCELLED = (2, 3, 4), 5


def read_swf(source: Source, queue_by: str | None = None) -> Trace:
    if queue_by and (queue_by := queue_by.lower()) not in _OWNERS:
        raise source.error(None, f"--queue-by names {queue_by!r}, but this format has {', '.join(_OWNERS)}")
    trace = Trace(source.name, derives_queues=bool(queue_by))
    lines = [(number, text) for number, line in enumerate(source.text.split("\n"), 1) if (text := line.strip())]
    rows = [(number, text) for number, text in lines if not text.startswith(";")]
    if len(rows) > MOST_JOBS:
        raise source.error(rows[MOST_JOBS][0], f"it has more than the limit of {MOST_JOBS:,} jobs")
    for header in ("MaxNodes", "MaxProcs"):
        if stated := re.search(rf"^;[ \t]*{header}:[ \t]*([1-9]\d{{0,8}})\b", source.text, re.MULTILINE):
            trace.processors = int(stated[1])
    if stated := re.search(r"^;[ \t]*UnixStartTime:[ \t]*([1-9]\d{0,9})\b", source.text, re.MULTILINE):
        trace.origin = int(stated[1])
    for number, text in rows:
        try:
            trace.add(_record(_numbers(text), queue_by))
        except ValueError as error:
            raise source.error(number, str(error)) from None
    return trace


def _numbers(text: str) -> list[float]:
    fields = text.partition(";")[0].split()
    if len(fields) != _FIELDS:
        raise ValueError(f"a job has {_FIELDS} fields separated by spaces, but this line has {len(fields)}")
    numbers = []
    for index, field in enumerate(fields):
        try:
            number = float(field)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"field {index + 1} is {field[:64]!r}, not a number; write -1 for what is unknown")
        numbers.append(number)
    return numbers


def _record(fields: list[float], queue_by: str | None) -> TraceJob | Skipped:
    submit, runtime, limit, status = fields[_SUBMIT], fields[_RUNTIME], fields[_LIMIT], fields[_STATUS]
    size = fields[_ASKED] if fields[_ASKED] > 0 else fields[_GIVEN]
    if not size.is_integer():
        raise ValueError(f"{size} is not a whole number of processors")
    if runtime > LONGEST:
        raise ValueError(f"the run time of {runtime:.0f} s is longer than ten years")
    if submit > 10 * LONGEST:
        raise ValueError(f"the submit time of {submit:.0f} s is more than a hundred years from the start")
    owner = fields[_OWNERS[queue_by]] if queue_by else -1
    name, queue = f"{fields[_JOB]:.0f}", f"{queue_by}-{owner:.0f}" if owner >= 0 else DEFAULT_QUEUE
    if status in _PARTS:
        return Skipped("part of a job that another line sums up", name, queue)
    # A job that was cancelled while it ran did use its room until then.
    if status == _CANCELLED and (runtime <= 0 or size <= 0):
        return Skipped("cancelled", name, queue)
    for cause, holds in (("no size", size <= 0), ("no run time", runtime < 0), ("no submit time", submit < 0)):
        if holds:
            return Skipped(cause, name, queue)
    declared = limit if 0 < limit <= LONGEST else None
    user = f"{fields[_OWNERS['user']]:.0f}" if fields[_OWNERS["user"]] >= 0 else None
    return TraceJob(name, submit, runtime, (Part(int(size), ONE_CPU),), declared, queue, user=user)
