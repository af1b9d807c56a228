"""Runs a credential plugin as client-go does.

kubernetes-asyncio's runner hides the plugin's standard error, where a login prints its device code, and never tells the
plugin about the cluster.
"""

import asyncio
import base64
import os
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec

from gangsched.client.kubeconfig import Cluster, ExecPlugin
from gangsched.model.errors import UserError

_V1, _V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(msgspec.Struct, frozen=True, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _Answer(msgspec.Struct, rename="camel"):
    api_version: str
    status: Issued


async def run_plugin(plugin: ExecPlugin, cluster: Cluster, authority: bytes) -> Issued:
    """It has no time limit, since a person may be logging in."""
    if plugin.api_version not in (_V1, _V1BETA1):
        raise _failure(plugin, f"must have the apiVersion {_V1} or {_V1BETA1}")
    spec: dict[str, Any] = {"interactive": _is_interactive(plugin)}
    if plugin.provide_cluster_info:
        spec["cluster"] = _describe(cluster, authority)
    request = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    variables = {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables,
            stdin=None if spec["interactive"] else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise _failure(plugin, f"cannot be run ({error.strerror}). {plugin.install_hint}".strip()) from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
    if process.returncode:
        raise _failure(plugin, f"failed with exit code {process.returncode}")
    return _read(plugin, output)


def _is_interactive(plugin: ExecPlugin) -> bool:
    mode = plugin.interactive_mode or ("IfAvailable" if plugin.api_version == _V1BETA1 else "")
    if mode not in ("Never", "IfAvailable", "Always"):
        raise _failure(plugin, "needs an interactiveMode in the kubeconfig: Never, IfAvailable or Always")
    if mode == "Always" and not os.isatty(0):
        raise _failure(plugin, "needs a terminal on standard input")
    return mode != "Never" and os.isatty(0)


def _describe(cluster: Cluster, authority: bytes) -> dict[str, Any]:
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((each.extension for each in cluster.extensions if each.name == _EXTENSION), None)
    return {name: value for name, value in fields.items() if value} | {"config": config}


def _read(plugin: ExecPlugin, output: bytes) -> Issued:
    try:
        answer = msgspec.json.decode(output, type=_Answer)
    except msgspec.DecodeError as error:
        raise _failure(plugin, f"printed no ExecCredential ({error})") from None
    issued = answer.status
    if answer.api_version != plugin.api_version:
        raise _failure(plugin, f"answered in {answer.api_version}, but the kubeconfig asks for {plugin.api_version}")
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise _failure(plugin, "gave a certificate or a key, but not both")
    if not issued.token and not issued.client_key_data:
        raise _failure(plugin, "gave neither a token nor a certificate")
    return issued


def _failure(plugin: ExecPlugin, cause: str) -> UserError:
    return UserError(f"the credential plugin {plugin.command} {cause}")
