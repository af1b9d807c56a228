"""Turns observations into views while a page is open, and leaves the engine idle while none is.

The engine is synchronous and may take seconds, so it runs on one thread of its own, one question at a time.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar
from uuid import uuid4

from gangsched.dashboard.contents import Contents, contents_of
from gangsched.explain.answers import Explanation, Findings
from gangsched.explain.explainer import Explainer
from gangsched.explain.suggestions.budget import USUAL_SECONDS, Budget
from gangsched.manifests.observing.observation import UPDATES, Observation
from gangsched.model.policy import Policy

T = TypeVar("T")
R = TypeVar("R")

_LEAST_REST = 0.5
_MOST_REST = 30


class View(NamedTuple):
    version: str
    """Unique across restarts too, so that a page which outlives this process is never taken for current."""
    contents: Contents
    trouble: str | None
    explainer: Explainer


class Feed:
    def __init__(self, policy: Policy, engine_thread: Executor) -> None:
        self.view: View | None = None
        self._behind_since: float | None = None
        self._trouble: str | None = None
        self._policy = policy
        self._engine_thread = engine_thread
        self._unseen: asyncio.Queue[Observation] = asyncio.Queue()
        self._pages = 0
        self._watched = asyncio.Event()
        self._renewed = asyncio.Event()
        self._spent = 0.0

    @property
    def lag(self) -> float:
        """For how many seconds there have been changes that the view lacks."""
        return time.monotonic() - self._behind_since if self._behind_since else 0

    @property
    def trouble(self) -> str | None:
        """Why the view may be out of date. It is told without waiting for the engine, and until a view is sound."""
        return self._trouble or (self.view.trouble if self.view else None)

    def offer(self, observation: Observation) -> None:
        """The observation replaces an earlier one that has not been turned into a view yet."""
        if not self._unseen.empty():
            self._unseen.get_nowait()
        self._unseen.put_nowait(observation)
        self._behind_since = self._behind_since or time.monotonic()
        self._trouble = _trouble_with(observation)

    async def follow(self, observations: AsyncIterator[Observation]) -> None:
        async for observation in observations:
            self.offer(observation)
            await asyncio.sleep(_LEAST_REST)
            await self._watched.wait()

    async def refresh(self) -> None:
        while True:
            observation = await self._unseen.get()
            if not self._pages:
                await self._watched.wait()
                # A page has just opened, and a newer observation is about to arrive. Prefer that one.
                with suppress(TimeoutError):
                    observation = await asyncio.wait_for(self._unseen.get(), 0.1)
            began = time.monotonic()
            self.view = await self._compute(self._view_of, observation)
            self._behind_since = None if self._unseen.empty() else began
            self._renewed.set()
            self._renewed.clear()
            # Resting for as long as the work took leaves half of a core to the user.
            rest, self._spent = self._spent, 0.0
            await asyncio.sleep(min(rest, _MOST_REST))

    async def wait(self, seen: str, seconds: float) -> None:
        """Wait at most so long for a view other than `seen`. A page counts as open while a call waits here."""
        self._pages += 1
        self._watched.set()
        try:
            if self.view is None or self.view.version == seen:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._renewed.wait(), seconds)
        finally:
            self._pages -= 1
            if not self._pages:
                self._watched.clear()

    async def current(self) -> View:
        """A view that is fit to answer from, whether or not a page is open."""
        while not self.view:
            await self.wait("", _MOST_REST)
        return self.view

    async def ask(self, question: Callable[[Explainer], R]) -> R:
        """For a quick question, which makes no trial and leaves the engine as it is."""
        return await self._compute(question, (await self.current()).explainer)

    async def explain(self, namespace: str, name: str) -> Explanation:
        """Without suggestions."""
        return await self.ask(lambda explainer: explainer.explain(namespace, name))

    async def suggest(
        self, namespace: str, name: str, seconds: float = USUAL_SECONDS
    ) -> AsyncGenerator[Findings, None]:
        """All that has been found so far, again and again until it is `done`. Closing the generator ends the search."""
        budget = Budget(seconds)
        try:
            search = await self.ask(lambda explainer: explainer.suggest(namespace, name, budget))
            while found := await self._compute(lambda each: next(each, None), search):
                yield found
        finally:
            budget.end()

    async def try_out(self, work: Callable[[Observation, Policy], R]) -> R:
        """For slow work that builds an engine of its own, such as a plan."""
        observation = (await self.current()).explainer.observation
        return await self._compute(lambda seen: work(seen, self._policy), observation)

    async def _compute(self, work: Callable[[T], R], subject: T) -> R:
        def timed() -> R:
            began = time.thread_time()
            try:
                return work(subject)
            finally:
                self._spent += time.thread_time() - began

        return await asyncio.get_running_loop().run_in_executor(self._engine_thread, timed)

    def _view_of(self, observation: Observation) -> View:
        gaps = [gap for gap in observation.gaps if gap.plural != UPDATES]
        explainer = Explainer(replace(observation, gaps=gaps), self._policy)
        return View(uuid4().hex, contents_of(explainer), _trouble_with(observation), explainer)


def _trouble_with(observation: Observation) -> str | None:
    return next((gap.cause for gap in observation.gaps if gap.plural == UPDATES), None)
