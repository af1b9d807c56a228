"""`gangsched dashboard` in Chromium, beside a scheduler on the real API server."""

import re
import signal
import sys

from playwright.async_api import expect
from yarl import URL

from gangsched.manifests import scheduler_object
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.builders import RUNTIME, gang, job, node, nodes, pod_group, priority_class, queue
from tests.cluster.cluster import condition
from tests.cluster.waiting import eventually
from tests.dashboard.browser import page_at, row

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
ZONE = "topology.kubernetes.io/zone"


async def start_dashboard(plane, server, port=0, *flags):
    kubeconfig = server.endpoint.write_kubeconfig(plane.home / "kubeconfig-dashboard")
    command = [sys.executable, "-m", "gangsched", "dashboard", f"--port={port}", f"--kubeconfig={kubeconfig}"]
    process = plane.processes.spawn("dashboard", [*command, *flags], plane.client_environment())
    await eventually(lambda: "\n" in process.output())
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", process.output())
    return process, process.output().strip()


async def shows_what_changes(page, cluster):
    await expect(page.locator("#no-gangs")).to_have_text("No gang waits or runs.")
    await cluster.create(queue("research", guaranteed={"cpu": "6"}, limit={"cpu": "20"}))
    await cluster.create(gang("first", 1, cpu=4, spec={"queue": "research", "expectedRuntimeSeconds": 7200}))
    await expect(row(page, "first")).to_contain_text("Running")
    await expect(page.locator("#queues")).to_contain_text(re.compile("research.*4 cpu.*guarantee 6, limit 20"))
    await cluster.create(gang("second", 2, cpu=4, spec={"queue": "research"}))
    await expect(row(page, "second")).to_contain_text("InsufficientCapacity")
    await expect(page.locator("#timeline")).to_contain_text(re.compile(r"second.*in (1h5\dm|2h)"))


async def explains_on_a_click(page, cluster):
    await row(page, "second").locator(".why").click()
    await expect(page).to_have_url(re.compile(f"#gang={cluster.namespace}/second$"))
    await expect(page.locator("#details .message")).to_contain_text("needs 2 x")
    await expect(page.locator("#details .suggestions")).to_contain_text(re.compile(r"minMember\D*1"))
    await expect(page.locator("#details .shape")).to_contain_text("holds 1 of them")
    await cluster.patch("Node", "b", {"spec": {"unschedulable": True}})
    await cluster.patch("Node", "a", {"spec": {"unschedulable": True}})
    await expect(page.locator("#details .shape")).to_contain_text("removes 2, leaves 0")


async def keeps_markup_as_text(page, cluster):
    await cluster.create(gang("odd", 1, annotations={RUNTIME: MARKUP}))
    await row(page, "odd").get_by_role("link").press("Enter")
    await expect(page.locator("#details .message")).to_contain_text(MARKUP)
    await expect(page.locator("main img, #injected")).to_have_count(0)


async def filters_the_line(page):
    await page.keyboard.press("/")
    await page.keyboard.type("invalidspec")
    await expect(page.locator("#gangs a")).to_have_text(["odd"])
    await page.locator("#search").clear()
    await page.locator("#queue").select_option("research")
    await expect(page.locator("#gangs a")).to_have_text(["second", "first"])


async def names_a_nodes_gangs(page, cluster):
    [busy] = (await cluster.placement("first")).values()
    await page.locator("#map").focus()
    await page.keyboard.press("ArrowRight" if busy == "b" else "ArrowLeft")
    await expect(page.locator("#tip")).to_contain_text(f"{cluster.namespace}/first")
    await page.keyboard.press("Enter")
    await expect(page.locator("#details-title")).to_have_text(busy)
    await expect(page.locator("#details")).to_contain_text(f"zone-{busy}")
    await page.keyboard.press("Escape")
    await expect(page.locator("#details")).to_be_hidden()
    await expect(page.locator("#map")).to_be_focused()


async def outlines_a_selected_gangs_nodes(page):
    def picture():
        return page.locator("#map").evaluate("canvas => canvas.toDataURL()")

    plain = await picture()
    await row(page, "first").click()
    await expect(page.locator("#details")).to_contain_text("Its nodes")
    assert await picture() != plain


async def test_one_page_follows_the_cluster_explains_it_and_outlives_faults(cluster, scheduler):
    await cluster.create([node(name, labels={ZONE: f"zone-{name}"}) for name in "ab"])
    async with fault_proxy(cluster.plane) as proxy:
        dashboard, url = await start_dashboard(cluster.plane, proxy)
        try:
            async with page_at(url) as page:
                connection = page.locator("#connection")
                await shows_what_changes(page, cluster)
                await explains_on_a_click(page, cluster)
                await keeps_markup_as_text(page, cluster)
                await filters_the_line(page)
                await names_a_nodes_gangs(page, cluster)
                await outlines_a_selected_gangs_nodes(page)

                with proxy.refuse("/pods$", 500):
                    await expect(connection).to_have_text("Stale")
                    await expect(page.get_by_role("alert")).to_contain_text("out of date")
                await expect(connection).to_have_text("Live")

                dashboard.popen.send_signal(signal.SIGINT)
                await expect(connection).to_have_text("Disconnected")
                assert (await dashboard.wait(), dashboard.output()) == (0, f"{url}\n")
                await cluster.create(node("c", cpu=8))
                dashboard, _ = await start_dashboard(cluster.plane, proxy, URL(url).port)
                await expect(row(page, "second")).to_contain_text("Running")
                await expect(connection).to_have_text("Live")
        finally:
            dashboard.kill()
        assert [each.line for each in proxy.exchanges if each.is_write] == []


