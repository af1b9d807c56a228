"""Reads the jobs in the output of Slurm's `sacct`. Each node of a job is a member."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gangsched.manifests.files.sources import Source
from gangsched.model.quantities import freeze
from gangsched.model.times import LONGEST
from gangsched.simulator import sacct_tres
from gangsched.simulator.csv_header import Header, plain, with_owner
from gangsched.simulator.csv_table import Cells, Row, rows, within_limit
from gangsched.simulator.queues import queue_of
from gangsched.simulator.sacct_table import (
    COMMAND,
    CPUS,
    DURATIONS,
    IDS,
    NODES,
    OF_JOBS_ONLY,
    TIMES,
    TRES,
    find_sacct_header,
    lacking,
    sacct_lines,
)
from gangsched.simulator.trace import GPU, Part, Trace, TraceJob
from gangsched.simulator.workload import Skipped

_STEP = re.compile(r"\d+(?:[_+]\d+)?[.,].*")
_COMPONENT = re.compile(r"(\d+)\+\d+")
_TASKS = re.compile(r"\d+_\[([^%\]]*).*")
_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})(?::([1-9]\d{0,8}))?")
_NO_TIME = ("unknown", "none")
_STEP_NAMES = ("batch", "extern", "interactive")
_NEAREST_COLUMN = {"user": "uid", "group": "account", "queue": "partition"}


def read_sacct(source: Source, date_format: str | None = None, queue_by: str | None = None) -> Trace:
    header = find_sacct_header(source)
    if header is None:
        cause = "it has no header such as sacct prints without --noheader" if source.text.strip() else "it is empty"
        raise source.error(None, f"{cause}; run {COMMAND}")
    if missing := lacking(header):
        raise source.error(header.line, f"the header has no column {' or '.join(missing)}; run {COMMAND}")
    trace = Trace(source.name, incidental=frozenset(("cpu", "memory")))
    trace.derives_queues = bool(queue_by) or "queue" not in header.columns
    owner = _owner_column(header, queue_by)
    header = with_owner(source, header, owner)
    tally = Counter[str]()
    every_row = rows(source, header, sacct_lines(source, header), trace.notes)
    table = _without_repeats(within_limit(source, _jobs(source, header, every_row, tally)), tally)
    for row in table:
        _tidy(row, header)
    cells = Cells(source, header, table, (*DURATIONS, *NODES, *CPUS, "checkpoint"), TIMES, date_format)
    reader = _Reader(cells, table, trace, queue_by or owner or "", tally)
    trace.origin = 0 if cells.has_dates else None
    for components in _gangs(table):
        found = [reader.record(row) for row in components]
        if ran := [each for each in found if isinstance(each, TraceJob)]:
            trace.add(ran[0] if len(ran) == 1 else _joined(ran))
        else:
            first = components[0]
            trace.add(Skipped(str(found[0]), _name(first), reader.queue(first), _tasks(first.cells.get("jobid", ""))))
    trace.notes += [f"{what}: {count:,}." for what, count in tally.items() if count]
    trace.notes += _column_notes(header)
    return trace


def _owner_column(header: Header, queue_by: str | None) -> str | None:
    if not queue_by:
        return next((field for field in ("queue", "account") if field in header.columns), None)
    nearest = _NEAREST_COLUMN.get(plain(queue_by))
    return nearest if plain(queue_by) not in header.columns and nearest in header.columns else queue_by


def _column_notes(header: Header) -> Iterator[str]:
    if "priority" in header.columns:
        yield "Priority is not read: in Slurm it orders jobs, and here it would evict them."
    if not header.columns.keys() & TRES:
        yield "With no column AllocTRES, no job asks for GPUs of its own."
    if header.unread:
        yield f"Columns not read: {', '.join(header.unread)}."


def _whole_id(row: Row) -> str | None:
    return next((cell for field in IDS if (cell := row.cells.get(field)) and not cell.endswith("+")), None)


def _jobs(source: Source, header: Header, table: Iterable[Row], tally: Counter[str]) -> Iterator[Row]:
    """Leaves out the steps, which run inside their job's room."""
    telling = header.columns.keys() & OF_JOBS_ONLY
    last_id = None
    for row in table:
        is_step = any(_STEP.fullmatch(row.cells.get(field, "")) for field in IDS)
        # The end of an ID may have been cut off, or a spreadsheet may have made 17 of 17.0.
        if not is_step and _whole_id(row) in (None, last_id):
            is_step = bool(telling) and not row.cells.keys() & telling
            if not telling and not _whole_id(row) and row.cells.get("jobname") in _STEP_NAMES:
                raise source.error(row.line, "steps cannot be told from jobs without whole IDs; run sacct with -X")
        if is_step:
            tally["Steps, which are no jobs"] += 1
        else:
            last_id = _whole_id(row)
            tally["Rows that may be steps, since their ID is missing or cut"] += not (last_id or telling)
            yield row


