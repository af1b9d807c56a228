"""What the parts of one scheduler process share: its engine, its tasks, and its way to the API server."""

from collections.abc import Callable

from gangsched.engine.engine import Engine
from gangsched.model.commands import Command
from gangsched.model.events import Deleted, Event, Observed, TimePassed
from hack.faultsim.checker.history import Shown
from hack.faultsim.clock import Task, Tasks
from hack.faultsim.cluster.api_server import ApiServer, Change, Reply
from hack.faultsim.shell.watches import Watches
from hack.faultsim.world import World

LONGEST_FLIGHT = 1.5
"""No request takes longer to land."""


class Session:
    def __init__(
        self, world: World, api: ApiServer, watches: Watches, engine: Engine, crash: Callable[[str], None]
    ) -> None:
        self.world, self.api, self.watches, self.crash = world, api, watches, crash
        self.tasks, self.engine = Tasks(world.clock), engine
        self.wake: Callable[[], None] = lambda: None

    @property
    def now(self) -> float:
        return self.world.clock.now

    def tell(self, event: Event) -> None:
        self.engine.handle(TimePassed(self.now))
        self.engine.handle(event)
        self.wake()

    def show(self, change: Change) -> None:
        if change.record:
            self.world.history.append(Shown(self.now, change.record, change.exists))
        self.tell(Observed(change.fact) if change.exists else Deleted(change.fact))

    def is_wanted(self, command: Command) -> bool:
        self.engine.handle(TimePassed(self.now))
        return self.engine.is_wanted(command)

    def until_open(self) -> Task[None]:
        while (left := self.watches.stale_until - self.now) > 0:
            yield left + 0.001

    def round_trip(self) -> float:
        return self.world.between(0.002, 0.02)

    def send(
        self,
        what: str,
        write: Callable[[], Reply],
        wanted: Callable[[], bool] | None = None,
        may_be_refused: bool = True,
        crash_rate: str | None = "crash",
    ) -> Task[tuple[Reply, float]]:
        """Returns the reply, and when its request began. A request that has left lands even if the process dies."""
        world, pause = self.world, 0.25
        while True:
            yield from self.until_open()
            if wanted and not wanted():
                return Reply.UNWANTED, self.now
            if not world.strikes("throttled-write"):
                break
            world.note_fault("throttled-write", what)
            yield pause
            pause = min(2 * pause, 2)
        began, flight, replies = self.now, self.round_trip(), [Reply.UNKNOWN]
        if may_be_refused and world.strikes("refused-write"):
            world.note_fault("refused-write", what)
            replies.append(Reply.REFUSED)
        elif world.strikes("lost-request"):
            world.note_fault("lost-request", what)
        else:
            is_slow, is_lost = world.strikes("slow-write"), world.strikes("lost-reply")
            if is_slow or is_lost:
                world.note_fault("lost-reply" if is_lost else "slow-write", what)
            flight = world.between(0.1, LONGEST_FLIGHT) if is_slow else flight
            world.clock.after(world.between(0, flight), lambda: replies.extend([write(), Reply.UNKNOWN][: 1 + is_lost]))
        if crash_rate and world.strikes(crash_rate):
            self.crash(f"with {what} in flight")
        yield flight
        return replies[-1], began
