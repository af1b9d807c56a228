"""A booking keeps nodes for some queues, or empty, and lets others use them until its start."""

import random

import pytest
from msgspec.structs import replace

from gangsched.model.bookings import GangBooking
from gangsched.model.commands import EvictionReason
from gangsched.model.events import EvictionsRecovered
from gangsched.model.pods import Controller, Pod
from gangsched.model.times import format_time
from tests.engine.builders import node, on_nodes, pod, queue, selector
from tests.engine.world import START, World

HOUR, DAY = 3600, 86400
RACK = {"rack": "r1"}


def booking(start=10 * HOUR, end=12 * HOUR, *queues, name="work", **labels):
    return GangBooking(name, selector(**(labels or RACK)), START + start, START + end, queues, uid=name)


def racks(*facts, booked=1, others=1):
    nodes = [node(f"b{n}", labels=RACK) for n in range(booked)] + [node(f"o{n}") for n in range(others)]
    return World(*nodes, *facts)


def until(world, seconds):
    return world.run(START + seconds - world.now)


def told(world, reason):
    return [(gang, event.message) for gang, event in world.events if event.reason == reason]


def test_short_gangs_take_the_booked_nodes_and_leave_the_others_to_long_ones():
    world = racks(booking(), booked=2, others=2)
    world.submit("short", 1, cpu=8, runtime=HOUR).submit("guessed", 1, cpu=8).run()
    world.submit("long", 2, cpu=8, runtime=DAY).run()
    assert sorted(world.nodes_of("short") + world.nodes_of("guessed")) == ["b0", "b1"]
    assert world.nodes_of("long") == ["o0", "o1"]
    [(gang, message)] = told(world, "BookingAhead")
    assert gang == "guessed"
    assert "on a guess" in message
    assert message in world.report("guessed").message
    assert world.bookings["work"].gangs.names == ("default/guessed",)
    assert world.is_quiet()


@pytest.mark.parametrize("fields", [{"runtime": DAY}, {"finite": False}])
def test_a_gang_that_would_not_end_in_time_is_promised_the_end_and_starts_then(fields):
    world = racks(booking(), others=0).submit("long", 1, cpu=8, **fields).run(2)
    report = world.report("long")
    assert (report.reason, report.estimated_start) == ("BehindReservation", START + 12 * HOUR)
    assert f"booking work ({format_time(START + 10 * HOUR)} to {format_time(START + 12 * HOUR)})" in report.message
    assert "at most 9h50m" in report.message
    until(world, HOUR)
    assert world.reservation("long").start == START + 12 * HOUR
    # Its reservation idles nothing, since the booking clears the node anyway.
    world.submit("guessed", 1, cpu=8).run()
    assert world.bound("guessed") == 1
    assert not until(world, 12 * HOUR - 1).bound("long")
    assert world.run(2).bound("long") == 1
    assert world.bookings["work"].phase == "Ended"
    assert world.is_quiet(DAY)


@pytest.mark.parametrize(("queues", "is_wanted"), [((), False), (("default",), True)])
def test_a_bind_that_is_held_up_past_its_time_to_leave_is_sent_only_for_the_booking_s_queues(queues, is_wanted):
    world = racks(booking(600, HOUR, *queues), others=0)
    world.manual = True
    [bind] = world.submit("brief", 2, runtime=60).run().pending
    assert until(world, 500).engine.is_wanted(bind)
    assert until(world, 596).engine.is_wanted(bind) == is_wanted


def test_what_is_left_is_gone_at_the_start_and_goes_no_sooner_than_it_must():
    world = racks(booking(), booked=2, others=0)
    world.recreates = "at once"
    world.submit("slow", 1, cpu=8, grace=300).submit("stoppable", 1, cpu=8, runtime=DAY, interruptible=True).run()
    assert not until(world, 10 * HOUR - 306).evicted
    assert world.run(2).evicted == ["slow-0"]
    until(world, 10 * HOUR - 1)
    assert not world.state.assigned
    assert "booking work" in world.condition("stoppable", "Preempted").message
    assert world.run(3).bookings["work"].reason == "Ready"
    assert world.is_quiet(HOUR)
    assert until(world, 12 * HOUR + 1).bound("slow") == world.bound("stoppable") == 1


