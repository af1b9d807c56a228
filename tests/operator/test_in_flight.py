"""The limit on binds in flight, against a server that is only arithmetic."""

import asyncio

import pytest

from gangsched.operator.in_flight import InFlight, Limit


def rate_after(limit, way, per_second, answers=3000, now=0):
    for count in range(1, answers):
        in_flight = min(count, limit.value)
        seconds = max(way + 1 / per_second, in_flight / per_second)
        limit.note_answer(now := now + seconds / in_flight, seconds, in_flight)
    return in_flight / seconds


@pytest.mark.parametrize("way", [0, 0.01, 0.05, 0.2])
def test_it_keeps_a_server_busy_at_any_distance_without_flooding_it(way):
    assert rate_after(limit := Limit(), way, 1000) == pytest.approx(1000)
    assert limit.value <= 1000 * way + 70


def test_it_stays_within_what_flow_control_queues():
    rate_after(limit := Limit(), 2, 1000)
    assert 200 < limit.value < 300


def test_one_burst_of_throttling_halves_it_once_and_it_recovers():
    rate_after(limit := Limit(), 0.1, 1000)
    before = limit.value
    for moment in (10, 10.1, 10.2):
        limit.note_throttled(moment)
    assert limit.value == before // 2
    for moment in range(12, 40, 2):
        limit.note_throttled(moment)
    assert limit.value == 4
    assert rate_after(limit, 0.1, 1000, answers=10_000, now=40) == pytest.approx(1000)


async def test_a_cancelled_request_keeps_no_place():
    in_flight, release = InFlight(), asyncio.Event()

    async def request():
        async with in_flight:
            await release.wait()

    tasks = [asyncio.create_task(request()) for _ in range(100)]
    await asyncio.sleep(0)
    assert in_flight.count == 32
    release.set()
    await asyncio.sleep(0)
    for task in tasks[32:80:2]:
        task.cancel()
    await asyncio.wait(tasks, timeout=5)
    assert (in_flight.count, sum(task.cancelled() for task in tasks), all(task.done() for task in tasks)) == (
        0,
        24,
        True,
    )
