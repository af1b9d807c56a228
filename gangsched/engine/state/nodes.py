"""The node table. Each node has a row and each label a column, so that a selector is tested once per value."""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from sys import intern
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from cachetools import FIFOCache

from gangsched.engine.state.arrays import Floats, Ints, Mask
from gangsched.model.nodes import Node
from gangsched.model.selectors import NODE_NAME, Requirement, Selector

T = TypeVar("T")


class Column(NamedTuple):
    """The values that one label has across the nodes."""

    codes: Ints
    """Each node's index into `values`, or -1 where it lacks the label."""
    values: list[str]


class Nodes:
    def __init__(self, flavor_label: str) -> None:
        self._flavor_label = flavor_label
        self.rows: list[Node | None] = []
        self.index: dict[str, int] = {}
        self._vacant: list[int] = []
        self._labels: dict[str, dict[int, str]] = {}
        """Label values by key, then by row. Any change to a node drops all columns, and these rebuild them cheaply."""
        self._derived: FIFOCache[Hashable, Any] = FIFOCache(4096)

    def put(self, node: Node) -> int:
        if node.name not in self.index:
            if not self._vacant:
                more = len(self.rows) // 8 + 4
                self._vacant = list(reversed(range(len(self.rows), len(self.rows) + more)))
                self.rows += [None] * more
            self.index[node.name] = self._vacant.pop()
        row = self.index[node.name]
        self._fill(row, node)
        return row

    def remove(self, name: str) -> int:
        row = self.index.pop(name)
        self._fill(row, None)
        self._vacant.append(row)
        return row

    def get(self, name: str) -> Node | None:
        return self.rows[self.index[name]] if name in self.index else None

    def name(self, row: int) -> str:
        return cast(Node, self.rows[row]).name

    def names(self) -> list[str]:
        """The name of the node in each row. It is empty for a vacant row."""
        return self.derived("names", lambda: [node.name if node else "" for node in self.rows])

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Cache a result that depends only on the nodes, until a node changes. Callers must not alter the result."""
        try:
            value: T = self._derived[key]
        except KeyError:
            value = self._derived[key] = compute()
        return value

    def forget_derived(self) -> None:
        self._derived.clear()

    def present(self) -> Mask:
        """A mask of the rows that have a node."""
        return self.derived("present", lambda: np.array([node is not None for node in self.rows], np.bool_))

    def tie_break(self) -> Floats:
        """A tiny cost in the order of names, so that no choice depends on the order in which nodes arrived."""
        return self.derived("tie break", lambda: self.column(NODE_NAME).codes.astype(np.float64) / 1e9)

    def column(self, key: str) -> Column:
        def build() -> Column:
            found = self._labels.get(key, {})
            values = sorted(dict.fromkeys(found.values()))
            code = dict(zip(values, range(len(values)), strict=True))
            codes = np.full(len(self.rows), -1, np.int64)
            codes[list(found)] = list(map(code.__getitem__, found.values()))
            return Column(codes, values)

        return self.derived(("column", key), build)

    def flavors(self) -> Column:
        """Each node's flavor. Those without the label have an empty one."""

        def build() -> Column:
            codes, values = self.column(self._flavor_label)
            if values[:1] == [""]:
                return Column(np.where(self.present(), np.maximum(codes, 0), -1), values)
            bare = self.present() & (codes < 0)
            return Column(np.where(bare, len(values), codes), [*values, ""] if bare.any() else values)

        return self.derived("flavors", build)

    def of_flavor(self, flavor: str) -> Mask:
        codes, values = self.flavors()
        return self.derived(
            ("flavor", flavor), lambda: np.equal(codes, values.index(flavor) if flavor in values else -2)
        )

    def flavor_of(self, name: str) -> str | None:
        """None if there is no such node."""
        node = self.get(name)
        return node.labels.get(self._flavor_label, "") if node else None

    def domains(self, keys: tuple[str, ...]) -> Column:
        """Group the nodes that agree on all these labels. Racks of one name in two blocks are two domains."""

        def build() -> Column:
            if not keys:
                return Column(self.present() - np.int64(1), [""])
            wider, last = self.domains(keys[:-1]), self.column(keys[-1])
            known = (wider.codes >= 0) & (last.codes >= 0)
            pairs, inverse = np.unique((wider.codes * len(last.values) + last.codes)[known], return_inverse=True)
            codes = np.full(len(self.rows), -1, np.int64)
            codes[known] = inverse
            return Column(codes, [last.values[pair % len(last.values)] for pair in pairs.tolist()])

        return self.derived(("domains", keys), build)

    def matching(self, selector: Selector) -> Mask:
        def build() -> Mask:
            mask = self.present()
            for requirement in selector:
                codes, values = self.column(requirement.key)
                mask = mask & _accepted(requirement, values)[codes]
            return mask

        return self.derived(("matching", selector), build)

    def _fill(self, row: int, node: Node | None) -> None:
        if old := self.rows[row]:
            for key in (NODE_NAME, *old.labels):
                del self._labels[key][row]
                if not self._labels[key]:
                    del self._labels[key]
        if node:
            for key, value in ((NODE_NAME, node.name), *node.labels.items()):
                self._labels.setdefault(key, {})[row] = intern(value)
        self.rows[row] = node
        self._derived.clear()


def _accepted(requirement: Requirement, values: list[str]) -> Mask:
    """Whether the requirement accepts each of these sorted values. One more entry at the end is for a missing label.

    There may be as many values as nodes, so they are not tested one by one where that can be avoided.
    """
    if requirement.operator in ("Gt", "Lt"):
        return np.array([*map(requirement.accepts, values), False])
    named = np.zeros(len(values) + 1, np.bool_)
    if requirement.operator in ("Exists", "DoesNotExist"):
        named[:-1] = True
    for value in requirement.values:
        if values[(at := bisect_left(values, value)) : at + 1] == [value]:
            named[at] = True
    return named if requirement.operator in ("In", "Exists") else ~named
