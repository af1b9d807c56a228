"""Judges evictions and quota from the API server's objects, by brute force. It shares no code with the engine."""

from collections import Counter
from itertools import combinations

from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue


def gang_of(pod):
    return pod.traits.group or pod.name


def asked(pods):
    return sum((Counter(dict(pod.shape.requests)) for pod in pods), Counter())


def packs(pods, free):
    """Whether the pods fit in these rooms, one for each node."""
    if not pods:
        return True
    need = asked(pods[:1])
    fitting = (n for n, room in enumerate(free) if all(room[name] >= amount for name, amount in need.items()))
    return any(
        packs(pods[1:], [room - need if n == chosen else room for n, room in enumerate(free)]) for chosen in fitting
    )


class Judge:
    """One moment of a world. `minimums` is by gang name, and `preemptors` wait for their victims to leave."""

    def __init__(self, world, minimums, preemptors=()):
        self.minimums, self.preemptors, self.nodes = minimums, preemptors, world.all(Node)
        self.queues = {each.name: each for each in world.all(GangQueue)}
        pods = [pod for pod in world.all(Pod) if not pod.finished]
        self.charged = [pod for pod in pods if pod.node]
        self.running = [pod for pod in self.charged if not pod.deleted]
        self.waiting = [pod for pod in pods if not pod.node and not pod.deleted]

    def path(self, pod):
        names = [pod.traits.settings.queue]
        while parent := self.queues[names[0]].parent:
            names.insert(0, parent)
        return names

    def sides(self, claimant, victim):
        ours, theirs = self.path(claimant), self.path(victim)
        while ours and theirs and ours[0] == theirs[0]:
            ours, theirs = ours[1:], theirs[1:]
        return (ours or [None])[0], (theirs or [None])[0]

    def within(self, queue, field, pods):
        used = asked(pod for pod in pods if queue in self.path(pod))
        return all(used[name] <= most for name, most in getattr(self.queues[queue], field))

    def uses_what_only_a_sibling_has(self, queue, pods):
        own = self.queues[queue]
        theirs = {name for each in self.queues.values() if each.parent == own.parent for name, _ in each.guaranteed}
        return any("/" in name and name in asked(pods) for name in theirs - dict(own.guaranteed).keys())

    def names_something(self, queue, pods):
        return any(name in asked(pods) for name, _ in self.queues[queue].guaranteed)

    def choices(self, gang):
        """Each set of waiting members that would make up its minimum."""
        missing = self.minimums[gang] - sum(gang_of(pod) == gang for pod in self.running)
        pods = [pod for pod in self.waiting if gang_of(pod) == gang]
        return [list(some) for some in combinations(pods, missing)] if missing > 0 else []

    def fits(self, pods, beside):
        free = [
            Counter(dict(node.allocatable)) - asked(p for p in beside if p.node == node.name) for node in self.nodes
        ]
        return packs(pods, free) and all(self.within(name, "limit", beside + pods) for name in self.path(pods[0]))

    def check_limits(self):
        for name in self.queues:
            assert self.within(name, "limit", self.charged), f"queue {name} is over its limit"

    def check_minimums(self):
        for gang, count in Counter(map(gang_of, self.running)).items():
            assert count >= self.minimums[gang], f"{gang} is left below its minimum"

    def check_plan(self, gang, victims, overrunners, alone):
        """Check one preemption. `alone` means that no other gang has reserved room, which could add victims."""
        choices, going = self.choices(gang), {pod.uid for pod in victims}
        staying, claimant = [pod for pod in self.running if pod.uid not in going], choices[0][0]
        assert any(self.fits(pods, staying) for pods in choices), f"{gang} does not fit without its victims"

        def claims(pods, taken):
            return {self.sides(claimant, pod)[0] for pod in taken if self._is_reclaimed(pod, pods[0], overrunners)}

        def may_start(pods, beside, taken):
            return self.fits(pods, beside) and all(
                side and self.names_something(side, pods) and self.within(side, "guaranteed", beside + pods)
                for side in claims(pods, taken)
            )

        assert any(may_start(pods, staying, victims) for pods in choices), f"{gang} reclaims beyond its guarantee"
        for name in set(map(gang_of, victims)):
            own = [pod for pod in victims if gang_of(pod) == name]
            left = sum(gang_of(pod) == name for pod in staying)
            assert left == 0 or left >= self.minimums[name], f"{name} is cut below its minimum"
            if name not in overrunners:
                self._check_reason(claimant, own)
            for spared in combinations(own, 1 if left else self.minimums[name]) if alone else ():
                taken = [pod for pod in victims if pod not in spared]
                needless = all(may_start(pods, [*staying, *spared], taken) for pods in choices)
                assert not needless or self._keeps_its_rank(choices, staying, spared), f"{name} could be spared"

    def check_guarantees(self, excused):
        """For a cluster of one node that holds all guarantees, each of which names every resource."""
        for gang in set(map(gang_of, self.waiting)) - excused:
            if choices := self.choices(gang):
                queue = self.path(choices[0][0])[-1]
                is_leaf = all(each.parent != queue for each in self.queues.values())
                owed = (
                    is_leaf
                    and self.queues[queue].guaranteed
                    and all(self.within(queue, "guaranteed", self.running + pods) for pods in choices)
                )
                assert not owed, f"{gang} waits within its guarantee"

    def _is_reclaimed(self, victim, claimant, overrunners):
        return gang_of(victim) not in overrunners and self.path(victim) != self.path(claimant)

    def _check_reason(self, claimant, victims):
        if self.path(claimant) == self.path(victims[0]):
            assert victims[0].traits.priority < claimant.traits.priority
        elif theirs := self.sides(claimant, victims[0])[1]:
            promised = [pod for pod in self.waiting if gang_of(pod) in self.preemptors]
            covered = self.within(theirs, "guaranteed", self.running + promised) and all(
                self.names_something(theirs, [pod]) for pod in victims
            )
            whole = [pod for pod in self.running if gang_of(pod) == gang_of(victims[0])]
            assert not covered or self.uses_what_only_a_sibling_has(theirs, whole), (
                f"{gang_of(victims[0])} is reclaimed from a queue within its guarantee"
            )

    def _keeps_its_rank(self, choices, staying, spared):
        """Sparing these would put the preemptor outside a guarantee, where it may not displace a covered gang."""
        return any(
            self.within(queue, "guaranteed", staying + pods)
            and not self.within(queue, "guaranteed", [*staying, *spared, *pods])
            for pods in choices
            for queue in self.path(pods[0])
        )
