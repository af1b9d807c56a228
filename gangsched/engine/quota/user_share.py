"""How much of the cluster each namespace and user has had. In one queue and priority, whoever has had least goes first.

A share is present use plus the decayed average of past use, in the resource of which that is the largest part of the
cluster. Time changes all shares, so they are kept as arrays and worked out only when two gangs are compared.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from gangsched.engine.quota.fair_share import DIGITS, whole_cluster
from gangsched.engine.state.arrays import Floats
from gangsched.engine.state.state import State
from gangsched.engine.state.usage import Use
from gangsched.model.usage import Payer

K = TypeVar("K", bound=Hashable)


class ShareTable(Generic[K]):
    """The shares of the namespaces, or of the users, that have been entered. Each has a code, which is its index."""

    def __init__(self, state: State, use_of: Callable[[K], Use]) -> None:
        self._state, self._use_of = state, use_of
        self._codes: dict[K, int] = {}
        self._entries: dict[K, int] = {}
        self._vacant: list[int] = []
        self._stale: set[K] = set()
        self._whole: dict[str, float] = {}
        self._parts: Floats = np.zeros((2, 0, 0))
        """By resource and code: the part of the share that stays, and the part that decays from the time `_at`."""
        self._at = state.now
        self._shares: Floats | None = None

    def enter(self, key: K) -> int:
        """Return the key's code, which holds until the key has left as often as it has entered."""
        if key not in self._codes:
            self._codes[key], self._entries[key] = self._vacant.pop() if self._vacant else len(self._codes), 0
            self._stale.add(key)
        self._entries[key] += 1
        return self._codes[key]

    def leave(self, key: K) -> None:
        self._entries[key] -= 1
        if not self._entries[key]:
            del self._entries[key]
            self._vacant.append(self._codes.pop(key))
            self._stale.discard(key)

    def note_use(self, keys: Iterable[K]) -> None:
        self._stale.update(key for key in keys if key in self._codes)

    def shares(self) -> Floats:
        now, half_life, whole = self._state.now, self._state.policy.usage_half_life, whole_cluster(self._state)
        if whole.keys() != self._whole.keys():
            self._parts, self._stale = np.zeros((2, len(whole), 0)), set(self._codes)
        if (size := len(self._codes) + len(self._vacant)) > self._parts.shape[2]:
            self._parts = np.pad(self._parts, ((0, 0), (0, 0), (0, size)))
        if self._shares is None or self._stale or now != self._at or whole is not self._whole:
            self._parts[1] *= 0.5 ** (max(now - self._at, 0) / half_life) if half_life else 0
            self._at, self._whole = now, whole
            while self._stale:
                self._read(self._stale.pop())
            sizes = np.array([*whole.values()], float)[:, None]
            self._shares = ((self._parts[0] + self._parts[1]) / sizes).max(axis=0, initial=0).round(DIGITS)
        return self._shares

    def _read(self, key: K) -> None:
        use = self._use_of(key)
        if average := use.average(self._at):
            present = [float(use.present.get(name, 0)) for name in self._whole]
            lag = [average.get(name, 0) - amount for name, amount in zip(self._whole, present, strict=True)]
            self._parts[:, :, self._codes[key]] = [2 * amount for amount in present], lag
        else:
            self._parts[:, :, self._codes[key]] = 0


class Shares:
    def __init__(self, state: State) -> None:
        self._state = state
        self.namespaces = ShareTable[tuple[str, str]](state, self._of_namespace)
        self.users = ShareTable[Payer](state, self._of_user)

    def enter(self, payer: Payer) -> tuple[int, int]:
        """The codes of its namespace and of its user."""
        return self.namespaces.enter(payer[:2]), self.users.enter(payer)

    def leave(self, payer: Payer) -> None:
        self.namespaces.leave(payer[:2])
        self.users.leave(payer)

    def note_use(self, payers: set[Payer]) -> None:
        self.namespaces.note_use(payer[:2] for payer in payers)
        self.users.note_use(payers)

    def _of_namespace(self, key: tuple[str, str]) -> Use:
        return self._state.usage.of_namespace(*key)

    def _of_user(self, payer: Payer) -> Use:
        return self._state.usage.of_user(*payer)


def shares_of(state: State, payers: Iterable[Payer]) -> dict[Payer, tuple[float, float]]:
    """The share of each one's namespace and user."""
    table = Shares(state)
    codes = {payer: table.enter(payer) for payer in set(payers)}
    namespaces, users = table.namespaces.shares().tolist(), table.users.shares().tolist()
    return {payer: (namespaces[namespace], users[user]) for payer, (namespace, user) in codes.items()}
