"""Finds the header and the cells in what Slurm's `sacct` prints, with a delimiter or in columns of fixed width."""

import re
from collections.abc import Iterator
from functools import cache

from gangsched.manifests.files.sources import Source
from gangsched.simulator.csv_header import Column, Header, first_lines, meaning, plain, splits
from gangsched.simulator.csv_table import Line, body, csv_lines, is_totals

COMMAND = "sacct -aXP -S DATE -o JobID,User,Account,Submit,Start,Elapsed,Timelimit,State,AllocTRES,ReqTRES"
TRES = ("alloctres", "reqtres")
NODES = ("nnodes", "allocnodes", "reqnodes")
CPUS = ("ncpus", "alloccpus", "reqcpus")
TIMES = ("submit", "eligible", "start", "end")
DURATIONS = ("elapsed", "elapsedraw", "timelimit", "timelimitraw")
IDS = ("jobid", "jobidraw")
OF_JOBS_ONLY = ("user", "uid", "group", "partition", "qos", "priority", "reqtres", "timelimit", "timelimitraw")
"""A step's row leaves these empty."""

_OTHERS = ("jobname", "account", "cluster", "state", "reqmem")
_FIELDS = {*TRES, *NODES, *CPUS, *TIMES, *DURATIONS, *IDS, *OF_JOBS_ONLY, *_OTHERS}
_ADDED = ("queue", "checkpoint")
"""The columns of a CSV of jobs that somebody may add to sacct's."""
_FREE_TEXT = re.compile(r"jobname|\w*comment|constraints|extra|submitline|workdir|std(in|out|err)|reason")
_LISTS = re.compile(r"jobid|partition|nodelist|flags|licenses|\w*tres\w*")
"""The columns whose values may hold commas."""
_LOOKS = {
    **dict.fromkeys(IDS, re.compile(r"\d+(?:_\d+|_\[[-\d,:%.]+\]?|\+\d+)?(?:\.[\w+]+)?")),
    **dict.fromkeys((*NODES, *CPUS, "priority", "uid"), re.compile(r"[\d.]*K?")),
    **dict.fromkeys((*TIMES, *DURATIONS), re.compile(r"(?i)(?:\d[-\d:./ T]*|unknown|none|unlimited|partition_limit)?")),
    **dict.fromkeys(TRES, re.compile(r"(?:[^=,]+=[^=,]+(?:,[^=,]+=[^=,]+)*)?")),
    "state": re.compile(r"[A-Z_]+(?: by \d+)?"),
}
_FIXED = " "
_RULE = re.compile(r"-+(?: -+)+ *")
_MOST_STRAY_DELIMITERS = 64
_MOST_COLUMNS = 200


def find_sacct_header(source: Source) -> Header | None:
    """The line with the most of sacct's titles. The command that made the file may stand above it."""
    lines = dict(first_lines(source))
    found = (
        _header(number, delimiter, titles)
        for number, line in lines.items()
        for delimiter, titles in _splits(line, lines.get(number + 1, ""))
    )
    best = max(found, key=lambda each: (len(each.columns), "".join(each.titles).isalpha()))
    return best if len(best.columns) > 1 else None


def lacking(header: Header) -> list[str]:
    fields = header.columns.keys()
    needs = (
        ("Submit", fields & {"submit", "eligible"}),
        ("Elapsed", fields & {"elapsed", "elapsedraw"} or fields >= {"start", "end"}),
        ("AllocTRES", fields & {*TRES, *NODES, *CPUS}),
    )
    return [title for title, is_met in needs if not is_met]


def is_sacct(source: Source) -> bool:
    """Whether a file that was given as a CSV of jobs sizes them in Slurm's words, and not in a CSV's own."""
    header = find_sacct_header(source)
    if header is None or header.delimiter == _FIXED:
        return header is not None
    if header.columns.keys() & TRES and not lacking(header):
        return True
    return bool(header.columns.keys() & {*TRES, *NODES, *CPUS}) and not any(map(meaning, header.unread))


def sacct_lines(source: Source, header: Header) -> Iterator[Line]:
    if header.delimiter == _FIXED:
        return _fixed_lines(source, header)
    return _delimited_lines(source, header)


def _splits(line: str, below: str) -> Iterator[tuple[str, list[str]]]:
    if _RULE.fullmatch(below) and len(line.split()) == len(below.split()):
        yield _FIXED, line.split()
    yield from splits(line)
    if (chosen := re.match(r"[A-Za-z]+([^A-Za-z]+)", line)) and chosen[1].strip():
        yield chosen[1], line.removesuffix(chosen[1]).split(chosen[1])


