"""The shared dashboard as the chart runs it, beside a scheduler on the real API server, with two teams' users."""

import asyncio
import json
import re
import signal
import sys
from collections import Counter
from dataclasses import replace

import aiohttp
import pytest
from playwright.async_api import expect

from gangsched.dashboard import feed
from gangsched.model.errors import UserError
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster import builders as m
from tests.cluster.account import may, token_for
from tests.cluster.commands import command
from tests.cluster.waiting import PATIENCE, eventually
from tests.dashboard.browser import chromium, page_in
from tests.dashboard.serving import all_answers, client_of, new_user, once, within
from tests.engine.builders import node, pod
from tests.packaging.helm import render

_TIMES = re.compile(r'"waitSeconds": \d+|\d{4}-\S+Z|\b\d+\.\d+\b|\b(\d+[hms])+\b| +')
"""What moves between two commands, and the padding that goes with it."""


async def start_as_the_chart_does(cluster, proxy):
    """With its account and its arguments, but on loopback."""
    bodies = await render(f"--namespace={cluster.namespace}", sharedDashboard={"enabled": True})
    own = {each["kind"]: each for each in bodies if each["metadata"]["name"] == "gangsched-dashboard"}
    await cluster.create(own["ServiceAccount"], own["ClusterRole"], own["ClusterRoleBinding"])
    account = f"system:serviceaccount:{cluster.namespace}:gangsched-dashboard"
    await eventually(lambda: may(cluster.api, account, "list", "pods"))
    token = await token_for(cluster.api, cluster.namespace, "gangsched-dashboard")
    kubeconfig = replace(proxy.endpoint, token=token).write_kubeconfig(cluster.plane.home / "kubeconfig-shared")
    arguments = own["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    arguments = [each for each in arguments if not each.startswith(("--address", "--port"))]
    words = [sys.executable, "-m", "gangsched", *arguments, "--port=0", f"--kubeconfig={kubeconfig}"]
    process = cluster.plane.processes.spawn("shared-dashboard", words, cluster.plane.client_environment())
    await eventually(lambda: "\n" in process.output())
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", process.output())
    return process, process.output().strip()


async def two_teams(cluster):
    """Each of a team's names holds its word. Bob's gang evicts Alice's, which then waits for it, as does his next."""
    alice = await new_user(cluster, "apple", await cluster.add_namespace("-apple"))
    bob = await new_user(cluster, "berry", await cluster.add_namespace("-berry"))

    def job(user, word, name, **options):
        annotations = {m.MIN_MEMBER: "2", "gangsched.io/user": f"{word}-user"}
        body = m.job(f"{word}-{name}", 2, 4, group=None, labels={word: word}, annotations=annotations, **options)
        return within(user.namespace, body)

    await cluster.create(m.nodes(2), m.priority_class("urgent", 9), m.queue("research", limit={"cpu": "99"}))
    await cluster.create(job(alice, "apple", "train"))
    await until_in_pods(cluster, alice, '"Running"')
    await cluster.create(m.node("small", 1), within(alice.namespace, m.pod("apple-small")))
    await cluster.create(job(bob, "berry", "urgent", priorityClassName="urgent"))
    await until_in_pods(cluster, bob, '"Running"')
    await until_in_pods(cluster, alice, "gangsched.io/Reserved")
    await cluster.create(job(bob, "berry", "next"))
    await until_in_pods(cluster, bob, "Unschedulable")
    return alice, bob


async def until_in_pods(cluster, user, text):
    async def check():
        return text in json.dumps(await cluster.api.items(f"/api/v1/namespaces/{user.namespace}/pods"))

    await eventually(check)


async def commands_answer_as_they_do_directly(cluster, url, alice, folder):
    own = alice.kubeconfig(cluster.plane, folder)
    (folder / "new.json").write_text(json.dumps(m.job("new", 2, 4, group=None, annotations={m.MIN_MEMBER: "2"})))

    async def said(kubeconfig, *words):
        result = await command(kubeconfig, *words, "-n", alice.namespace)
        return result.return_value, _TIMES.sub("", result.output)

    for words in (
        ["status", "-o", "wide"],
        ["status", "--all", "-o", "json"],
        ["queues"],
        ["explain", "job/apple-train"],
        ["plan", "-f", str(folder / "new.json"), "-o", "json"],
        ["usage", "--by=day,user", "-o", "csv"],
    ):
        direct = await said(cluster.plane.kubeconfig, *words)
        assert await said(cluster.plane.kubeconfig, *words, f"--server={url}") == direct, words
        code, text = await said(own, *words, f"--server={url}")
        assert (code, text) == (direct[0], re.sub(r"test-\d+-berry/Job/berry-(urgent|next)", "(hidden)", direct[1]))
        assert "berry" not in text
    with pytest.raises(UserError, match="did you mean apple-train"):
        await said(own, "explain", "apple-trian", f"--server={url}")
    with pytest.raises(UserError, match="may not list pods in namespace default"):
        await command(own, "status", f"--server={url}")


async def no_route_names_the_other_team(url, alice, bob):
    async with aiohttp.ClientSession(url) as client:
        for user, word, other, gang in ((alice, "apple", "berry", "train"), (bob, "berry", "apple", "next")):
            questions = [{"gang": f"{user.namespace}/Job/{word}-{gang}", "all": "", "by": "namespace,user"}]
            plans = [json.dumps(m.pod("new", 4, priorityClassName="urgent"))]
            for (path, _), (status, text) in (await all_answers(client, user, questions, plans)).items():
                assert (status, other in text, text.startswith('{"error"')) == (200, False, False), path
                assert word in text or path not in ("/api/news", "/api/status", "/api/explanation", "/api/usage")


async def each_page_shows_its_own_gangs_whole(url, alice, bob):
    async with chromium() as browser:
        for user, waiting, other in ((alice, "apple-train", "berry"), (bob, "berry-next", "apple")):
            async with page_in(browser, url, extra_http_headers=user.headers) as page:
                await expect(page.locator("#viewer")).to_contain_text(user.name)
                await expect(page.locator("#gangs tr.anonymous")).to_have_count(2)
                await page.locator("#gangs a", has_text=waiting).click()
                await expect(page.locator("#details .message").first).to_contain_text("needs 2 x")
                await expect(page.locator("#details .suggestions")).to_contain_text("add ")
                assert other not in await page.content()
        assert (await (await browser.new_page()).goto(url)).status == 401


async def fifty_pages_cost_one_set_of_watches(url, users, proxy, scheduler):
    async def page(client, user):
        seen = ""
        while True:
            async with client.get("/api/news", params={"seen": seen}, headers=user.headers) as response:
                seen = (await response.json()).get("version", seen)
                shown[asyncio.current_task()] = seen

    await scheduler.settle(0.5)
    shown, writes, watched = {}, len(scheduler.writes()), {each.path for each in proxy.seen("^WATCH")}
    proxy.exchanges.clear()
    async with aiohttp.ClientSession(url, raise_for_status=True) as client, asyncio.TaskGroup() as group:
        pages = [group.create_task(page(client, users[number % 2])) for number in range(50)]
        await eventually(lambda: len(shown) == 50)
        for each in pages:
            each.cancel()
    assert "/api/v1/pods" in watched
    assert max(Counter(each.path for each in proxy.seen("^WATCH")).values(), default=0) <= 1, "one may be renewed"
    assert [each.path for each in proxy.seen("^GET") if each.path in watched] == []
    assert len(proxy.seen("reviews")) <= 12
    assert len(scheduler.writes()) == writes


async def test_two_teams_share_the_charts_dashboard(cluster, stopped_scheduler, tmp_path):
    await stopped_scheduler.start("--reserve-after=0s")
    alice, bob = await two_teams(cluster)
    async with fault_proxy(cluster.plane) as proxy:
        process, url = await start_as_the_chart_does(cluster, proxy)
        try:
            await no_route_names_the_other_team(url, alice, bob)
            await commands_answer_as_they_do_directly(cluster, url, alice, tmp_path)
            await each_page_shows_its_own_gangs_whole(url, alice, bob)
            await fifty_pages_cost_one_set_of_watches(url, (alice, bob), proxy, stopped_scheduler)
            process.popen.send_signal(signal.SIGTERM)
            await asyncio.wait_for(process.wait(), PATIENCE)
            assert (process.popen.returncode, process.output().strip()) == (0, url)
        finally:
            process.kill()


async def test_viewers_with_different_rights_share_one_pass_of_the_engine(cluster, monkeypatch):
    users = [await new_user(cluster, "user", await cluster.add_namespace(f"-{number}")) for number in range(5)]
    passes, view_of = [], feed.view_of
    monkeypatch.setattr(feed, "view_of", lambda *given: passes.append(1) or view_of(*given))
    facts = [node("n"), *(pod("train", namespace=user.namespace) for user in users)]
    async with client_of(once(*facts), cluster.plane.kubeconfig) as client:

        async def namespaces(user):
            gangs = (await (await client.get("/api/news", headers=user.headers)).json())["view"]["status"]["gangs"]
            assert Counter(each["namespace"] for each in gangs) == {user.namespace: 1, "(hidden)": 4}

        await asyncio.gather(*map(namespaces, users * 10))
    assert len(passes) == 1
