"""The checks of preemption, quota, claims and bookings. Each objects to a planted fault, and allows its twin."""

import pytest

from hack.chaosrun.checker.history import DEVICES, GPU, Booking, Claim, Job, Order, Queue, Span, Volume, Write
from hack.chaosrun.objects import read_orders
from tests.chaos.story import PODS, Story

GROUNDLESS, LOOP, HALF = "evictions without a beneficiary", "evictions in a loop", "evictions left unfinished"
JOB, LIMIT, BOOKED = "Jobs failed by evictions", "limits exceeded", "outsiders on booked nodes"
DEVICE, VOLUME = "devices given twice, missing or leaked", "pods without their volumes"
MEMBERS = ("g-0", "g-1")


def running(**queues):
    """Gang g has 4 GPUs in queue red."""
    story = Story().submit(1, "g", 2, gpu=2, queue="red").bind(2, *MEMBERS)
    story.history.queues = queues
    return story


def preempted(story, at, reason, beneficiary="h", pods=MEMBERS):
    story.note(orders=Order(at, pods, reason, beneficiary))
    for name in pods:
        story.evict(at + 0.1, name)
    return story


def claimed(story, **claimant):
    return story.submit(10, "h", 1, **claimant)


@pytest.mark.parametrize(
    ("claimant", "expected"),
    [({"queue": "red", "priority": 1}, set()), ({"queue": "red"}, {GROUNDLESS}), ({"priority": 1}, {GROUNDLESS})],
)
def test_priority_preempts_only_a_lower_one_in_its_queue(claimant, expected):
    assert preempted(claimed(running(), **claimant), 50, "priority").bind(52, "h-0").broken() == expected


@pytest.mark.parametrize(("left_at", "expected"), [(45, set()), (30, {GROUNDLESS})])
def test_the_beneficiary_must_still_have_waited(left_at, expected):
    story = claimed(running(), queue="red", priority=1).change(left_at, "h-0", gone=True)
    assert preempted(story, 50, "priority").broken() == expected


@pytest.mark.parametrize(
    ("red", "blue", "expected"),
    [
        ({GPU: 2}, {GPU: 4}, set()),
        ({GPU: 4}, {GPU: 4}, {GROUNDLESS}),
        ({GPU: 2}, {GPU: 3}, {GROUNDLESS}),
        ({GPU: 2}, {DEVICES: 4}, {GROUNDLESS}),
        ({GPU: 4}, {f"{GPU}:a": 4}, set()),
        ({f"{GPU}:a": 4}, {GPU: 4}, {GROUNDLESS}),
        ({f"{GPU}:b": 4}, {GPU: 4}, set()),
    ],
)
def test_a_reclaim_is_for_a_guarantee_and_from_a_borrower(red, blue, expected):
    story = claimed(running(red=Queue(guaranteed=red), blue=Queue(guaranteed=blue)), queue="blue", gpu=4)
    assert preempted(story, 50, "reclaim").bind(52, "h-0").broken() == expected


def test_a_gang_that_has_its_minimum_has_not_stalled():
    assert preempted(claimed(running()), 50, "degraded").bind(52, "h-0").broken() == {GROUNDLESS}
    stalled = claimed(running()).change(20, "g-1", gone=True)
    assert preempted(stalled, 50, "degraded", pods=("g-0",)).bind(52, "h-0").broken() == set()


@pytest.mark.parametrize(("at", "expected"), [(15, set()), (12, {"healthy gangs evicted"})])
def test_insisting_on_a_rollback_needs_no_beneficiary_and_excuses_nothing(at, expected):
    story = Story().submit(1, "g", 2).bind(10, "g-0", meant=MEMBERS).note(orders=Order(at, ("g-0",), "rollback"))
    assert preempted(story, at, "reclaim", "", ("g-0",)).change(50, "g-1", gone=True).broken() == expected
    assert preempted(running(), at, "reclaim", "").broken() == {GROUNDLESS}


def test_an_order_excuses_only_its_own_pods_and_only_afterwards():
    def story():
        return claimed(running(), queue="red", priority=1)

    assert preempted(story(), 50, "priority", pods=("g-0",)).evict(51, "g-1").bind(52, "h-0").broken() == {
        "healthy gangs evicted"
    }
    late = story().evict(40, "g-0").evict(40, "g-1").note(orders=Order(50, MEMBERS, "priority", "h"))
    assert late.bind(52, "h-0").broken() == {"healthy gangs evicted"}


@pytest.mark.parametrize(("at", "expected"), [(55, set()), (70, {HALF})])
def test_an_eviction_that_has_begun_is_finished(at, expected):
    story = claimed(running(), queue="red", priority=1).note(orders=Order(50, MEMBERS, "priority", "h"))
    assert story.evict(51, "g-0").evict(at, "g-1").bind(80, "h-0").broken() == expected


@pytest.mark.parametrize(("rounds", "expected"), [(4, set()), (5, {LOOP})])
def test_two_gangs_do_not_take_turns_at_evicting_each_other(rounds, expected):
    story = Story().submit(0, "g", 1, gpu=1, queue="g")
    story.history.queues = dict.fromkeys("gh", Queue(guaranteed={GPU: 1}))
    running_pod = "g-0"
    story.bind(1, running_pod)
    for turn in range(1, rounds + 1):
        gang = "gh"[turn % 2]
        story.submit(10 * turn, gang, 1, gpu=1, queue=gang, first=turn)
        preempted(story, 10 * turn + 1, "reclaim", gang, (running_pod,))
        story.bind(10 * turn + 2, running_pod := f"{gang}-{turn}")
    assert story.broken() - {GROUNDLESS} == expected


