"""Given the same files, variables and flags, we reach the same server as the same user as kubectl, or both refuse."""

import asyncio
import base64
import json
import os
import socket
import ssl
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
import yaml
from aiohttp import web

from gangsched.cli.source import Source
from gangsched.cli.status import status
from gangsched.client.api import TRANSPORT_ERRORS, Api
from gangsched.model.errors import UserError
from gangsched.sandbox.binaries import find_binaries
from tests.client.certificates import Certificate
from tests.client.test_connections import serving

ROOT, STRANGER = Certificate("root"), Certificate("stranger")
MIDDLE = Certificate("middle", ROOT, authority=True)
SERVER, CAROL = Certificate("server", MIDDLE), Certificate("carol", ROOT)
V1 = "client.authentication.k8s.io/v1"
REFUSED = "refused"
PLUGIN = """#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" > "$HOME/exec-info"
echo "Enter the code ABCD" >&2
printf %s "$ANSWER"
exit ${1:-0}
"""


def data(text):
    return base64.b64encode(text.encode()).decode()


def config(name="dev", user=None, current=True, **cluster):
    """`$dev`, `$prod`, `$plain` and `$proxy` stand for the ports of the test's servers."""
    fields = {"server": f"https://127.0.0.1:${name}", "certificate-authority-data": data(ROOT.pem)}
    fields |= {key.replace("_", "-"): value for key, value in cluster.items()}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name if current else "",
        "clusters": [{"name": name, "cluster": fields}],
        "users": [{"name": name, "user": {"token": name} if user is None else user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }


def plugin(issued=None, version=V1, **fields):
    answer = {
        "apiVersion": version,
        "kind": "ExecCredential",
        "status": {"token": "exec"} if issued is None else issued,
    }
    variables = [{"name": "ANSWER", "value": json.dumps(answer)}]
    return {"exec": {"apiVersion": V1, "command": "./bin/login", "interactiveMode": "Never", "env": variables} | fields}


class Case(NamedTuple):
    outcome: str
    files: tuple
    flags: tuple
    variables: dict


def case(outcome, *files, flags="", **variables):
    """The files are kube/0, kube/1 and so on, and KUBECONFIG lists them."""
    return Case(outcome, files, tuple(flags.split()), variables)


def user(outcome, fields, **options):
    return case(outcome, config(user=fields), **options)


def trusting(outcome, authority, **cluster):
    return case(outcome, config(certificate_authority_data=authority and data(authority.pem), **cluster))


DEV, PROD = config(), config("prod")
# Go does not count this address as loopback, and the kernel delivers it there.
FAR = config(server="https://0.0.0.0:$dev", tls_server_name="api.test")
PROXY, DIRECT, PROXIED = "http://127.0.0.1:$proxy", "dev Bearer dev", "dev Bearer dev by proxy"
CERTIFICATE = {"client-certificate-data": data(CAROL.pem), "client-key-data": data(CAROL.key)}
ID_TOKEN = "e30." + data('{"exp":4102444800}') + ".x"
OIDC = {"client-id": "a", "idp-issuer-url": "https://127.0.0.1:$dev", "id-token": ID_TOKEN}
CASES = {
    "one file": case(DIRECT, DEV),
    "JSON": case(DIRECT, json.dumps(DEV)),
    "the first current context wins": case(DIRECT, DEV, PROD),
    "in either order": case("prod Bearer prod", PROD, DEV),
    "only the second has one": case("prod Bearer prod", config(current=False), PROD),
    "an empty file": case(DIRECT, "", "# nothing\n", DEV),
    "a missing file, an empty name and a repeat": case(DIRECT, DEV, KUBECONFIG="gone::kube/0:kube/0"),
    "a broken file": case(REFUSED, DEV, "{ not yaml"),
    "null lists": case(DIRECT, "clusters: null\nusers: null\n", DEV),
    "the first user wins whole": case(DIRECT, DEV, config(user={"token": "other", "as": "bob"})),
    "parts from several files": case(DIRECT, DEV | {"users": []}, {"users": DEV["users"]}),
    "a name twice in one file": case(REFUSED, DEV | {"users": DEV["users"] * 2}),
    "the home folder": case("prod Bearer prod", DEV, KUBECONFIG=""),
    "--kubeconfig": case("prod Bearer prod", DEV, PROD, flags="--kubeconfig kube/1"),
    "--kubeconfig is no list": case(REFUSED, DEV, PROD, flags="--kubeconfig kube/0:kube/1"),
    "--context": case("prod Bearer prod", DEV, PROD, flags="--context prod"),
    "an unknown context": case(REFUSED, DEV, flags="--context gone"),
    "no current context": case(REFUSED, config(current=False)),
    "an unknown cluster": case(REFUSED, DEV | {"clusters": []}),
    "an unknown user": case(REFUSED, DEV | {"users": []}),
    "a path in the address": case("dev Bearer dev at /k8s/who", config(server="https://127.0.0.1:$dev/k8s/")),
    "no secrets without TLS": case("plain", config(server="http://127.0.0.1:$plain")),
    "no scheme": case("plain", config(server="127.0.0.1:$plain", certificate_authority_data=None)),
    "a relative token file": user("dev Bearer filed", {"tokenFile": "token"}),
    "a token and a file": user("dev Bearer filed", {"token": "a", "tokenFile": "token"}),
    "a token and a missing file": user("dev Bearer a", {"token": "a", "tokenFile": "gone"}),
    "a missing token file": user(REFUSED, {"tokenFile": "gone"}),
    "a password": user("dev Basic YTpi", {"username": "a", "password": "b"}),
    "a token and a password": user(REFUSED, {"token": "a", "username": "a", "password": "b"}),
    "a certificate": user("dev carol", CERTIFICATE),
    "a certificate in a file": user("dev carol", {"client-certificate": "carol", "client-key": "carol"}),
    "a certificate and a token": user("dev carol Bearer a", CERTIFICATE | {"token": "a"}),
    "a certificate without a key": user(REFUSED, {"client-certificate-data": data(CAROL.pem)}),
    "oidc": user(f"dev Bearer {ID_TOKEN}", {"auth-provider": {"name": "oidc", "config": OIDC}}),
    "gcp": user(REFUSED, {"auth-provider": {"name": "gcp", "config": {"access-token": "a"}}}),
    "as": user("dev Bearer a user=bob", {"token": "a", "as": "bob"}),
    "as, in full": user(
        "dev Bearer a extra-a%2fb=c group=x group=z uid=7 user=bob",
        {"token": "a", "as": "bob", "as-uid": "7", "as-groups": ["x", "z"], "as-user-extra": {"a/b": ["c"]}},
    ),
    "--as": case(f"{DIRECT} group=x group=z user=eve", DEV, flags="--as eve --as-group x --as-group z"),
    "--as over as": user(
        "dev Bearer a group=x user=eve", {"token": "a", "as": "bob", "as-groups": ["x"]}, flags="--as eve"
    ),
    "--as-group over as-groups": user(
        "dev Bearer a group=z user=bob", {"token": "a", "as": "bob", "as-groups": ["x"]}, flags="--as-group z"
    ),
    "--as-group alone": case(REFUSED, DEV, flags="--as-group x"),
    "a line break in a name": user(REFUSED, {"token": "a", "as": "bob\nby"}),
    "--request-timeout": case(REFUSED, config(server="https://127.0.0.1:$dev/slow"), flags="--request-timeout 100ms"),
    "--request-timeout 0": case(DIRECT, DEV, flags="--request-timeout 0"),
    "a relative plugin": user("dev Bearer exec", plugin()),
    "a plugin in PATH": user("dev Bearer exec", plugin(command="login"), PATH="$home/kube/bin"),
    "a plugin is told of the cluster": case(
        "dev Bearer exec",
        config(
            user=plugin(provideClusterInfo=True),
            tls_server_name="api.test",
            extensions=[{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}],
        ),
    ),
    "a plugin's certificate": user(
        "dev carol", plugin({"clientCertificateData": CAROL.pem, "clientKeyData": CAROL.key})
    ),
    "a token before a plugin": user("dev Bearer a", plugin() | {"token": "a"}),
    "a certificate before a plugin": user("dev carol", plugin() | CERTIFICATE),
    "v1beta1": user("dev Bearer exec", plugin(version=f"{V1}beta1", apiVersion=f"{V1}beta1", interactiveMode=None)),
    "v1 needs a mode": user(REFUSED, plugin(interactiveMode=None)),
    "a plugin needs a terminal": user(REFUSED, plugin(interactiveMode="Always")),
    "a plugin fails": user(REFUSED, plugin(args=["3"])),
    "a plugin is missing": user(REFUSED, plugin(command="./gone")),
    "a plugin gives nothing": user(REFUSED, plugin({})),
    "a plugin answers in another version": user(REFUSED, plugin(version=f"{V1}beta1")),
    "an intermediate anchor": trusting(DIRECT, MIDDLE),
    "the server's own certificate as the anchor": trusting(DIRECT, SERVER),
    "another authority": trusting(REFUSED, STRANGER),
    "no authority": trusting(REFUSED, None),
    "a relative authority": trusting(DIRECT, None, certificate_authority="root"),
    "an authority twice": trusting(REFUSED, ROOT, certificate_authority="root"),
    "insecure": trusting(DIRECT, None, insecure_skip_tls_verify=True),
    "insecure, with an authority": trusting(REFUSED, ROOT, insecure_skip_tls_verify=True),
    "another name": trusting(REFUSED, ROOT, tls_server_name="other.test"),
    "HTTPS_PROXY": case(PROXIED, FAR, HTTPS_PROXY=PROXY),
    "a proxy without a scheme": case(PROXIED, FAR, https_proxy="127.0.0.1:$proxy"),
    "upper case wins": case(PROXIED, FAR, HTTPS_PROXY=PROXY, https_proxy="127.0.0.1:$closed"),
    "other proxies": case(DIRECT, FAR, HTTP_PROXY=PROXY, ALL_PROXY=PROXY),
    "loopback is exempt": case(DIRECT, DEV, HTTPS_PROXY=PROXY),
    "NO_PROXY has the range": case(DIRECT, FAR, HTTPS_PROXY=PROXY, NO_PROXY="a.test, 0.0.0.0/8"),
    "NO_PROXY has another range": case(PROXIED, FAR, HTTPS_PROXY=PROXY, NO_PROXY="10.0.0.0/8"),
    "NO_PROXY has the port": case(DIRECT, FAR, HTTPS_PROXY=PROXY, no_proxy="0.0.0.0:$dev"),
    "NO_PROXY has another port": case(PROXIED, FAR, HTTPS_PROXY=PROXY, NO_PROXY="0.0.0.0:1"),
    "proxy-url, whatever NO_PROXY says": case(PROXIED, config(proxy_url=PROXY), NO_PROXY="*"),
    "a dead proxy": case(REFUSED, FAR, HTTPS_PROXY="127.0.0.1:$closed"),
}


@pytest.fixture
async def places(tmp_path):
    """Servers that answer with who has reached them and how, and the files that kubeconfigs refer to."""
    (tmp_path / "kube/bin").mkdir(parents=True)
    (tmp_path / ".kube").mkdir()
    files = {"bin/login": PLUGIN, "token": "filed\n", "root": ROOT.pem, "server": SERVER.pem + MIDDLE.pem + SERVER.key}
    for name, text in files.items():
        (tmp_path / "kube" / name).write_text(text)
    (tmp_path / "kube/bin/login").chmod(0o700)
    CAROL.write(tmp_path / "kube/carol")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=ROOT.pem)
    tls.load_cert_chain(tmp_path / "kube/server")
    tls.verify_mode = ssl.CERT_OPTIONAL
    found, tunnels = {"home": tmp_path}, set()

    async def who(request):
        if request.path.startswith("/issuer"):
            return web.json_response({"token_endpoint": str(request.url), "id_token": ID_TOKEN, "refresh_token": "b"})
        port, peer = request.get_extra_info("sockname")[1], request.get_extra_info("peercert")
        words = [name for name in found if found[name] == port]
        words += [peer["subject"][0][0][1]] if peer else []
        words += request.headers.getall("Authorization", [])
        headers = [(name.lower(), value) for name, value in request.headers.items()]
        words += sorted(f"{name[12:]}={value}" for name, value in headers if name.startswith("impersonate-"))
        words += ["by proxy"] * (request.get_extra_info("peername") in tunnels)
        words += [f"at {request.path}"] * (request.path != "/who")
        await asyncio.sleep(0.5 * ("slow" in request.path))
        return web.Response(text=" ".join(words))

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while part := await reader.read(2**16):
                writer.write(part)
        writer.close()

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", found["dev"])
        tunnels.add(far_writer.get_extra_info("sockname"))
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with AsyncExitStack() as stack:
        runner = web.ServerRunner(web.Server(who), shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        for name in ("dev", "prod", "plain"):
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=None if name == "plain" else tls).start()
            found[name] = runner.addresses[-1][1]
        found["proxy"] = (await stack.enter_async_context(serving(tunnel))).split(":")[1]
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        found["closed"] = closed.getsockname()[1]
        yield found


