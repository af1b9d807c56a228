"""Where `--server` takes its token from, and where it sends it."""

import json
import ssl
import sys
from contextlib import asynccontextmanager

import click
import pytest
import yaml
from aiohttp import web

from gangsched.client.dashboard_client import DashboardClient
from gangsched.client.dashboard_login import DashboardLogin
from gangsched.model.errors import UserError
from tests.client.certificates import Certificate
from tests.cluster.commands import command

_PLUGIN = """
import json, pathlib, sys
runs = pathlib.Path(sys.argv[1])
runs.write_text(runs.read_text() + "x" if runs.exists() else "x")
status = {"token": f"issued-{len(runs.read_text())}"}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture
def kubeconfig(tmp_path):
    def write(**user):
        cluster = {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True}
        config = {
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a", "namespace": "team"}}],
            "current-context": "a",
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return tmp_path / "config"

    return write


@asynccontextmanager
async def server(answer=None, certificate=None):
    """Yields its URL, and the path and Authorization header of each request."""
    seen, tls = [], None

    async def handle(request):
        seen.append((request.path_qs, request.headers.get("Authorization")))
        special = answer and answer(request)
        return web.json_response({"at": "now", "gangs": []}) if special is None else special

    if certificate:
        (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"http{'s' * bool(tls)}://127.0.0.1:{runner.addresses[0][1]}", seen
    finally:
        await runner.cleanup()


def refusing_all_but(token):
    return lambda request: (
        None if request.headers.get("Authorization") == f"Bearer {token}" else web.Response(status=401)
    )


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://gangs.example", "in the clear"),
        ("http://localhost.example:8642", "in the clear"),
        ("http://127.0.0.1.example", "in the clear"),
        ("http://127.0.0.1@gangs.example", "without a login"),
        ("gangs.example", "must be a URL"),
        ("https://[", "must be a URL"),
    ],
)
def test_a_url_that_would_expose_the_token_is_refused_before_any_request(kubeconfig, url, cause):
    with pytest.raises(UserError, match=cause):
        DashboardClient(url, None, DashboardLogin(str(kubeconfig(token="secret")), None, None, None), None)


async def test_the_token_goes_only_to_a_certificate_that_is_trusted(kubeconfig, tmp_path):
    certificate, config = Certificate("dashboard").write(tmp_path / "tls.pem"), kubeconfig(token="secret")
    async with server(certificate=certificate) as (url, seen):
        with pytest.raises(UserError, match=r"certificate .* is refused .*--server-ca"):
            await command(config, "status", f"--server={url}")
        assert seen == []
        await command(config, "status", f"--server={url}/below/", f"--server-ca={certificate}")
    assert seen == [("/below/api/status?namespace=team", "Bearer secret")]


async def test_no_redirect_is_followed_and_no_proxy_sees_loopback(kubeconfig, monkeypatch):
    async with server() as (elsewhere, strayed):
        monkeypatch.setenv("HTTP_PROXY", elsewhere)
        async with server(lambda _: web.Response(status=307, headers={"Location": elsewhere})) as (url, seen):
            with pytest.raises(UserError, match="redirect"):
                await command(kubeconfig(token="secret"), "status", f"--server={url}")
    assert (len(seen), strayed) == (1, [])


async def test_a_plugin_gives_the_token_and_runs_again_after_a_refusal(kubeconfig, tmp_path):
    plugin = {"command": sys.executable, "args": ["-c", _PLUGIN, str(tmp_path / "runs")], "interactiveMode": "Never"}
    config = kubeconfig(exec=plugin | {"apiVersion": "client.authentication.k8s.io/v1"})
    async with server(refusing_all_but("issued-2")) as (url, seen):
        result = await command(config, "status", f"--server={url}", "-o", "json")
    assert (json.loads(result.stdout)["gangs"], [each[1] for each in seen]) == (
        [],
        ["Bearer issued-1", "Bearer issued-2"],
    )


async def test_a_user_with_a_certificate_is_told_what_to_do_and_a_password_is_never_sent(kubeconfig, tmp_path):
    pem = Certificate("alice").write(tmp_path / "alice.pem")
    (tmp_path / "token").write_text("\ufefffrom-file\r\n")
    async with server(refusing_all_but("from-file")) as (url, seen):
        with pytest.raises(UserError, match="has none"):
            await command(kubeconfig(username="alice", password="secret"), "status", f"--server={url}")
        config = kubeconfig(**{"client-certificate": pem, "client-key": pem})
        with pytest.raises(UserError, match=r"client certificate.*--token-file"):
            await command(config, "status", f"--server={url}")
        assert {each[1] for each in seen} == {None}
        await command(config, "status", f"--server={url}", f"--token-file={tmp_path / 'token'}")


async def test_what_is_no_dashboard_is_named(kubeconfig):
    for response, cause in ((web.Response(text="<html>"), "is it a gangsched"), (web.Response(status=404), "404")):
        async with server(lambda _, response=response: response) as (url, _):
            with pytest.raises(UserError, match=cause):
                await command(kubeconfig(token="secret"), "queues", f"--server={url}")


@pytest.mark.parametrize("flag", ["--as=bob", "--snapshot=any", "--reserve-after=5s"])
async def test_a_flag_that_the_server_would_ignore_is_refused(kubeconfig, flag):
    with pytest.raises(click.UsageError, match=f"{flag.partition('=')[0]} does not go with --server"):
        await command(kubeconfig(token="secret"), "status", "--server=http://127.0.0.1:1", flag)
