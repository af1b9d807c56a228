"""Seeded choices, and the names that the generators share."""

import random

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
ZONES = ("a", "b", "c")
NODES = tuple(f"n{number}" for number in range(12))
NAMESPACES = {"red": {"team": "x", "tier": "1"}, "green": {"team": "x"}, "blue": {"team": "y"}}


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def each(self, probability, **fields):
        """Keeps each field with that probability."""
        return {name: value for name, value in fields.items() if self.chance(probability)}


def manifest(api_version, kind, name, namespace=None, metadata=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