def arrange(given, places, monkeypatch):
    def fill(content):
        text = content if isinstance(content, str) else yaml.safe_dump(content)
        for name, value in places.items():
            text = text.replace(f"${name}", str(value))
        return text

    home = places["home"]
    (home / ".kube/config").write_text(fill(PROD))
    for number, content in enumerate(given.files):
        (home / f"kube/{number}").write_text(fill(content))
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("KUBE", "GANGSCHED_")):
            monkeypatch.delenv(name)
    listed = ":".join(f"kube/{number}" for number in range(len(given.files)))
    # Without a cluster, kubectl tries KUBERNETES_MASTER, or else a port that is not ours.
    variables = {"HOME": "$home", "KUBECONFIG": listed, "KUBERNETES_MASTER": "http://127.0.0.1:$closed"}
    for name, value in (variables | given.variables).items():
        monkeypatch.setenv(name, fill(value))
    monkeypatch.chdir(home)


async def ask_kubectl(program, flags):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        program, "get", "--raw", "/who", *flags, stdin=asyncio.subprocess.DEVNULL, stdout=pipe
    )
    output, _ = await process.communicate()
    return REFUSED if process.returncode else output.decode()


async def ask_ours(flags):
    """Single requests and watches take different connections, and must agree."""
    source = Source.from_flags(status.make_context("status", list(flags)).params)
    try:
        async with Api(source.kubeconfig, source.context, source.overrides) as api:
            single = (await api.send("GET", "/who")).body.decode()
            with suppress(*TRANSPORT_ERRORS):
                async with api.session.get(f"{api.server}/who") as response:
                    assert await response.text() == single
                    return single
            pytest.fail("only a watch fails")
    except (UserError, OSError):
        return REFUSED


