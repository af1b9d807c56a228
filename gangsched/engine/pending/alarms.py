"""When each gang must be looked at again, even if nothing happens."""

from sortedcontainers import SortedList

from gangsched.model.groups import GangKey


class Alarms:
    """At most one wake-up time for each gang. Setting it to None cancels it."""

    def __init__(self) -> None:
        self._in_order: SortedList[tuple[float, GangKey]] = SortedList()
        self._by_gang: dict[GangKey, float] = {}

    def set(self, gang: GangKey, at: float | None) -> None:
        if at != (old := self._by_gang.get(gang)):
            if old is not None:
                self._in_order.remove((self._by_gang.pop(gang), gang))
            if at is not None:
                self._in_order.add((at, gang))
                self._by_gang[gang] = at

    def next(self) -> float | None:
        return self._in_order[0][0] if self._by_gang else None

    def is_due(self, now: float) -> bool:
        return bool(self._by_gang) and self._in_order[0][0] <= now

    def take_due(self, now: float) -> list[GangKey]:
        due = []
        while self.is_due(now):
            due.append(self._in_order.pop(0)[1])
            del self._by_gang[due[-1]]
        return due