@pytest.mark.parametrize(
    ("fate", "expected"), [({"phase": "Failed", "deleting": True}, {JOB}), ({"phase": "Failed"}, set())]
)
def test_a_job_fails_only_if_something_else_befell_it(fate, expected):
    story = claimed(running(), queue="red", priority=1).note(orders=Order(50, MEMBERS, "priority", "h"))
    story.suspend(50, "g").change(51, *MEMBERS, **fate).bind(52, "h-0")
    assert story.note(jobs=Job(53, "g", failed=True)).broken() == expected


@pytest.mark.parametrize(
    ("limit", "fate", "expected"),
    [
        ({GPU: 5}, {}, set()),
        ({GPU: 4}, {}, {LIMIT}),
        ({GPU: 4}, {"deleting": True}, {LIMIT}),
        ({GPU: 4}, {"phase": "Succeeded"}, set()),
        ({f"{GPU}:a": 4}, {}, {LIMIT}),
        ({f"{GPU}:b": 0}, {}, set()),
    ],
)
def test_a_limit_counts_flavors_and_terminating_pods(limit, fate, expected):
    story = running(red=Queue(limit=limit)).change(5, "g-0", **fate)
    assert claimed(story, queue="red", gpu=1).bind(11, "h-0").broken() == expected


def test_a_tenant_does_not_run_in_another_s_queue():
    assert claimed(running(red=Queue()), queue="red", namespace="hostile").bind(11, "h-0").broken() == {LIMIT}


def allocate(story, at, pod, *devices, node="n"):
    return story.note(claims=Claim(at, round(10 * at), f"{pod}-claim", pod, tuple((node, each) for each in devices)))


def with_a_device(**queues):
    story = Story().submit(1, "g", 1, devices=1)
    story.history.queues = queues
    return allocate(story, 2, "g-0", "gpu-0")


def test_devices_count_against_a_limit():
    assert with_a_device(default=Queue(limit={DEVICES: 0})).bind(3, "g-0").broken() == {LIMIT}


@pytest.mark.parametrize(("device", "expected"), [("gpu-1", set()), ("gpu-0", {DEVICE})])
def test_a_device_is_in_one_claim(device, expected):
    story = with_a_device().bind(3, "g-0").submit(4, "h", 1, devices=1)
    assert allocate(story, 5, "h-0", device).bind(6, "h-0").broken() == expected


def test_a_device_that_was_freed_may_be_given_again():
    story = allocate(with_a_device().bind(3, "g-0").change(4, "g-0", gone=True), 5, "g-0")
    assert allocate(story.submit(6, "h", 1, devices=1), 7, "h-0", "gpu-0").bind(8, "h-0").broken() == set()


def test_a_bound_pod_has_its_devices_on_its_node():
    def waiting():
        return Story().submit(1, "g", 1, devices=1)

    assert allocate(waiting().bind(2, "g-0"), 3, "g-0", "gpu-0").broken() == {DEVICE}
    assert allocate(waiting(), 2, "g-0", "gpu-0", node="other").bind(3, "g-0").broken() == {DEVICE}
    assert allocate(with_a_device().bind(3, "g-0"), 9, "g-0").broken() == {DEVICE}


def test_no_device_is_kept_for_a_pod_that_waits_or_is_gone():
    assert with_a_device().bind(50, "g-0").broken() == {DEVICE}
    assert with_a_device().note(outages=Span(3, 45)).bind(50, "g-0").broken() == set()
    assert with_a_device().change(3, "g-0", gone=True).broken() == {DEVICE}


@pytest.mark.parametrize(("at", "zone", "expected"), [(2, "east", set()), (4, "east", {VOLUME}), (2, "west", {VOLUME})])
def test_a_pod_is_bound_where_its_volume_is(at, zone, expected):
    story = Story().submit(1, "g", 1, has_volume=True).note(volumes=Volume(at, "g-0", zone))
    assert story.bind(3, "g-0").broken() == expected


@pytest.mark.parametrize(
    ("booking", "expected"),
    [
        (Booking("r", 40, 51), {BOOKED}),
        (Booking("r", 40, 49), set()),
        (Booking("other", 40, 60), set()),
        (Booking("r", 40, 60, ("default",)), set()),
    ],
)
def test_no_outsider_is_bound_on_a_booked_rack(booking, expected):
    assert Story().submit(1, "g", 1).bind(50, "g-0").note(bookings=booking).broken() == expected


@pytest.mark.parametrize(("at", "expected"), [(20, {GROUNDLESS}), (43, set()), (55, {BOOKED})])
def test_an_outsider_is_evicted_just_in_time(at, expected):
    assert preempted(running().note(bookings=Booking("r", 50, 70)), at, "booking", "").broken() == expected


def test_a_bind_that_a_crash_cut_off_is_not_the_one_that_landed():
    story = Story().submit(1, "g", 1).note(writes=Write(45, 1, "POST", f"{PODS}/g-0/binding"))
    assert story.bind(60, "g-0").note(bookings=Booking("r", 40, 50)).broken() == set()


def test_a_booking_does_not_evict_its_own():
    story = running().note(bookings=Booking("r", 50, 70, ("red",)))
    assert preempted(story, 43, "booking", "").broken() == {GROUNDLESS}


def test_the_record_names_the_beneficiary():
    entry = '[{"pods":["u"],"cause":"preempted by gang default/g12, which reclaims","reason":"reclaim"}]'
    assert read_orders(1, {"data": {"evictions": entry}}) == [Order(1, ("u",), "reclaim", "g12")]
