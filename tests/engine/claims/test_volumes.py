"""Volumes decide where members may go, and no member binds until all members' volumes are ready."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from gangsched.engine.placement.placer import AllPods, Placer
from gangsched.engine.state.decisions import Placement
from gangsched.engine.state.demand import Demand
from gangsched.model.commands import BindVolumes
from gangsched.model.events import ChoiceWritten, OutageEnded
from gangsched.model.pods import Pod
from gangsched.model.reasons import Purpose
from gangsched.model.selectors import matches
from gangsched.model.storage import ANYWHERE, Attachment, Capacity, CsiDriver, CsiNode, Disk, Mounts, Reach, Volume
from tests.engine.builders import amounts, group, node, pod, selector
from tests.engine.storage import (
    DRIVER,
    DYNAMIC,
    ZONE,
    StorageWorld,
    bound_claim,
    claim,
    in_zone,
    on_host,
    stateful,
    user,
    volume,
)

WAITING = "WaitingForVolumes"


def zoned(cpu=8):
    return [node(name, cpu, labels={ZONE: name[0]}) for name in ("a1", "a2", "b1", "b2")]


def fits(world, name, gone=()):
    state = world.state
    demand = Demand([world.pod(name)], 1)
    room = {each: state.ledger.allocatable(each) for each in demand.resources}
    return isinstance(Placer(state, demand).solve(room, gone), Placement)


# Claims that are bound, or cannot be used


def test_a_pod_follows_the_node_affinity_of_its_volumes():
    world = StorageWorld(*zoned(), *bound_claim("x", in_zone("b")), *bound_claim("y", on_host("b2")))
    assert world.put(user("p", "x", "y")).run().nodes_of("p") == ["b2"]
    assert world.choices == []


@pytest.mark.parametrize(
    ("labels", "usable"),
    [({ZONE: "b"}, True), ({ZONE: "c"}, False), ({}, True), ({"topology.kubernetes.io/region": "r"}, False)],
)
def test_an_old_zone_label_binds_nodes_that_have_any_zone_or_region(labels, usable):
    reach = Reach(zones=(("failure-domain.beta.kubernetes.io/zone", frozenset("ab")),))
    world = StorageWorld(node("n", labels=labels), *bound_claim("x", reach), user("p", "x")).run()
    assert world.bound("p") == usable


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        (None, "does not exist"),
        ({"lost": True, "volume": "v", "completed": True}, "has lost its volume v"),
        ({"deleting": True}, "is being deleted"),
        ({"storage_class": ""}, "is not bound yet"),
        ({"storage_class": "typo"}, "storage class typo does not exist"),
        ({"volume": "v"}, "is not yet bound to its volume v"),
        ({"volume": "v", "completed": True}, "volume v, which does not exist"),
    ],
)
def test_an_unusable_claim_is_named_and_blocks_the_whole_gang(fields, says):
    world = StorageWorld(node("n"), group("g", 2), pod("g-0", "g"), user("g-1", "x", gang="g"))
    broken = [] if fields is None else [claim("x", **fields)]
    world.put(*broken).run()
    assert (world.reason("g"), world.binds, world.reservation("g")) == (WAITING, [], None)
    assert "claim x of pod g-1" in world.report("g").message
    assert says in world.report("g").message
    assert world.is_quiet()

    mended, its_volume = bound_claim("x")
    assert world.remove(*broken).put(mended).run().bound("g") == 0
    assert world.put(its_volume).run().bound("g") == 2


def test_a_class_that_arrives_late_wakes_the_gang():
    world = StorageWorld(node("n"), *stateful("g", 1, "late")).run()
    assert world.selected() == {}
    assert world.put(replace(DYNAMIC, name="late")).run().selected() == {"data-g-0": "n"}


def test_an_ephemeral_claim_must_belong_to_its_pod():
    member = pod("p", mounts=Mounts(("p-scratch",), ("p-scratch",)))
    stale = claim("p-scratch", owner="an earlier pod")
    world = StorageWorld(node("n"), member, stale).run()
    assert "was not created for that pod" in world.report("p").message
    world.remove(stale).put(claim("p-scratch", owner=member.uid)).run()
    assert world.provision().nodes_of("p") == ["n"]


def test_a_gang_that_its_volume_blocks_does_not_hide_its_like():
    world = StorageWorld(node("n", 1), *bound_claim("x", on_host("away")), *bound_claim("y", on_host("later")))
    world.put(user("first", "x")).run(1).put(user("second", "y")).run()
    assert "claim x" in world.report("first").message
    assert world.put(node("later", 1)).run().nodes_of("second") == ["later"]


# Existing volumes


def test_each_claim_takes_the_smallest_volume_that_suits_it_and_no_volume_is_taken_twice():
    world = StorageWorld(
        node("n"),
        volume("too-small", size=0),
        volume("block", block=True),
        volume("read-only", mode="ReadOnlyMany"),
        volume("released", available=False),
        volume("going", deleting=True),
        volume("other-class", storage_class="other"),
        volume("far", on_host("away")),
        *(volume(f"size-{size}", size=size) for size in (9, 2, 3)),
        *stateful("g", 2, "by-hand"),
    ).run()
    assert world.given() == {"data-g-0": "size-2", "data-g-1": "size-3"}
    assert (world.binds, world.reason("g"), world.reservation("g").purpose) == ([], WAITING, Purpose.VOLUMES)
    assert world.complete().bound("g") == 2
    assert world.reservation("g") is None
    assert world.is_quiet()


def test_members_spread_to_the_local_volumes_and_wait_for_the_last():
    world = StorageWorld(*zoned(), volume("u", on_host("a2")), volume("v", on_host("b1")), *stateful("g", 3, "by-hand"))
    assert world.run().given() == {}
    assert "2 fit" in world.report("g").message
    assert "claim data-g-0" in world.report("g").message
    assert world.put(volume("w", on_host("b1"))).run().complete().nodes_of("g") == ["a2", "b1", "b1"]


def test_zonal_volumes_are_counted_across_the_nodes_of_their_zone():
    volumes = [volume(f"{zone}{number}", in_zone(zone)) for zone, number in ("a0", "b0", "b1")]
    world = StorageWorld(*zoned(cpu=2), *volumes, *stateful("g", 3, "by-hand")).run().complete()
    assert [name[0] for name in world.nodes_of("g")] == ["a", "b", "b"]


def test_the_claims_of_one_pod_need_a_volume_each_on_one_node():
    sizes = {"a1": [5], "a2": [1, 1], "b1": [1, 5]}
    volumes = [volume(f"{at}-{n}", on_host(at), size) for at, some in sizes.items() for n, size in enumerate(some)]
    claims = claim("large", "by-hand", 5), claim("small", "by-hand", 1)
    world = StorageWorld(*zoned(), *volumes, *claims, user("p", "large", "small")).run()
    assert world.given() == {"small": "b1-0", "large": "b1-1"}


def test_a_selector_and_a_volume_set_aside_are_honoured():
    volumes = volume("plain"), volume("fast", size=5, labels={"tier": "fast"})
    mine = volume("mine", on_host("b2"), size=9, claim=("default", "y"))
    claims = claim("x", "by-hand", picks=selector(tier="fast")), claim("y", "by-hand")
    world = StorageWorld(*zoned(), *volumes, mine, *claims, user("p", "x", "y")).run().complete()
    assert (world.given(), world.nodes_of("p")) == ({"x": "fast", "y": "mine"}, ["b2"])


def test_two_gangs_in_flight_never_take_one_volume():
    world = StorageWorld(node("n"), *(volume(name) for name in "uvw"), *stateful("g", 2, "by-hand"))
    world.manual = True
    world.put(*stateful("h", 2, "by-hand")).run()
    assert [(type(each), len(each.choices)) for each in world.pending] == [(BindVolumes, 2)]

    world.denial, world.manual = "denied by policy", False
    world.carry_out(world.pending.pop())
    world.denial = None
    assert "denied by policy" in world.run().report("g").message
    assert sorted(world.given()) == ["data-h-0", "data-h-1"]


def test_a_written_choice_counts_until_the_watch_shows_it():
    world = StorageWorld(node("n"), volume("only"), *stateful("g", 1, "by-hand"))
    world.manual = True
    command = world.run().pending.pop()
    world.engine.handle(ChoiceWritten(command.id, command.choices[0].claim.key))
    world.put(*stateful("h", 1, "by-hand")).run()
    assert (world.pending, world.reservation("g").purpose) == ([], Purpose.VOLUMES)


# Provisioning


def test_no_member_binds_until_the_last_volume_is_ready():
    world = StorageWorld(*zoned(cpu=1), *stateful("g", 4)).run()
    assert sorted(world.selected().values()) == ["a1", "a2", "b1", "b2"]
    world.put(pod("rival")).provision("data-g-0", "data-g-1", "data-g-3")
    assert (world.binds, world.reason("rival")) == ([], "BehindReservation")
    assert "claim data-g-2" in world.report("g").message
    world.provision()
    assert {f"data-{name}": at for name, at in world.binds} == world.selected()
    assert len(world.choices) == 4


def test_allowed_topologies_and_a_selected_node_are_honoured():
    world = StorageWorld(*zoned(), replace(DYNAMIC, reach=in_zone("b")), claim("x"), claim("y", selected_node="b2"))
    world.put(claim("z", selected_node="a1"), user("p", "x"), user("q", "y"), user("r", "z")).run().provision("x", "y")
    assert (world.nodes_of("p")[0][0], world.nodes_of("q")) == ("b", ["b2"])
    assert "the node a1 selected for claim z" in world.report("r").message
    assert [each.claim.name for each in world.choices] == ["x"]


def test_published_capacity_is_shared_among_the_members():
    pools = [Capacity(at, "dynamic", on_host(at), total, total) for at, total in (("a1", 0), ("a2", 1), ("b1", 2))]
    world = StorageWorld(*zoned(), CsiDriver(DRIVER, True), *pools, *stateful("g", 4)).run()
    assert (world.selected(), world.reason("g")) == ({}, "ExceedsCluster")
    world.put(Capacity("b2", "dynamic", on_host("b2"), 1, 1)).run()
    assert Counter(world.selected().values()) == {"a2": 1, "b1": 2, "b2": 1}


@pytest.mark.parametrize(
    ("publishes", "total", "largest", "usable"), [(True, 9, 4, False), (True, 1, 5, True), (False, 0, 0, True)]
)
def test_the_largest_volume_overrides_the_total(publishes, total, largest, usable):
    pool = Capacity("pool", "dynamic", ANYWHERE, total, largest)
    world = StorageWorld(node("n"), CsiDriver(DRIVER, publishes), pool, claim("x", size=5), user("p", "x")).run()
    assert bool(world.selected()) == usable


def sharing(size, *facts):
    return StorageWorld(*facts, group("g", size), *(user(f"g-{n}", "x", gang="g") for n in range(size))).run()


def test_members_that_share_a_single_node_claim_go_to_a_node_that_fits_them_all():
    world = sharing(3, node("small", 2), node("large", 3), claim("x"))
    assert world.selected() == {"x": "large"}
    assert world.provision().nodes_of("g") == ["large"] * 3


def test_members_that_share_an_existing_volume_go_where_it_reaches():
    volumes = [volume(zone, in_zone(zone), mode="ReadWriteMany") for zone in "ab"]
    world = sharing(
        3, *zoned(cpu=1), node("b3", 1, labels={ZONE: "b"}), *volumes, claim("x", "by-hand", 1, "ReadWriteMany")
    )
    assert world.given() == {"x": "b"}
    assert world.complete().nodes_of("g") == ["b1", "b2", "b3"]


def test_a_shared_file_system_is_provisioned_once_and_its_reach_checked_afterwards():
    world = sharing(2, *zoned(cpu=1), claim("x", mode="ReadWriteMany"))
    world.restart()
    assert (world.run().reservation("g").purpose, len(world.choices)) == (Purpose.VOLUMES, 1)
    assert world.provision(reach=lambda _: in_zone("b")).nodes_of("g") == ["b1", "b2"]


def test_a_volume_that_turns_out_unreachable_releases_the_room():
    world = StorageWorld(node("n"), *stateful("g", 2)).run().provision(reach=lambda _: on_host("away"))
    assert (world.binds, world.reservation("g"), world.reason("g")) == ([], None, "ExceedsCluster")


def test_case_12_a_provisioner_that_never_acts_costs_others_one_timeout():
    world = StorageWorld(node("n", 2), *stateful("g", 2, timeout=30)).run().provision("data-g-0")
    world.submit("rival", 2).run(29)
    assert (world.binds, world.reason("g"), world.reason("rival")) == ([], WAITING, "BehindReservation")
    assert world.run(1).bound("rival") == 2

    world.finish("rival").run(1000)
    assert (world.bound("g"), world.reservation("g"), world.reason("g")) == (0, None, WAITING)
    assert "claim data-g-1" in world.report("g").message
    assert world.is_quiet()
    assert world.provision().bound("g") == 2


def test_a_selected_node_that_vanishes_means_that_provisioning_failed():
    world = StorageWorld(node("n"), *stateful("g", 2)).run()
    world.change(world.claim("data-g-1"), selected_node=None).run()
    assert (world.reservation("g"), world.reason("g"), len(world.choices)) == (None, WAITING, 2)
    assert "claim data-g-1 got no volume" in world.report("g").message
    assert len(world.run(2).choices) == 3
    assert world.provision().bound("g") == 2


@pytest.mark.parametrize("what", ["pod", "claim"])
def test_the_room_is_released_when_a_member_or_its_claim_goes(what):
    world = StorageWorld(node("n", 2), *stateful("g", 2)).run().put(pod("rival")).run()
    assert world.bound("rival") == 0
    assert world.remove("g-1" if what == "pod" else world.claim("data-g-1")).run().bound("rival") == 1


def test_a_restart_keeps_the_room_and_repeats_no_write():
    world = StorageWorld(node("n", 2), *stateful("g", 2)).run().put(pod("rival", priority=9, preempts=False)).run()
    world.restart()
    assert (world.run().binds, world.reservation("g").purpose) == ([], Purpose.VOLUMES)
    assert (world.provision().bound("g"), len(world.choices)) == (2, 2)


def test_the_timeout_stands_still_while_the_api_server_is_away():
    world = StorageWorld(node("n"), *stateful("g", 1, timeout=30)).run()
    world.engine.handle(OutageEnded(20))
    assert world.run(49).reservation("g")
    assert world.run(2).reservation("g") is None


def test_a_large_stateful_set_is_one_pod_set_and_gets_a_local_volume_each():
    nodes = [node(f"n{number}") for number in range(250)]
    volumes = [volume(f"{each.name}-{disk}", on_host(each.name)) for each in nodes for disk in "ab"]
    world = StorageWorld(*nodes, *volumes, *stateful("g", 500, "by-hand"))
    demand = Demand(world.all(Pod), 500)
    constraints = Placer(world.state, demand).constraints
    assert len({tuple(constraint.classify(each) for constraint in constraints) for each in demand.pods}) == 1
    assert set(Counter(world.run().complete().nodes_of("g")).values()) == {2}
    assert all(world.given()[f"data-{name}"].startswith(f"{at}-") for name, at in world.binds)


# Limits and volumes that cannot be shared


def limit(name, count):
    return CsiNode(name, ((DRIVER, count),))


def test_attach_limits_count_running_pods_and_planned_members():
    world = StorageWorld(node("m"), node("n"), limit("m", 2), limit("n", 2), *bound_claim("x"))
    world.put(user("old", "x", node="m", scheduler="other"), *stateful("g", 4)).run()
    assert f"limit on volumes of {DRIVER}" in world.report("g").message
    assert world.remove("old").run().provision().nodes_of("g") == ["m", "m", "n", "n"]


def test_a_gang_waits_for_a_required_driver_to_be_installed():
    driver = CsiDriver(DRIVER, must_be_installed=True)
    world = StorageWorld(node("m"), node("n"), driver, *stateful("g", 2)).run()
    assert f"the nodes that have the CSI driver {DRIVER}" in world.report("g").message
    assert world.put(CsiNode("n", drivers=(DRIVER,))).run().provision().nodes_of("g") == ["n", "n"]


def test_a_shared_volume_is_attached_once():
    assert sharing(3, node("n"), limit("n", 1), *bound_claim("x")).bound("g") == 3


def test_a_leftover_attachment_counts_until_it_goes():
    leftover = Attachment("leftover", "n", "x-pv")
    world = StorageWorld(node("n"), limit("n", 1), leftover, *bound_claim("x"), *bound_claim("y"), user("p", "y"))
    assert world.run().reason("p") == "InsufficientCapacity"
    assert world.remove(leftover).run().bound("p") == 1


def test_a_read_write_once_pod_claim_has_one_user_in_the_cluster():
    world = sharing(2, *zoned(), *bound_claim("x", mode="ReadWriteOncePod"))
    assert (world.binds, world.reason("g")) == ([], "ExceedsCluster")
    world.put(user("first", "x")).run().put(user("second", "x")).run()
    assert (world.bound("first"), world.bound("second")) == (1, 0)
    assert "ReadWriteOncePod claim x" in world.report("second").message
    assert world.finish("first").run().bound("second") == 1


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (Disk("d"), Disk("d", shareable=True), False),
        (Disk("d", shareable=True), Disk("d", shareable=True), True),
        (Disk("d"), Disk("e"), True),
        (Disk("d", monitors=frozenset("ab")), Disk("d", monitors=frozenset("bc")), False),
        (Disk("d", monitors=frozenset("a")), Disk("d", monitors=frozenset("c")), True),
    ],
)
def test_inline_disks_clash_on_one_node(first, second, together):
    members = [pod(f"g-{number}", "g", mounts=Mounts(disks=(each,))) for number, each in enumerate((first, second))]
    world = StorageWorld(node("m"), group("g", 2), *members).run()
    assert world.bound("g") == 2 * together
    assert world.put(node("n")).run().nodes_of("g") == ["m", "m" if together else "n"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (Mounts(("x",)), Mounts(("y",))),
        (Mounts(("sole",)), Mounts(("sole",))),
        (Mounts(disks=(Disk("d"),)), Mounts(disks=(Disk("d"),))),
    ],
)
def test_assigned_pods_that_are_taken_to_be_gone_do_not_count(theirs, ours):
    claims = *bound_claim("x"), *bound_claim("y"), *bound_claim("sole", mode="ReadWriteOncePod")
    world = StorageWorld(node("n"), limit("n", 1), *claims, pod("old", mounts=theirs, node="n"), pod("p", mounts=ours))
    if "x" in theirs.claims:
        world.put(Attachment("of-old", "n", "x-pv"))
    assert [fits(world, "p", gone) for gone in ((), {world.pod("old").uid}, AllPods())] == [False, True, True]


def test_nothing_is_kept_once_the_objects_are_gone():
    world = StorageWorld(node("n"), limit("n", 9), volume("v"), *stateful("g", 2), *stateful("h", 1, "by-hand"))
    assert len(world.run().provision().binds) == 3
    state = world.remove(*world.facts.values()).run(100).state
    kept = {**vars(state.storage), **vars(state.volume_users)}
    assert [name for name, value in kept.items() if isinstance(value, dict | set) and value] == []


def test_a_gang_that_waits_for_volumes_keeps_its_attachments_too():
    world = StorageWorld(node("n"), limit("n", 2), *bound_claim("x"), *stateful("g", 2)).run()
    assert world.put(user("rival", "x")).run().reason("rival") == "BehindReservation"
    assert world.provision().bound("g") == 2


def test_the_plan_is_kept_where_a_new_search_would_choose_other_members():
    world = StorageWorld(node("n", 2), *stateful("g", 2)).run()
    world.put(claim("late"), user("a-first-by-name", "late", gang="g")).run()
    assert [name for name, _ in world.provision().binds] == ["g-0", "g-1"]


@pytest.mark.parametrize("seed", range(60))
def test_random_gangs_bind_whole_and_within_reach_of_their_volumes(seed):
    rng, nodes = random.Random(seed), zoned(cpu=3)
    reaches = [ANYWHERE, in_zone("a"), in_zone("b"), *(on_host(each.name) for each in nodes)]
    world = StorageWorld(*nodes, *(limit(each.name, 3) for each in nodes))
    world.put(*(volume(f"v{number}", rng.choice(reaches), rng.randint(1, 3)) for number in range(rng.randint(3, 9))))
    for name in "gh":
        claims = [claim(f"{name}{n}", rng.choice(["by-hand", "dynamic"]), rng.randint(1, 2)) for n in range(5)]
        picks = ([each.name for each in rng.sample(claims, rng.randint(0, 2))] for _ in range(3))
        world.put(group(name, 3), *claims, *(user(f"{name}-{n}", *some, gang=name) for n, some in enumerate(picks)))
    prepared = {name for name in "gh" if world.run().reservation(name) or world.bound(name)}
    world.provision()

    assert {name: world.bound(name) for name in prepared} == dict.fromkeys(prepared, 3)
    assert len({each.claim.name for each in world.choices}) == len(world.choices)
    volumes, attached = {each.name: each for each in world.all(Volume)}, set()
    for name, at in world.binds:
        for each in map(world.claim, world.pod(name).mounts.claims):
            given = volumes[each.volume]
            assert given.claim == each.key
            assert given.size >= each.want.size
            assert matches(given.reach.terms[0], world.node(at).labels)
            attached |= {(at, given.name)} if given.handle else set()
    assert max(Counter(at for at, _ in attached).values(), default=0) <= 3


def test_an_early_member_s_volume_does_not_cost_the_room_for_those_to_come():
    world = StorageWorld(node("n", 4), group("g", 1, min_resources=amounts(cpu=4)), pod("driver", "g")).run()
    world.put(claim("x"), user("executor", "x", gang="g"), pod("rival")).run()
    assert (world.reservation("g").purpose, world.bound("rival")) == (Purpose.VOLUMES, 0)
    assert (world.provision().bound("g"), world.bound("rival")) == (2, 0)
    assert world.reservation("g").purpose is Purpose.MEMBERS_TO_COME