def told_to_plugin(home):
    if (path := home / "exec-info").exists():
        told = json.loads(path.read_text())
        path.unlink()
        return told
    return None


@pytest.mark.parametrize("name", CASES)
async def test_we_reach_what_kubectl_reaches(name, places, monkeypatch):
    given, kubectl = CASES[name], (await find_binaries(None))["kubectl"]
    arrange(given, places, monkeypatch)
    theirs = await ask_kubectl(kubectl, given.flags), told_to_plugin(places["home"])
    assert theirs[0] == given.outcome
    assert (await ask_ours(given.flags), told_to_plugin(places["home"])) == theirs


async def test_a_plugins_device_code_is_shown(places, monkeypatch, capfd):
    arrange(CASES["a relative plugin"], places, monkeypatch)
    await ask_ours(())
    assert "Enter the code ABCD" in capfd.readouterr().err


@pytest.mark.parametrize("replacement", [PROD, config(server="https://127.0.0.1:$prod")])
async def test_a_renewal_never_moves_to_another_cluster(places, monkeypatch, replacement):
    monkeypatch.setattr("gangsched.client.credentials._REREAD_EVERY", 0)
    monkeypatch.setattr("gangsched.client.credentials._SHORTEST_LIFE", 0)
    arrange(case(DIRECT, DEV), places, monkeypatch)
    async with Api(None, None) as api:
        arrange(case(DIRECT, replacement | {"users": config(user={"token": "prod"})["users"]}), places, monkeypatch)
        assert (await api.send("GET", "/who")).body.decode() == DIRECT
        arrange(case(DIRECT, config(user={"token": "new"}, current=False)), places, monkeypatch)
        assert (await api.send("GET", "/who")).body == b"dev Bearer new"


