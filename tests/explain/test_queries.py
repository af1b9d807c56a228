"""The engine's queries, on which every answer rests."""

import pytest
from msgspec.structs import replace

from gangsched.explain.dry_run import DryRun
from gangsched.model.events import Observed
from gangsched.model.groups import GangKey
from gangsched.model.nodes import CORDON
from gangsched.model.policy import Policy
from gangsched.model.reasons import Reason
from gangsched.model.what_if import Alternative, Prospect
from tests.engine.builders import amounts, group, node, pod

IT = GangKey("default", "it")


def observed(*facts, **settings):
    """A dry run that has not begun, with the gang `it` of two members that need 8 cores each."""
    members = (pod(f"it-{number}", "it", cpu=8) for number in range(2))
    return DryRun.of([*facts, group("it", 2, **settings), *members], 1_800_000_000, Policy())


def finished(*facts, **settings):
    dry_run = observed(*facts, **settings)
    dry_run.finish()
    return dry_run.engine


def test_a_view_has_the_settings_before_the_first_step_and_leaves_the_gang_as_it_is():
    engine = observed(node("n0"), runtime=60).engine
    gang = engine.view().gangs[IT]
    assert (gang.ours, gang.group.name, gang.settings.runtime, gang.missing) == (True, "it", 60, 2)
    assert engine._state.gangs[IT].group is None


def test_a_value_from_a_view_stays_as_it_was():
    dry_run = observed(node("n0"), node("n1"))
    before = dry_run.engine.view().gangs[IT]
    dry_run.settle()
    assert (len(before.waiting), len(dry_run.engine.view().gangs[IT].waiting)) == (2, 0)
    with pytest.raises(AttributeError):
        before.waiting = ()


def test_a_fork_affects_neither_the_original_nor_the_next_fork():
    engine = finished(node("n0"))
    checkpoint = engine.checkpoint()
    grown = DryRun(checkpoint.fork())
    grown.engine.handle(Observed(node("n1")))
    grown.settle()
    assert grown.starts(IT)
    for view in (engine.view(), checkpoint.fork().view()):
        assert (len(view.nodes), view.gangs[IT].reason) == (1, Reason.EXCEEDS_CLUSTER)


def test_what_if_answers_for_other_shapes_another_count_and_another_topology():
    zones = (node(name, labels={"zone": name}) for name in "ab")
    engine = finished(*zones, pod("other", node="a", scheduler="other"), required="zone")
    before = engine.view().gangs[IT]
    shape = before.waiting[0].shape
    smaller = {shape: replace(shape, requests=amounts(4, pods=1))}
    assert engine.what_if(IT, Alternative()) is Prospect.EXCEEDS_CLUSTER
    assert engine.what_if(IT, Alternative(shapes=smaller)) is Prospect.STARTS
    assert engine.what_if(IT, Alternative(count=1)) is Prospect.STARTS
    assert engine.what_if(IT, Alternative(preferred_topology=("zone",))) is Prospect.WAITS
    assert engine.view().gangs[IT] == before


def test_node_options_name_the_cordoned_nodes_that_fit_and_the_best_node_to_copy():
    cordoned = (node(name, cpu, taints=[CORDON]) for name, cpu in (("tiny", 1), ("half", 8), ("whole", 16)))
    options = finished(node("small", 4), node("open", 8), *cordoned).node_options(IT)
    assert [each.name for each in options.cordoned] == ["whole", "half"]
    assert [[each.name for each in pod_set.best_nodes] for pod_set in options.pod_sets] == [["open"]]
