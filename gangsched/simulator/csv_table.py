"""Splits the text below a header into rows, and reads their cells with errors that name the line."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from gangsched.manifests.files.sources import Source
from gangsched.model.errors import UserError
from gangsched.model.times import LONGEST
from gangsched.simulator.csv_cells import Dates, Numbers
from gangsched.simulator.csv_header import Header
from gangsched.simulator.trace import MOST_JOBS

Line = tuple[int, list[str]]
"""A line's number, and its cells."""
T = TypeVar("T")

_NO_DURATION = ("-", "-1", "n/a", "none", "never", "unknown", "invalid", "unlimited", "infinite", "partition_limit")
_TOTALS = re.compile(r"(?i)(grand )?totals?:?|sum:?")
_SERIAL_DATES = range(36_526, 73_051)
"""The years 2000 to 2099, as a spreadsheet counts days."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """The cells that are not empty, by field."""


def body(source: Source, header: Header) -> io.StringIO:
    return io.StringIO("".join(source.text.split("\n", header.line)[header.line :]))


def csv_lines(source: Source, header: Header) -> Iterator[Line]:
    reader = csv.reader(body(source, header), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise source.error(line, f"{error}; check the quotes") from None


def rows(source: Source, header: Header, lines: Iterable[Line], notes: list[str]) -> Iterator[Row]:
    """Leaves out blank lines, a last row of totals, and the header where files were joined."""
    width = len(header.titles)

    def row(line: int, cells: list[str]) -> Row:
        if len(cells) < width or "".join(cells[width:]).strip():
            cure = f"; put quotes around a value that holds {header.delimiter!r}" if len(cells) > width else ""
            raise source.error(line, f"the header has {width} columns, but this row has {len(cells)}{cure}")
        plain = ((field, _plain(cells[column.position])) for field, column in header.columns.items())
        return Row(line, {field: cell for field, cell in plain if cell})

    last: Line | None = None
    is_alone = True
    for line, cells in lines:
        if not "".join(cells).strip() or _is_header(cells, header):
            continue
        if last:
            is_alone = False
            yield row(*last)
        last = line, cells
    if last and not is_alone and is_totals(last[1]):
        notes.append(f"Line {last[0]} is taken for a row of totals, not a job.")
    elif last:
        yield row(*last)


def is_totals(cells: list[str]) -> bool:
    return bool(_TOTALS.fullmatch(next(filter(None, map(str.strip, cells)))))


def within_limit(source: Source, jobs: Iterable[Row]) -> list[Row]:
    found: list[Row] = []
    for row in jobs:
        if len(found) == MOST_JOBS:
            raise source.error(row.line, f"it has more than the limit of {MOST_JOBS:,} jobs")
        found.append(row)
    return found


def _is_header(cells: list[str], header: Header) -> bool:
    return len(cells) >= len(header.titles) and all(a.strip() == b for a, b in zip(cells, header.titles, strict=False))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip()


class Cells:
    """Reads the cells of one table, whose other cells settle how numbers and dates are written."""

    def __init__(
        self,
        source: Source,
        header: Header,
        table: Sequence[Row],
        numeric: Sequence[str],
        times: Sequence[str],
        date_format: str | None,
    ) -> None:
        self._source, self.columns = source, header.columns
        self.numbers = Numbers((row.cells.get(field, "") for row in table for field in numeric), header.delimiter)
        instants = [row.cells[field] for row in table for field in times if field in row.cells]
        first = instants[0] if instants else ""
        dated = first and (date_format or (Dates.is_date(first) and not self.numbers.is_number(first)))
        self._dates = Dates(instants, date_format) if dated else None
        has_unit = any(self.columns[field].unit for field in times if field in self.columns)
        if first and not dated and not has_unit and _are_serial_dates(instants):
            cause = "the submit times may be seconds or a spreadsheet's day numbers"
            raise source.error(header.line, f"{cause}; name the column 'submit (s)' or 'submit (days)'")

    def read(self, row: Row, field: str, read: Callable[[str], T]) -> T | None:
        if (cell := row.cells.get(field)) is None:
            return None
        try:
            return read(cell)
        except ValueError as error:
            raise self.error(row, field, str(error)) from None

    def error(self, row: Row, field: str, cause: str) -> UserError:
        return self._source.error(row.line, f"{self.columns[field].title} {row.cells[field][:64]!r} {cause}")

    def count(self, row: Row, field: str) -> int | None:
        return self.read(row, field, self.whole)

    def whole(self, cell: str) -> int:
        if (count := self.numbers.whole(cell)) < 0:
            raise ValueError("is negative")
        return count

    def duration(self, row: Row, field: str, most: float = LONGEST) -> float | None:
        return self.read(row, field, lambda cell: round(self.numbers.seconds(cell, self._unit(field), most), 3))

    def optional_duration(self, row: Row, field: str) -> float | None:
        """Zero and words such as UNLIMITED say that there is none."""
        return None if row.cells.get(field, "").lower() in _NO_DURATION else self.duration(row, field) or None

    def instant(self, row: Row, field: str) -> float | None:
        return self.read(row, field, self._dates.instant) if self._dates else self.duration(row, field, 20 * LONGEST)

    @property
    def has_dates(self) -> bool:
        return self._dates is not None

    def _unit(self, field: str) -> float:
        return self.columns[field].unit or 1


def _are_serial_dates(cells: list[str]) -> bool:
    days = (re.fullmatch(r"(\d{5})(?:[.,]\d+)?", cell) for cell in cells)
    return all(day and int(day[1]) in _SERIAL_DATES for day in days)
