"""Features that a node must declare."""

from msgspec.structs import replace

from gangsched.model.shapes import NodeFilter
from tests.engine.builders import node
from tests.engine.world import World


def test_a_gang_starts_once_a_node_declares_its_feature():
    world = World(node("a"), node("b")).submit("g", 2, nodes=NodeFilter(features=("New",))).run()
    assert "do not declare the feature New" in world.report("g").message
    assert world.put(replace(node("b"), features=("New",))).run().nodes_of("g") == ["b", "b"]
