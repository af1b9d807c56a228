"""The chart, installed by Helm into a test's namespace at the restricted Pod Security level."""

import re
from contextlib import asynccontextmanager
from dataclasses import replace

from tests.cluster.account import token_for
from tests.packaging.helm import CHART, arguments_of, helm

_RESTRICTED = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}


class Release:
    """Each method raises `HelmError` at a warning."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.name = f"gangsched-{cluster.namespace}"

    async def helm(self, command, *arguments, values=None):
        scope = f"--namespace={self._cluster.namespace}"
        return await helm(*command.split(), self.name, *arguments, scope, values=values, plane=self._cluster.plane)

    async def install(self, **values):
        return await self.helm("install", CHART, values=values)

    async def upgrade(self, **values):
        return await self.helm("upgrade", CHART, "--reset-values", values=values)

    async def uninstall(self):
        return await self.helm("uninstall", "--ignore-not-found")

    async def get(self, kind, suffix=""):
        return await self._cluster.get(kind, self.name + suffix)

    async def start(self, scheduler):
        """No container runs on the sandbox, so a process stands in for one, with its flags and its token."""
        token = await token_for(self._cluster.api, self._cluster.namespace, self.name)
        flags = arguments_of(await self.get("Deployment"))
        await scheduler.start(*flags, "--listen=127.0.0.1:0", endpoint=replace(scheduler.proxy.endpoint, token=token))


@asynccontextmanager
async def release_in(cluster):
    await cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": _RESTRICTED}})
    release = Release(cluster)
    try:
        yield release
    finally:
        await release.uninstall()


def first_gang(notes):
    """The manifests that the chart's notes tell a user to apply."""
    return re.search(r"<<EOF\n(.*?)^EOF$", notes, re.DOTALL | re.MULTILINE)[1]
