"""Seeded clusters as manifests, so that the same one can be played on the engine and on a real API server."""

import json
import random

from gangsched.manifests.files.inventory import take_inventory
from gangsched.manifests.files.objects import parse_manifests
from gangsched.manifests.files.sources import Source
from gangsched.model.context import PriorityClass
from tests.cluster import builders as b
from tests.engine.world import World

ZONE = "topology.kubernetes.io/zone"
_CLASSES = {"low": 10, "high": 20}


class Seeded:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.reserve_after = rng.choice([0, 300])
        self.queues = rng.choice([[], ["a", "b"]])
        self.ground = [
            *(b.priority_class(name, value) for name, value in _CLASSES.items()),
            *(b.queue(name, **self._quota()) for name in self.queues),
            *(self._node(f"node-{number}") for number in range(rng.randint(2, 6))),
        ]
        self.before = {f"old{number}": self._gang(f"old{number}") for number in range(rng.randint(0, 6))}
        self.planned = {f"new{number}": self._gang(f"new{number}") for number in range(rng.choice([1, 1, 2]))}

    def play(self):
        """A world in which the gangs before have arrived one by one. Victims take a while to leave."""
        world = World(*facts(self.ground), reserve_after=self.reserve_after).run(1)
        for manifests in self.before.values():
            world.put(*facts(manifests)).run(3)
        return world.run(self.rng.choice([3, 60]))

    def _quota(self):
        rng = self.rng
        return {field: {"cpu": str(rng.randint(*span))} for field, span in _QUOTAS if rng.random() < 0.5}

    def _node(self, name):
        rng = self.rng
        spec = rng.choice([{}] * 6 + [{"unschedulable": True}, {"taints": [{"key": "spot", "effect": "NoSchedule"}]}])
        labels = {ZONE: rng.choice("ab"), "disk": rng.choice(["ssd", "hdd"])}
        return b.node(name, rng.choice([4, 4, 8]), labels=labels, **spec)

    def _gang(self, name):
        rng = self.rng
        size, spec, pods = rng.randint(1, 5), {}, {}
        for chance, target, field, value in (
            (0.6, spec, "expectedRuntimeSeconds", rng.choice([300, 1200, 7200])),
            (0.4, spec, "priorityClassName", rng.choice(list(_CLASSES))),
            (0.2, spec, "topology", {"required": ZONE}),
            (len(self.queues), spec, "queue", rng.choice("ab")),
            (0.15, pods, "nodeSelector", {"disk": "ssd"}),
            (0.15, pods, "affinity", _apart(name)),
        ):
            if rng.random() < chance:
                target[field] = value
        minimum = rng.choice([size] * 8 + [size + 1, max(1, size - 1)])
        return b.gang(name, size, rng.choice([1, 2, 3, 4]), min_member=minimum, spec=spec, **pods)


_QUOTAS = (("guaranteed", (2, 8)), ("limit", (8, 16)))


def _apart(name):
    term = {"labelSelector": {"matchLabels": {b.TAG: name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def inventory(manifests):
    classes = [PriorityClass(name, value) for name, value in _CLASSES.items()]
    return take_inventory(list(parse_manifests(Source("test", json.dumps(manifests)))), classes=classes)


def facts(manifests):
    return inventory(manifests).facts()
