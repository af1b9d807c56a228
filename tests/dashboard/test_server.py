"""The dashboard's server, on observations that are handed to it."""

import asyncio

import pytest
from yarl import URL

from gangsched.dashboard.listener import Listener
from gangsched.dashboard.server import serve
from gangsched.manifests.observing.observation import MissingKind, Observation
from gangsched.model.errors import UserError
from gangsched.model.nodes import CORDON
from gangsched.model.policy import Policy
from tests.dashboard.serving import NOW, client_of, once
from tests.engine.builders import GPU, group, node, pod


async def get(client, route, **query):
    async with client.get(f"/api/{route}", params=query, raise_for_status=True) as response:
        return await response.json()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:9000", "Sec-Fetch-Site": "none"}, 200),
        ({"Host": "example.com"}, 403),
        ({"Host": "localhost.example.com"}, 403),
        ({"Host": "127.0.0.1.example.com:8642"}, 403),
        ({"Host": "example.com", "X-Forwarded-Host": "localhost"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
async def test_it_answers_only_its_own_host_and_site(headers, status):
    async with client_of(once(pod("secret"))) as client:
        for path in ("/", "/main.js", "/api/news", "/api/explanation?gang=default/Pod/secret"):
            async with client.get(path, headers=headers) as response:
                assert response.status == status
                assert status == 200 or "secret" not in await response.text()
                assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")


async def test_a_link_from_another_site_opens_the_page_and_nothing_else():
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}
    async with client_of(once()) as client:
        assert (await client.get("/", headers=link)).status == 200
        assert (await client.get("/", headers=link | {"Sec-Fetch-Dest": "iframe"})).status == 403
        assert (await client.get("/", headers=link | {"Host": "example.com"})).status == 403
        assert (await client.get("/api/news", headers=link)).status == 403
        assert (await client.post("/api/plan", headers=link, json={})).status == 403


async def test_it_answers_only_get_and_serves_only_the_page():
    async with client_of(once()) as client:
        for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            assert (await client.request(method, "/api/news")).status == 405
        for path in ("/server.py", "/..%2Fserver.py", "/absent.js"):
            assert (await client.get(URL(path, encoded=True))).status == 404


async def test_a_port_in_use_is_named_with_its_cure():
    async with client_of(once()) as client:
        assert client.url.host == "127.0.0.1"
        with pytest.raises(UserError, match=f"port {client.url.port} .*in use.*--port"):
            await serve(once(), Policy(), Listener(client.url.port), source="", live=True, announce=print)


async def test_the_map_tells_who_runs_starts_and_has_reserved():
    labels = {"rack": "r1", "colour": "red", "topology.kubernetes.io/zone": "z"}
    facts = [
        node("a", gpu=8, labels=labels),
        node("b", gpu=8, labels={"rack": "r2"}, taints=[CORDON]),
        group("old", 2, runtime=3600),
        *(pod(f"old-{index}", "old", gpu=2, node="a", phase="Running", bound_at=NOW - 60) for index in range(2)),
        pod("theirs", gpu=1, scheduler="default-scheduler", node="b", phase="Running"),
        group("large", 1, required="rack"),
        pod("large-0", "large", gpu=8, created=NOW - 600),
        group("short", 1, runtime=60),
        pod("short-0", "short", gpu=3, created=NOW),
    ]
    async with client_of(once(*facts)) as client:
        found = (await get(client, "news"))["view"]["map"]
    assert found["labels"] == ["rack", "topology.kubernetes.io/zone"]
    assert found["resources"] == [GPU, "cpu", "pods"]
    a, b = found["nodes"]
    assert (a["labels"], a["cordoned"], b["labels"], b["cordoned"]) == (["r1", "z"], False, ["r2", None], True)
    assert a["shares"] == [
        ["running", "default/old", 2, [4, 2000, 2]],
        ["starting", "default/short", 1, [3, 1000, 1]],
        ["reserved", "default/large", 0, [8, 1000, 1]],
    ]
    assert b["shares"] == [["running", None, 1, [1, 1000, 1]]]


async def test_without_nodes_there_is_a_note_and_no_map():
    async with client_of(once(group("train", 2), gaps=[MissingKind("nodes", "you may not list nodes")])) as client:
        view = (await get(client, "news"))["view"]
        assert view["map"] is None
        assert "you may not list nodes" in " ".join(view["status"]["notes"])
        assert "train" in (await get(client, "explanation", gang="default/trian"))["error"]


async def test_it_rests_while_no_page_is_open_and_then_shows_the_newest():
    asked = 0

    async def restless():
        nonlocal asked
        while True:
            asked += 1
            yield Observation(NOW, [node(f"node-{asked}")])

    async with client_of(restless()) as client:
        await asyncio.sleep(1.2)
        assert asked == 2
        first = await get(client, "news")
        assert first["view"]["map"]["nodes"][0]["name"] == "node-3"
        second = await get(client, "news", seen=first["version"])
        assert second["view"]["map"]["nodes"][0]["name"] != "node-3"
