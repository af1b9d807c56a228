"""The chart's shared dashboard and viewer role. `tests/dashboard/test_shared.py` runs with that account."""

import pytest

from gangsched.cli.dashboard import dashboard
from gangsched.manifests.observing.kinds import DEVICE_KINDS, KINDS
from tests.cluster.account import may
from tests.cluster.waiting import eventually
from tests.packaging.helm import HelmError, render


def named(name, bodies):
    return {each["kind"]: each for each in bodies if each["metadata"]["name"] == name}


@pytest.mark.parametrize("values", [{}, {"sharedDashboard": None, "viewerRole": None}])
async def test_it_is_off_by_default_and_after_an_upgrade_that_reuses_values(values):
    bodies = await render(**values)
    assert (named("gangsched-dashboard", bodies), list(named("gangsched-viewer", bodies))) == ({}, ["ClusterRole"])


async def test_its_account_reads_every_kind_and_writes_nothing():
    rules = named("gangsched-dashboard", await render(sharedDashboard={"enabled": True}))["ClusterRole"]["rules"]
    granted = {(g, r, v) for each in rules for g in each["apiGroups"] for r in each["resources"] for v in each["verbs"]}
    assert {(kind.group, kind.plural, verb) for kind in KINDS + DEVICE_KINDS for verb in ("list", "watch")} <= granted
    others = {(resource, verb) for _, resource, verb in granted if verb not in ("get", "list", "watch")}
    assert others == {("tokenreviews", "create"), ("subjectaccessreviews", "create")}


async def test_the_api_server_takes_it_and_the_schedulers_selectors_miss_its_pods(cluster):
    values = {"sharedDashboard": {"enabled": True, "tlsSecret": "tls", "port": 8443}, "viewerRole": {"groups": ["all"]}}
    bodies = await render(f"--namespace={cluster.namespace}", schedulerNames=["batch"], **values)
    own = named("gangsched-dashboard", bodies)
    for body in own.values():
        path = await cluster.path(f"{body['apiVersion']}/{body['kind']}")
        await cluster.api.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", body)
    template = own["Deployment"]["spec"]["template"]
    labels = template["metadata"]["labels"].items()
    assert own["Service"]["spec"]["selector"].items() <= labels
    assert not named("gangsched", bodies)["Service"]["spec"]["selector"].items() <= labels
    (container,) = template["spec"]["containers"]
    flags = dashboard.make_context("dashboard", container["args"][1:]).params
    assert (flags["shared"], flags["address"], flags["port"], flags["scheduler_names"]) == (True, "", 8443, ("batch",))
    assert flags["tls_cert"] == f"{container['volumeMounts'][0]['mountPath']}/tls.crt"


async def test_the_viewer_role_reads_queues_and_bookings_but_not_usage(cluster):
    viewer = named("gangsched-viewer", await render(aggregateRoles=False, viewerRole={"groups": ["any"]}))
    viewer["ClusterRoleBinding"]["subjects"][0] |= {"kind": "User"}
    await cluster.create(*viewer.values())
    await eventually(lambda: may(cluster.api, "any", "list", "gangqueues", group="gangsched.io"))
    asked = ("watch", "gangbookings"), ("list", "gangusages"), ("patch", "gangqueues"), ("list", "podgroups")
    assert [await may(cluster.api, "any", *each, group="gangsched.io") for each in asked] == [True, False, False, False]


async def test_it_is_refused_beside_a_scheduler_for_another_cluster():
    with pytest.raises(HelmError, match=r"kubeconfig\.secret"):
        await render(sharedDashboard={"enabled": True}, kubeconfig={"secret": "remote"})
