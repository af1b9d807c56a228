"""Reads a CSV of jobs, as people and spreadsheets save it."""

import math
import re

from gangsched.manifests.files.sources import Source
from gangsched.model.quantities import freeze, parse_quantity, to_units
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.simulator.csv_header import find_header
from gangsched.simulator.csv_table import Cells, Row, csv_lines, rows, within_limit
from gangsched.simulator.queues import queue_of
from gangsched.simulator.trace import GPU, Part, Trace, TraceJob
from gangsched.simulator.workload import Skipped

_RESOURCES = ("cpu", "memory", "gpu", "total gpus")
_NUMERIC = ("submit", "size", "runtime", "limit", "checkpoint", "priority", *_RESOURCES)
_ANY_FLAVOR = ("", "-", "*", "any", "n/a", "none")


def read_csv(source: Source, date_format: str | None = None, queue_by: str | None = None) -> Trace:
    header, trace = find_header(source, queue_by), Trace(source.name, derives_queues=bool(queue_by))
    if header.unread:
        trace.notes.append(f"Columns not read: {', '.join(header.unread)}.")
    table = within_limit(source, rows(source, header, csv_lines(source, header), trace.notes))
    cells = Cells(source, header, table, _NUMERIC, ("submit",), date_format)
    reader, trace.origin = _Reader(cells, queue_by), 0 if cells.has_dates else None
    for row in table:
        trace.add(reader.record(row))
    whole = sum(not (part.each or part.total) for record in trace.records for part in record.parts)
    if whole and header.columns.keys() & _RESOURCES:
        trace.notes.append(f"Jobs that name no cpu, memory or gpu, and so take whole nodes: {whole:,}.")
    if not header.columns.keys() & {"size", "total gpus"}:
        trace.notes.append("With no column size, each row's amounts are taken for the whole job's.")
    return trace


class _Reader:
    def __init__(self, cells: Cells, queue_by: str | None) -> None:
        self._cells, self._numbers, self._queue_by = cells, cells.numbers, queue_by

    def record(self, row: Row) -> TraceJob | Skipped:
        cells, name, queue = self._cells, row.cells.get("name", f"line {row.line}"), self._queue(row)
        submit, part, runtime = cells.instant(row, "submit"), self._part(row), cells.duration(row, "runtime")
        limit, checkpoint = cells.optional_duration(row, "limit"), cells.optional_duration(row, "checkpoint")
        priority = cells.read(row, "priority", self._priority) or 0
        if row.cells.get("state", "").lower().startswith("cancel") and not (runtime and part):
            return Skipped("cancelled", name, queue)
        if not part:
            return Skipped("no size", name, queue)
        if runtime is None:
            return Skipped("no run time", name, queue)
        if submit is None:
            return Skipped("no submit time", name, queue)
        return TraceJob(name, submit, runtime, (part,), limit, queue, priority, checkpoint, row.cells.get("user"))

    def _queue(self, row: Row) -> str:
        if self._queue_by:
            return queue_of(row.cells.get("owner", ""), self._queue_by)
        # No name in Kubernetes has a capital, or a dot at its end.
        return row.cells.get("queue", "").lower().rstrip(".") or DEFAULT_QUEUE

    def _part(self, row: Row) -> Part | None:
        cells = self._cells
        size, gpus, in_all = (cells.count(row, field) or 0 for field in ("size", "gpu", "total gpus"))
        amounts = {
            "cpu": cells.read(row, "cpu", self._cpu) or 0,
            "memory": cells.read(row, "memory", self._memory) or 0,
        }
        named = (each.strip() for each in re.split("[|,;]", row.cells.get("flavor", "")))
        flavors = tuple(each for each in named if each.lower() not in _ANY_FLAVOR)
        if gpus and in_all:
            if in_all != gpus * (size or in_all // gpus):
                cause = f"is not {f'{size} members' if size else 'a number of members'} times {gpus} GPUs"
                raise cells.error(row, "total gpus", f"{cause}; rename one of the columns")
            size, in_all = in_all // gpus, 0
        if size:
            return Part(size, freeze({**amounts, GPU: gpus}), freeze({GPU: in_all}), flavors)
        if "size" in cells.columns and not in_all:
            return None
        total = freeze({**amounts, GPU: gpus or in_all})
        return Part(None, (), total, flavors) if total else None

    def _priority(self, cell: str) -> int:
        if abs(priority := self._numbers.whole(cell)) > 10**9:
            raise ValueError("is beyond a billion, the most that Kubernetes gives to users")
        return priority

    def _cpu(self, cell: str) -> int:
        cores = self._numbers.number(cell.removesuffix("m").strip()) / (1000 if cell.endswith("m") else 1)
        if cores < 0:
            raise ValueError("is negative")
        return to_units("cpu", cores)

    def _memory(self, cell: str) -> int:
        unit = self._cells.columns["memory"].unit
        if sized := re.fullmatch(r"(.*\d) ?([KMGT]i?|k)B?", cell):
            amount = self._numbers.number(sized[1]) * parse_quantity("1k" if sized[2] == "K" else f"1{sized[2]}")
        elif not self._numbers.is_number(cell) or (unit is None and self._numbers.number(cell)):
            raise ValueError("needs a unit, as in 16Gi, or a column named 'memory (GiB)'")
        else:
            amount = self._numbers.number(cell) * int(unit or 1)
        if amount < 0:
            raise ValueError("is negative")
        return math.ceil(amount)
