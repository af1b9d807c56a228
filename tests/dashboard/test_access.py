"""Who gets into a shared dashboard and how often, with tokens and rights on the real API server."""

import asyncio
import base64
import json
import ssl
import time

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from gangsched.cli.dashboard import dashboard
from gangsched.client.dashboard_api import MOST_BODY
from gangsched.dashboard import access, answering, listener, rate_limit
from gangsched.dashboard.listener import Listener
from gangsched.dashboard.rate_limit import TRIALS, RateLimit
from gangsched.dashboard.refusals import Refusal
from gangsched.model.errors import UserError
from gangsched.sandbox.proxy import fault_proxy
from tests.client.certificates import Certificate
from tests.cluster import builders as m
from tests.cluster.waiting import eventually
from tests.dashboard.serving import all_routes, client_of, new_user, once
from tests.engine.builders import node, pod


def reissued(plane, token, expiry):
    """The same token with another expiry. The API server issues none for less than ten minutes."""

    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    header, claims, _ = token.split(".")
    times = {"iat": expiry - 600, "nbf": expiry - 600, "exp": expiry}
    signed = f"{header}.{encode(json.dumps(json.loads(base64.urlsafe_b64decode(claims + '==')) | times).encode())}"
    key = serialization.load_pem_private_key(plane.key.read_bytes(), None)
    halves = decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
    return f"{signed}.{encode(b''.join(each.to_bytes(32) for each in halves))}"


async def status_of(client, headers, path="/api/status", method="GET", **options):
    async with client.request(method, path, headers=headers, **options) as response:
        return response.status


def plan_of(user, *manifests):
    return {"namespace": user.namespace, "files": [["a.json", json.dumps(manifests)]]}


async def test_every_route_wants_a_token_that_the_api_server_accepts(cluster):
    user, now = await new_user(cluster, "alice", cluster.namespace), int(time.time())
    refused = [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer ünï code"},
        {"Authorization": f"Basic {user.token}"},
        {"Authorization": f"Bearer {reissued(cluster.plane, user.token, now - 300)}"},
        {"X-Forwarded-User": "admin", "X-Forwarded-Groups": "system:masters", "Impersonate-User": "admin"},
    ]
    accepted = [
        {"Authorization": f"bearer {reissued(cluster.plane, user.token, now + 300)}"},
        {"X-Forwarded-Access-Token": user.token, "Authorization": "Basic eDp5"},
        user.headers | {"Host": "gangs.example", "Origin": "https://gangs.example", "Cookie": "a=" + "b" * 20_000},
    ]
    async with client_of(once(pod("mine", namespace=user.namespace)), cluster.plane.kubeconfig) as client:
        for method, path in [*all_routes(), ("GET", "/api/absent")]:
            assert [await status_of(client, each, path, method) for each in refused] == [401] * len(refused), path
        assert (await client.get("/")).headers["WWW-Authenticate"].startswith("Bearer")
        assert [await status_of(client, each) for each in accepted] == [200] * len(accepted)
        assert await status_of(client, user.headers | {"Sec-Fetch-Site": "cross-site"}) == 403


async def test_a_token_without_rights_sees_nothing_and_a_right_that_goes_is_noticed(cluster, monkeypatch):
    monkeypatch.setattr(access, "GRANT_SECONDS", 0.2)
    user = await new_user(cluster, "alice", cluster.namespace)
    nobody = await new_user(cluster, "nobody", cluster.namespace, may_list_pods=False)
    async with client_of(once(node("n"), pod("mine", namespace=user.namespace)), cluster.plane.kubeconfig) as client:
        for method, path in all_routes():
            if path.startswith("/api/"):
                assert await status_of(client, nobody.headers, path, method, json=plan_of(nobody)) == 403, path
        assert await status_of(client, user.headers) == 200
        await cluster.api.request("DELETE", await cluster.path("rbac.authorization.k8s.io/v1/RoleBinding", "alice"))

        async def is_refused():
            return await status_of(client, user.headers) == 403

        await eventually(is_refused)


