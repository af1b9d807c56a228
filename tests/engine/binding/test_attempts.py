"""Binding is not atomic: what is finished, what is undone, and what is left alone."""

import pytest
from msgspec.structs import replace

from gangsched.model.events import BindRefused, Observed
from tests.engine.builders import HOST, group, node, on_nodes, pod
from tests.engine.world import World


def half_bound(size=4, extra=0):
    """A gang of which two members landed before the scheduler died."""
    world = World(node("n", size))
    world.manual = True
    world.submit("g", size + extra, minimum=size).run()
    for binding in world.pending[0].bindings[:2]:
        world.land(binding)
    world.manual = False
    world.restart()
    return world


def test_a_refused_bind_is_retried_and_then_rolled_back():
    world = World(node("n", 2))
    world.refuse = {"g-1"}
    world.submit("g", 2, group={"timeout": 5}).run().put(pod("next")).run(4.9)
    assert (world.reason("g"), world.reason("next"), world.evicted) == ("BindFailed", "BehindReservation", [])
    assert (world.run(0.2).evicted, world.bound("next"), world.report("g").phase) == (["g-0"], 1, "Pending")
    assert "denied by policy" in world.report("g").message


def test_after_a_refusal_all_binds_are_dry_run_so_nothing_is_evicted_twice():
    world = World(node("n"))
    world.refuse = {"g-1"}
    world.submit("g", 2).run(61).put(pod("g-2", "g")).run(3600)
    assert (len(world.binds), world.evicted) == (1, ["g-0"])
    world.refuse = set()
    assert world.run(301).bound("g") == 2


def test_a_refusal_that_passes_costs_nothing():
    world = World(node("n"))
    world.refuse = {"g-1"}
    world.submit("g", 2).run(20).refuse.clear()
    assert (world.run(10).bound("g"), world.evicted, world.report("g").phase) == (2, [], "Running")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_surplus_member_takes_the_place_of_one_whose_bind_is_always_refused(restarts):
    world = World(node("n", 2))
    world.refuse = {"g-1"}
    world.submit("g", 3, minimum=2).run(30)
    if restarts:
        world.restart()
    assert (world.run(600).binds, world.evicted) == ([("g-0", "n"), ("g-2", "n")], [])
    assert world.report("g").phase == "Running"


def test_a_brief_refusal_does_not_cost_a_first_rank_its_place():
    world = World(node("n", 2))
    world.refuse = {"g-0"}
    world.submit("g", 3, minimum=2).run(3).refuse.clear()
    assert sorted(world.run(10).binds) == [("g-0", "n"), ("g-1", "n")]


def test_an_unfinished_attempt_is_served_first_after_a_crash():
    world = half_bound().submit("urgent", 2, priority=9, preempts=False).run()
    assert (world.bound("g"), world.bound("urgent"), world.evicted) == (4, 0, [])


def test_an_attempt_that_cannot_be_finished_after_a_crash_is_undone():
    world = half_bound(extra=1).put(pod("thief", cpu=2, node="n", scheduler="other"))
    assert world.run(59).evicted == []
    assert world.run(2).evicted == ["g-0", "g-1"]


def test_waiting_replacements_and_surplus_prove_nothing():
    world = World(node("n", 4)).submit("g", 6, minimum=4).run()
    world.remove("g-0", "g-2").put(pod("thief", cpu=2, node="n", scheduler="other"), pod("g-0", "g")).restart()
    assert (world.run(3600).evicted, world.condition("g", "Degraded").holds) == ([], True)


def test_an_adopted_gang_is_not_rolled_back():
    world = World(node("n", 1), group("g", 2), pod("a", "g", node="n", scheduler="other"), pod("b", "g"))
    assert world.run(3600).evicted == []


def test_case_08_a_pod_replaced_in_mid_bind_gets_a_decision_of_its_own():
    world = World(node("n", 4))
    world.manual = True
    world.submit("g", 2, cpu=2).run().remove("g-1").put(pod("g-1", "g", cpu=3))
    world.manual = False
    world.carry_out(world.pending.pop())
    assert (world.run().binds, world.reason("g")) == ([], "ExceedsCluster")