def _without_repeats(table: list[Row], tally: Counter[str]) -> list[Row]:
    """A job that spans two of sacct's time windows is in both. A requeued one has a new submit time for each run."""
    latest: dict[object, Row] = {}
    for row in table:
        submit = row.cells.get("submit") or row.cells.get("eligible")
        latest[(row.cells.get("cluster"), whole, submit) if (whole := _whole_id(row)) else row.line] = row
    jobs = {(row.cells.get("cluster"), _whole_id(row) or row.line) for row in latest.values()}
    tally["Rows that repeat another, and count once"] += len(table) - len(latest)
    tally["Further runs under one ID, as after a requeue, each of which is a job here"] += len(latest) - len(jobs)
    return list(latest.values())


def _tidy(row: Row, header: Header) -> None:
    for field in TIMES:
        if row.cells.get(field, "").lower() in _NO_TIME:
            del row.cells[field]
    for field in ("elapsed", "timelimit"):
        # sacct's manual allows MM:SS. In a spreadsheet's file it may as well be HH:MM.
        if header.delimiter not in ",;\t" and re.fullmatch(r"\d\d:\d\d", row.cells.get(field, "")):
            row.cells[field] = f"0:{row.cells[field]}"


def _gangs(table: list[Row]) -> Iterable[list[Row]]:
    """Each row by itself, but those of one run of a heterogeneous job together."""
    gangs: defaultdict[object, list[Row]] = defaultdict(list)
    runs = Counter[tuple[str | None, str]]()
    for row in table:
        if component := _COMPONENT.fullmatch(row.cells.get("jobid", "")):
            cluster = row.cells.get("cluster")
            runs[cluster, component[0]] += 1
            gangs[cluster, component[1], runs[cluster, component[0]]].append(row)
        else:
            gangs[row.line].append(row)
    return gangs.values()


def _joined(components: list[TraceJob]) -> TraceJob:
    limits = [each.limit for each in components if each.limit]
    return replace(
        components[0],
        submit=max(each.submit for each in components),
        runtime=max(each.runtime for each in components),
        parts=tuple(part for each in components for part in each.parts),
        limit=max(limits) if len(limits) == len(components) else None,
    )


def _name(row: Row) -> str:
    parts = row.cells.get("jobid") or row.cells.get("jobidraw"), row.cells.get("jobname")
    return " ".join(filter(None, parts)) or f"line {row.line}"


def _tasks(job_id: str) -> int:
    """An array's tasks that have not started share one row, as in 17_[3,5-99:2%4]."""
    if not (tasks := _TASKS.fullmatch(job_id)):
        return 1
    ranges = map(_RANGE.fullmatch, tasks[1].split(","))
    return sum(max(1, len(range(int(each[1]), int(each[2]) + 1, int(each[3] or 1)))) if each else 1 for each in ranges)


