"""Turns observations into views, as often as somebody needs them, and answers from the newest.

The engine is synchronous, and on a large cluster a view or a trial takes seconds. So there are three threads, each
with an engine of its own: one makes the next view, one answers questions from the last, and one makes trials.

Every view is made afresh. An engine that was kept and fed with changes would go on from its own dry run's binds and
reservations, and not from the scheduler's.
"""

import asyncio
import sys
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from math import inf
from typing import Self, TypeVar

from msgspec import structs

from gangsched.dashboard.views import View, objects_named, trouble_with, view_of
from gangsched.explain.answers import Findings
from gangsched.explain.explainer import Explainer
from gangsched.explain.suggestions.budget import USUAL_SECONDS, Budget
from gangsched.manifests.observing.observation import Observation
from gangsched.model.policy import Policy

R = TypeVar("R")

_CHEAP = 0.3
"""A view that takes no more seconds than these is made on demand. A costlier one is kept ready."""
_BETWEEN_OBSERVATIONS = 0.5
_FOR_AN_OBSERVATION = 0.1
"""If no observation comes within these seconds of asking, nothing has changed."""
_PATIENCE = 5
_PATIENCE_FOR_ONE_GANG = 25
_WANTED_AFTER_A_QUESTION = 60
_RESTS = {(True, True): 1, (True, False): 9, (False, True): 9, (False, False): 99}
"""How many times its cost to rest after a view, by whether views are wanted and whether more than time has changed."""
_SWITCH_INTERVAL = 0.001
"""A question gives up the interpreter's lock at every numpy call, and waits so long to get it back from a busy thread.
"""


