"""When the feed makes views, and that nothing slow stands in the way of a question."""

import asyncio
import threading
from contextlib import aclosing, asynccontextmanager

import pytest

from gangsched.dashboard import feed as feeds
from gangsched.dashboard.feed import Feed
from gangsched.dashboard.views import view_of
from gangsched.explain.suggestions.trials import Origin
from gangsched.manifests.observing.observation import Observation
from gangsched.model.policy import Policy
from tests.engine.builders import node, pod

NOW = 1_800_000_000
FULL = [node("a", gpu=1), pod("runs", gpu=1, node="a", phase="Running"), pod("waits", gpu=1)]


class Cluster:
    """Stands in for the watches, and lets a test say what a view costs and when it is finished."""

    def __init__(self):
        self.facts, self.cost, self.views = list(FULL), 0.001, 0
        self.changed, self.may_finish = asyncio.Event(), threading.Event()
        self.may_finish.set()

    def add(self, fact):
        self.facts.append(fact)
        self.changed.set()

    async def observations(self):
        while True:
            self.changed.clear()
            yield Observation(NOW, list(self.facts))
            await self.changed.wait()

    def view_of(self, observation, policy):
        self.views += 1
        assert self.may_finish.wait(60)
        return view_of(observation, policy)._replace(cost=self.cost)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(feeds, "view_of", (cluster := Cluster()).view_of)
    monkeypatch.setattr(feeds, "_BETWEEN_OBSERVATIONS", 0.01)
    return cluster


@asynccontextmanager
async def feed_of(cluster):
    with Feed(Policy()) as feed:
        tasks = [asyncio.create_task(feed.follow(cluster.observations())), asyncio.create_task(feed.refresh())]
        try:
            async with asyncio.timeout(60):
                await feed.current()
                yield feed
        finally:
            cluster.may_finish.set()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


async def until(holds):
    while not holds():
        await asyncio.sleep(0.01)


async def reason_of(feed, name):
    await feed.current()
    return await feed.ask(lambda explainer: explainer.explain("default", name).gang.reason)


async def test_a_cheap_view_is_made_only_for_a_question_and_has_every_change(cluster):
    async with feed_of(cluster) as feed:
        for name in ("one", "two"):
            cluster.add(pod(name, gpu=9))
            await asyncio.sleep(0.1)
        assert cluster.views == 1
        assert await reason_of(feed, "two") == "ExceedsCluster"


async def test_a_costly_view_is_kept_ready_though_nobody_asks(cluster, monkeypatch):
    monkeypatch.setattr(feeds, "_CHEAP", 0)
    monkeypatch.setattr(feeds, "_WANTED_AFTER_A_QUESTION", 0)
    async with feed_of(cluster) as feed:
        cluster.add(pod("new", gpu=9))
        await until(lambda: len(feed.view.contents.panels.status.gangs) == 3)
        await asyncio.sleep(0.2)
        assert (cluster.views, feed.lag) == (2, 0)


async def test_a_question_waits_for_neither_the_next_view_nor_trials(cluster):
    cluster.cost = 0.31
    async with feed_of(cluster) as feed:
        cluster.may_finish.clear()
        cluster.add(pod("new", gpu=9))
        slow = asyncio.create_task(feed.try_out(lambda *_: cluster.may_finish.wait(60)))
        await until(lambda: cluster.views == 2)
        await feed.include("default", "waits")
        assert await reason_of(feed, "waits") == "InsufficientCapacity"
        assert feed.lag > 0 and not slow.done()

        # A search behind the slow work shows that it is alive, and its time begins only with its turn.
        async with aclosing(feed.suggest("default", "waits", 60)) as search:
            assert not (await anext(search)).done
            cluster.may_finish.set()
            *_, found = [each async for each in search]
        assert found.suggestions[0].changes[0].kind == "AddNodes" and not found.cut_short


async def test_a_gang_that_has_changed_is_worth_the_wait_for_a_costly_view(cluster):
    cluster.cost = 1000
    async with feed_of(cluster) as feed:
        cluster.add(pod("new", gpu=9))
        await until(lambda: feed.lag)
        await feed.include("default", "waits")
        assert cluster.views == 1
        await feed.include("default", "pod/new")
        assert await reason_of(feed, "new") == "ExceedsCluster"


async def test_trials_run_apart_from_questions_and_once_for_each_view(cluster, monkeypatch):
    forks, fork = [], Origin.fork
    monkeypatch.setattr(Origin, "fork", lambda origin: forks.append(origin) or fork(origin))
    async with feed_of(cluster) as feed:
        first = [each async for each in feed.suggest("default", "waits", 60)]
        made = len(forks)
        assert made and feed.view.origin.engine is not feed.view.explainer.dry_run.engine
        assert [each async for each in feed.suggest("default", "waits", 60)][-1] == first[-1]
        assert len(forks) == made


async def test_a_search_that_fails_says_so(cluster, monkeypatch):
    async with feed_of(cluster) as feed:
        monkeypatch.setattr(Origin, "fork", lambda origin: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            [each async for each in feed.suggest("default", "waits")]
