"""One control plane per worker, wiped after each test.

Every test also fails if a node was overfilled, or a scheduler logged a traceback or died by itself.
"""

import itertools
import signal
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest
import pytest_asyncio

from gangsched.manifests.scheduler_object import PATH as SCHEDULERS
from gangsched.manifests.usage.objects import PATH as USAGE
from gangsched.sandbox.api import Api
from gangsched.sandbox.control_plane import control_plane
from gangsched.sandbox.kubelets import simulated_kubelets
from gangsched.sandbox.proxy import fault_proxy
from tests.cluster.account import RECORD, Account, may, token_for
from tests.cluster.builders import manifest
from tests.cluster.cluster import Cluster
from tests.cluster.scheduler import Scheduler
from tests.cluster.waiting import eventually

_RBAC = "rbac.authorization.k8s.io/v1"
_numbers = itertools.count()

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def plane():
    async with control_plane() as running:
        yield running


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def chart_account(plane):
    return await Account.create(plane)


@pytest.fixture
async def cluster(plane):
    plane.check()
    async with Api(plane.endpoint) as api, simulated_kubelets(api) as kubelets:
        cluster = Cluster(plane, api, kubelets, f"test-{next(_numbers)}")
        await cluster.add_namespace("")
        yield cluster
        plane.stop("kube-scheduler")
        await cluster.wipe()
    assert kubelets.overfills == []


@pytest.fixture
async def new_scheduler(cluster, chart_account):
    """Makes schedulers that are not yet started, each behind a proxy of its own and with the chart's permissions."""
    await chart_account.allow_lease(cluster.api, cluster.namespace)
    made = []
    async with AsyncExitStack() as proxies:

        async def make():
            proxy = await proxies.enter_async_context(fault_proxy(cluster.plane))
            proxy.endpoint = replace(proxy.endpoint, token=chart_account.token)
            made.append(Scheduler(cluster.plane, proxy))
            return made[-1]

        yield make
        runs = [run for scheduler in made for run in scheduler.runs]
        died = [run.log.name for run in runs if run.popen.returncode is None and not run.running]
        for run in runs:
            run.kill()
            print(f"{run.log.name}:\n{run.output()[-20_000:]}")  # pytest shows this if the test failed.
    await cluster.api.request("DELETE", RECORD, tolerate=(404,))
    await cluster.api.request("DELETE", USAGE)
    await cluster.api.request("DELETE", SCHEDULERS)
    assert not died
    assert not [run.log.name for run in runs if "Traceback" in run.output()]


@pytest.fixture
async def stopped_scheduler(new_scheduler):
    """For tests that need flags, or objects and faults in place before it starts."""
    return await new_scheduler()


@pytest.fixture
async def scheduler(stopped_scheduler):
    await stopped_scheduler.start()
    return stopped_scheduler


@pytest.fixture
async def tenant(cluster, tmp_path):
    """The kubeconfig of a user who may only list the PodGroups and pods of one namespace."""
    rules = [{"apiGroups": ["", "gangsched.io"], "resources": ["pods", "podgroups"], "verbs": ["list"]}]
    subjects = [{"kind": "ServiceAccount", "name": "tenant", "namespace": cluster.namespace}]
    await cluster.create(
        manifest("v1", "ServiceAccount", "tenant"),
        manifest(_RBAC, "Role", "tenant", rules=rules),
        manifest(_RBAC, "RoleBinding", "tenant", subjects=subjects, roleRef={"kind": "Role", "name": "tenant"}),
    )
    user = f"system:serviceaccount:{cluster.namespace}:tenant"
    await eventually(lambda: may(cluster.api, user, "list", "pods", namespace=cluster.namespace))
    token = await token_for(cluster.api, cluster.namespace, "tenant")
    return str(replace(cluster.plane.endpoint, token=token).write_kubeconfig(tmp_path / "tenant"))