class _Reader:
    def __init__(self, cells: Cells, table: list[Row], trace: Trace, owner: str, tally: Counter[str]) -> None:
        self._cells, self._trace, self._owner, self._tally = cells, trace, owner, tally
        self._last_seen = 0.0
        """The file's last time, until which a job that has no end is taken to have run."""
        if not cells.columns.keys() & {"elapsed", "elapsedraw"}:
            times = (cells.instant(row, field) or 0 for row in table for field in ("submit", "start", "end"))
            self._last_seen = max(times, default=0)

    def record(self, row: Row) -> TraceJob | str:
        """Returns the job, or the reason why it cannot run."""
        cells, state = self._cells, row.cells.get("state", "").upper()
        submit, eligible, start = (cells.instant(row, field) for field in ("submit", "eligible", "start"))
        runtime, counts = self._runtime(row, start), {field: self._count(row, field) for field in (*NODES, *CPUS)}
        if state in ("PENDING", "PD"):
            return "pending"
        if (state == "CA" or state.startswith("CANCEL")) and not runtime:
            return "cancelled"
        if not runtime and (("start" in cells.columns and start is None) or "_[" in row.cells.get("jobid", "")):
            return "never started"
        if not (part := self._part(row, counts)):
            return "no size"
        if runtime is None:
            return "no run time"
        if not (times := [each for each in (submit, eligible) if each is not None]):
            return "no submit time"
        self._tally["Jobs that were still running, and end where the log does"] += state in ("RUNNING", "SUSPENDED")
        self._tally["Jobs that arrive at Eligible, after Submit"] += max(times) > times[0]
        return TraceJob(
            _name(row),
            max(times),
            runtime,
            (part,),
            cells.optional_duration(row, "timelimitraw") or self._limit(row),
            self.queue(row),
            checkpoint=cells.optional_duration(row, "checkpoint"),
            user=row.cells.get("user") or row.cells.get("uid"),
        )

    def _runtime(self, row: Row, start: float | None) -> float | None:
        for field in ("elapsedraw", "elapsed"):
            if row.cells.get(field, "INVALID") != "INVALID":
                return self._cells.duration(row, field)
        end = self._cells.instant(row, "end") or self._last_seen
        # Times are local, so a job may seem to end before its start when the clocks go back.
        return end - start if start is not None and end and 0 <= end - start <= LONGEST else None

    def _limit(self, row: Row) -> float | None:
        """Text is cut at its column's width, which makes `Partition+` and, from ten days on, `14-00:00:+`."""
        cell = row.cells.get("timelimit", "")
        if not cell.endswith("+"):
            return self._cells.optional_duration(row, "timelimit")
        if "partition_limit".startswith(cell[:-1].lower()) or "unlimited".startswith(cell[:-1].lower()):
            return None
        if not (cut := re.fullmatch(r"(?:(\d{1,3})-)?(\d\d):(\d\d)(?::0?)?\+", cell)):
            raise self._cells.error(row, "timelimit", "is cut; run sacct with -P")
        return ((int(cut[1] or 0) * 24 + int(cut[2])) * 60 + int(cut[3])) * 60

    def queue(self, row: Row) -> str:
        owner = row.cells.get("owner", "")
        queue = queue_of(owner, self._owner)
        if owner.endswith("+") and queue not in self._trace.cut_queues:
            self._trace.cut_queues.add(queue)
            self._tally["Names of queues that sacct cut short, and may so have merged"] += 1
        return queue

    def _part(self, row: Row, counts: dict[str, int | None]) -> Part | None:
        cells = self._cells
        lists = {field: tres for field in TRES if (tres := cells.read(row, field, sacct_tres.read_tres))}
        # What it got counts, and what it asked for only where that is not told.
        amounts = {name: amount for tres in reversed(lists.values()) for name, amount in tres.amounts.items()}
        for name, fields in (("node", NODES), ("cpu", CPUS)):
            if not amounts.get(name) and (count := next(filter(None, map(counts.get, fields)), None)):
                amounts[name] = count
        if "memory" not in amounts and (memory := cells.read(row, "reqmem", lambda cell: _memory(cell, amounts))):
            amounts["memory"] = memory
        if lists and all(tres.unknown for tres in lists.values()):
            self._note_cut(row, lists, amounts)
        # A job that asked for any GPU is not tied to the model that it happened to get.
        told = [lists[field] for field in reversed(TRES) if field in lists and GPU not in lists[field].unknown]
        size = amounts.pop("node", None) or None
        total = freeze({**amounts, "cpu": amounts.get("cpu", 0) * 1000})
        return Part(size, (), total, told[0].flavors if told else ()) if size or total else None

    def _count(self, row: Row, field: str) -> int | None:
        return self._cells.read(row, field, lambda c: sacct_tres.count(c) if c.endswith("K") else self._cells.whole(c))

    def _note_cut(self, row: Row, lists: dict[str, sacct_tres.Tres], amounts: dict[str, int]) -> None:
        field = next(iter(lists))
        for name in ("node", GPU, "cpu", "memory"):
            if name not in amounts and all(name in tres.unknown for tres in lists.values()):
                what = {"node": "number of nodes", GPU: "GPUs"}.get(name, name)
                title = self._cells.columns[field].title
                error = self._cells.error(row, field, f"is cut before the {what}; run sacct with -P, or {title}%200")
                if name == "node":
                    raise error
                self._trace.unknown.setdefault(name, error)


def _memory(cell: str, amounts: dict[str, int]) -> int:
    """Before Slurm 21.08, ReqMem ended in `n` or `c`, and was for each node or each CPU."""
    each = {"n": amounts.get("node", 1), "c": amounts.get("cpu", 1)}.get(cell[-1])
    return sacct_tres.memory(cell.removesuffix("?")) if each is None else sacct_tres.memory(cell[:-1]) * each
