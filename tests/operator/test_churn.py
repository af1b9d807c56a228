"""Through seeded churn beside a running scheduler, the dashboard and `explain` say what the scheduler says.

CHURN_STEPS and CHURN_SEED choose a longer or another run.
"""

import asyncio
import json
import os
import random
import re
from collections import Counter

from gangsched.client.observer import follow
from gangsched.manifests.pods import RESERVED
from gangsched.manifests.scheduler_object import PATH
from tests.cluster import builders as b
from tests.cluster.cluster import condition, is_live
from tests.cluster.commands import command
from tests.cluster.waiting import eventually
from tests.dashboard.serving import client_of

STEPS, SEED = int(os.environ.get("CHURN_STEPS", "8")), int(os.environ.get("CHURN_SEED", "7"))
FLAGS = ("--reserve-after=0s", "--placement=spread")
_MOST_GANGS = 9


class Churn:
    def __init__(self, cluster, scheduler, dashboard):
        self.cluster, self.scheduler, self.dashboard = cluster, scheduler, dashboard
        self.rng, self.serial, self.seen = random.Random(SEED), 0, Counter()
        self.on_the_page = None
        self.gangs = {}
        """The dialect of each gang's PodGroup, or None if it has none."""

    async def arrive(self):
        if len(self.gangs) >= _MOST_GANGS:
            await self.end()
        rng, self.serial = self.rng, self.serial + 1
        name, size, dialect = f"g{self.serial}", rng.randint(1, 4), rng.choice([b.OURS, b.OURS, b.COSCHEDULING, None])
        annotations = {b.QUEUE: rng.choice("ab"), "gangsched.io/schedule-timeout": "30m"}
        annotations |= {b.RUNTIME: rng.choice(["40m", "2h", "5h"])} if rng.random() < 0.65 else {}
        pods = {"annotations": annotations, **({"priorityClassName": "urgent"} if rng.random() < 0.2 else {})}
        if dialect is None:
            annotations[b.MIN_MEMBER] = str(size)
        made = b.gang(name, size, rng.choice([2, 4, 4]), dialect=dialect or b.OURS, **pods)
        await self.cluster.create(made if dialect else made[1:])
        self.gangs[name] = dialect

    async def end(self):
        if self.gangs:
            await self._delete(self.rng.choice(sorted(self.gangs)))

    async def lose_a_member(self):
        placements = [await self.cluster.placement(name) for name in sorted(self.gangs)]
        if running := [each for each in placements if len(each) > 1]:
            await self.cluster.delete("Pod", min(self.rng.choice(running)), force=True)

    async def cordon(self):
        spec = {"unschedulable": self.rng.random() < 0.4}
        await self.cluster.patch("Node", f"node-{self.rng.randrange(2)}", {"spec": spec})

    async def crash(self):
        before = await self.held()
        await self.scheduler.restart(*FLAGS)
        await self.scheduler.settle(1)
        assert await self.held() == before

    async def _delete(self, name):
        await self.cluster.delete(
            "Pod", *(each["metadata"]["name"] for each in await self.cluster.pods(name)), force=True
        )
        if dialect := self.gangs.pop(name):
            await self.cluster.delete(dialect.kind, name)

    async def held(self):
        """The purpose, nodes and deadline of each reservation, straight from the scheduler's object."""
        status = (await self.cluster.api.request("GET", f"{PATH}/gangsched", tolerate=(404,))).get("status", {})
        return sorted(
            (
                each["purpose"],
                sorted(name for group in each.get("nodes", ()) for name in group["names"]),
                each["deadline"][:19] + "Z" if "deadline" in each else "",
            )
            for each in status.get("reservations", ())
        )

    async def told(self, name):
        """The reasons that its status allows, and its Reserved condition."""
        if self.gangs[name] is b.OURS:
            group = await self.cluster.get("PodGroup", name)
            assert "status" in group
            return {group["status"].get("reason", "")}, condition(group, "Reserved")
        pods = sorted(filter(is_live, await self.cluster.pods(name)), key=lambda pod: pod["metadata"]["name"])
        reserved = next((found for pod in pods if (found := condition(pod, RESERVED)).get("status") == "True"), {})
        if not (waiting := [pod for pod in pods if "nodeName" not in pod["spec"]]):
            return {"", "WaitingForMembers"}, reserved  # No pod is there to say that members are missing.
        reasons = {condition(pod, "PodScheduled").get("message", "none").partition(":")[0] for pod in waiting}
        # Pods are not rewritten as a gang flips between these two.
        return reasons | ({"BehindReservation"} if "InsufficientCapacity" in reasons else set()), reserved

    async def keep_a_page_open(self):
        seen = ""
        while True:
            async with self.dashboard.get("/api/news", params={"seen": seen}, raise_for_status=True) as response:
                if "view" in (news := await response.json()):
                    seen, self.on_the_page = news["version"], news["view"]["status"]

    async def agree(self):
        status = self.on_the_page
        assert status
        assert (status["scheduler"]["state"], status["notes"]) == ("Running", [])
        entries = {each["name"]: each for each in status["gangs"]}
        assert entries.keys() <= self.gangs.keys()
        shown = [each["reservation"] for each in entries.values() if each["reservation"]]
        assert sorted((x["purpose"], x["nodeNames"], x["until"] or "") for x in shown) == await self.held()
        for name in self.gangs:
            if name not in entries:
                assert not list(filter(is_live, await self.cluster.pods(name)))
                continue
            entry, (reasons, reserved) = entries[name], await self.told(name)
            assert (entry["reason"] in reasons, entry["startsNow"]) == (True, False), (entry, reasons)
            assert _gist(entry["reservation"] or {}, "purpose") == _gist(reserved, "reason"), name
        return entries

    async def check(self):
        async def explain_agrees_too():
            entries = await self.agree()
            waiting = sorted(name for name, each in entries.items() if each["reason"])
            reservers = [name for name in waiting if entries[name]["reservation"]]
            for name in {some[self.serial % len(some)] for some in (waiting, reservers) if some}:
                words = ("explain", name, "-n", self.cluster.namespace, "-o", "json", "--budget=0")
                found = json.loads((await command(self.cluster.plane.kubeconfig, *words)).stdout)["gang"]
                assert (found["reason"], found["reservation"]) == (
                    entries[name]["reason"],
                    entries[name]["reservation"],
                )
            return await self.agree()

        await asyncio.sleep(0.6)  # Until then, all of them may still agree on how things were.
        for entry in (await eventually(explain_agrees_too)).values():
            self.seen.update(filter(None, [entry["reason"], (entry["reservation"] or {}).get("purpose")]))


