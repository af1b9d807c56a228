"""Hides from a viewer the namespaces that they may not read. One pass of the engine serves all viewers.

Values are hidden by an allow-list. Another namespace's gang is built anew from its size, queue and position, and a
type that is not listed here is never sent.

Text cannot be rendered anew for each viewer, since the scheduler has stored some of it. So messages keep a rule: they
name another namespace's object only as namespace/name. Such a word stays only if the viewer may read that namespace,
or the nodes carry it. Hiding the words that equal a secret would not do: a viewer could see which guesses vanish.
"""

import hmac
import re
import secrets
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace
from propcache.api import cached_property

from gangsched.dashboard.contents import Contents, Panels
from gangsched.dashboard.node_map import NodeMap, Tile
from gangsched.explain import answers
from gangsched.explain.answers import Eviction, GangEntry, Status
from gangsched.model.reasons import Phase
from gangsched.model.usage import OTHER, Row

T = TypeVar("T")

HIDDEN = "(hidden)"
"""No namespace, user or queue can be confused with it."""

ABOUT_ONE_GANG_OR_NOBODY = frozenset({
    answers.Explanation, answers.Findings, answers.Plan, answers.Outcome, answers.Suggestion, answers.Change,
    answers.NewNodes, answers.RunEntry, answers.ReservationEntry, answers.ShapeFit, answers.ConstraintCount,
    answers.FlavorEntry, answers.QueueTree, answers.QueueEntry, answers.ResourceUse, answers.SchedulerEntry,
})  # fmt: skip
"""These pass with all their text checked. They tell of the cluster, or of a gang that the viewer may read."""

_PREEMPTOR = re.compile(r"(?<=preempted by gang )[a-z0-9-]+/.*?(?=, which )", re.DOTALL)
"""It may be gone, and its name several words."""
_REFERENCE = re.compile(r"(?<![\w./-])[a-z0-9-]+/\S*?(?=[,;.)]{0,2}(?:\s|$))")
_UNQUALIFIED = re.compile(
    r"(?<=the disruption budget )[^\s,;]+"
    r"|(?<= of )\S+(?= took the room )"  # A pod's schedulerName.
    r"|(?<= takes namespaces with )[^;]+"
    r"|(?<=, which is a bug: ).+",
    re.DOTALL,
)
"""The few places where a message tells of another namespace without naming it. They are hidden whatever they hold."""
_KEY = re.compile(r"[\w./-]*")
_ALIAS_KEY = secrets.token_bytes(32)


class AnonymousView:
    """A view with every gang anonymous, worked out once for all viewers."""

    def __init__(self, contents: Contents) -> None:
        self.panels, self.names = contents
        self._aliases: dict[str, str] = {}

    @cached_property
    def gangs(self) -> list[GangEntry | None]:
        """In the order of the panels' own."""
        return [None if _has_ended(each) else self.gang(each) for each in self.panels.status.gangs]

    @cached_property
    def tiles(self) -> list[tuple[frozenset[str], Tile]]:
        """Each with the namespaces that it hides."""
        tiles = self.panels.map.nodes if self.panels.map else []
        return [(frozenset(_namespaces_on(each)), self.tile(each, frozenset())) for each in tiles]

    def gang(self, entry: GangEntry) -> GangEntry:
        """A tenant can write any text as a queue or a resource, so only those that exist are told."""
        return GangEntry(
            hidden=True,
            namespace=HIDDEN,
            name=self._alias(f"{entry.namespace}/{entry.name}"),
            position=entry.position,
            phase=(Phase.RUNNING if entry.phase == Phase.RUNNING else Phase.PENDING).value,
            queue=entry.queue if entry.queue in self.names.queues else "",
            minimum=entry.minimum,
            members=entry.members,
            scheduled=entry.scheduled,
            needs={name: amount for name, amount in entry.needs.items() if name in self.names.of_nodes},
        )

    def tile(self, tile: Tile, readable: frozenset[str]) -> Tile:
        shares = [
            replace(each, gang=f"{HIDDEN}/{self._alias(each.gang)}")
            if each.gang and _namespace(each.gang) not in readable
            else each
            for each in tile.shares
        ]
        return replace(tile, shares=shares)

    def _alias(self, gang: str) -> str:
        """It lets the page follow a row from view to view. Text never gets one, since viewers can write text."""
        if gang not in self._aliases:
            self._aliases[gang] = hmac.digest(_ALIAS_KEY, gang.encode(), "sha256")[:5].hex()
        return self._aliases[gang]


