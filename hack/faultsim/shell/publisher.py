"""As `operator/publisher.py`."""

from functools import partial

from gangsched.manifests.scheduler_object import published_body, read_published
from gangsched.model.events import HoldingsPublished
from gangsched.model.policy import Policy
from gangsched.model.published import Holdings, LeaseName, Published
from hack.faultsim.clock import Task
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.shell.session import Session


class Publisher:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._stored: Holdings | None = None
        self._is_due = self._is_running = False

    def note_change(self) -> None:
        self._is_due = True
        if not self._is_running:
            self._is_running = True
            self._session.tasks.start(self._run())

    def _run(self) -> Task[None]:
        session = self._session
        while self._is_due:
            yield session.world.between(0.1, 2.1)  # Binds go first.
            yield from session.until_open()
            self._is_due = False
            if (holdings := session.engine.holdings()) != self._stored:
                write = partial(self._store, holdings)
                reply, _ = yield from session.send("status of the scheduler", write, crash_rate=None)
                self._stored = holdings if reply is Reply.OK else None
                self._is_due |= reply is not Reply.OK
        self._is_running = False

    def _store(self, holdings: Holdings) -> Reply:
        body = published_body(Published(Policy(), LeaseName("system", "gangsched"), holdings))
        stored = read_published(body["spec"], body["status"])
        self._session.api.left_behind[HoldingsPublished] = HoldingsPublished(stored.holdings)
        return Reply.OK
