"""Writes of usage that fail, against the real API server."""

from dataclasses import replace

import pytest

from gangsched.client.api import Api
from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import PATH, Current
from gangsched.model.usage import DAY, Load, Payer, Reading
from gangsched.operator.usage_store import Refused, UsageStore
from gangsched.operator.write_guard import STARTING, WriteGuard
from gangsched.operator.writer import Writer
from tests.manifests.test_usage_objects import FIRST_DAY, GPU, stored_rows

START = FIRST_DAY * DAY


class Unanswered(Writer):
    """Its writes land, but the caller does not always learn that."""

    fails = False

    async def send(self, *request):
        answer = await super().send(*request)
        if self.fails:
            raise ConnectionResetError
        return answer


@pytest.fixture
async def writer(cluster):
    guard = WriteGuard()
    guard.block(STARTING)
    guard.unblock(STARTING)
    async with Api(str(cluster.plane.kubeconfig), None) as api:
        yield Unanswered(api, guard)
    await cluster.api.request("DELETE", PATH)


def one_gpu(since, through):
    steps = {(Load(Payer("q", "ns", ""), "", ((GPU, 1),)), (START + since) // DAY): (1, START + since)}
    return Reading(START + since, START + through, steps, {}, None)


async def specs_in(cluster):
    return {each["metadata"]["name"]: each["spec"] for each in (await cluster.api.request("GET", PATH))["items"]}


async def test_writes_that_get_no_answer_count_once(cluster, writer):
    store = UsageStore(writer._api, writer, "s")
    for number in range(12):
        writer.fails = number not in (5, 11)
        try:
            await store.write(one_gpu(number * 30_000, (number + 1) * 30_000))
        except ConnectionResetError:
            assert writer.fails
    assert sum(each[GPU] for _, each in stored_rows(await specs_in(cluster))) == 12 * 30_000


async def test_days_stay_in_the_current_object_while_their_archive_cannot_be_read(cluster, writer):
    store = UsageStore(writer._api, writer, "s")
    await store.write(one_gpu(0, 100))
    newer = objects.archive_body("s", FIRST_DAY // 31, Current(), None) | {"spec": {"format": 2}}
    await cluster.api.request("POST", PATH, newer)
    await store.write(one_gpu(100, 3 * DAY))
    assert (await specs_in(cluster))[newer["metadata"]["name"]] == {"format": 2}
    assert sum(each[GPU] for each in (await store.read()).rows.values()) == 3 * DAY


async def test_use_that_could_not_be_stored_is_stored_later(cluster, writer, chart_account, tmp_path):
    kubeconfig = replace(cluster.plane.endpoint, token=chart_account.token).write_kubeconfig(tmp_path / "kubeconfig")
    async with Api(str(kubeconfig), None) as api:
        store = UsageStore(api, Writer(api, writer._guard), "s")
        async with chart_account.lacking(cluster.api, ["create"], "gangusages", "gangsched.io"):
            for number in range(6):
                with pytest.raises(Refused, match=r"cannot create .*permissions\.md"):
                    await store.write(one_gpu(number * 10, (number + 1) * 10))
        await store.write(one_gpu(60, 70))
    assert [each for _, each in stored_rows(await specs_in(cluster))] == [{GPU: 70}]


async def test_the_server_takes_an_object_of_the_largest_size(cluster, writer):
    body = objects.current_body("s", Current())
    body["spec"]["days"] = "A" * objects.MOST_BYTES
    assert (await cluster.api.request("POST", PATH, body))["spec"] == body["spec"]
