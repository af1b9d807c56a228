"""What a user does after `helm install`, through kubectl alone.

It runs on the sandbox, unless hack/kind-e2e names a cluster of its own in GANGSCHED_E2E_KUBECONFIG.
"""

import asyncio
import json
import os
import subprocess

import pytest

from gangsched.sandbox.nodes import fleet
from tests.cluster.builders import gang
from tests.cluster.release import first_gang, release_in
from tests.cluster.waiting import eventually
from tests.packaging.helm import ROOT

KIND = os.environ.get("GANGSCHED_E2E_KUBECONFIG")
PATIENCE = 180 if KIND else 30  # A real node pulls an image first.


class Installation:
    def __init__(self, kubectl, namespace, workspace, notes):
        self.kubectl, self.namespace, self.workspace, self.notes = kubectl, namespace, workspace, notes

    async def apply(self, text):
        await self.kubectl("apply", f"--namespace={self.workspace}", "--filename=-", stdin=text)

    async def until(self, kind, field, expected, *selection, namespace=None):
        """Until the objects of a kind, in order of name, have these values in a field."""
        flags = [f"--namespace={namespace or self.workspace}", f"--output=jsonpath={{.items[*].{field}}}", *selection]

        async def check():
            assert (await self.kubectl("get", kind, *flags)).split() == expected

        await eventually(check, PATIENCE)


@pytest.fixture
async def on_sandbox(cluster, new_scheduler):
    await cluster.create(fleet(2, cpu="8", memory="32Gi", gpus=0))
    cluster.plane.start_default_scheduler()
    async with release_in(cluster) as release:
        notes = await release.install()
        scheduler = await new_scheduler()
        await release.start(scheduler)
        yield Installation(cluster.plane.kubectl, cluster.namespace, await cluster.add_namespace("-work"), notes)
        assert await scheduler.stop() == 0


@pytest.fixture
async def on_kind():
    async def call(program, *arguments, stdin=""):
        command = [program, f"--kubeconfig={KIND}", *arguments]
        return await asyncio.to_thread(subprocess.check_output, command, input=stdin, text=True, timeout=PATIENCE)

    async def kubectl(*arguments, stdin=""):
        return await call("kubectl", *arguments, stdin=stdin)

    notes = await call("helm", "get", "notes", "gangsched", "--namespace=gangsched")
    await kubectl("create", "namespace", "work")
    return Installation(kubectl, "gangsched", "work", notes)


@pytest.fixture
def installed(request):
    return request.getfixturevalue("on_kind" if KIND else "on_sandbox")


async def test_an_installation_starts_whole_gangs_and_no_others(installed):
    await installed.until("deployments", "status.readyReplicas", ["2"], namespace=installed.namespace)
    await installed.until("leases", "metadata.name", ["gangsched"], namespace=installed.namespace)

    incomplete = {"apiVersion": "v1", "kind": "List", "items": gang("incomplete", 2, "100m", min_member=3)}
    await installed.apply(json.dumps(incomplete))
    await installed.apply(first_gang(installed.notes))
    for example in ("gang.yaml", "indexed-job.yaml"):
        await installed.apply((ROOT / "examples" / example).read_text())

    await installed.until("gangs", "status.scheduled", ["3", "3", "0"])
    await installed.until("pods", "status.phase", ["Running"] * 10, "--selector=!test/gang")
    await installed.until("gangs", "status.phase", ["Running", "Running", "Pending"])
    await installed.until("pods", "status.conditions[0].reason", ["WaitingForMembers"] * 2, "--selector=test/gang")