async def test_a_plugins_expired_certificate_is_replaced_on_every_connection(places, monkeypatch):
    def offer(name):
        certificate = Certificate(name, ROOT)
        issued = {"clientCertificateData": certificate.pem, "clientKeyData": certificate.key}
        arrange(user("", plugin(issued | {"expirationTimestamp": datetime.now(UTC).isoformat()})), places, monkeypatch)

    monkeypatch.setattr("gangsched.client.credentials._SHORTEST_LIFE", 0)
    offer("first")
    async with Api(None, None) as api:
        for name in ("first", "second", "third"):
            offer(name)
            async with api.session.get(f"{api.server}/who") as response:
                assert await response.read() == (await api.send("GET", "/who")).body == f"dev {name}".encode()


@pytest.mark.parametrize(("trusted", "outcome"), [(ROOT, f"dev Bearer {ID_TOKEN}"), (None, REFUSED)])
async def test_an_oidc_token_is_refreshed_only_at_a_trusted_issuer(places, monkeypatch, trusted, outcome):
    settings = {"client-id": "a", "idp-issuer-url": "https://127.0.0.1:$dev/issuer", "refresh-token": "a"}
    settings["idp-certificate-authority-data"] = data(trusted.pem) if trusted else ""
    arrange(user(outcome, {"auth-provider": {"name": "oidc", "config": settings}}), places, monkeypatch)
    assert await ask_ours(()) == outcome


async def test_a_dead_proxy_is_named_without_its_password(places, monkeypatch):
    arrange(case(REFUSED, FAR, HTTPS_PROXY="a:secret@127.0.0.1:$closed"), places, monkeypatch)
    async with Api(None, None) as api:
        with pytest.raises(OSError) as failure:
            await api.send("GET", "/who")
    assert f"through the proxy http://127.0.0.1:{places['closed']} " in str(api.unreachable(failure.value))
