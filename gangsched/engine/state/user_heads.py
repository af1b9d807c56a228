"""For each user, the gang that is next under `limitPerUser`. Only `quota/user_limit.py` writes this."""

from typing import NamedTuple

from gangsched.model.groups import GangKey
from gangsched.model.quantities import Amounts
from gangsched.model.usage import Payer


class UserHead(NamedTuple):
    payer: Payer
    gang: GangKey
    needs: Amounts


class UserHeads:
    def __init__(self) -> None:
        self.of_payer: dict[Payer, UserHead] = {}
        self.of_gang: dict[GangKey, UserHead] = {}
        self._released: set[Payer] = set()

    def put(self, payer: Payer, gang: GangKey, needs: Amounts) -> None:
        if old := self.of_payer.get(payer):
            self.remove(old)
        self.of_payer[payer] = self.of_gang[gang] = UserHead(payer, gang, needs)

    def remove(self, head: UserHead) -> None:
        del self.of_payer[head.payer], self.of_gang[head.gang]
        self._released.add(head.payer)

    def take_released(self) -> set[Payer]:
        released, self._released = self._released, set()
        return released
