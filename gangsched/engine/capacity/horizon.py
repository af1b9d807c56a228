"""Keeps far-off ends out of a gang's plans, so that no room idles for a start that is months away.

A pod's end is *near* once it is within `HORIZON`, plus the time that the gang had already waited when that pod started.
Until then the gang plans as if the pod never ended. The second term prevents starvation: under a stream of pods that
each run longer than the horizon, those that start after the gang has waited for the difference are near from the first.
"""

import numpy as np

from gangsched.engine.capacity.forecast import Forecast
from gangsched.engine.state.assigned_pods import NEVER, SOME_TIME
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State

HORIZON = 7 * 24 * 3600.0


class Horizon:
    """The ends that are still far off for one gang."""

    def __init__(self, state: State, gang: Gang) -> None:
        table, self._limit = state.assigned, state.now + HORIZON
        slots = np.flatnonzero((table.ends > self._limit) & (table.ends < SOME_TIME))
        slots = np.setdiff1d(slots, [table[uid].slot for uid in gang.placed]) if gang.placed else slots
        started = np.array([table.by_slot[slot].since for slot in slots.tolist()], float)
        near_at = table.ends[slots] - HORIZON - np.maximum(started - (gang.queued_since or state.now), 0)
        self._slots, self._near_at = slots[near_at > state.now], near_at[near_at > state.now]

    def limit(self, forecast: Forecast) -> Forecast:
        """Make the forecast count on no far-off end, and return it."""
        # The forecast may know that a pod will be evicted sooner.
        forecast.ends[self._slots[~(forecast.ends[self._slots] <= self._limit)]] = NEVER
        return forecast

    def next_change(self) -> float | None:
        return float(self._near_at.min()) if len(self._near_at) else None

    def fits_from(self, forecast: Forecast) -> float | None:
        """When enough ends will have come near for a demand that does not fit in this limited forecast, if ever."""
        if not len(self._slots):
            return None
        near_at = np.where(forecast.ends <= SOME_TIME, 0.0, NEVER)
        near_at[self._slots] = self._near_at
        found = forecast.first(np.unique(self._near_at).tolist(), lambda time: near_at <= time)
        return found[0] if found else None