class Feed:
    """Use it as a context manager, and run `follow` and `refresh` beside it."""

    def __init__(self, policy: Policy) -> None:
        self.view: View | None = None
        self._policy = policy
        self._trouble: str | None = None
        self._newest: Observation | None = None
        self._offered = self._shown = 0
        """How many observations have come in all, and how many had when the view was begun."""
        self._unseen_since: float | None = None
        self._underway_since: float | None = None
        """When the first change came that no view has, and the first of those in the view that is being made."""
        self._made_at = self._asked_at = -inf
        self._pages = self._urgent = 0
        self._is_listening = self._is_urged = False
        """Whether `follow` waits for the cluster to change, and whether it should do so without a pause."""
        self._news = asyncio.Event()

    def __enter__(self) -> Self:
        self._exit = ExitStack()
        self._exit.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL)
        self._views, self._questions, self._trials = threads = [ThreadPoolExecutor(1) for _ in range(3)]
        for each in threads:
            self._exit.callback(each.shutdown, wait=False, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @property
    def lag(self) -> float:
        """For how many seconds there have been changes that the view lacks."""
        since = self._underway_since or self._unseen_since
        return time.monotonic() - since if since else 0

    @property
    def trouble(self) -> str | None:
        """Why the view may be out of date. It is told without waiting for the engine, and until a view is sound."""
        return self._trouble or (self.view.trouble if self.view else None)

    def offer(self, observation: Observation) -> None:
        """The observation replaces an earlier one that has not been turned into a view yet."""
        if not self._unseen_since and (not self._newest or replace(self._newest, at=observation.at) != observation):
            self._unseen_since = time.monotonic()
        self._newest, self._trouble = observation, trouble_with(observation)
        self._offered += 1
        self._tell()

    async def follow(self, observations: AsyncIterator[Observation]) -> None:
        """Putting an observation together takes a while too, so it is done only when one is needed."""
        self._is_listening = True
        async for observation in observations:
            self._is_listening = self._is_urged = False
            self.offer(observation)
            await self._until(lambda: self._is_urged, max(_BETWEEN_OBSERVATIONS, self._cost / 4))
            await self._until(lambda: bool(self._is_urged or self._pages or self._cost > _CHEAP))
            self._is_listening = True

    async def refresh(self) -> None:
        while True:
            while (left := self._due() - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(left if left < inf else None):
                        await self._news.wait()
            if self._cost > _CHEAP:
                await self._collect()
            if observation := self._newest:
                offered, self._underway_since, self._unseen_since = self._offered, self._unseen_since, None
                loop = asyncio.get_running_loop()
                self.view = await loop.run_in_executor(self._views, view_of, observation, self._policy)
                self._shown, self._underway_since, self._made_at = offered, None, time.monotonic()
                self._tell()

    async def wait(self, seen: str, seconds: float) -> None:
        """Wait at most so long for a view other than `seen`. A page counts as open while a call waits here."""
        with self._open():
            if not self.view or self.view.version != seen:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await self.current()
            else:
                await self._until(lambda: bool(self.view and self.view.version != seen), seconds)

    async def current(self) -> View:
        """The view to answer from. It has every change so far if a view is cheap, and is the last one otherwise."""
        self._asked_at = time.monotonic()
        with self._open():
            while not self.view:
                await self._news.wait()
            if self._cost <= _CHEAP:
                await self._collect()
                await self._catch_up(_PATIENCE)
        return self.view

    async def include(self, namespace: str, name: str) -> None:
        """Wait for the next view if the last is wrong about this very gang, as when it has just been submitted."""
        if self.view and self._cost > _CHEAP:
            await self._collect()
            both = (self.view.explainer.observation, self._newest) if self.lag else ()
            states = [objects_named(each, namespace, name) for each in both if each]
            if states and states[0] != states[-1]:
                self._urgent += 1
                try:
                    await self._catch_up(_PATIENCE_FOR_ONE_GANG)
                finally:
                    self._urgent -= 1

    async def ask(self, question: Callable[[Explainer], R]) -> R:
        """For a quick question, which makes no trial and leaves the engine as it is. Call `current` first."""
        return await self._ask(self.view or await self.current(), question)

    async def suggest(
        self, namespace: str, name: str, seconds: float = USUAL_SECONDS
    ) -> AsyncGenerator[Findings, None]:
        """All that has been found, at least each second until it is `done`. Closing the generator ends the search."""
        view, budget, loop = self.view or await self.current(), Budget(seconds), asyncio.get_running_loop()
        steps = await self._ask(view, lambda explainer: explainer.suggest(namespace, name, budget, view.origin))
        found, told = Findings(), asyncio.Queue[Findings | None]()

        def search() -> None:
            known = view.searches.get(key := (namespace, name, seconds))
            for each in [known] if known else steps:
                if budget.is_abandoned:
                    return
                if each.done:
                    view.searches[key] = each
                loop.call_soon_threadsafe(told.put_nowait, each)

        searching = loop.run_in_executor(self._trials, search)
        searching.add_done_callback(lambda _: told.put_nowait(None))
        try:
            while not found.done:
                try:
                    async with asyncio.timeout(1):
                        step = await told.get()
                except TimeoutError:
                    step = structs.replace(found, trials=budget.trials)
                if not step:
                    raise searching.exception() or RuntimeError("the search has stopped before its end")
                yield (found := step)
        finally:
            budget.abandon()
            searching.cancel()

    async def try_out(self, work: Callable[[Observation, Policy], R]) -> R:
        """For slow work that builds an engine of its own, such as a plan."""
        observation = (await self.current()).explainer.observation
        return await asyncio.get_running_loop().run_in_executor(self._trials, work, observation, self._policy)

    @property
    def _cost(self) -> float:
        return self.view.cost if self.view else 0

    def _due(self) -> float:
        """When to begin the next view."""
        if self._shown == self._offered:
            return inf
        if self._urgent or not self.view:
            return -inf
        if self._cost <= _CHEAP:
            return self._made_at + self._cost if self._pages else inf
        is_wanted = bool(self._pages) or time.monotonic() < self._asked_at + _WANTED_AFTER_A_QUESTION
        return self._made_at + self._cost * _RESTS[is_wanted, bool(self._unseen_since)]

    async def _ask(self, view: View, question: Callable[[Explainer], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._questions, question, view.explainer)

    async def _collect(self) -> None:
        """Have `follow` offer what the watches have seen while it paused."""
        if not self._is_listening:
            offered, self._is_urged = self._offered, True
            self._tell()
            await self._until(lambda: self._offered > offered, _FOR_AN_OBSERVATION)

    async def _catch_up(self, seconds: float) -> None:
        offered = self._offered
        self._tell()
        await self._until(lambda: self._shown >= offered, seconds)

    @contextmanager
    def _open(self) -> Iterator[None]:
        self._pages += 1
        self._tell()
        try:
            yield
        finally:
            self._pages -= 1

    def _tell(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    async def _until(self, holds: Callable[[], bool], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    await self._news.wait()
