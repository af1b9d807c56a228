"""Finds the header of a CSV of jobs, and says what each column holds."""

import csv
import re
import unicodedata
from itertools import islice
from typing import NamedTuple

from gangsched.manifests.files.sources import Source

REQUIRED = ("submit", "size", "runtime")
_NAMES = {
    "name": "name job jobname jobid id",
    "submit": "submit submittime submitted submittedat submission submissiontime arrival arrivaltime",
    "size": "size gangsize members minmember pods nodes nnodes",
    "runtime": "runtime duration elapsed",
    "limit": "limit timelimit expectedruntime declaredruntime requestedtime",
    "queue": "queue",
    "priority": "priority",
    "state": "state status",
    "cpu": "cpu cpus",
    "memory": "memory mem",
    "gpu": "gpu gpus nvidiacomgpu",
}
_FIELDS = {name: field for field, names in _NAMES.items() for name in names.split()}
_TIME_UNITS = {
    name: seconds
    for names, seconds in (
        ("ms", 0.001),
        ("s sec secs seconds", 1),
        ("m min mins minutes", 60),
        ("h hr hrs hours", 3600),
        ("d days", 86400),
    )
    for name in names.split()
}
_MEMORY_UNITS = {"bytes": 1, "mb": 10**6, "gb": 10**9, "mi": 2**20, "mib": 2**20, "gi": 2**30, "gib": 2**30}
_UNITS: dict[str, dict[str, float]] = {
    **dict.fromkeys(("submit", "runtime", "limit"), _TIME_UNITS),
    "memory": {**_MEMORY_UNITS},
}
_MOST_TITLE_LINES = 50


class Column(NamedTuple):
    position: int
    title: str
    unit: float | None
    """The unit that the title names, if any, in seconds or bytes."""


class Header(NamedTuple):
    line: int
    delimiter: str
    width: int
    """The number of columns, up to the last that has a title."""
    columns: dict[str, Column]
    unread: list[str]


def find_header(source: Source) -> Header:
    """Find the first line that has the required columns under any of the usual separators."""
    best: tuple[int, int | None, set[str]] = (0, None, set())
    for number, line in enumerate(islice(source.text.split("\n", _MOST_TITLE_LINES), _MOST_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            titles = next(csv.reader([line[:10_000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
            fields = {known[0] for title in titles if (known := _meaning(title))}
            if fields.issuperset(REQUIRED):
                return _header(source, number, delimiter, [title.strip() for title in titles])
            if len(fields) > best[0]:
                best = len(fields), number, fields
    if not source.text.strip():
        raise source.error(None, "it is empty")
    if best[1] is None:
        raise source.error(None, f"none of its first {_MOST_TITLE_LINES} lines is a header with {', '.join(REQUIRED)}")
    missing = " or ".join(field for field in REQUIRED if field not in best[2])
    raise source.error(best[1], f"the header has no column {missing}")


def _header(source: Source, line: int, delimiter: str, titles: list[str]) -> Header:
    columns: dict[str, Column] = {}
    unread = []
    for position, title in enumerate(titles):
        if (known := _meaning(title)) is None:
            unread += [title] if title else []
            continue
        field, unit = known
        other = columns.setdefault(field, Column(position, title, unit))
        if other.position == position:
            continue
        if field != "name":
            raise source.error(line, f"the columns {other.title!r} and {title!r} both give the {field}; rename one")
        unread.append(title)
    return Header(line, delimiter, max(at for at, title in enumerate(titles, 1) if title), columns, unread)


def _meaning(title: str) -> tuple[str, float | None] | None:
    """The field and the unit that a title names. For "Run time (min)" they are the run time and 60 s."""
    plain = re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKC", title).lower())
    if plain in _FIELDS:
        return _FIELDS[plain], None
    for name, field in _FIELDS.items():
        if plain.startswith(name) and (unit := _UNITS.get(field, {}).get(plain.removeprefix(name))):
            return field, unit
    return None