async def as_written(locator):
    """Its text, with the times as the server wrote them."""
    return await locator.evaluate("""element => {
        const copy = element.cloneNode(true);
        for (const time of copy.querySelectorAll("time")) time.replaceWith(time.dateTime);
        return copy.textContent;
    }""")


async def shows_the_room_that_is_really_held(page, cluster):
    """The cluster changes after the scheduler has chosen the nodes, so a fresh pass might choose others."""
    for name, size, seconds in (("gap", 1, 7200), ("base", 1, 86400), ("first", 2, 7200)):
        await cluster.create(gang(name, size, cpu=4, spec={"queue": "research", "expectedRuntimeSeconds": seconds}))
        await cluster.until_bound(name, size)
    await cluster.delete("Pod", "gap-0", force=True)
    await cluster.create(gang("big", 2, cpu=4, spec={"queue": "research"}))
    await cluster.until_condition("big", "Reserved")
    await cluster.create(gang("brief", 1, cpu=4, spec={"queue": "research", "expectedRuntimeSeconds": 1800}))
    await expect(row(page, "brief")).to_contain_text("Running")

    await row(page, "big").click()
    await expect(page.locator("#details .reservation")).to_contain_text(f"{cluster.namespace}/first")

    async def says_what_the_scheduler_says():
        [published] = await cluster.api.items(scheduler_object.PATH)
        rooms = published["status"].get("reservations", ())
        held = sorted(name for room in rooms for some in room["nodes"] for name in some["names"])
        message = condition(await cluster.get("PodGroup", "big"), "Reserved")["message"]
        shown = await page.locator("#details section", has_text="Reserved nodes").locator("a").all_inner_texts()
        return (shown, (await as_written(page.locator("#details .reservation"))).lower()) == (held, message.lower())

    await eventually(says_what_the_scheduler_says)
    await expect(page.locator(".schedule", has_text="first")).to_contain_text(re.compile(r"(1h5\dm|2h) left"))
    await expect(page.locator("#queues")).to_contain_text("16 cpu, borrows 12")


async def tells_of_a_suspended_victim(page, cluster):
    """Its deadline would run while it waits, so it stays suspended."""
    await cluster.create(node("own", labels={"pool": "own"}), priority_class("urgent", 9))
    there = {"cpu": 4, "nodeSelector": {"pool": "own"}}
    await cluster.delete("Pod", "big-0", "big-1", force=True)
    await cluster.create(pod_group("victim", 1), job("victim", 1, spec={"activeDeadlineSeconds": 9000}, **there))
    await cluster.until_bound("victim", 1)
    await cluster.create(gang("urgent", 1, priorityClassName="urgent", **there))
    await expect(row(page, "urgent")).to_contain_text("Running")
    assert (await cluster.get("Job", "victim"))["spec"]["suspend"]
    await row(page, "victim").click()
    await expect(page.locator("#details .facts").first).to_contain_text("Job victim, suspended")
    await expect(page.locator("#details .notice:visible").first).to_contain_text(f"by gang {cluster.namespace}/urgent")
    await expect(page.locator("#details .runs")).to_contain_text("Evicted")
    await expect(page.locator("#details .spinner")).to_have_count(0)
    await expect(page.locator("#details")).not_to_contain_text(re.compile(r"add \d+ (more )?member"))


async def says_that_no_scheduler_runs(page, cluster):
    await cluster.create(node("idle", labels={"pool": "idle"}), gang("new", 1, cpu=4, nodeSelector={"pool": "idle"}))
    await expect(page.locator("#scheduler")).to_have_text("No scheduler")
    await expect(page.locator("#notes .bad")).to_contain_text("No scheduler runs")
    await expect(row(page, "new").locator(".why")).to_have_text("NoScheduler")
    await expect(row(page, "new").locator(".start")).to_be_empty()
    await page.evaluate("location.hash = '#node=idle'")
    await expect(page.locator("#details")).to_contain_text("cpu0 of 4")


async def test_the_page_shows_what_the_scheduler_does_with_its_own_settings(cluster, stopped_scheduler):
    await cluster.create(nodes(4), queue("research", guaranteed={"cpu": "4"}))
    await stopped_scheduler.start("--reserve-after=0s")
    dashboard, url = await start_dashboard(cluster.plane, cluster.plane)
    try:
        async with page_at(url) as page:
            await page.get_by_role("button", name="Scheduler runs").click()
            await expect(page.locator("#settings")).to_contain_text("--reserve-after0s")
            await page.keyboard.press("Escape")
            await shows_the_room_that_is_really_held(page, cluster)
            await tells_of_a_suspended_victim(page, cluster)
            await stopped_scheduler.stop()
            await says_that_no_scheduler_runs(page, cluster)

            dashboard.kill()
            await dashboard.wait()
            dashboard, _ = await start_dashboard(cluster.plane, cluster.plane, URL(url).port, "--reserve-after=1h")
            await page.get_by_role("button", name="What if").click()
            await expect(page.locator("#settings")).to_contain_text("--reserve-after1h, in place of 0s")
            await expect(page.locator("#notes")).to_contain_text("what would be with --reserve-after=1h")
    finally:
        dashboard.kill()
