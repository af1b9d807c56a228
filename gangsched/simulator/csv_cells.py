"""Reads the numbers, durations and dates in a spreadsheet's cells, and refuses those that have two meanings."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from fractions import Fraction

from gangsched.model.times import LONGEST, parse_duration

_SPACED = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_TWO_MEANINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d{{1,30}}|[1-9]\d{{0,2}}(?:[{other}]\d{{3}}){{1,9}})(?:[{mark}]\d{{0,30}})?|[{mark}]\d{{1,30}})"
        r"(?:[eE][+-]?\d{1,2})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(r"(?:(\d{1,5})(?:-| days?,? ))?(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(?!\d{0,2}[.,])|\d{4}[-/]\d{1,2}[-/]\d|.*[A-Za-z]{3}.*\d{2}")
_DAYS = ("%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y")
_EITHER_WAY = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_TIMES = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "T%H:%M:%S", "")
_ISO = "ISO 8601"


class Numbers:
    """Reads the numbers of one file. A cell such as 1.5 or 1,5 shows its decimal mark, and so what 1,500 means."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        readings = (self._readings(cell) for cell in cells if "." in cell or "," in cell)
        self._marks = {mark for each in readings if len(each) == 1 for mark in each}
        self._point_is_usual = delimiter != ";" and "," not in self._marks

    def is_number(self, cell: str) -> bool:
        return bool(self._readings(cell))

    def number(self, cell: str) -> Fraction:
        if cell.isascii() and cell.isdigit() and len(cell) < 30:
            return Fraction(int(cell))
        readings = self._readings(cell)
        if not readings:
            raise ValueError("is not a number")
        if not _TWO_MEANINGS.fullmatch(cell):
            return next(iter(readings.values()))
        if len(self._marks) == 1:
            return readings[next(iter(self._marks))]
        if "." in cell and self._point_is_usual:
            return readings["."]
        raise ValueError(f"may have decimals or thousands; write {cell}0 or {re.sub('[.,]', '', cell)}")

    def whole(self, cell: str) -> int:
        number = self.number(cell)
        if number.denominator != 1:
            raise ValueError("is not a whole number")
        return int(number)

    def seconds(self, cell: str, unit: float = 1, most: float = LONGEST) -> float:
        """Read a plain number, which is in the column's unit, or a duration such as 90m or 1:30:00."""
        if cell.isdigit() or self.is_number(cell):
            seconds = float(self.number(cell)) * unit
        elif clock := _CLOCK.fullmatch(cell):
            parts = (float((part or "0").replace(",", ".")) for part in clock.groups())
            seconds = sum(part * size for part, size in zip(parts, (86400, 3600, 60, 1), strict=True))
        elif re.fullmatch(r"\d+:\d\d", cell):
            raise ValueError(f"may be hours or minutes; write {cell}:00 or 0:{cell}")
        else:
            try:
                seconds = parse_duration(re.sub(r"(?i)(?<=[dhms])(ays?|ours?|rs?|in(ute)?s?|ec(ond)?s?)\b", "", cell))
            except ValueError:
                raise ValueError("is not a time such as 5400, 90m or 1:30:00") from None
        if not 0 <= seconds <= most:
            raise ValueError("is negative" if seconds < 0 else f"is more than {most / LONGEST * 10:.0f} years")
        return seconds

    @staticmethod
    def _readings(cell: str) -> dict[str, Fraction]:
        """The cell's value under each decimal mark with which it is a valid number."""
        text = _SPACED.sub("", cell)
        return {
            mark: Fraction(text.replace(other, "").replace(mark, "."))
            for mark, other in (".,", ",.")
            if _WRITTEN_WITH[mark].fullmatch(text)
        }


class Dates:
    """Reads one column of dates, in the format that fits its cells. A date with no zone is in UTC."""

    def __init__(self, cells: Sequence[str], written_as: str | None) -> None:
        formats = [written_as] if written_as else [_ISO, *_DAYS, *_EITHER_WAY]
        self._times = ("",) if written_as else _TIMES
        for cell in dict.fromkeys(cells):
            # A cell that fits no format is reported when it is read, with its line.
            formats = [each for each in formats if self._read(cell, each) is not None] or formats
            if len(formats) == 1:
                break
        self._formats = formats

    @staticmethod
    def is_date(cell: str) -> bool:
        return (
            bool(_DATE.match(cell)) and not _CLOCK.fullmatch(cell) and not re.match(r"[\d.]+ ?(day|hou|min|sec)", cell)
        )

    def instant(self, cell: str) -> float:
        readings = {instant for each in self._formats if (instant := self._read(cell, each)) is not None}
        if not readings:
            raise ValueError("is not a date like the others; write 2025-01-31 14:00:00, or give --date-format")
        if len(readings) > 1:
            raise ValueError("may have the day or the month first; give --date-format, such as '%d/%m/%Y %H:%M'")
        return readings.pop()

    def _read(self, cell: str, day: str) -> float | None:
        for time in ("",) if day == _ISO else self._times:
            try:
                read = (
                    datetime.fromisoformat(cell.removesuffix(" UTC"))
                    if day == _ISO
                    else datetime.strptime(cell, day + time)
                )
            except (ValueError, re.error):
                continue
            return read.replace(tzinfo=read.tzinfo or UTC).timestamp()
        return None