def test_an_interruptible_gang_avoids_nodes_from_which_it_would_be_evicted():
    world = racks(booking()).submit("stoppable", 1, runtime=DAY, interruptible=True).run()
    assert world.nodes_of("stoppable") == ["o0"]


@pytest.mark.parametrize(("minimum", "left"), [(2, ["o0", "o1"]), (3, [])])
def test_surplus_members_go_alone_and_a_minimum_goes_whole(minimum, left):
    world = racks(others=2).submit("train", 3, minimum, cpu=8, runtime=DAY).run()
    world.put(booking()).run(2)
    assert "ends too late" in told(world, "BookingAhead")[0][1]
    assert until(world, 10 * HOUR).nodes_of("train") == left


def test_a_job_is_suspended_and_its_grace_period_is_cut():
    world = racks(booking(), others=0).submit_job("train", 2, cpu=4, grace=DAY).run()
    until(world, 10 * HOUR - 1)
    assert "is suspended" in world.condition("train", "Preempted").message
    assert not world.state.assigned
    assert until(world, 12 * HOUR + 1).bound("train") == 2


@pytest.mark.parametrize("restarts", [False, True])
def test_a_budget_is_asked_early_and_overridden_in_time(restarts):
    world = racks(booking(), others=0).submit("serve", 2, cpu=4, grace=30, labels={"app": "a"})
    world.protect("keep", 2, app="a").run()
    until(world, 10 * HOUR - 600)
    assert world.is_evicting(world.pod("serve-0"))
    if restarts:
        world.restart()
    assert not until(world, 10 * HOUR - 36).evicted
    assert not until(world, 10 * HOUR - 1).state.assigned


def test_an_eviction_that_has_begun_is_completed_against_a_budget_after_the_booking_has_gone():
    world = racks(made := booking(), others=0).submit("serve", 2, cpu=4, grace=30, labels={"app": "a"})
    victims = tuple(each.uid for each in world.pods("serve"))
    until(world.protect("keep", 1, app="a").run(), 10 * HOUR - 500)
    assert world.bound("serve") == 1
    world.remove(made).restart()
    world.engine.handle(EvictionsRecovered(victims, "for a booking", EvictionReason.BOOKING))
    assert world.run(HOUR).bound("serve") == 0


def test_a_pod_that_was_terminating_anyway_is_hurried():
    world = racks(booking(), others=0).submit("slow", 1, grace=DAY).run()
    world.change("slow-0", deleted=START + DAY)
    assert until(world, 9 * HOUR).bookings["work"].gangs.count == 1
    assert not until(world, 10 * HOUR - 1).state.assigned


def test_only_its_queues_and_their_children_run_there():
    queues = queue("lab"), queue("team", "lab"), queue("other")
    world = racks(*queues, booking(0, HOUR, "lab"), booked=2, others=0)
    world.submit("out", 1, cpu=8, queue="other", runtime=1, interruptible=True).submit("in", 1, cpu=8, queue="team")
    world.run(900)
    assert (world.bound("in"), world.bound("out")) == (1, 0)
    assert world.report("out").estimated_start is None
    world.change(queues[2], parent="lab").run()
    assert world.bound("out") == 1
    world.change(queues[1], parent=None).run()
    assert world.evicted == ["in-0"]


def test_nobody_reclaims_there_until_the_end():
    world = racks(queue("a", guaranteed=8), queue("b"), booking(0, HOUR, "a", "b"), others=0)
    world.submit("borrower", 1, cpu=8, queue="b").run().submit("owner", 1, cpu=8, queue="a")
    assert not until(world, HOUR - 1).evicted
    assert world.run(2).bound("owner") == 1


def test_priority_still_preempts_there():
    world = racks(queue("a"), booking(0, HOUR, "a"), others=0).submit("low", 1, cpu=8, queue="a").run()
    assert world.submit("high", 1, cpu=8, queue="a", priority=9).run().bound("high") == 1