def _gist(reserved, purpose):
    """The purpose, the node or the number of nodes, and the deadline."""
    if reserved.get("status", "True") != "True" or not reserved:
        return None
    return reserved[purpose], re.findall(r" on (node-\d|\d nodes)|until (\S+Z)", reserved["message"])


async def test_readers_agree_with_the_scheduler(cluster, stopped_scheduler):
    queues = b.queue("a", guaranteed={"cpu": "8"}), b.queue("b", guaranteed={"cpu": "8"}, limit={"cpu": "20"})
    await cluster.create(b.foreign_crd(b.COSCHEDULING), b.nodes(7, 4), b.priority_class("urgent", 10), *queues)
    await stopped_scheduler.start(*FLAGS)
    async with client_of(follow(str(cluster.plane.kubeconfig), None)) as dashboard, asyncio.TaskGroup() as tasks:
        churn = Churn(cluster, stopped_scheduler, dashboard)
        page = tasks.create_task(churn.keep_a_page_open())
        for _ in range(4):
            await churn.arrive()
        acts = [churn.arrive, churn.end, churn.lose_a_member, churn.cordon, churn.crash]
        for step, act in enumerate(churn.rng.choices(acts, weights=[20, 10, 3, 3, 1], k=STEPS)):
            print(step, act.__name__)
            await act()
            await churn.check()
        page.cancel()
    print(churn.seen)
    assert churn.seen["Starving"]
