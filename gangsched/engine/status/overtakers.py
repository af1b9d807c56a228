"""Finds the gangs that a later arrival could pass, by having had less of the cluster. They are promised no start."""

from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State


class Overtakers:
    """Answers for one round of the line's scan.

    Where all that has run and all that waits is one namespace's, in one queue and with no user, nobody is expected.
    """

    def __init__(self, state: State, waiting: list[Gang]) -> None:
        self._state, self._payer = state, waiting[0].payer if waiting else None
        self._is_shared = any(each != self._payer for each in state.usage.payers()) or any(
            gang.payer != self._payer for gang in waiting
        )

    def may_pass(self, gang: Gang) -> bool:
        """Under a limit for each user, the gangs of one user do not keep their order either."""
        return self._is_shared or bool(gang.spec.user or self._state.queues.limit_per_user(gang.spec.queue))