def test_room_that_is_held_for_an_outsider_does_not_keep_its_queues_out():
    world = racks(queue("a"), others=1).submit("old", 2, cpu=8, group={"timeout": DAY}).run()
    world.remove(next(each for each in world.pods("old") if each.node == "b0")).run()
    assert "b0" in world.reservation("old").amounts
    assert world.put(booking(0, HOUR, "a")).submit("new", 1, cpu=8, queue="a").run().nodes_of("new") == ["b0"]


@pytest.mark.parametrize("fields", [{"finite": False}, {"runtime": 30 * DAY}])
def test_its_own_gang_is_promised_the_start(fields):
    world = racks(queue("a"), others=0).submit("serve", 1, cpu=8, **fields).run()
    world.put(booking(HOUR, DAY, "a")).submit("train", 1, cpu=8, queue="a").run(2)
    assert world.report("train").estimated_start is None  # Until it has reserved, a lighter user could pass it.
    assert world.run(600).report("train").estimated_start == START + HOUR
    assert until(world, HOUR).bound("train") == 1


def test_nobody_is_evicted_for_a_gang_that_the_booking_would_then_keep_out():
    world = racks(booking(HOUR + 300, DAY), others=0).submit("low", 1, cpu=8, runtime=3000, grace=600).run()
    world.submit("high", 1, cpu=8, runtime=HOUR, priority=9).run(1000)
    assert not world.evicted
    assert world.report("high").estimated_start == START + DAY


def test_a_starving_gang_reserves_other_nodes_if_the_booked_ones_come_too_late():
    world = racks(booking()).submit("a", 1, cpu=8, runtime=5 * HOUR).run().submit("b", 1, cpu=8, runtime=7 * HOUR).run()
    world.submit("big", 1, cpu=8, runtime=6 * HOUR).run(HOUR)
    assert (list(world.reservation("big").amounts), world.report("big").estimated_start) == (
        ["o0"],
        pytest.approx(START + 7 * HOUR, abs=1),
    )


def test_a_shorter_guess_lets_a_waiting_gang_in():
    world = racks(booking(HOUR, DAY), node("x", labels={"pool": "x"}), others=0)
    assert not world.submit("it", 1, nodes=on_nodes(**RACK)).run().bound("it")
    for number in range(5):
        world.submit(f"past{number}", 1, nodes=on_nodes(pool="x")).run(60).finish(f"past{number}").run()
    assert world.nodes_of("it") == ["b0"]


def test_nodes_come_go_and_are_relabelled():
    world = racks(booking(0, DAY), booked=0).submit("a", 1, cpu=8).run(2)
    assert world.bookings["work"].reason == "NoNodes"
    world.put(node("new", labels=RACK)).submit("b", 1, cpu=8).run(2)
    assert not world.bound("b")
    world.put(node("o0", labels=RACK), node("new")).run(2)
    assert (world.evicted, world.nodes_of("b"), world.bookings["work"].nodes.names) == (["a-0"], ["new"], ("o0",))
    assert world.remove(world.node("o0")).run(2).bookings["work"].nodes.count == 0


def test_an_edit_or_a_deletion_takes_effect_at_once():
    world = racks(first := booking(HOUR, DAY), booked=2, others=0).submit("a", 1, cpu=8, runtime=2 * HOUR)
    world.submit("b", 1, cpu=8, runtime=DAY).run()
    assert world.change(first, start=START + 3 * HOUR).run().bound("a") == 1
    assert not world.bound("b")
    assert world.remove(first).run().bound("b") == 1
    assert not world.run(2 * DAY).evicted


def test_overlapping_bookings_admit_only_the_queues_that_both_name():
    both = booking(0, HOUR, "a", "b"), booking(0, 2 * HOUR, "b", "typo", name="more")
    world = racks(queue("a"), queue("b"), *both, others=0).submit("a", 1, queue="a").submit("b", 1, queue="b").run(2)
    assert (world.bound("a"), world.bound("b")) == (0, 1)
    assert "overlaps booking more" in world.bookings["work"].message
    assert "no GangQueue is named typo" in world.bookings["more"].message
    assert not until(world, 2 * HOUR - 1).bound("a")
    assert world.run(2).bound("a") == 1


