"""Turns what a logged job asked for into members that suit the simulated nodes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gangsched.model.errors import UserError
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.nodes import Node
from gangsched.model.quantities import Amounts, describe, freeze, is_device, total
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, Shape
from gangsched.model.text import counted, listed
from gangsched.simulator.trace import Part, Trace

Members = tuple[tuple[Shape, int], ...]
_Sizes = Counter[Amounts]
"""How many nodes have each size."""
_TOO_LARGE = "larger than the cluster"


class Unfit(NamedTuple):
    """Why a job could not run even on empty nodes."""

    cause: str
    detail: str
    """What follows the job's name in a sentence."""


class MemberMaker:
    def __init__(self, nodes: Sequence[Node], flavor_label: str, trace: Trace) -> None:
        self._label, self._trace = flavor_label, trace
        self._kinds = Counter((node.labels.get(flavor_label, ""), node.allocatable) for node in nodes)
        self._capacity = total(node.allocatable for node in nodes)
        self._flavors = sorted({flavor for flavor, _ in self._kinds} - {""})
        self._meanings: dict[str, list[str]] = {}
        self._left_out: set[str] = set()
        self._made: dict[tuple[Part, ...], Members | Unfit] = {}
        for name, error in trace.unknown.items():
            if name in self._capacity:
                raise error

    def members(self, parts: tuple[Part, ...]) -> Members | Unfit:
        if (made := self._made.get(parts)) is None:
            made = self._made[parts] = self._of_job(parts)
        return made

    def notes(self) -> list[str]:
        notes = []
        if self._left_out:
            notes.append(f"The nodes state no {' or '.join(sorted(self._left_out))}, so the jobs ask for none.")
        if self._meanings and not self._flavors:
            notes.append(f"The nodes have no flavor, so they stand for any: {listed(sorted(self._meanings))[:200]}.")
        pairs = [
            f"{name} is {' or '.join(found)}" for name, found in self._meanings.items() if found not in ([], [name])
        ]
        return [*notes, f"Flavors: {'; '.join(sorted(pairs))[:400]}."] if pairs else notes

    def _of_job(self, parts: tuple[Part, ...]) -> Members | Unfit:
        members = Counter[Shape]()
        for part in parts:
            made = self._of_part(part)
            if isinstance(made, Unfit):
                return made
            members.update(dict(made))
        if not members:
            return Unfit("asks for nothing that the nodes have", f"asks only for {describe(parts[0].total)}")
        asked = total(((name, amount * n) for name, amount in shape.requests) for shape, n in members.items())
        if any(amount > self._capacity[name] for name, amount in asked.items()):
            return Unfit(_TOO_LARGE, f"needs {describe(asked.items())}")
        if members.total() > MAX_MEMBERS:
            return Unfit(f"more than {MAX_MEMBERS:,} members", f"has {members.total():,}")
        return tuple(members.items())

    def _of_part(self, part: Part) -> Members | Unfit:
        flavors = sorted({each for name in part.flavors for each in self._meaning(name)})
        if part.flavors and self._flavors and not flavors:
            detail = f"asks for {listed(part.flavors)[:200]}, and the nodes are {listed(self._flavors)}"
            return Unfit("no node of its flavor", detail)
        sizes = _Sizes()
        for (flavor, size), nodes in self._kinds.items():
            if not flavors or flavor in flavors:
                sizes[size] += nodes
        left_out = {name for name, _ in part.total if name in self._trace.incidental and name not in self._capacity}
        self._left_out |= left_out
        between = tuple(pair for pair in part.total if pair[0] not in left_out)
        if left_out and not between:
            return ()
        each = part.each or (() if between else self._whole_node(sizes))
        if lacking := [pair for pair in (*each, *between) if pair[0] not in self._capacity]:
            return Unfit(_TOO_LARGE, f"asks for {describe(lacking)}, and the nodes have none")

        # Where nodes differ, a job that the largest cannot hold may fit as more members on smaller ones.
        counts = [part.size] if part.size else sorted({_fewest(between, size) for size in sizes})
        nodes_of = NodeFilter((Requirement(self._label, "In", tuple(flavors)),) if flavors else ())
        for count in counts:
            split = _split(each, between, count)
            if all(
                _room(sizes, requests) >= sum(n for _, n in split[:at]) for at, (requests, _) in enumerate(split, 1)
            ):
                return tuple((Shape(requests, nodes_of), n) for requests, n in split)
        largest = _split(each, between, counts[0])[0][0]
        asked = f"has {counted(counts[0], 'member')} of {describe(largest)}"
        if room := _room(sizes, largest):
            return Unfit(_TOO_LARGE, f"{asked}, and {' or '.join(flavors) or 'the'} nodes hold {room:,}")
        return Unfit("a member is larger than any node", asked)

    def _meaning(self, name: str) -> list[str]:
        """The nodes' flavors that a log's name stands for: `a100` finds `NVIDIA-A100-SXM4-80GB`, and `a10` does not."""
        if name not in self._meanings:
            words = _words(name)
            same = [flavor for flavor in self._flavors if _words(flavor) == words]
            self._meanings[name] = same or [
                flavor for flavor in self._flavors if words and (words < _words(flavor) or words > _words(flavor))
            ]
        return self._meanings[name]

    def _whole_node(self, sizes: _Sizes) -> Amounts:
        whole = {tuple(pair for pair in size if pair[0] != "pods") for size in sizes}
        if len(whole) > 1:
            cause = "a job that names no cpu, memory or gpu takes whole nodes, but the nodes differ in size"
            raise UserError(f"{self._trace.name}: {cause}; give each job one of those columns")
        return whole.pop()


def _words(flavor: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", flavor.lower())) - {"nvidia", "tesla"}


def _fewest(between: Amounts, size: Amounts) -> int:
    offered = dict(size)
    return max((-(-amount // offered[name]) for name, amount in between if name in offered), default=1)


def _split(each: Amounts, between: Amounts, count: int) -> list[tuple[Amounts, int]]:
    """What the members request, the largest first. Devices are whole, so some members may have one more than others."""
    spare = {name: amount % count for name, amount in between if is_device(name)}
    found, done = [], 0
    for until in sorted({*spare.values(), count} - {0}):
        share = ((name, amount // count + (spare.get(name, 0) >= until)) for name, amount in between)
        found.append((freeze(total((each, share, (("pods", 1),)))), until - done))
        done = until
    return found


def _room(sizes: _Sizes, requests: Amounts) -> int:
    """How many such members the empty nodes hold."""
    return sum(
        nodes * min(dict(size).get(name, 0) // amount for name, amount in requests) for size, nodes in sizes.items()
    )
