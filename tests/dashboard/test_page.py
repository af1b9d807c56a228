"""The page in Chromium, on clusters that are handed to its server as facts."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager

import msgspec
import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer as Site
from playwright.async_api import expect

from gangsched.dashboard.contents import contents_of
from gangsched.dashboard.redaction import AnonymousView, Sight
from gangsched.explain.explainer import Explainer
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.observing.observation import Observation
from gangsched.model.pods import Controller
from gangsched.model.policy import Policy
from hack import demo_cluster
from tests.dashboard.browser import chromium, page_in, row
from tests.dashboard.serving import client_of
from tests.dashboard.test_page_data import node_with_a_taken_gpu
from tests.engine.builders import group, node, pod, queue

pytestmark = pytest.mark.asyncio(loop_scope="module")

NOW = time.time() // 60 * 60
SWEEP = "hyperparameter-sweep-resnet152-imagenet-cosine-warmup-seed"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with chromium() as launched:
        yield launched


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def demo(tmp_path_factory):
    """The address of the dashboard of the README's picture."""
    file = tmp_path_factory.mktemp("demo") / "cluster.json"
    file.write_text(demo_cluster.snapshot())
    async with dashboard(observe_files([str(file)]), live=False) as (url, _):
        yield url


@asynccontextmanager
async def dashboard(first, live=True):
    """Yields its address, and a function that changes what it sees."""
    observations = asyncio.Queue()

    async def follow():
        yield first
        while True:
            yield await observations.get()

    async with client_of(follow(), live=live) as client:
        yield str(client.url), observations.put_nowait


def seen(*facts):
    return Observation(NOW, [each for some in facts for each in (some if isinstance(some, list) else [some])])


def waiting(name, age=0, namespace="default", **settings):
    member = pod(f"{name}-0", name, cpu=8, created=NOW - age, namespace=namespace)
    return [group(name, 1, namespace, **settings), member]


def full_node():
    busy = pod("busy-0", "busy", cpu=8, node="a", phase="Running", bound_at=NOW)
    return [node("a"), group("busy", 1, runtime=7200), busy]


async def is_uncovered(locator):
    """Whether all of it is in the window, with nothing over any edge."""
    return await locator.evaluate("""element => {
        const { left, right, top, bottom } = element.getBoundingClientRect();
        const [across, down] = [(left + right) / 2, (top + bottom) / 2];
        const edges = [[left + 2, down], [right - 2, down], [across, top + 2], [across, bottom - 2]];
        return edges.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
    }""")


async def fits_the_window(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [420, 800, 1024])
async def test_a_link_brings_its_gang_into_view(browser, demo, width):
    async with page_in(browser, f"{demo}#gang=language/finetune-70b", width=width) as page:
        await expect(page.locator("#details-title")).to_have_text("finetune-70b")
        assert await is_uncovered(page.locator("#details .message"))
        assert await fits_the_window(page)
        await page.get_by_role("button", name="Close").click()
        await expect(row(page, "finetune-70b").get_by_role("link")).to_be_focused()


async def test_a_link_on_another_site_opens_its_gang(browser, demo):
    async def wiki(_):
        return web.Response(text=f'<a href="{demo}#gang=vision/detect">my gang</a>', content_type="text/html")

    app = web.Application()
    app.router.add_get("/wiki", wiki)
    async with Site(app) as site, await browser.new_page() as page:
        await page.goto(f"http://localhost:{site.port}/wiki")
        await page.get_by_role("link").click()
        await expect(page.locator("#details-title")).to_have_text("detect")


async def test_a_sweep_in_many_queues_can_be_told_apart_on_a_phone(browser):
    queues = [queue(f"team-{index}") for index in range(20)]
    gangs = [waiting(f"{SWEEP}-{index}", 900 - index, queue="team-0", runtime=600) for index in range(3)]
    async with dashboard(seen(full_node(), queues, *gangs)) as (url, _), page_in(browser, url, width=420) as page:
        for index in range(3):
            own = row(page, f"{SWEEP}-{index}")
            await own.scroll_into_view_if_needed()
            for part in (".gang", ".queue", ".why .badge"):
                assert await is_uncovered(own.locator(part))
                assert await own.locator(part).evaluate("each => each.scrollWidth <= each.clientWidth")
        end = page.locator("#timeline .squeezed > :last-child", has_text="seed-0")
        await end.scroll_into_view_if_needed()
        assert await is_uncovered(end)
        swatches = page.locator("#queues .swatch")
        colours = await swatches.evaluate_all("all => all.map((each) => getComputedStyle(each).backgroundColor)")
        assert len(set(colours)) == len(colours) == 21
        assert await fits_the_window(page)


