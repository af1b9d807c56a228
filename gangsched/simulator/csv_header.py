"""Finds the header of a CSV of jobs, and says what each column holds."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from gangsched.manifests.files.sources import Source

_SIZES = {"size", "gpu", "total gpus"}
_NAMES = {
    "name": "name job jobname jobid id",
    "submit": "submit submittime submitted submittedat submission submissiontime arrival arrivaltime",
    "size": "size gangsize members minmember pods nodes nnodes",
    "runtime": "runtime duration elapsed",
    "limit": "limit timelimit expectedruntime declaredruntime requestedtime",
    "checkpoint": "checkpoint checkpointinterval checkpointevery",
    "queue": "queue",
    "user": "user username userid",
    "priority": "priority",
    "state": "state status",
    "cpu": "cpu cpus",
    "memory": "memory mem",
    "gpu": "gpu gpus nvidiacomgpu gpupernode gpuspernode gpuperpod gpusperpod gpuspermember",
    "total gpus": "totalgpu totalgpus gputotal gpustotal numgpu numgpus gpunum ngpu ngpus gpucount",
    "flavor": "flavor flavour gpuflavor gpumodel gputype gpuproduct gpuspec",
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
    **dict.fromkeys(("submit", "runtime", "limit", "checkpoint"), _TIME_UNITS),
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
    titles: list[str]
    """Up to the last column that has one."""
    columns: dict[str, Column]
    unread: list[str]


def first_lines(source: Source) -> Iterator[tuple[int, str]]:
    """The lines that may be the header, with their numbers."""
    lines = islice(source.text.split("\n", _MOST_TITLE_LINES), _MOST_TITLE_LINES)
    return enumerate((line[:10_000].replace("\0", "") for line in lines), 1)


def splits(line: str) -> Iterator[tuple[str, list[str]]]:
    """Each of the usual separators, with the titles that the line has under it."""
    for delimiter in ",;\t|":
        titles = [title.strip() for title in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
        while titles and not titles[-1]:
            titles.pop()
        yield delimiter, titles


def find_header(source: Source, queue_by: str | None = None) -> Header:
    """Find the first line that has the required columns."""
    best: tuple[int, int | None, list[str]] = (0, None, [])
    for number, line in first_lines(source):
        for delimiter, titles in splits(line):
            fields = {known[0] for title in titles if (known := meaning(title))}
            missing = [field for field in ("submit", "runtime") if field not in fields]
            missing += [] if fields & _SIZES else ["size (or total gpus)"]
            if not missing:
                return with_owner(source, _header(source, number, delimiter, titles), queue_by)
            if len(fields) > best[0]:
                best = len(fields), number, missing
    if not source.text.strip():
        raise source.error(None, "it is empty")
    if best[1] is None:
        raise source.error(None, f"none of its first {_MOST_TITLE_LINES} lines is a header with submit, size, runtime")
    raise source.error(best[1], f"the header has no column {' or '.join(best[2])}")


def with_owner(source: Source, header: Header, queue_by: str | None) -> Header:
    """Add the field `owner`, which is the column that --queue-by names."""
    if not queue_by:
        return header
    wanted = plain(queue_by)
    titled = (Column(at, title, None) for at, title in enumerate(header.titles) if title and plain(title) == wanted)
    if not (column := next(titled, None) or header.columns.get(wanted)):
        titles = ", ".join(filter(None, header.titles))[:300]
        raise source.error(header.line, f"--queue-by names {queue_by!r}, but the columns are {titles}")
    unread = [title for title in header.unread if title != column.title]
    return header._replace(columns={**header.columns, "owner": column}, unread=unread)


def _header(source: Source, line: int, delimiter: str, titles: list[str]) -> Header:
    columns: dict[str, Column] = {}
    unread = []
    for position, title in enumerate(titles):
        if (known := meaning(title)) is None:
            unread += [title] if title else []
            continue
        field, unit = known
        other = columns.setdefault(field, Column(position, title, unit))
        if other.position == position:
            continue
        if field not in ("name", "user"):
            raise source.error(line, f"the columns {other.title!r} and {title!r} both give the {field}; rename one")
        unread.append(title)
    return Header(line, delimiter, titles, columns, unread)


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", title).lower())


def meaning(title: str) -> tuple[str, float | None] | None:
    """The field and the unit that a title names. For "Run time (min)" they are the run time and 60 s."""
    word = plain(title)
    if word in _FIELDS:
        return _FIELDS[word], None
    for name, field in _FIELDS.items():
        if word.startswith(name) and (unit := _UNITS.get(field, {}).get(word.removeprefix(name))):
            return field, unit
    return None
