"""Answers each viewer's questions from the one feed: within their rights, their rate limit and their sight."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Hashable, Sequence
from contextlib import aclosing
from dataclasses import replace as replace_in
from typing import Any, TypeVar

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from gangsched.client.dashboard_api import MOST_PLANNED_PODS, PlanRequest
from gangsched.dashboard.access import Reviewer, Right, Viewer
from gangsched.dashboard.confinement import confined, for_completing, namespaces_in
from gangsched.dashboard.feed import Feed
from gangsched.dashboard.rate_limit import QUESTIONS, TRIALS, RateLimit
from gangsched.dashboard.redaction import AnonymousView, Sight
from gangsched.dashboard.refusals import Refusal
from gangsched.dashboard.views import View
from gangsched.explain.answers import Explanation, Findings, Plan, QueueTree, Status, UsageReport
from gangsched.explain.explainer import Explainer
from gangsched.explain.plan import inventory_for, make_plan
from gangsched.explain.usage_report import Period, Usage
from gangsched.manifests.files.objects import parse_manifests
from gangsched.manifests.files.sources import Source
from gangsched.manifests.observing.observation import Observation
from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.model.times import format_duration

T = TypeVar("T")
A = TypeVar("A", Status, QueueTree, Explanation, Plan, UsageReport)

_MOST_KEPT = 32
"""Answers for one view. Viewers with the same rights share them."""
_MOST_PLANNED_NAMESPACES = 64
MOST_SECONDS_OF_A_PLAN = 30
_NOTICEABLE_LAG = 3
_USAGE_REST = 20
"""Usage is counted again only after so many times as long as the last count took."""


class Answerer:
    """A viewer of None is the owner of a dashboard that is not shared, who sees all that its credentials allow."""

    def __init__(self, feed: Feed, reviewer: Reviewer | None) -> None:
        self._feed, self._reviewer = feed, reviewer
        self._trials, self._questions = RateLimit(TRIALS), RateLimit(QUESTIONS)
        self._anonymous: tuple[str, AnonymousView] | None = None
        self._kept: LRUCache[Hashable, asyncio.Task[Any]] = LRUCache(_MOST_KEPT)
        self._usage: tuple[Usage, float] | None = None
        """With the time until which it may be used for later observations too."""

    async def panels(self, viewer: Viewer | None, view: View, seen: str) -> msgspec.Raw | None:
        """None if the viewer has `seen` this version."""
        sight = self._sight(view, await self._readable(viewer, view))
        if view.version == seen:
            return None
        key = "panels", view.version, sight.readable
        return await self._once(
            key, lambda: asyncio.to_thread(lambda: msgspec.Raw(msgspec.json.encode(sight.panels())))
        )

    async def status(self, viewer: Viewer | None, namespace: str, running: bool) -> Status:
        def question(explainer: Explainer, _: Sight) -> Status:
            return explainer.status(namespace or None, running)

        return await self._ask(viewer, namespace, ("status", running), question)

    async def queues(self, viewer: Viewer | None, namespace: str) -> QueueTree:
        """The namespace only saves looking for one that admits the viewer."""
        view = await self._feed.current()
        sight = self._sight(view, await self._readable(viewer, view, [namespace] * bool(namespace)))
        return self._dated(sight.shown(view.contents.panels.queues))

    async def explanation(self, viewer: Viewer | None, namespace: str, name: str) -> Explanation:
        def question(explainer: Explainer, sight: Sight) -> Explanation:
            return explainer.explain(*explainer.locate(namespace, name, sight.may_read))

        if namespace:  # Only once the viewer may read it, since the delay would tell that a gang has changed.
            await self._sight_of(viewer, namespace)
            await self._feed.include(namespace, name)
        return await self._ask(viewer, namespace, ("explanation", name), question)

    async def suggestions(
        self, viewer: Viewer | None, namespace: str, name: str, seconds: float
    ) -> AsyncGenerator[Findings, None]:
        sight = await self._sight_of(viewer, namespace)
        with self._trials.charging(viewer and viewer.name):
            gang = await self._feed.ask(lambda explainer: explainer.locate(namespace, name, sight.may_read))
            try:
                async with aclosing(self._feed.suggest(*gang, seconds)) as search:
                    async for found in search:
                        yield sight.shown(found)
            except UserError:  # This lookup was among all gangs, so its hints are not for the viewer.
                raise UserError("the gang has just gone") from None

    async def plan(self, viewer: Viewer | None, request: PlanRequest) -> Plan:
        async def charged() -> Plan:
            with self._trials.charging(viewer and viewer.name):
                return await self._plan(viewer, request)

        return self._dated(await _to_its_end(charged()))

    async def usage(
        self, viewer: Viewer | None, by: Sequence[str], period: Period, resources: Sequence[str], namespace: str
    ) -> UsageReport:
        async def charged() -> UsageReport:
            with self._trials.charging(viewer and viewer.name):
                usage = await self._feed.try_out(self._usage_of)
                named = await asyncio.to_thread(usage.namespaces, period)
                view = await self._feed.current()
                sight = self._sight(view, await self._readable(viewer, view, {*named, namespace} - {""}))
                return await asyncio.to_thread(usage.report, by, period, resources, namespace or None, sight.usage_row)

        await self._sight_of(viewer, namespace)
        return self._dated(await _to_its_end(charged()))

    async def _plan(self, viewer: Viewer | None, request: PlanRequest) -> Plan:
        view = await self._feed.current()
        await self._readable(viewer, view, [request.namespace])
        files = [Source(*each) for each in request.files]
        manifests = await asyncio.to_thread(lambda: [each for file in files for each in parse_manifests(file)])
        if len(named := namespaces_in(manifests, request.namespace)) > _MOST_PLANNED_NAMESPACES:
            raise UserError(f"the manifests name more than the server's limit of {_MOST_PLANNED_NAMESPACES} namespaces")
        sight = self._sight(view, await self._readable(viewer, view, named))
        seen = replace_in(await self._feed.ask(lambda explainer: explainer.observation), namespace=request.namespace)
        # The watches read objects on this thread, through caches that no other thread may use.
        inventory = inventory_for(for_completing(seen, sight.may_read), manifests, MOST_PLANNED_PODS)

        def work(_: Observation, policy: Policy) -> Plan:
            if sight.readable is None:
                return make_plan(seen, policy, inventory, MOST_SECONDS_OF_A_PLAN)
            narrowed, allowed, notes = confined(seen, inventory, sight.readable)
            plan = make_plan(narrowed, policy, allowed, MOST_SECONDS_OF_A_PLAN)
            return sight.shown(replace(plan, notes=plan.notes + notes))

        try:
            return await self._feed.try_out(work)
        except TimeoutError:
            limit = f"the server's limit of {MOST_SECONDS_OF_A_PLAN} s"
            raise UserError(f"the plan takes longer than {limit}; plan fewer gangs at once") from None

    def _usage_of(self, seen: Observation, policy: Policy) -> Usage:
        began = time.monotonic()
        if not self._usage or (self._usage[0].at != seen.at and began >= self._usage[1]):
            usage = Usage(seen, policy)
            self._usage = usage, began + _USAGE_REST * (time.monotonic() - began)
        return self._usage[0]

    async def _ask(
        self, viewer: Viewer | None, namespace: str, key: Hashable, question: Callable[[Explainer, Sight], A]
    ) -> A:
        view = await self._feed.current()
        sight = await self._sight_of(viewer, namespace, view)

        async def answer() -> A:
            with self._questions.charging(viewer and viewer.name):
                return await self._feed.ask(lambda explainer: sight.shown(question(explainer, sight)))

        return self._dated(await self._once((key, namespace, view.version, sight.readable), answer))

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        task: asyncio.Task[T] | None = self._kept.get(key)
        if not task or (task.done() and (task.cancelled() or task.exception())):
            task = self._kept[key] = asyncio.create_task(work())
        return await _to_its_end(task)

    async def _sight_of(self, viewer: Viewer | None, namespace: str, view: View | None = None) -> Sight:
        """For a question about one namespace, or about all if it is empty. Whether it exists makes no difference."""
        view = view or await self._feed.current()
        sight = self._sight(view, await self._readable(viewer, view, [namespace] * bool(namespace)))
        if viewer and namespace and not sight.may_read(namespace):
            raise Refusal(403, f"{viewer.name} may not list pods in namespace {namespace}, so its gangs are hidden")
        return sight

    async def _readable(self, viewer: Viewer | None, view: View, named: Collection[str] = ()) -> frozenset[str] | None:
        """Any pod has a token that the API server accepts. So a viewer must also have a right that bears on gangs."""
        reviewer, names = self._reviewer, view.contents.names
        if not (viewer and reviewer) or await reviewer.may(viewer, Right("pods")):
            return None
        readable = await reviewer.readable(viewer, names.busy_namespaces.union(named))
        if not (
            readable
            or await reviewer.may(viewer, Right("gangqueues", "gangsched.io"))
            or await reviewer.readable(viewer, names.namespaces)
        ):
            raise Refusal(403, f"{viewer.name} may list neither the pods of any namespace nor GangQueues")
        return readable

    def _sight(self, view: View, readable: frozenset[str] | None) -> Sight:
        if not self._anonymous or self._anonymous[0] != view.version:
            self._anonymous = view.version, AnonymousView(view.contents)
            self._kept.clear()
        return Sight(self._anonymous[1], readable)

    def _dated(self, answer: A) -> A:
        if trouble := self._feed.trouble:
            return replace(answer, notes=[*answer.notes, f"The answer may be wrong: {trouble}."])
        if (lag := self._feed.lag) > _NOTICEABLE_LAG:
            return replace(answer, notes=[*answer.notes, f"Changes of the last {format_duration(lag)} are missing."])
        return answer


async def _to_its_end(work: "Coroutine[Any, Any, T] | asyncio.Task[T]") -> T:
    """A thread cannot be stopped, so its work is charged and kept even if the viewer hangs up."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return await asyncio.shield(task)