class Sight:
    """What one viewer sees of a view."""

    def __init__(self, view: AnonymousView, readable: frozenset[str] | None) -> None:
        self._view = view
        self.readable = readable
        """None for a viewer of all namespaces."""

    def may_read(self, namespace: str) -> bool:
        return self.readable is None or namespace in self.readable

    def panels(self) -> Panels:
        whole = self._view.panels
        if self.readable is None:
            return whole
        return Panels(
            self._status(whole.status, self._view.gangs),
            self.shown(whole.queues),
            whole.map and self._map(whole.map, self.readable),
            whole.data.shown_to(self.may_read),
        )

    def shown(self, answer: T) -> T:
        return answer if self.readable is None else cast(T, self._shown(answer))

    def usage_row(self, row: Row) -> Row:
        """Rows are masked before they are summed, so that no total tells one hidden user from another."""
        if self.may_read(row.namespace):
            return row
        queue = row.queue if row.queue in self._view.names.queues else OTHER
        return Row(row.day, queue, HIDDEN, HIDDEN, row.flavor)

    def _shown(self, value: Any) -> Any:
        match value:
            case None | int() | float():
                return value
            case str():
                return self._text(value)
            case list():
                return [self._shown(each) for each in value]
            case dict():
                return {key: self._shown(each) for key, each in value.items()}
            case Status():
                gangs = value.gangs
                return self._status(value, [None if _has_ended(each) else self._view.gang(each) for each in gangs])
            case GangEntry() if self.may_read(value.namespace):
                return replace(self._fields(value), name=value.name)
            case GangEntry():
                return self._view.gang(value)
            case Eviction() if self.may_read(_namespace(value.gang)):
                return self._fields(value)
            case Eviction():
                return Eviction(gang=HIDDEN, pods=[HIDDEN] * len(value.pods), cause="")
            case _ if type(value) in ABOUT_ONE_GANG_OR_NOBODY:
                return self._fields(value)
        raise TypeError(f"nothing says who may see a {type(value).__name__}")

    def _fields(self, value: Struct) -> Any:
        return type(value)(**{name: self._shown(getattr(value, name)) for name in value.__struct_fields__})

    def _status(self, status: Status, anonymous: list[GangEntry | None]) -> Status:
        """Outside the line the order is by name, which would tell of hidden names. So those gangs go last."""
        gangs: list[GangEntry] = []
        for whole, other in zip(status.gangs, anonymous, strict=True):
            if shown := self._shown(whole) if self.may_read(whole.namespace) else other:
                gangs.append(shown)
        gangs.sort(key=lambda each: (each.phase, each.name) if each.hidden and each.position is None else ())
        return cast(Status, replace(self._fields(replace(status, gangs=[])), gangs=gangs))

    def _map(self, whole: NodeMap, readable: frozenset[str]) -> NodeMap:
        tiles = [
            anonymous if readable.isdisjoint(hidden) else self._view.tile(tile, readable)
            for tile, (hidden, anonymous) in zip(whole.nodes, self._view.tiles, strict=True)
        ]
        return replace(whole, nodes=tiles)

    def _text(self, text: str) -> str:
        if "/" in text and (checked := self._references(text)) != text:
            # The rest of a name of several words can be told from the message's own words only by knowing it.
            for gang in self._view.names.spaced_gangs:
                if gang in text and not self.may_read(_namespace(gang)):
                    text = re.sub(rf"(?<![\w./-]){re.escape(gang)}", HIDDEN, text)
                    checked = self._references(text)
            text = checked
        return _UNQUALIFIED.sub(HIDDEN, text) if " " in text else text

    def _references(self, text: str) -> str:
        """A phrase that stays is still checked word by word, since a viewer's own names can begin and end one."""
        return _REFERENCE.sub(self._reference, _PREEMPTOR.sub(self._reference, text))

    def _reference(self, found: re.Match[str]) -> str:
        word, key = found[0], _KEY.match(found[0])
        return word if self.may_read(_namespace(word)) or (key and key[0] in self._view.names.of_nodes) else HIDDEN


def _namespace(gang: str) -> str:
    return gang.partition("/")[0]


def _namespaces_on(tile: Tile) -> Iterator[str]:
    return (_namespace(each.gang) for each in tile.shares if each.gang)


def _has_ended(gang: GangEntry) -> bool:
    return gang.phase in (Phase.FINISHED, Phase.FAILED)