def test_status_names_the_pods_that_it_cannot_evict():
    agent = pod("agent", node="b0", scheduler="default-scheduler", controller=Controller("DaemonSet", "agent", "1"))
    system = pod("dns", node="b0", namespace="kube-system", system=True)
    world = racks(booking(0, HOUR), agent, system, pod("web", node="b0", scheduler="default-scheduler")).run(2)
    report = world.bookings["work"]
    assert (report.reason, report.other_pods.names, report.gangs.count) == ("PodsInTheWay", ("default/web",), 1)
    assert not world.evicted


def test_an_invalid_booking_has_no_effect_and_says_why():
    world = racks(replace(booking(0, HOUR), invalid="no end"), others=0).submit("a", 1).run(2)
    assert (world.bound("a"), world.bookings["work"].message) == (1, "it has no effect: no end")


@pytest.mark.parametrize("at", [HOUR, 10 * HOUR - 20, 11 * HOUR, 13 * HOUR])
def test_a_restart_changes_nothing(at):
    world = racks(booking(), others=0)
    world.recreates = "when gone"
    until(world.submit("a", 2, cpu=4, grace=30), at).restart()
    until(world, max(at + 2, 10 * HOUR + 2))
    assert world.bound("a") == (2 if at > 12 * HOUR else 0)
    until(world, 14 * HOUR)
    assert (world.bound("a"), len(world.evicted), len(told(world, "BookingAhead"))) == (2, 2, 1)


def test_time_alone_wakes_only_gangs_that_could_use_the_nodes():
    world = racks(booking(HOUR, 2 * HOUR), node("x", labels={"pool": "x"}), others=0)
    for number in range(30):
        world.submit(f"far{number}", 1, cpu=8 - number / 100, finite=False, nodes=on_nodes(pool="x"))
    world.submit("long", 1, cpu=8, runtime=DAY, nodes=on_nodes(**RACK))
    before = until(world, HOUR / 2).engine.decisions
    assert until(world, HOUR - 1).engine.decisions == before
    assert until(world, 2 * HOUR + 1).bound("long") == 1
    assert world.engine.decisions - before == 2


@pytest.mark.parametrize("seed", [0, 1, 27])
def test_in_random_histories_no_outsider_is_on_booked_nodes_and_every_gang_runs(seed):
    dice = random.Random(seed)
    nodes = [node(f"n{n}", labels={"rack": f"r{n % 2}"}) for n in range(4)]
    world = World(*nodes, queue("a", guaranteed=16), queue("b", guaranteed=8), queue("c"))
    world.recreates, bookings, lengths = "when gone", [], {}
    for number in range(3):
        start, queues = dice.randrange(1, 20) * 900, dice.sample("abc", dice.randrange(3))
        end = start + dice.randrange(1, 8) * 900
        bookings.append(booking(start, end, *queues, name=f"k{number}", rack=f"r{dice.randrange(2)}"))
    world.put(*bookings)
    for tick in range(600):
        if tick < 60 and dice.random() < 0.4:
            lengths[name := f"g{tick}"] = length = dice.choice([600, 2000, 5000])
            size, declared = dice.randint(1, 4), dice.choice([None, length, length // 2])
            fields = {"queue": dice.choice("abc"), "priority": dice.randrange(2), "grace": dice.choice([0, 60, 400])}
            fields |= {"runtime": declared, "interruptible": dice.random() < 0.2, "cpu": dice.choice([2, 8])}
            world.submit(name, size, dice.randint(1, size), **fields)
        if dice.random() < 0.03:
            world.restart()
        world.run(300)
        for each in (each for each in bookings if each.start <= world.now < each.end):
            there = (p for p in world.all(Pod) if p.node and f"r{int(p.node[1]) % 2}" in each.selector[0].values)
            assert {p.traits.settings.queue for p in there} <= set(each.queues)
        for name in list(lengths):
            starts = [p.bound_at for p in world.pods(name) if p.node and not p.deleted]
            if starts and world.now >= min(starts) + lengths[name]:
                world.remove(*world.pods(name), world.group(name))
                del lengths[name]
        if tick > 60 and not lengths:
            break
    assert not lengths
