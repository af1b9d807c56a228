"""A tenant's budgets, grace periods and priority classes, against another's guarantee on the real control plane."""

import pytest

from gangsched.sandbox.api import ApiError
from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from tests.cluster.builders import budget, gang, job, manifest, nodes, pod, pod_group, priority_class, queue
from tests.cluster.victims import HIGH, assert_unharmed
from tests.cluster.waiting import eventually

SLOW = {"terminationGracePeriodSeconds": 604800, "annotations": {SHUTDOWN_SECONDS: "604800"}}


@pytest.fixture(autouse=True)
async def two_queues(cluster):
    queues = queue("a", guaranteed={"cpu": 8}), queue("lent", maxGracePeriodSeconds=2), queue("b", parent="lent")
    await cluster.create(nodes(2, 4), *queues, priority_class("high", 100))


async def claim(cluster):
    await cluster.create(gang("a", 2, 4, spec={"queue": "a"}))


async def test_case_68_a_tenants_system_pods_are_reclaimed(cluster, scheduler):
    await cluster.create(gang("b", 2, 4, spec={"queue": "b"}, priorityClassName="system-node-critical"))
    await cluster.until_bound("b", 2)
    await claim(cluster)
    await cluster.until_bound("a", 2)


async def test_case_69_a_budget_is_overridden_after_the_grace_period_and_the_job_does_not_fail(cluster, scheduler):
    surplus = job("b", 2, 4, spec={"backoffLimit": 0})
    await cluster.create(pod_group("b", 1, queue="b"), surplus, budget("b", minAvailable=2))
    await cluster.until_status("b", running=2)
    await cluster.create(gang("a", 1, 4, spec={"queue": "a"}))
    assert "disruption budget b" in (await cluster.until_event("b", "PreemptionPending"))["note"]
    await cluster.until_bound("a", 1)
    assert scheduler.logged("overriding a disruption budget")
    await assert_unharmed(cluster, "b")


@pytest.mark.parametrize("goes_by", ["eviction", "suspension", "its own deletion"])
async def test_case_70_a_grace_period_of_a_week_is_cut(cluster, scheduler, goes_by):
    if goes_by == "suspension":
        await cluster.create(pod_group("b", 2, queue="b"), job("b", 2, 4, **SLOW))
    else:
        await cluster.create(gang("b", 2, 4, spec={"queue": "b"}, **SLOW))
    await cluster.until_status("b", running=2)
    assert "2s" in (await cluster.until_event("b", "GracePeriodLimited"))["note"]
    if goes_by == "its own deletion":
        await cluster.delete("Pod", "b-0", "b-1")
    await claim(cluster)
    await cluster.until_bound("a", 2)


async def test_case_77_a_gang_whose_binds_a_policy_refuses_evicts_nobody(cluster, scheduler):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    check = {"expression": "!request.name.startsWith('a-')", "message": "not today"}
    api, spec = (
        "admissionregistration.k8s.io/v1",
        {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
    )
    applied = {"policyName": "no-a", "validationActions": ["Deny"]}
    await cluster.create(manifest(api, "ValidatingAdmissionPolicy", "no-a", spec=spec))
    await cluster.create(manifest(api, "ValidatingAdmissionPolicyBinding", "no-a", spec=applied))
    await cluster.create(gang("b", 2, 4, spec={"queue": "b"}), pod("a-probe", schedulerName="nobody"))
    await cluster.until_bound("b", 2)

    async def is_enforced():
        probe = manifest("v1", "Binding", "a-probe", target={"name": "any"})
        answer = None
        try:
            await cluster.api.request("POST", f"{await cluster.path('Pod', 'a-probe')}/binding?dryRun=All", probe)
        except ApiError as error:
            answer = error
        assert "not today" in str(answer)

    await eventually(is_enforced)
    await claim(cluster)
    await cluster.until_waiting("a", "BindFailed")
    await scheduler.settle()
    assert scheduler.evictions() == []


async def test_a_pod_groups_class_does_not_get_past_a_resource_quota(cluster, scheduler):
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]}
    await cluster.create(manifest("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}, "scopeSelector": scope}))
    await cluster.create(gang("low", 2, 4))
    await cluster.until_bound("low", 2)
    await cluster.create(gang("rude", 2, 4, spec=HIGH))
    assert "ResourceQuota none" in (await cluster.until_event("rude", "PriorityIgnored"))["note"]
    await cluster.until_waiting("rude", "InsufficientCapacity")
    assert scheduler.evictions() == []
