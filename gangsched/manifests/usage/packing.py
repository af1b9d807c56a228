"""Packs a table into a field of bounded size: JSON, compressed with zlib, whose checksum shows any damage."""

import base64
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec

from gangsched.model.history import PastRun
from gangsched.model.quantities import Amounts
from gangsched.model.usage import OTHER, Row, Rows, folded, merged

T = TypeVar("T")

_MOST_ROWS = 100_000
_MOST_RESOURCES = 100
_MOST_UNPACKED = 32 * 2**20
_Index = Annotated[int, msgspec.Meta(ge=0)]
_Day = Annotated[int, msgspec.Meta(ge=0, le=2_000_000)]
_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
_Run = tuple[_Seconds, _Seconds, Amounts, str, str, str, _Seconds | None]


class _Table(msgspec.Struct):
    names: list[str]
    accounts: list[tuple[_Index, _Index, _Index, _Index, list[_Index], list[_Day], list[list[int]]]]
    """A queue, namespace, user and flavor, and resources, all as indexes of names. Then days, and for each resource
    its amount on each of those days.
    """


def pack(value: object) -> str:
    text = msgspec.json.encode(value)
    # What could not be unpacked again is left as large as it is, so that it fits nowhere.
    return base64.b64encode(zlib.compress(text, 6 if len(text) <= _MOST_UNPACKED else 0)).decode()


def unpack(text: str, into: type[T]) -> T:
    """Raises `ValueError`."""
    inflater = zlib.decompressobj()
    try:
        plain = inflater.decompress(base64.b64decode(text, validate=True), _MOST_UNPACKED + 1)
        if not inflater.eof:
            raise ValueError("its data is cut short, or unpacks to more than 32 MiB")
        return msgspec.json.decode(plain, type=into)
    except (zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its data is damaged: {error}") from None


def pack_rows(rows: Rows, most_bytes: int) -> str:
    """Rows are folded as far as it takes to fit."""
    rows = bounded(rows)
    most = len(rows)
    while len(text := pack(_as_table(rows))) > most_bytes and most:
        most = int(min(most, len(rows)) * most_bytes / len(text) * 0.9)
        rows = folded(rows, most)
    return text


def unpack_rows(text: str) -> Rows:
    """Raises `ValueError`."""
    table, rows = unpack(text, _Table), {}
    try:
        for queue, namespace, user, flavor, indexes, days, columns in table.accounts:
            account = [table.names[each] for each in (queue, namespace, user, flavor)]
            resources = [table.names[each] for each in indexes]
            for day, *amounts in zip(days, *columns, strict=True):
                rows[Row(day, *account)] = {name: each for name, each in zip(resources, amounts, strict=True) if each}
    except IndexError:
        raise ValueError("its data is damaged: a name is missing") from None
    return rows


def pack_runs(runs: Sequence[PastRun], most_bytes: int) -> str:
    """The oldest are left out as far as it takes to fit."""
    entries: list[_Run] = [
        (int(run.ended), round(run.seconds, 1), run.amounts, run.queue, run.namespace, run.user, run.declared)
        for run in runs
    ]
    while len(text := pack(entries)) > most_bytes:
        del entries[: len(entries) // 5 + 1]
    return text


def unpack_runs(text: str) -> tuple[PastRun, ...]:
    """Raises `ValueError`."""
    return tuple(PastRun(*each) for each in unpack(text, list[_Run]))


def bounded(rows: Rows) -> Rows:
    """Few enough rows to keep in memory. Pods can name any resource, so those of the fewest namespaces may go too."""
    spread = Counter(name for name, _ in {(name, row.namespace) for row, amounts in rows.items() for name in amounts})
    if len(spread) > _MOST_RESOURCES:
        kept = set(sorted(spread, key=lambda name: (-spread[name], len(name), name))[:_MOST_RESOURCES])
        rows = merged(
            (row, {name if name in kept else OTHER: amount})
            for row, each in rows.items()
            for name, amount in each.items()
        )
    return folded(rows, _MOST_ROWS)


def _as_table(rows: Rows) -> _Table:
    by_account: dict[tuple[str, ...], list[Row]] = {}
    for row in sorted(row for row, amounts in rows.items() if amounts):
        by_account.setdefault(row[1:], []).append(row)
    names: dict[str, int] = {}
    table = _Table([], [])
    for account, own in sorted(by_account.items()):
        resources = sorted({name for row in own for name in rows[row]})
        queue, namespace, user, flavor, *indexes = (
            names.setdefault(each, len(names)) for each in (*account, *resources)
        )
        columns = [[rows[row].get(name, 0) for row in own] for name in resources]
        table.accounts.append((queue, namespace, user, flavor, indexes, [row.day for row in own], columns))
    table.names = list(names)
    return table