async def test_the_focus_returns_to_its_gang_and_the_line_is_one_tab_stop(browser):
    gangs = [waiting(f"gang-{index}", 200 - index) for index in range(100)]
    async with dashboard(seen(full_node(), *gangs)) as (url, change), page_in(browser, url) as page:
        await expect(page.locator("#gangs tr")).to_have_count(100)
        await page.locator("#state").focus()
        for key in ("Tab", "End", "ArrowUp", "Enter"):
            await page.keyboard.press(key)
        await expect(page.locator("#details-title")).to_have_text("gang-98")
        await expect(page.locator("#details")).to_be_focused()

        change(seen(full_node(), *gangs, *(waiting(f"older-{index}", 250) for index in range(3))))
        await expect(page.locator("#details")).to_contain_text("102 in line")
        await page.keyboard.press("Escape")
        await expect(row(page, "gang-98").get_by_role("link")).to_be_focused()
        change(seen(full_node(), *gangs[1:]))
        await expect(row(page, "gang-98").locator(".place")).to_have_text("98")
        await expect(row(page, "gang-98").get_by_role("link")).to_be_focused()

        for _ in ("timeline", "resource", "grouping", "map"):
            await page.keyboard.press("Tab")
        await expect(page.locator("#map")).to_be_focused()


async def test_a_gang_that_is_gone_is_not_taken_for_another(browser):
    others = [*full_node(), *waiting("train", namespace="bob")]
    job = pod("train-x", cpu=8, created=NOW, min_member=1, controller=Controller("Job", "train", "u1"))
    async with (
        dashboard(seen(others, waiting("train"))) as (url, change),
        page_in(browser, f"{url}#gang=default/train") as page,
    ):
        details = page.locator("#details")
        await expect(details).to_contain_text("InsufficientCapacity")
        change(seen(others, job))
        await expect(details).to_contain_text("This gang is gone")
        await expect(details).not_to_contain_text(re.compile("InsufficientCapacity|bob"))
        await expect(details.get_by_role("link")).to_have_attribute("href", "#gang=default/Job/train")

        change(seen(others, waiting("train", hold=True)))
        await expect(details).to_contain_text(re.compile("This gang is gone.*A new gang has its name"))
        await page.get_by_role("button", name="Show that one").click()
        await expect(details).to_contain_text("Held")


async def test_filters_outlive_a_reload_and_times_are_in_one_zone(browser, demo):
    async with page_in(browser, demo, loads=2, timezone_id="Asia/Kolkata", locale="en-GB") as page:
        await page.locator("#queue").select_option("research")
        await page.locator("#state").select_option("waiting")
        await page.locator("#search").fill("pytorchjob kofi")
        await row(page, "finetune-70b").click()
        await page.reload()
        await expect(page.locator("#gangs a")).to_have_text(["finetune-70b"])
        controls = [await page.locator(each).input_value() for each in ("#queue", "#state", "#search")]
        assert controls == ["research", "waiting", "pytorchjob kofi"]

        # The snapshot is of 14:00 UTC, and the room is held for 41 minutes more.
        await expect(page.locator("#as-of")).to_contain_text("19:30 GMT+5:30")
        await expect(page.locator("#details .reservation")).to_contain_text("held until 20:11:00")
        assert not re.search(r"\dT\d|\dZ", await page.locator("body").inner_text())
        await page.get_by_role("button", name="Clear filters").click()
        await expect(page.locator("#gangs tr")).to_have_count(len(demo_cluster.GANGS))


async def test_it_shows_workloads_flavors_runs_bookings_and_guesses(browser, demo):
    async with page_in(browser, demo) as page:
        details = page.locator("#details")
        await expect(row(page, "recommend")).to_contain_text(re.compile("StatefulSet product · ines.*24 gpu.*A100"))
        # Of 64, 50 are in use and a node of 8 is cordoned.
        await expect(page.locator(".flavor", has_text="A100")).to_contain_text(re.compile("6 free.*50 of 64 in use"))

        await row(page, "finetune-70b").click()
        runs = [re.compile("Evicted after 52m.*preempted by gang vision/segment"), re.compile("Failed after 9m")]
        await expect(details.locator(".runs li")).to_have_text(runs)
        await details.locator(".reservation").get_by_role("link", name="language/pretrain-7b").click()
        await expect(details).to_contain_text(re.compile("PyTorchJob in language.*5h20m ago", re.DOTALL))

        promised, guessed = (page.locator(".schedule", has_text=name) for name in ("finetune-70b", "rlhf"))
        await expect(promised).to_have_text("finetune-70bin 40m")
        await expect(guessed).to_have_text("rlhf~1h20m guess")
        assert [await each.locator(".guessed").count() for each in (promised, guessed)] == [0, 1]

        firmware = page.locator(".schedule", has_text="firmware")
        await expect(firmware).to_contain_text(re.compile("4 nodes, maintenance.*in 2h30m"))
        await firmware.get_by_role("link").click()
        await expect(details).to_contain_text(re.compile("gpu-12, gpu-13, gpu-14, gpu-15.*language/tokenize"))


