"""The scheduler across its crashes. Nothing outlives a leader but the API server and a standby's cache."""

from collections.abc import Callable

from gangsched.engine.engine import Engine
from hack.faultsim.cluster.api_server import ApiServer
from hack.faultsim.shell.leader import Leader
from hack.faultsim.shell.session import LONGEST_FLIGHT, Session
from hack.faultsim.shell.watches import Watches
from hack.faultsim.world import World


class Scheduler:
    def __init__(self, world: World, api: ApiServer, watches: Watches, new_engine: Callable[[], Engine]) -> None:
        self._world, self._api, self._watches, self._new_engine = world, api, watches, new_engine
        self._session: Session | None = None

    def start(self) -> None:
        if self._watches.stale_until > self._world.clock.now:
            self._world.clock.at(self._watches.stale_until, self.start)
        else:
            self._session = Session(self._world, self._api, self._watches, self._new_engine(), self.crash)
            Leader(self._session).start()

    def crash(self, when: str = "at no moment in particular") -> None:
        """The Lease keeps the next leader away until the last request has landed."""
        if self._session:
            self._session.tasks.is_alive, self._session, self._watches.sink = False, None, None
            self._world.note_fault("crash", when)
            self._world.clock.after(LONGEST_FLIGHT + self._world.one_of(0.1, 0.1, 1, 3, 15), self.start)
