"""hack/takeover: the release itself, taken out of git, is killed at work, and this checkout takes its Lease.

pytest runs this file only when it is named, since each case needs a control plane of its own.
"""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import CRDS, control_plane, install_crds
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.account import Account
from tests.cluster.builders import gang
from tests.cluster.scheduler import Scheduler
from tests.cluster.waiting import eventually
from tests.takeover.recording import record
from tests.takeover.scene import RESERVE_AT_ONCE, interrupt, on, take_over

RELEASE = "0eca804"
_ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    home = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, "gangsched", "crds"], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(f"This clone lacks {RELEASE}. Try `git fetch --unshallow`. git said: {archive.stderr.decode()}")
    subprocess.run(["tar", "-x", "-C", home], input=archive.stdout, check=True)
    probe = [sys.executable, "-P", "-c", "import gangsched; print(gangsched.__file__)"]
    assert subprocess.check_output(probe, env={"PYTHONPATH": str(home)}, text=True).startswith(str(home))
    return home


@pytest.fixture
async def plane(release):
    """With the release's CRDs, and no others."""
    async with control_plane(controllers=False) as running, Api(running.endpoint) as api:

        async def has_none():
            assert not await api.items(CRDS)

        await api.request("DELETE", CRDS)
        await eventually(has_none)
        await install_crds(api, *(yaml.safe_load(path.read_text()) for path in (release / "crds").glob("*.yaml")))
        running.start_controllers()
        yield running


async def apply_crds(cluster):
    await cluster.kubectl("apply", "--server-side", "--force-conflicts", f"--filename={_ROOT / 'crds'}")
    await cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")


@pytest.mark.parametrize("crds", ["first", "last"])
async def test_the_release_is_taken_over_with_the_new_crds_applied(cluster, release, crds):
    lease = ("--leader-elect=true",)
    account = await Account.create(cluster.plane)
    async with fault_proxy(cluster.plane) as old_proxy, fault_proxy(cluster.plane) as new_proxy:
        new_proxy.endpoint = replace(new_proxy.endpoint, token=account.token)
        old, new = Scheduler(cluster.plane, old_proxy), Scheduler(cluster.plane, new_proxy)
        try:
            await old.start(RESERVE_AT_ONCE, *lease, env={"PYTHONPATH": str(release)})
            await interrupt(cluster, old)
            if crds == "first":
                if os.environ.get("TAKEOVER_RECORD"):
                    await record(cluster)
                await apply_crds(cluster)
            await take_over(cluster, new, *lease)
            if crds == "last":
                await apply_crds(cluster)
            await cluster.create(gang("later", 2, **on("d")))
            await cluster.until_status("later", running=2)
            assert new.process.running
            assert "Traceback" not in new.process.output()
        finally:
            for run in (*old.runs, *new.runs):
                run.kill()
                print(run.output()[-20_000:])
