"""Asking for nodes, with the test as the autoscaler."""

import random

import pytest
from msgspec.structs import replace

from gangsched.model.bookings import GangBooking
from gangsched.model.events import RequestRefused
from gangsched.model.pods import Pod
from gangsched.model.provisioning import REQUEST_LABEL, ProvisioningRequest, ProvisioningServed, RequestTemplate
from gangsched.model.reasons import Purpose
from tests.engine.builders import amounts, group, in_replica, node, on_nodes, pod, queue, selector
from tests.engine.devices import DeviceWorld, ask
from tests.engine.storage import StorageWorld, bound_claim, in_zone, stateful, user
from tests.engine.world import World

RACK = "example.com/rack"


class Cloud(World):
    def __init__(self, *facts, served=True, **policy):
        self.asked, self.said, self.refusal = [], set(), None
        super().__init__(*facts, *[ProvisioningServed()] * served, provisioning_class="atomic", **policy)

    def put(self, *facts):
        self.said |= {each.unscheduled.reason for each in facts if isinstance(each, Pod) and each.unscheduled}
        return super().put(*facts)

    def request_nodes(self, command):
        self.asked.append(command)
        if self.refusal:
            self.engine.handle(RequestRefused(command.gang, command.name, self.refusal))
        else:
            super().request_nodes(command)

    def request(self, gang):
        names = {each.name for each in self.asked if each.gang.name == gang}
        return next((each for each in self.all(ProvisioningRequest) if each.name in names), None)

    def provision(self, gang):
        return self.change(self.request(gang), accepted=True, provisioned_at=self.now).run(1)

    def join(self, *names, **options):
        return self.put(*(replace(node(name, **options), created=self.now // 1) for name in names)).run(1)

    def objects(self):
        return self.all(ProvisioningRequest) + self.all(RequestTemplate)

    def counts(self):
        return [(dict(each.shape.requests).get("cpu"), each.count) for each in self.asked[-1].pod_sets]


def test_a_gang_asks_once_for_its_minimum_and_starts_on_the_new_nodes():
    world = Cloud().submit("big", 4, minimum=3, cpu=8).run(1)
    assert world.counts() == [(8000, 3)]
    assert world.reason("big") == "Provisioning"
    assert {each.consumes for each in world.pods("big")} == {world.request("big").name}
    assert world.is_quiet(7200) and world.said == {"Provisioning"}

    world.provision("big").join("a", "b", "c")
    assert world.bound("big") == 3 and not world.objects() and len(world.asked) == 1
    surplus = world.pod("big-3")
    assert (surplus.consumes, surplus.unscheduled.reason) == (None, "Unschedulable")
    assert world.is_quiet()


def test_each_shape_is_one_pod_set_with_the_labels_that_its_pods_share():
    workers = (pod(f"w-{n}", "mixed", cpu=4, labels={"app": "x", "rank": str(n)}) for n in range(3))
    world = Cloud(group("mixed", 4), pod("head", "mixed"), *workers).run(1)
    assert world.counts() == [(1000, 1), (4000, 3)]
    assert world.asked[0].pod_sets[1].labels == {"app": "x", REQUEST_LABEL: world.asked[0].name}


def test_a_gang_of_too_many_shapes_is_left_to_the_ordinary_scale_up():
    world = Cloud(group("odd", 33), *(pod(f"p-{n}", "odd", cpu=n + 1) for n in range(33))).run(1)
    assert not world.asked and world.said == {"Unschedulable"} and world.is_quiet()


def test_a_driver_asks_for_its_min_resources_and_keeps_the_request_until_its_executors_run():
    spark = group("spark", 1, min_resources=amounts(cpu=9, gpu=4))
    world = Cloud(node("cpu", labels={"pool": "cpu"}), spark, pod("driver", "spark", nodes=on_nodes(pool="cpu"))).run(1)
    driver, rest = world.asked[0].pod_sets
    assert (driver.count, rest.count, rest.shape.requests) == (1, 4, amounts(cpu=2, gpu=1, pods=1))
    assert driver.shape.nodes.selector and not rest.shape.nodes.selector
    world.change(spark, min_resources=amounts(cpu=8, gpu=4)).run(1).provision("spark").join("gpu", gpu=4)
    assert world.bound("spark") == 1 and world.request("spark") and len(world.asked) == 1
    world.put(*(pod(f"executor-{n}", "spark", gpu=1, cpu=1.75) for n in range(4))).run(1)
    assert world.bound("spark") == 5 and not world.objects()


def test_a_leader_asks_for_the_workers_that_do_not_exist_yet():
    world = Cloud(node("a"), pod("serve-0", cpu=8, membership=in_replica(4, 0))).run(1)
    assert world.counts() == [(8000, 4)]


def test_a_required_topology_becomes_affinity_and_then_the_domain_of_the_placed_members():
    world = Cloud(node("a", labels={RACK: "1"}), node("b", labels={RACK: "2"}))
    world.submit("tight", 2, cpu=8, group={"required": RACK}).run(1)
    (term,) = world.asked[0].pod_sets[0].shape.affinity
    assert (term.topology_key, term.selector) == (RACK, selector(**{REQUEST_LABEL: world.asked[0].name}))

    world.provision("tight").join("c", labels={RACK: "2"})
    assert world.nodes_of("tight") == ["b", "c"]
    lost = next(each for each in world.pods("tight") if each.node == "c")
    world.remove(lost, world.node("c")).put(pod("again", "tight", cpu=8)).run(1)
    assert world.counts() == [(8000, 1)] and world.asked[-1].pod_sets[0].shape.nodes == on_nodes(**{RACK: "2"})
    world.provision("tight").join("d", labels={RACK: "2"})
    assert world.nodes_of("tight") == ["b", "d"] and not world.objects()


def test_nodes_are_asked_for_where_the_bound_volumes_are():
    world = Cloud(*bound_claim("data", in_zone("b")), user("reader", "data")).run(1)
    assert world.asked[0].pod_sets[0].shape.nodes.terms == in_zone("b").terms


def test_a_gang_that_nodes_would_not_start_asks_for_none():
    world = Cloud(queue("small", limit=4))
    world.submit("incomplete", 2, minimum=3).submit("over", 8, group={"queue": "small"})
    world.submit("invalid", 1, invalid="unreadable").submit("lost", 1, group={"queue": "absent"})
    world.submit("kueues", 1, consumes="another").run(3600)
    assert not world.asked and world.pod("kueues-0").consumes == "another"


def test_requests_stay_within_the_limit_of_their_queue():
    world = Cloud(queue("team", limit=32))
    for name in "abcd":
        world.submit(name, 2, cpu=8, group={"queue": "team"}).run(2)
    assert [world.reason(name) for name in "abcd"] == ["Provisioning"] * 2 + ["QuotaExceeded"] * 2
    world.provision("a").join("n1", "n2").run(5)
    assert world.bound("a") == 2 and len(world.asked) == 2
    world.remove(*world.pods("a"), world.node("n1"), world.node("n2")).run(5)
    assert [bool(world.request(name)) for name in "bcd"] == [True, True, False]
    world.put(queue("team", limit=16)).run(5)
    assert [bool(world.request(name)) for name in "bcd"] == [True, False, False]
    assert "Unschedulable" not in world.said and world.is_quiet()


@pytest.mark.parametrize(("team", "priority", "asks"), [("owner", 0, True), ("other", 1, True), ("other", 0, False)])
def test_a_request_that_is_never_met_gives_way_to_a_guarantee_or_a_priority(team, priority, asks):
    world = Cloud(queue("all", guaranteed=16, limit=32), queue("owner", "all", guaranteed=16), queue("other", "all"))
    world.submit("hopeless", 1, cpu=32, group={"queue": "other"}).run(5)
    world.submit("late", 2, cpu=8, priority=priority, group={"queue": team}).run(5)
    assert (bool(world.request("late")), bool(world.request("hopeless"))) == (asks, not asks)
    assert world.is_quiet() and len(world.asked) == 1 + asks


def test_a_gang_with_device_claims_is_left_to_the_ordinary_scale_up():
    world = DeviceWorld(ProvisioningServed(), provisioning_class="atomic").with_gpus(1).gang("dra", 2, ask(4)).run(1)
    assert not world.all(ProvisioningRequest) and world.pod("dra-0").unscheduled.reason == "Unschedulable"


def test_a_gang_asks_when_its_quota_comes_back_and_its_room_does_not():
    world = Cloud(node("a"), queue("team", limit=16)).submit("first", 1, cpu=4, group={"queue": "team"}).run(1)
    world.submit("other", 1, cpu=4).put(node("b")).run(1).submit("next", 2, cpu=8, group={"queue": "team"}).run(5)
    assert world.reason("next") == "QuotaExceeded" and not world.asked
    world.finish("first").run(5)
    assert world.reason("next") == "Provisioning" and "Unschedulable" not in world.said


def test_a_namespace_has_a_bounded_number_of_requests_and_takes_none_from_others():
    world = Cloud(*(pod(f"p-{n}", namespace="greedy") for n in range(40))).run(1).submit("modest", 1).run(1)
    assert len(world.asked) == 33 and world.request("modest") and world.said == {"Provisioning"}
    world.remove(world.asked[0].owner).run(5)
    assert len(world.asked) == 34 and world.is_quiet()


@pytest.mark.parametrize("says_so_first", [True, False])
def test_nodes_that_join_one_by_one_are_kept_for_the_gang(says_so_first):
    world = Cloud().submit("big", 3, cpu=8).run(1).submit("small", 1, cpu=8).run(1)
    if says_so_first:
        world.provision("big")
    world.join("a").run(20).join("b")
    assert world.reservation("big").purpose is Purpose.PROVISIONING and not world.binds
    assert "until" in world.condition("big", "Reserved").message
    world.join("c")
    assert world.nodes_of("big") == ["a", "b", "c"]


def test_a_provisioned_request_takes_its_nodes_from_one_that_is_pending_and_keeps_the_free_room():
    world = Cloud(node("old")).submit("hopeless", 100, cpu=8).run(1).submit("big", 3, cpu=8).run(1).join("a")
    assert list(world.reservation("hopeless").amounts) == ["a"]
    world.provision("big")
    assert sorted(world.reservation("big").amounts) == ["a", "old"] and not world.reservation("hopeless")
    assert world.join("b").bound("big") == 3


def test_a_gang_that_gets_no_nodes_blocks_nobody_for_long():
    world = Cloud(node("old")).submit("hopeless", 100, cpu=8).run(1).join("unrelated").submit("small", 2, cpu=8).run(1)
    assert world.bound("small") == 0
    assert world.run(60).bound("small") == 2 and world.is_quiet()


def test_a_forged_status_reserves_no_old_node_and_extends_nothing():
    world = Cloud(node("old")).submit("hopeless", 100, cpu=8).run(1)
    world.change(world.request("hopeless"), provisioned_at=world.now + 10**6).run(1)
    assert not world.reservation("hopeless")
    world.join("new").run(500).provision("hopeless")
    assert world.reservation("hopeless")
    assert not world.run(100).reservation("hopeless")


def test_a_guarantee_takes_new_nodes_that_are_kept_for_a_borrower():
    world = Cloud(queue("owner", guaranteed=8), queue("borrower"))
    world.submit("big", 3, cpu=8, group={"queue": "borrower"}).run(1).provision("big").join("a")
    world.submit("owed", 1, cpu=8, group={"queue": "owner"}).run(1)
    assert world.nodes_of("owed") == ["a"] and not world.evicted


def test_a_starving_gang_gives_up_busy_nodes_for_its_new_ones():
    world = Cloud(node("a"), node("b")).submit("busy", 2, cpu=8).run(1).submit("big", 2, cpu=8).run(400)
    assert world.reservation("big").purpose is Purpose.STARVING and world.reason("big") == "Provisioning"
    world.provision("big").join("c").submit("small", 1, cpu=8).run(100)
    assert list(world.reservation("big").amounts) == ["c"] and not world.bound("small")
    assert world.join("d").nodes_of("big") == ["c", "d"]


@pytest.mark.parametrize("ending", ["has failed", "was deleted", "lost a PodTemplate", "has expired"])
def test_a_request_that_ends_is_replaced_after_a_growing_pause(ending):
    world = Cloud().submit("big", 3, cpu=8).run(1)
    for number, pause in enumerate((30, 60, 120), 1):
        world.provision("big").join(f"n-{number}", cpu=1)
        match ending:
            case "has failed":
                world.change(world.request("big"), ended=ending)
            case "has expired":
                world.run(598)
            case _:
                world.remove(world.request("big") if ending == "was deleted" else world.all(RequestTemplate)[0])
        world.run(pause - 1)
        assert ending in world.report("big").message and not world.objects() and not world.reservation("big")
        assert len(world.asked) == number and not world.pod("big-0").consumes
        assert world.run(2).request("big")
    assert world.said == {"Provisioning"}


def test_a_refusal_is_shown_and_retried_ever_more_rarely():
    world = Cloud()
    world.refusal = "denied by policy"
    world.submit("big", 2).run(3600)
    assert "could not be created (denied by policy)" in world.report("big").message and len(world.asked) == 7


def test_a_changed_gang_asks_anew_but_a_re_created_member_changes_nothing():
    world = Cloud().submit("big", 3, minimum=2, cpu=8).run(1)
    world.remove("big-0", "big-1").run(10).put(pod("big-0", "big", cpu=8), pod("big-1", "big", cpu=8)).run(60)
    assert len(world.asked) == 1
    world.change(world.group("big"), settings=replace(world.group("big").settings, min_member=3)).run(5)
    assert world.counts() == [(8000, 3)] and len(world.objects()) == 2
    world.remove("big-0").run(31)
    assert not world.objects() and world.reason("big") == "WaitingForMembers" and world.is_quiet()


@pytest.mark.parametrize("how", ["deleted", "started"])
def test_a_gang_that_needs_no_nodes_after_all_leaves_nothing(how):
    world = Cloud(node("a")).submit("busy", 1, cpu=8).run(1).submit("next", 1, cpu=8).run(1)
    assert world.objects()
    world.finish("busy") if how == "started" else world.remove(*world.pods("next"), world.group("next"))
    assert not world.run(1).objects() and not world.state.requests.parts and world.is_quiet()


def test_a_restart_keeps_the_request_and_its_nodes_and_deletes_what_is_left_over():
    world = Cloud().submit("big", 2, cpu=8).run(1).submit("small", 1, cpu=8).submit("gone", 1).run(1)
    before, foreign = world.request("big"), ProvisioningRequest("uid", "default", "kueues")
    deadline = world.provision("big").join("a").reservation("big").deadline
    for each in (*world.pods("gone"), world.group("gone")):
        del world.facts[type(each), each.uid]
    half_made = RequestTemplate("t", "default", "t", "gangsched", "gangsched-0")
    world.facts |= {(RequestTemplate, "t"): half_made, (ProvisioningRequest, "uid"): foreign}
    world.restart()
    world.run(1)
    assert world.request("big").uid == before.uid and world.reservation("big").deadline == deadline
    assert len(world.asked) == 3 and not world.binds
    assert not world.request("gone") and not world.get(half_made) and world.get(foreign)


def test_without_the_crd_pods_are_unschedulable_until_it_is_installed():
    world = Cloud(served=False).submit("big", 2).run(1)
    assert world.said == {"Unschedulable"} and not world.asked
    assert world.put(ProvisioningServed()).run(1).reason("big") == "Provisioning"
    world.remove(ProvisioningServed(), world.request("big")).run(1)
    assert world.reason("big") == "ExceedsCluster" and not world.objects() and not world.pod("big-0").consumes


def test_members_are_nominated_while_victims_leave():
    world = World(node("a"), node("b")).submit("low", 2, cpu=8, grace=30).run(1)
    world.submit("high", 2, cpu=8, priority=10).run(1)
    assert sorted(each.nominated for each in world.pods("high")) == ["a", "b"]
    world.run(40)
    assert world.bound("high") == 2 and not any(each.nominated for each in world.pods("high"))


def test_a_member_is_nominated_while_its_volume_is_made():
    world = StorageWorld(node("a"), *stateful("db", 1)).run(1)
    assert world.pod("db-0").nominated == "a"
    assert world.provision().bound("db") == 1 and world.pod("db-0").nominated is None


def test_a_nomination_ends_with_its_reservation():
    world = World(node("a"), node("b")).submit("low", 2, cpu=8, grace=30).run(1)
    world.submit("high", 2, cpu=8, priority=10).run(1).remove("high-1").run(1)
    assert world.pod("high-0").nominated is None


@pytest.mark.parametrize("seed", range(15))
def test_whatever_happens_no_object_is_left_and_no_gang_has_two_requests(seed):
    dice, names = random.Random(seed), []
    teams = queue("a", "all", guaranteed=16, limit=48), queue("b", "all", guaranteed=16)
    world = Cloud(queue("all", guaranteed=32, limit=64), *teams, reserve_after=60)
    for turn in range(60):
        name, action = dice.choice(names or ["none"]), dice.randrange(10)
        if action < 2:
            names.append(f"g{turn}")
            settings = {"queue": dice.choice("ab"), "required": dice.choice([None, None, RACK])}
            size, cpu = dice.randint(1, 4), dice.choice([2, 8])
            world.submit(names[-1], size, cpu=cpu, priority=dice.randrange(2), grace=10, group=settings)
        elif action < 4:
            world.join(f"n{turn}", labels={RACK: dice.choice("12")})
        elif action < 6 and world.request(name):
            world.provision(name)
        elif action == 6 and world.request(name):
            world.change(world.request(name), ended="has failed")
        elif action == 7:
            world.finish(name)
        elif action == 8:
            world.restart()
        elif world.pods(name):
            world.remove(dice.choice(world.pods(name)))
        world.run(dice.choice([1, 20, 200]))
        gangs = {each.name: each.gang for each in world.asked}
        open_ones = [gangs[each.name] for each in world.all(ProvisioningRequest)]
        assert len(open_ones) == len(set(open_ones)) == len(world.state.requests.open)
    world.remove(*world.all(Pod)).run(3600)
    table = world.state.requests
    assert not (world.objects() or table.open or table.held_back or table.quota or table.per_namespace)
    assert "Unschedulable" not in world.said


def test_no_nodes_are_asked_for_that_a_booking_would_keep_from_the_gang():
    world = Cloud(node("n", labels={RACK: "r1"}))
    world.put(GangBooking("work", selector(**{RACK: "r1"}), world.now, world.now + 3600))
    world.submit("there", 2, cpu=8, nodes=on_nodes(**{RACK: "r1"})).submit("anywhere", 2, cpu=8).run(5)
    assert (bool(world.request("there")), bool(world.request("anywhere"))) == (False, True)
    world.provision("anywhere").join("booked", labels={RACK: "r1"}).join("open")
    assert list(world.reservation("anywhere").amounts) == ["open"]
    world.remove(*world.pods("anywhere"), world.node("booked"))
    assert world.run(3600).request("there")