async def test_reviews_are_shared_and_without_them_nothing_is_shown(cluster, monkeypatch, tmp_path):
    user, other = [await new_user(cluster, name, cluster.namespace) for name in ("alice", "bob")]
    async with fault_proxy(cluster.plane) as proxy:
        kubeconfig = proxy.endpoint.write_kubeconfig(tmp_path / "config")
        async with client_of(once(pod("mine", namespace=user.namespace), pod("theirs")), kubeconfig) as client:
            proxy.exchanges.clear()
            assert await asyncio.gather(*(status_of(client, user.headers) for _ in range(20))) == [200] * 20
            assert (len(proxy.seen("tokenreviews")), len(proxy.seen("subjectaccessreviews"))) == (1, 3)
            for review in ("tokenreviews", "subjectaccessreviews"):
                with proxy.refuse(review, 500):
                    assert await status_of(client, other.headers) == 503
            assert await status_of(client, other.headers) == 200


async def test_it_does_not_start_without_the_right_to_review(cluster, tenant):
    with pytest.raises(UserError, match="needs the right to create tokenreviews"):
        async with client_of(once(), tenant):
            pass


@pytest.mark.parametrize("address", ["", "0.0.0.0", "::"])
async def test_off_loopback_there_is_no_way_without_the_check(address, monkeypatch):
    monkeypatch.setattr(Listener, "start", lambda *_: pytest.fail("it would listen"))
    with pytest.raises(UserError, match="off loopback"):
        async with client_of(once(), listener=Listener(0, address)):
            pass
    refused = CliRunner().invoke(dashboard, [f"--address={address}", "--snapshot=any"])
    assert (refused.exit_code, "only on loopback" in refused.stderr) == (2, True)


async def test_trials_have_a_rate_limit_for_each_user_and_requests_a_size_limit(cluster, monkeypatch):
    monkeypatch.setattr(answering, "TRIALS", TRIALS._replace(burst=300, least_cost=100))
    user, other = [await new_user(cluster, name, cluster.namespace) for name in ("alice", "bob")]
    gang = {"params": {"gang": f"{user.namespace}/mine"}}
    async with client_of(once(node("n"), pod("mine", namespace=user.namespace)), cluster.plane.kubeconfig) as client:
        trials = [("/api/suggestions", "GET", gang), ("/api/usage", "GET", {})]
        trials.append(("/api/plan", "POST", {"json": plan_of(user, m.pod("new"))}))
        for wanted in (200, 429):
            assert [await status_of(client, user.headers, *each[:2], **each[2]) for each in trials] == [wanted] * 3
        assert int((await client.get("/api/usage", headers=user.headers)).headers["Retry-After"]) > 300
        assert await status_of(client, user.headers, "/api/explanation", **gang) == 200

        async def plan(**options):
            async with client.post("/api/plan", headers=other.headers, **options) as response:
                return response.status, (await response.json())["error"]

        assert await plan(json=plan_of(other, "x" * MOST_BODY)) == (
            413,
            "the manifests are larger than the server's limit of 1 MiB",
        )
        assert "limit of 10,000 pods" in (await plan(json=plan_of(other, m.job("big", 10_001, group=None))))[1]
        monkeypatch.setattr(answering, "MOST_SECONDS_OF_A_PLAN", 0)
        assert "longer than the server's limit" in (await plan(json=plan_of(other, m.pod("new"))))[1]
        assert (await plan(json={"files": 3}))[0] == 400
        assert (await plan(data="text"))[0] == 415
        for query in ("usage?by=team", "usage?since=soon", "suggestions?budget=1h", "status?namespace=A%20B"):
            assert await status_of(client, other.headers, f"/api/{query}") == 400


def test_the_rate_limit_charges_for_the_time_taken_and_gives_it_back(monkeypatch):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(rate_limit, "time", clock := Clock())
    limit = RateLimit(TRIALS._replace(at_once=1))
    with limit.charging("alice"):
        clock.now += 100
        with pytest.raises(Refusal, match="at once"), limit.charging("alice"):
            pass
    with pytest.raises(Refusal, match="try again in 160 s"), limit.charging("alice"):
        pass
    clock.now += 160
    with limit.charging("alice"):
        pass


async def test_a_certificate_that_is_replaced_is_taken_up(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "REREAD_EVERY", 0.05)
    old, new, path = Certificate("old"), Certificate("new"), tmp_path / "tls.pem"
    async with client_of(once(), listener=Listener(0, certificate=old.write(path))) as client:

        async def shows(certificate):
            trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            trust.load_verify_locations(cadata=certificate.pem)
            try:
                return await status_of(client, {}, "/", ssl=trust) == 200
            except OSError:
                return False

        path.write_text(new.pem + old.key)
        await asyncio.sleep(0.15)
        assert await shows(old)
        new.write(path)
        await eventually(lambda: shows(new))
