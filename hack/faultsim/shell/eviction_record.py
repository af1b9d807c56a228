"""As `operator/eviction/record.py`."""

from collections.abc import Sequence
from functools import partial

from gangsched.model.commands import EvictPods, SuspendWorkload
from gangsched.model.events import EvictionsRecovered
from hack.faultsim.clock import Task
from hack.faultsim.cluster.api_server import Reply
from hack.faultsim.shell.session import Session

Removal = EvictPods | SuspendWorkload


class EvictionRecord:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.recovered = session.api.eviction_record
        self._entries: list[Removal] = []
        self._stored: list[EvictionsRecovered] | None = self.recovered
        self._is_writing = self._is_review_due = False

    def add(self, commands: Sequence[Removal]) -> Task[None]:
        recorded = {pod.uid for each in self._entries for pod in each.pods}
        for each in commands:
            if not (isinstance(each, EvictPods) and each.is_fallback and recorded >= {pod.uid for pod in each.pods}):
                self._entries.append(each)
        yield from self._write()

    def review_soon(self) -> None:
        if (self._entries or self.recovered) and not self._is_review_due:
            self._is_review_due = True
            self._session.tasks.start(self._review())

    def _review(self) -> Task[None]:
        yield 1
        self._is_review_due = False
        self._entries, self.recovered = list(filter(self._session.is_wanted, self._entries)), []
        yield from self._write()

    def _content(self) -> list[EvictionsRecovered]:
        own = (EvictionsRecovered(tuple(p.uid for p in each.pods), each.cause, each.reason) for each in self._entries)
        return list(dict.fromkeys([*self.recovered, *own]))

    def _write(self) -> Task[None]:
        """A lasting refusal is left out, since the operator then knowingly evicts without a record."""
        while self._is_writing:
            yield 0.05
        self._is_writing = True
        while (content := self._content()) != self._stored:
            self._stored, write = None, partial(self._store, content)
            if (yield from self._session.send("the record of evictions", write, may_be_refused=False))[0] is Reply.OK:
                self._stored = content
                break
            yield 0.2
        self._is_writing = False

    def _store(self, content: list[EvictionsRecovered]) -> Reply:
        self._session.api.eviction_record = content
        return Reply.OK
