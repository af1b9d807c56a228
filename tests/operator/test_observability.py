"""Health, metrics and logs."""

import signal
import socket

import aiohttp
import pytest

from tests.cluster.builders import gang, node, nodes
from tests.cluster.probes import metric, probe, samples
from tests.cluster.scheduler import BIND
from tests.cluster.waiting import eventually


async def until_health(scheduler, status):
    async def check():
        assert [await probe(scheduler, path) for path in ("/healthz", "/readyz")] == [status, status]

    await eventually(check, 40)


async def test_case_27_health_fails_while_a_watch_is_stale(scheduler):
    for fault in (
        lambda: scheduler.proxy.refuse("^WATCH .*/nodes$", 429),
        lambda: scheduler.proxy.refuse("^(WATCH|GET) .*/podgroups$", 500),
        lambda: scheduler.proxy.silence("^WATCH /api/v1/pods$"),
    ):
        await until_health(scheduler, 200)
        with fault():
            await until_health(scheduler, 503)
            assert await metric(scheduler, "gangsched_stale_watches") >= 1
    await until_health(scheduler, 200)
    assert await metric(scheduler, "gangsched_api_errors_total", code="429") >= 1


async def test_a_stuck_process_passes_no_probe(scheduler):
    url = f"http://{scheduler.logged('ready')[0]['listen']}/healthz"
    scheduler.process.popen.send_signal(signal.SIGSTOP)
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1)) as session:
            with pytest.raises(TimeoutError):
                await session.get(url)
    finally:
        scheduler.process.popen.send_signal(signal.SIGCONT)
    await until_health(scheduler, 200)


async def test_metrics_count_what_happened(cluster, stopped_scheduler):
    scheduler = stopped_scheduler
    await scheduler.start("--reserve-after=0s")
    with scheduler.proxy.refuse(r"^POST .*/bad-1/binding$", 403):
        await cluster.create(nodes(2, 4), gang("bad", 2, 1, timeout=1))
        await eventually(lambda: scheduler.evictions() == ["bad-0"])
    await cluster.create(gang("runs", 1, 4))
    await cluster.until_bound("runs", 1)
    await cluster.create(gang("starves", 2, 4), gang("vast", 3, 4))
    await cluster.until_condition("starves", "Reserved")
    await cluster.until_waiting("vast", "ExceedsCluster")

    assert await metric(scheduler, "gangsched_waiting_gangs", queue="default", reason="ExceedsCluster") == 1
    assert await metric(scheduler, "gangsched_running_gangs", queue="default") == 1
    assert await metric(scheduler, "gangsched_reserved_amount", purpose="Starving", resource="cpu") == 8
    assert await metric(scheduler, "gangsched_binds_total", result="bound") == 2
    assert await metric(scheduler, "gangsched_binds_total", result="refused") >= 1
    assert await metric(scheduler, "gangsched_rollbacks_total") == 1
    assert await metric(scheduler, "gangsched_evictions_total", cause="rollback") == 1
    assert await metric(scheduler, "gangsched_wait_seconds_count") == 1
    assert await metric(scheduler, "gangsched_decision_seconds_count") >= 4


async def test_case_25_series_return_to_their_first_number(cluster, scheduler):
    async def series():
        """A queue's counters of use stay, as counters must."""
        gauges = (each for each in await samples(scheduler) if each.name != "gangsched_usage_seconds_total")
        return {(each.name, *sorted(each.labels.items())) for each in gauges}

    await cluster.create(node("a", 10))
    first, names = await series(), [f"g{number}" for number in range(30)]
    await cluster.create(*(gang(name, 1, 1, spec={"queue": f"q-{name}"} if name > "g4" else {}) for name in names))
    await eventually(lambda: len(scheduler.writes(BIND)) == 10)
    await cluster.until_waiting("g9", "QueueUnavailable")
    assert len(await series() - first) == 3
    await cluster.delete("Pod", *(f"{name}-0" for name in names), force=True)
    await cluster.delete("PodGroup", *names)

    async def check():
        assert await series() == first

    await eventually(check)


async def test_a_port_in_use_is_named(stopped_scheduler):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        stopped_scheduler.launch(f"--listen=127.0.0.1:{taken.getsockname()[1]}")
        assert await stopped_scheduler.until_exit() == 1
    (line,) = stopped_scheduler.process.output().splitlines()
    assert "--listen" in line