def _header(line: int, delimiter: str, titles: list[str]) -> Header:
    columns: dict[str, Column] = {}
    unread = []
    for position, title in enumerate(titles):
        # At its default width, the title TimelimitRaw is cut.
        field = "timelimitraw" if plain(title) in ("timelimitr", "timelimitra") else plain(title)
        if field in _FIELDS:
            columns.setdefault(field, Column(position, title, 60 if field == "timelimitraw" else None))
        elif (known := meaning(title)) and known[0] in _ADDED:
            columns.setdefault(known[0], Column(position, title, known[1]))
        elif title:
            unread.append(title)
    return Header(line, delimiter, titles, columns, unread)


def _fixed_lines(source: Source, header: Header) -> Iterator[Line]:
    lines = body(source, header)
    widths = [len(dashes) for dashes in lines.readline().split()]
    for number, line in enumerate(lines, header.line + 2):
        text = line.rstrip()
        if _RULE.fullmatch(text) or text.split() == header.titles:
            continue
        # Slurm pads by bytes, but an editor or another encoding makes it characters.
        cells = _sliced(text, widths, "utf-8") or _sliced(text, widths, "latin-1")
        if cells is None:
            raise source.error(number, "its cells do not line up with the header's dashes; run sacct with -P")
        yield number, cells


def _sliced(line: str, widths: list[int], encoding: str) -> list[str] | None:
    """Text is cut to its column, but a number or a duration runs over, and shifts all that follow."""
    data, cells, start = line.encode(encoding, "replace") + b" ", [], 0
    for width in widths:
        end = max(start + width, data.find(b" ", start + width))
        if end > start + width and not re.fullmatch(rb"[-\d:.]+|UNLIMITED", data[start:end]):
            return None
        cells.append(data[start:end].decode(encoding, "replace"))
        start = end + 1
    return None if data[start:].strip() else cells


def _delimited_lines(source: Source, header: Header) -> Iterator[Line]:
    delimiter, written = header.delimiter, dict(first_lines(source))[header.line]
    # sacct quotes nothing, so a quote in a job's name is text. A spreadsheet that has saved the file does quote.
    if delimiter in (",", ";", "\t") or (delimiter == "|" and '"' in written):
        lines = csv_lines(source, header)
    else:
        lines = enumerate((line.rstrip("\n").split(delimiter) for line in body(source, header)), header.line + 1)
    fields = [plain(title) for title in header.titles] + [""] * written.rstrip(" ").endswith(delimiter)
    for number, cells in lines:
        joined = _rejoined(cells, fields, header) if len(cells) > len(fields) else None
        if not joined and "".join(cells[len(header.titles) :]).strip():
            cause = f"a value holds {delimiter!r}, so its columns cannot be told apart"
            raise source.error(number, f"{cause}; run sacct with another --delimiter, or without JobName")
        if len(cells) < len(header.titles) and "".join(cells).strip() and not is_totals(cells):
            cause = f"the header has {len(header.titles)} columns, but this row has {len(cells)}"
            raise source.error(number, f"{cause}; if a value holds a line break, run sacct without its column")
        yield number, joined or cells


def _rejoined(cells: list[str], fields: list[str], header: Header) -> list[str] | None:
    """Put together the values that hold the delimiter, if just one way to do so gives sensible cells."""
    matter = {column.position for field, column in header.columns.items() if field != "jobname"}

    def is_sensible(field: str, cell: str) -> bool:
        if field in TRES and len({entry.partition("=")[0] for entry in cell.split(",")}) <= cell.count(","):
            return False
        return not cell if not field else field not in _LOOKS or bool(_LOOKS[field].fullmatch(cell.strip()))

    @cache
    def ways(column: int, stray: int) -> list[list[str]]:
        """Up to two readings from this column on that differ in what matters, given so many delimiters to spare."""
        if column == len(fields):
            return [] if stray else [[]]
        field, first = fields[column], len(cells) - stray - (len(fields) - column)
        may_hold = _FREE_TEXT.fullmatch(field) or (header.delimiter == "," and _LISTS.fullmatch(field))
        found = {}
        for more in range(stray + 1 if may_hold else 1):
            cell = header.delimiter.join(cells[first : first + more + 1])
            for rest in ways(column + 1, stray - more) if is_sensible(field, cell) else ():
                found[tuple(each for at, each in enumerate([cell, *rest], column) if at in matter)] = [cell, *rest]
            if len(found) > 1:
                break
        return list(found.values())[:2]

    stray = len(cells) - len(fields)
    found = ways(0, stray) if stray <= _MOST_STRAY_DELIMITERS and len(fields) <= _MOST_COLUMNS else []
    return found[0] if len(found) == 1 else None
