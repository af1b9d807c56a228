"""Reads a CSV of jobs, as people and spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gangsched.manifests.files.sources import Source
from gangsched.model.quantities import Amounts, freeze, parse_quantity, to_units
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.model.times import LONGEST
from gangsched.simulator.csv_cells import Dates, Numbers
from gangsched.simulator.csv_header import Header, find_header
from gangsched.simulator.workload import MOST_JOBS, Trace, TraceJob

_RESOURCES = {"cpu": "cpu", "memory": "memory", "gpu": "nvidia.com/gpu"}
_NUMERIC = ("submit", "size", "runtime", "limit", "priority", *_RESOURCES)
_NO_LIMIT = ("", "-", "-1", "n/a", "none", "unknown", "unlimited", "infinite", "partition_limit")
_TOTALS = re.compile(r"(?i)(grand )?totals?:?|sum:?")
_SERIAL_DATES = range(36_526, 73_051)
"""The years 2000 to 2099, as a spreadsheet counts days."""

T = TypeVar("T")


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """The cells that are not empty, by field."""


def read_csv(source: Source, date_format: str | None = None) -> Trace:
    header, trace = find_header(source), Trace(source.name)
    if header.unread:
        trace.notes.append(f"Columns not read: {', '.join(header.unread)}.")
    rows = _rows(source, header, trace)
    reader = _Reader(source, header, rows, date_format)
    for row in rows:
        found = reader.record(row)
        if isinstance(found, TraceJob):
            trace.records.append(found)
        else:
            trace.skipped[found] += 1
    if header.columns.keys() & _RESOURCES and (whole := sum(not each.requests for each in trace.records)):
        trace.notes.append(f"Jobs that name no cpu, memory or gpu, and so take whole nodes: {whole:,}.")
    return trace


def _rows(source: Source, header: Header, trace: Trace) -> list[_Row]:
    body = io.StringIO("".join(source.text.split("\n", header.line)[header.line :]))
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    found: list[tuple[int, list[str]]] = []
    line = header.line + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                found.append((line, cells))
            if len(found) > MOST_JOBS:
                raise source.error(line, f"it has more than the limit of {MOST_JOBS:,} jobs")
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise source.error(line, f"{error}; check the quotes") from None
    if len(found) > 1 and _TOTALS.fullmatch(next(filter(None, map(str.strip, found[-1][1])))):
        trace.notes.append(f"Line {found.pop()[0]} is taken for a row of totals, not a job.")

    rows = []
    for line, cells in found:
        if len(cells) < header.width or "".join(cells[header.width :]).strip():
            cure = f"; put quotes around a value that holds {header.delimiter!r}" if len(cells) > header.width else ""
            raise source.error(line, f"the header has {header.width} columns, but this row has {len(cells)}{cure}")
        plain = {field: _plain(cells[column.position]) for field, column in header.columns.items()}
        rows.append(_Row(line, {field: cell for field, cell in plain.items() if cell}))
    return rows


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip()


class _Reader:
    def __init__(self, source: Source, header: Header, rows: list[_Row], date_format: str | None) -> None:
        self._source, self._columns = source, header.columns
        self._numbers = Numbers((row.cells.get(field, "") for row in rows for field in _NUMERIC), header.delimiter)
        submits = [row.cells["submit"] for row in rows if "submit" in row.cells]
        dated = submits and (date_format or (Dates.is_date(submits[0]) and not self._numbers.is_number(submits[0])))
        self._dates = Dates(submits, date_format) if dated else None
        if submits and not dated and self._columns["submit"].unit is None and _are_serial_dates(submits):
            cause = "the submit times may be seconds or a spreadsheet's day numbers"
            raise source.error(header.line, f"{cause}; name the column 'submit (s)' or 'submit (days)'")

    def record(self, row: _Row) -> TraceJob | str:
        """Returns the job, or the reason why it cannot run."""
        cancelled = row.cells.get("state", "").lower().startswith("cancel")
        submit = self._read(row, "submit", self._submit)
        size = self._read(row, "size", self._count)
        runtime = self._read(row, "runtime", lambda cell: self._seconds(cell, "runtime"))
        limit = self._read(row, "limit", lambda cell: 0 if cell.lower() in _NO_LIMIT else self._seconds(cell, "limit"))
        priority = self._read(row, "priority", self._priority) or 0
        requests = self._requests(row)
        if cancelled and not (runtime and size):
            return "cancelled"
        if not size:
            return "no size"
        if runtime is None:
            return "no run time"
        if submit is None:
            return "no submit time"
        # No name in Kubernetes has a capital, or a dot at its end.
        queue = row.cells.get("queue", "").lower().rstrip(".") or DEFAULT_QUEUE
        name = row.cells.get("name", f"line {row.line}")
        return TraceJob(name, submit, runtime, size, requests, limit or None, queue, priority)

    def _read(self, row: _Row, field: str, read: Callable[[str], T]) -> T | None:
        if (cell := row.cells.get(field)) is None:
            return None
        try:
            return read(cell)
        except ValueError as error:
            raise self._source.error(row.line, f"{self._columns[field].title} {cell[:64]!r} {error}") from None

    def _seconds(self, cell: str, field: str, most: float = LONGEST) -> float:
        return round(self._numbers.seconds(cell, self._columns[field].unit or 1, most), 3)

    def _submit(self, cell: str) -> float:
        return self._dates.instant(cell) if self._dates else self._seconds(cell, "submit", 20 * LONGEST)

    def _count(self, cell: str) -> int:
        if (count := self._numbers.whole(cell)) < 0:
            raise ValueError("is negative")
        return count

    def _priority(self, cell: str) -> int:
        if abs(priority := self._numbers.whole(cell)) > 10**9:
            raise ValueError("is beyond a billion, the most that Kubernetes gives to users")
        return priority

    def _requests(self, row: _Row) -> Amounts:
        readers = {"cpu": self._cpu, "memory": self._memory, "gpu": self._count}
        return freeze({name: self._read(row, field, readers[field]) or 0 for field, name in _RESOURCES.items()})

    def _cpu(self, cell: str) -> int:
        cores = self._numbers.number(cell.removesuffix("m").strip()) / (1000 if cell.endswith("m") else 1)
        if cores < 0:
            raise ValueError("is negative")
        return to_units("cpu", cores)

    def _memory(self, cell: str) -> int:
        unit = self._columns["memory"].unit
        if sized := re.fullmatch(r"(.*\d) ?([KMGT]i?|k)B?", cell):
            amount = self._numbers.number(sized[1]) * parse_quantity("1k" if sized[2] == "K" else f"1{sized[2]}")
        elif not self._numbers.is_number(cell) or (unit is None and self._numbers.number(cell)):
            raise ValueError("needs a unit, as in 16Gi, or a column named 'memory (GiB)'")
        else:
            amount = self._numbers.number(cell) * int(unit or 1)
        if amount < 0:
            raise ValueError("is negative")
        return math.ceil(amount)


def _are_serial_dates(cells: list[str]) -> bool:
    days = (re.fullmatch(r"(\d{5})(?:[.,]\d+)?", cell) for cell in cells)
    return all(day and int(day[1]) in _SERIAL_DATES for day in days)
