"""The example and the recipes with claims do what they promise on the sandbox's devices."""

from playwright.async_api import expect

from gangsched.sandbox import devices
from gangsched.sandbox.nodes import fleet
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.builders import squatter
from tests.cluster.test_guides import follow, until_job_is_on
from tests.cluster.waiting import eventually
from tests.dashboard.browser import page_at
from tests.dashboard.test_dashboard import start_dashboard
from tests.docs.pages import ADMIN_GUIDE, ROOT, USER_GUIDE, manifests, section


async def allocations(cluster):
    claims = await cluster.api.items(await cluster.path("resource.k8s.io/v1/ResourceClaim"))
    return [each["status"]["allocation"]["devices"] for each in claims if each["status"].get("allocation")]


async def until_told(cluster, text):
    async def check():
        messages = [each["note"] for each in await cluster.api.items(await cluster.path("Event"))]
        assert any(text in each for each in messages), messages

    await eventually(check)


async def test_the_example_starts_and_the_users_guide_and_the_dashboard_count_its_gpus(cluster, stopped_scheduler):
    nodes = fleet(4, cpu="32", memory="256Gi", gpus=0)
    await cluster.create(nodes, devices.gpus(nodes, 8))
    await stopped_scheduler.start()

    await cluster.apply((ROOT / "examples" / "devices.yaml").read_text())
    [node, _] = await until_job_is_on(cluster, "claims", 2)
    await follow(cluster, "Ask for GPUs with a claim", USER_GUIDE)

    await until_told(cluster, section(USER_GUIDE, "Ask for GPUs with a claim").split("```text\n")[1].split("\n")[0])
    assert len({(got["pool"], got["device"]) for each in await allocations(cluster) for got in each["results"]}) == 8
    async with fault_proxy(cluster.plane) as proxy:
        dashboard, url = await start_dashboard(cluster.plane, proxy)
        try:
            async with page_at(url) as page:
                await expect(page.locator("#queues")).to_contain_text("8 gpu.nvidia.com")
                await page.evaluate("name => { location.hash = `node=${name}` }", node)
                await expect(page.locator("#details")).to_contain_text("gpu.nvidia.com8 of 8")
        finally:
            dashboard.kill()


async def test_a_compute_domain_waits_for_one_clique(cluster, stopped_scheduler):
    nodes = devices.in_cliques(fleet(4, cpu="32", memory="256Gi", gpus=4), 2)
    await cluster.create(nodes, devices.channels(nodes), squatter("a", "node-0", gpu=4), squatter("b", "node-2", gpu=4))
    await stopped_scheduler.start()

    for block in reversed(manifests(section(ADMIN_GUIDE, "Keep a GB200 job in one NVLink clique"))):
        await cluster.apply(block)
    await until_told(cluster, "in one gpu.clique")
    assert await allocations(cluster) == []

    await cluster.finish("b")
    assert await until_job_is_on(cluster, "nvl", 2) == ["node-2", "node-3"]
    parameters = [each["config"][0]["opaque"]["parameters"] for each in await allocations(cluster)]
    assert parameters == [{"domainID": "nvl"}] * 2