async def test_usage_adds_up_as_the_stored_days_do(browser, demo):
    stored, today = demo_cluster.usage_rows(), demo_cluster.NOW // 86400

    def hours(days, **wanted):
        rows = (row for row in stored if today - row.day in days)
        own = (row for row in rows if all(getattr(row, field) == value for field, value in wanted.items()))
        return f"{round(sum(stored[row]['nvidia.com/gpu'] for row in own) / 3600):,}"

    async with page_in(browser, demo, width=420) as page:
        table = page.locator("#usage-table")
        await page.get_by_role("link", name="Usage").click()
        await expect(page.locator("#usage-chart .day")).to_have_count(30)
        await expect(table.locator("tr", has_text="vision").locator("td").nth(2)).to_have_text(
            hours(range(30), queue="vision")
        )
        for control, value in (("#by", "user"), ("#in", "research"), ("#days", "7")):
            await page.locator(control).select_option(value)
        await expect(page.locator("#usage-chart .day")).to_have_count(7)
        await page.locator("#usage-chart").press("ArrowLeft")
        cells = table.locator("tr", has_text="mei").locator("td")
        await expect(cells).to_contain_text(["mei", hours([1], user="mei"), hours(range(7), user="mei")])
        await expect(table).not_to_contain_text("ines")
        assert await fits_the_window(page)


async def test_the_reason_comes_before_the_suggestions_and_refusals_are_told(browser, demo):
    asked = asyncio.Queue()

    def refuse(route, status, cause):
        return route.fulfill(status=status, body=json.dumps({"error": cause}), headers={"Retry-After": "1"})

    async with page_in(browser, demo, refusals=(401, 429)) as page:
        await page.route("**/api/suggestions?*", asked.put)
        await row(page, "rlhf").click()
        await expect(page.locator("#details .shape").last).to_contain_text("holds 0 of them")
        await expect(page.locator("#trials")).to_contain_text("Trying changes")
        await refuse(await asked.get(), 429, "too many trials")
        await expect(page.locator("#trials")).to_contain_text("Too many trials. Trying again in")
        await (await asked.get()).continue_()
        await expect(page.locator("#details .suggestions")).to_contain_text("add")

        await page.route("**/api/news?*", asked.put)
        await refuse(await asked.get(), 429, "too many requests")
        await expect(page.locator("#connection")).to_have_text("Paused")
        await refuse(await asked.get(), 401, "the token has expired")
        await expect(page.locator("#connection")).to_have_text("Signed out")
        await expect(page.get_by_role("alert")).to_have_text("The token has expired.")
        await expect(page.get_by_role("button", name="Sign in again")).to_be_visible()


async def test_a_gang_and_its_node_list_their_devices(browser):
    async with (
        dashboard(seen(node_with_a_taken_gpu())) as (url, _),
        page_in(browser, f"{url}#gang=default/train") as page,
    ):
        await expect(page.locator("#hardware")).to_contain_text(re.compile("1 free.*1 of 2 in use"))
        devices = page.locator("#details section", has_text="Its devices")
        await expect(devices).to_contain_text("Big GPU (gpu-0)")
        await devices.get_by_role("link", name="a").click()
        await expect(page.locator("#details")).to_contain_text(re.compile("gpu-0default/train.*gpu-1not allocated"))


async def test_other_namespaces_gangs_are_anonymous_rows(browser, demo):
    cluster = seen(full_node(), waiting("theirs", 9), waiting("mine", 1, "lab"))
    sight = Sight(AnonymousView(contents_of(Explainer(cluster, Policy()))), frozenset({"lab"}))
    news = msgspec.json.encode({"live": True, "viewer": "ada", "version": "1", "view": sight.panels()})
    async with page_in(browser, demo, loads=2) as page:
        await page.route("**/api/news?seen=1", lambda _: None)
        await page.route("**/api/news?seen=", lambda route: route.fulfill(body=news))
        await page.reload()
        rows = ["1mine", "2Another namespace's gangdefault8 cpu 1 podPending", "gangdefault8 cpu 1 podRunning"]
        await expect(page.locator("#gangs tr")).to_contain_text(rows)
        await expect(page.locator("#gangs a")).to_have_text(["mine"])
        await expect(page.locator("#viewer")).to_have_text("Signed in as ada")
        await page.locator("#namespace").select_option(label="Your namespaces")
        await expect(page.locator("#gangs tr")).to_have_count(1)
