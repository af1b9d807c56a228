"""A small random GPU fleet with every administrator's policy on at once.

It has two flavors, limits on queues and users, run times, bookings, holds and perhaps a scavenger queue, and its order
follows past use. Each bind and each pause is judged from the API server's objects.
"""

import random
from collections import Counter
from math import inf

from msgspec.structs import replace

from gangsched.model.bookings import GangBooking
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue, StopPolicy
from tests.engine.builders import GPU, node, on_nodes, selector
from tests.engine.world import START, World

MODELS = "H100", "A100"
NAMES = GPU, *(f"{GPU}:{model}" for model in MODELS)
PER_NODE, MOST_GRACE, MOST_RUNTIME = 2, 10, 400
LAST_BOOKING_ENDS = START + 500


class Fleet(World):
    def __init__(self, seed, guarantees, scavenger=None):
        self.rng = rng = random.Random(seed)
        self.counts = {model: rng.randint(1, 3) for model in MODELS}
        self.lengths, self.started = {}, set()
        """For how long each gang that has not ended runs, and the gangs that have ever started."""
        parents = {"a": None, "b": None, "c": rng.choice([None, "a"]), "d": rng.choice([None, "a", "b"])}
        nodes = (
            node(f"{model}-{n}", 64, PER_NODE, labels={FLAVOR_LABEL: model, "rack": f"r{n % 2}"})
            for model, count in self.counts.items()
            for n in range(count)
        )
        queues = (self._queue(name, parent, guarantees) for name, parent in parents.items())
        queues = (replace(each, guaranteed=(), scavenger=True) if each.name == scavenger else each for each in queues)
        bookings = (self._booking(f"k{n}") for n in range(rng.randint(1, 2)))
        super().__init__(*nodes, *queues, *bookings, reserve_after=15, usage_half_life=rng.choice([100, 10_000]))
        self.recreates = rng.choice(["at once", "when gone"])

    def offer(self, length, size=None, **fields):
        """Submit a gang that ends once it has run for `length` without a break, and return its name."""
        rng, name = self.rng, f"g{len(self.started | self.lengths.keys())}"
        if "nodes" not in fields and (model := rng.choice([None, None, *MODELS])):
            fields["nodes"] = on_nodes(**{FLAVOR_LABEL: model})
        fields = {
            "queue": rng.choice("abcd"),
            "namespace": rng.choice(["default", "default", "other"]),
            "user": rng.choice(["ann", "bob", None]),
            "gpu": rng.randint(1, PER_NODE),
            "grace": rng.choice([0, 5, 5000]),
            "runtime": rng.choice([None, min(length, 100)]),
        } | fields
        self.lengths[name] = length
        self.submit(name, size or rng.randint(1, 3), group={"namespace": fields["namespace"]}, **fields)
        return name

    def meddle(self, spared=()):
        """Now and then hold or release a gang or a queue, or restart the scheduler. `spared` are never held."""
        rng, draw = self.rng, self.rng.random()
        if draw < 0.15 and (names := sorted(self.lengths.keys() - set(spared))):
            self.set_hold(self.group(rng.choice(names)), rng.choice([True, None]))
        elif draw < 0.25 and (name := rng.choice("abcd")) not in spared:
            self.change(GangQueue(name), stop_policy=rng.choice([StopPolicy.NONE, *StopPolicy]))
        elif draw < 0.3:
            self.restart()

    def set_hold(self, group, hold):
        self.change(group, settings=replace(group.settings, hold=hold))

    def release_all(self):
        for each in self.all(PodGroup):
            self.set_hold(each, None)
        for each in self.all(GangQueue):
            self.change(each, stop_policy=StopPolicy.NONE)

    def pass_time(self, seconds):
        """Then end the gangs that have run for their length."""
        self.run(seconds)
        running = [each for each in self.all(Pod) if each.node]
        for each in running:
            limit = self._inherited(each, lambda queue: dict(queue.times).get("max_runtime")) or inf
            assert self.now <= each.bound_at + limit + MOST_GRACE + 1, f"{each.name} outstays the maximum"
            self._check_bookings(each)
        for name in sorted({each.traits.group for each in running if not each.deleted}):
            if all(each.node and self.now >= each.bound_at + self.lengths[name] for each in self.pods(name)):
                self.end(name)
        return self.run(0)

    def end(self, name):
        self.remove(*self.pods(name), self.group(name))
        del self.lengths[name]

    def could_run(self, name):
        """Whether the gang fits the empty cluster within its limits, in some way of sharing it among the flavors."""
        pods = self.pods(name)
        gpus, named = dict(pods[0].shape.requests)[GPU], pods[0].shape.nodes
        room = [
            count * (PER_NODE // gpus) * (not named.selector or named == on_nodes(**{FLAVOR_LABEL: model}))
            for model, count in self.counts.items()
        ]
        return any(
            not self._broken_limit(pods[0], [replace(each, node=MODELS[n >= first]) for n, each in enumerate(pods)])
            for first in range(max(0, len(pods) - room[1]), min(len(pods), room[0]) + 1)
        )

    def path(self, queue):
        """The named queue, and then those above it."""
        found = self.facts[GangQueue, queue]
        return [found, *(self.path(found.parent) if found.parent else ())]

    def land(self, binding, echo=True):
        super().land(binding, echo)
        pod = self.get(binding.pod)
        self.started.add(pod.traits.group)
        is_stopped = any(each.stop_policy is not StopPolicy.NONE for each in self.path(pod.traits.settings.queue))
        assert not (is_stopped or self.group(pod.traits.group).settings.hold), f"{pod.name} starts while it is held"
        assert not (broken := self._broken_limit(pod, [each for each in self.all(Pod) if each.node])), broken
        self._check_bookings(pod)

    def _broken_limit(self, pod, bound):
        def whose(each):
            return each.traits.settings.queue, each.namespace, each.traits.settings.user

        limits = [
            (queue.limit, [each for each in bound if queue in self.path(each.traits.settings.queue)])
            for queue in self.path(pod.traits.settings.queue)
        ]
        per_user = self._inherited(pod, lambda queue: queue.limit_per_user) or ()
        for limit, pods in [*limits, (per_user, [each for each in bound if whose(each) == whose(pod)])]:
            used = Counter()
            for each in pods:
                used.update(dict.fromkeys((GPU, f"{GPU}:{each.node[:4]}"), dict(each.shape.requests)[GPU]))
            if any(used[name] > most for name, most in limit):
                return f"with {pod.name}, {dict(used)} exceeds {limit}"
        return None

    def _check_bookings(self, pod):
        queues = {each.name for each in self.path(pod.traits.settings.queue)}
        for each in self.all(GangBooking):
            if each.start <= self.now < each.end and self.node(pod.node).labels["rack"] in each.selector[0].values:
                assert queues & set(each.queues), f"{pod.name} is in the way of booking {each.name}"

    def _inherited(self, pod, read):
        return next((said for each in self.path(pod.traits.settings.queue) if (said := read(each)) is not None), None)

    def _queue(self, name, parent, guarantees):
        rng = self.rng

        def some(chance, least, most):
            return tuple(sorted((each, rng.randint(least, most)) for each in NAMES if rng.random() < chance))

        times = {"default_runtime": 60, "max_runtime": MOST_RUNTIME, "min_runtime": 20, "reclaim_after": 20}
        return GangQueue(
            name,
            parent,
            guaranteed=some(0.4 * guarantees, 1, 2) if parent else some(0.45 * guarantees, 4, 6),
            limit=some(0.15, 6, 9),
            limit_per_user=some(0.3, 2, 6) or None,
            weight=rng.choice([1, 1, 5]),
            times=(("max_grace", MOST_GRACE), *(each for each in times.items() if rng.random() < 0.3)),
        )

    def _booking(self, name):
        rng = self.rng
        start, queues = START + rng.randint(30, 300), tuple(rng.sample("abcd", rng.randint(0, 2)))
        end = rng.randint(int(start) + 20, int(LAST_BOOKING_ENDS))
        return GangBooking(name, selector(rack=f"r{rng.randint(0, 1)}"), start, end, queues, uid=name)
