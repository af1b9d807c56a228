"""Helm as a process, run on our chart."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import yaml

from gangsched.sandbox.binaries import find_helm

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "gangsched"
MONITORING = {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")}


class HelmError(Exception):
    pass


async def helm(*arguments, values=None, plane=None):
    """Returns its output. A warning is an error too. It sees the given control plane and no other cluster."""
    inherited = plane.client_environment() if plane else os.environ | {"KUBECONFIG": os.devnull}
    environment = {name: value for name, value in inherited.items() if not name.startswith(("HELM_", "KUBERNETES_"))}
    command = [await find_helm(), *arguments, *([] if values is None else ["--values=-"])]
    done = await asyncio.to_thread(
        subprocess.run, command, input=json.dumps(values), env=environment, capture_output=True, text=True, timeout=180
    )
    if done.returncode or done.stderr:
        raise HelmError(done.stderr or done.stdout)
    return done.stdout


async def render(*flags, release="gangsched", **values):
    text = await helm("template", release, CHART, "--kube-version=1.30.0", *flags, values=values)
    return [body for body in yaml.safe_load_all(text) if body]


def only(kind, bodies):
    (body,) = (body for body in bodies if body["kind"] == kind)
    return body


def arguments_of(deployment):
    """The container's flags, without the command."""
    command, *flags = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert command == "run"
    return flags