def test_case_30_the_timeout_stands_still_while_the_server_throttles():
    world = World(*(node(f"n{n}", 10) for n in range(37)))
    world.manual = True
    bindings = world.submit("g", 370, group={"timeout": 10}).run().pending.pop().bindings
    for binding in bindings[:185]:
        world.land(binding)
    world.run(30).manual = False
    for binding in bindings[185:]:
        world.engine.handle(BindRefused(binding.command, binding.pod.uid, "a passing error", stalled=30))
    assert (world.run(5).bound("g"), world.evicted) == (370, [])


def test_a_bind_stays_charged_while_the_watch_shows_the_pod_unbound():
    world = World(node("n", 1))
    world.manual = True
    stale = world.put(pod("a")).run().pod("a")
    world.land(world.pending.pop().bindings[0], echo=False)
    world.engine.handle(Observed(stale))
    assert world.put(pod("b")).run().pending == []


@pytest.mark.parametrize("landed", [False, True])
def test_a_member_lost_before_the_last_bind_is_answered_is_a_loss_like_any_other(landed):
    world = World(node("n", 2))
    world.manual = True
    first, second = world.submit("g", 2).run().pending.pop().bindings
    world.manual = False
    if landed:
        world.land(first)
        world.change("g-0", phase="Failed")
    else:
        world.remove("g-0")
    world.run().land(second)
    world.put(pod("next")).run()
    assert (world.condition("g", "Degraded").holds, world.reason("next")) == (True, "BehindReservation")
    assert world.put(pod("g-2", "g")).run().bound("g") == 2


def test_a_replacement_is_not_bound_once_the_members_that_it_was_to_join_are_gone():
    world = World(node("n")).submit("g", 3).run()
    world.manual = True
    world.remove("g-0").put(pod("g-3", "g")).run().remove("g-1", "g-2").manual = False
    world.carry_out(world.pending.pop())
    assert (world.run().bound("g"), world.reason("g")) == (0, "WaitingForMembers")


def test_the_back_off_for_a_surplus_member_that_is_gone_delays_no_replacement():
    world = World(node("n")).submit("g", 2).run()
    world.refuse = {"extra"}
    world.put(pod("extra", "g")).run(600).remove("extra").run().remove("g-0").run()
    assert world.reason("g") == "WaitingForMembers"
    assert world.put(pod("g-2", "g")).run().bound("g") == 2


def test_an_unfinished_attempt_keeps_the_room_of_the_victims_that_it_needs():
    world = World(node("a", 2), node("b", 1)).submit("low", 1, nodes=on_nodes(**{HOST: "b"}), grace=20).run()
    world.refuse.add("g-1")
    world.submit("g", 2, priority=10).run()
    world.refuse.clear()
    assert world.put(node("a", 1)).run(2).evicted == ["low-0"]
    world.put(pod("g-2", "g", priority=10, gated=True)).step()
    assert world.reservation("g").purpose == "Victims"
    assert world.run(30).nodes_of("g") == ["a", "b"]


def test_a_disruption_budget_only_delays_a_rollback():
    world = World(node("a", 2)).protect("all", 2, app="g")
    world.refuse.add("g-1")
    assert world.submit("g", 2, labels={"app": "g"}).run(600).evicted == []
    assert world.run(100).evicted == ["g-0"]


def test_a_plan_stays_where_it_is_while_its_dry_run_is_unanswered():
    world = World(node("a", 2), node("b", 2)).submit("x", 1, cpu=2).run(5).submit("y", 1, cpu=2).run(5)
    world.rehearse = lambda command: None
    planned = world.submit("g", 1, cpu=2, priority=10).run().reservation("g").amounts.keys()
    [victim] = (each for each in "xy" if set(world.nodes_of(each)) == planned)
    other = world.pod("x-0" if victim == "y" else "y-0")
    world.change(other, traits=replace(other.traits, priority=-1)).run()
    assert world.reservation("g").amounts.keys() == planned
