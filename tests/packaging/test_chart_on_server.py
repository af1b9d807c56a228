"""The chart on a real API server. Every Helm command in these tests fails at a warning."""

import json

import pytest
import yaml

from gangsched.manifests.crds import crd_text
from gangsched.model.errors import UserError
from gangsched.sandbox.control_plane import install_crds
from tests.cluster import builders as b
from tests.cluster.account import may
from tests.cluster.builders import COSCHEDULING, OURS, VOLCANO, foreign_crd, manifest, node, pod, pod_group, squatter
from tests.cluster.cluster import condition
from tests.cluster.release import release_in
from tests.cluster.waiting import eventually
from tests.packaging.helm import MONITORING, HelmError

CRD = "CustomResourceDefinition"
OUR_CRDS = (
    "podgroups.gangsched.io",
    "gangqueues.gangsched.io",
    "gangbookings.gangsched.io",
    "gangusages.gangsched.io",
    "gangschedulers.gangsched.io",
)
THEIR_CRD = "podgroups.scheduling.x-k8s.io"
RBAC = "rbac.authorization.k8s.io"
POD_SECURITY_OFF = ("pod-security.kubernetes.io/enforce-", "pod-security.kubernetes.io/warn-")
WITH_CRD = {"coscheduling": {"createCRD": True}}


@pytest.fixture
async def release(cluster):
    async with release_in(cluster) as made:
        yield made


async def established(cluster, name):
    """A CRD once the API server has finished writing its status, which can be after its kind is served."""

    async def read():
        crd = await cluster.get(CRD, name)
        assert condition(crd, "Established").get("status") == "True"
        return crd

    return await eventually(read)


async def remove_crds(cluster, *names):
    async def removed(name):
        await cluster.api.request("DELETE", await cluster.path(CRD, name), tolerate=(404,))
        return not await cluster.get(CRD, name)

    for name in names:
        await eventually(lambda name=name: removed(name))


def grant(user, role, kind="ClusterRole"):
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    reference = {"apiGroup": RBAC, "kind": kind, "name": role}
    return manifest(f"{RBAC}/v1", "RoleBinding", f"{user}-{role}", subjects=subjects, roleRef=reference)


def monitoring_crd(kind):
    """The Prometheus Operator's kind, without its schema."""
    body, group, plural = foreign_crd(COSCHEDULING), "monitoring.coreos.com", f"{kind.lower()}s"
    body["metadata"] = {"name": f"{plural}.{group}"}
    body["spec"] |= {"group": group, "names": {"kind": kind, "plural": plural}}
    body["spec"]["versions"][0]["name"] = "v1"
    return body


async def until_admitted(release, replicas):
    """Until Pod Security has let in the pods of the Deployment's present template."""

    async def check():
        deployment = await release.get("Deployment")
        assert deployment["status"].get("observedGeneration") == deployment["metadata"]["generation"]
        assert deployment["status"].get("updatedReplicas", 0) >= replicas, deployment["status"]

    await eventually(check)


async def test_install_upgrade_and_uninstall_give_no_warning(cluster, release):
    await remove_crds(cluster, *OUR_CRDS)
    try:
        await release.install()
        assert all([await cluster.get(CRD, name) for name in OUR_CRDS])
    finally:
        await install_crds(cluster.api, *yaml.safe_load_all(crd_text()))
    await until_admitted(release, 2)
    await cluster.create(pod_group("kept", 1), monitoring_crd("ServiceMonitor"), monitoring_crd("PrometheusRule"))

    await release.upgrade(leaderElect=False, replicas=1)
    await until_admitted(release, 1)
    notes = await release.upgrade(
        **MONITORING,
        priorityPolicy={"enabled": True},
        priorityClass={"name": release.name, "create": True},
        kubeconfig={"secret": "remote"},
        image={"pullSecrets": ["registry"]},
        podLabels={"team": "platform"},
        tolerations=[{"operator": "Exists"}],
        env=[{"name": "NO_PROXY", "value": "*"}],
    )
    assert "crds/" in notes
    await until_admitted(release, 1)
    everything = list(filter(None, yaml.safe_load_all(await release.helm("get manifest"))))
    monitor, service = await release.get("monitoring.coreos.com/v1/ServiceMonitor"), await release.get("Service")
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]

    await release.uninstall()
    for body in everything:
        assert not await cluster.get(f"{body['apiVersion']}/{body['kind']}", body["metadata"]["name"])
    assert await cluster.get("PodGroup", "kept")


async def test_a_pod_that_breaks_the_level_would_be_noticed(release):
    with pytest.raises(HelmError, match="would violate PodSecurity"):
        await release.install(securityContext={"allowPrivilegeEscalation": True})


async def test_who_may_do_what(cluster, release):
    await release.install()
    await cluster.create([grant(user, user) for user in ("view", "edit", "admin")])
    everywhere = grant("owner", "admin") | {"kind": "ClusterRoleBinding"}
    await cluster.create(everywhere)
    scheduler = f"system:serviceaccount:{cluster.namespace}:{release.name}"

    async def verbs(user, resource, group="gangsched.io", **where):
        where = {"group": group, "namespace": "" if resource.startswith("gang") else cluster.namespace} | where
        every = ("get", "list", "create", "update", "patch", "delete")
        return " ".join([verb for verb in every if await may(cluster.api, user, verb, resource, **where)])

    async def aggregated():
        assert await verbs("view", "podgroups") == "get list"
        assert await verbs("view", "jobsets", "jobset.x-k8s.io") == "get list"
        for user in ("edit", "admin"):
            assert await verbs(user, "podgroups") == "get list create update patch delete"
            assert await verbs(user, "podgroups/status") == "get list"
        assert await verbs("owner", "gangqueues") == await verbs("owner", "gangusages") == "get list"
        assert await verbs("owner", "gangbookings") == "get list"

    await eventually(aggregated)
    assert await verbs("admin", "podgroups", namespace="default") == ""
    assert await verbs(scheduler, "secrets", "") == ""
    assert await verbs(scheduler, "pods", "") == "get list patch delete"
    assert await verbs(scheduler, "jobs", "batch") == "get list patch"
    assert await verbs(scheduler, "configmaps", "", name="gangsched-evictions") == "get create patch"
    assert await verbs(scheduler, "configmaps", "", name="another") == await verbs(scheduler, "configmaps", "") == ""
    assert await verbs(scheduler, "podgroups") == "get list patch"
    for resource, group in (("deployments", "apps"), ("gangqueues", "gangsched.io"), ("gangbookings", "gangsched.io")):
        assert await verbs(scheduler, resource, group) == "get list"
    assert await verbs(scheduler, "leases", "coordination.k8s.io", name="gangsched") == "get create update"
    assert await verbs(scheduler, "leases", "coordination.k8s.io", name="another") == "create"


async def test_the_lease_has_a_lane_of_its_own(cluster, release):
    await release.install()
    account = {"Impersonate-User": f"system:serviceaccount:{cluster.namespace}:{release.name}"}
    level = await cluster.get("flowcontrol.apiserver.k8s.io/v1/PriorityLevelConfiguration", "leader-election")

    async def is_in_the_lane(kind):
        async with cluster.api.http.get(await cluster.path(kind, "gangsched"), headers=account) as reply:
            return reply.headers["X-Kubernetes-PF-PriorityLevel-UID"] == level["metadata"]["uid"]

    await eventually(lambda: is_in_the_lane("coordination.k8s.io/v1/Lease"))
    assert not await is_in_the_lane("Pod")


async def test_pods_and_their_templates_name_a_priority_class_only_by_those_who_may_use_it(cluster, release):
    await cluster.create(b.priority_class("high", 9), b.priority_class("usual", 1, globalDefault=True))
    await release.install(priorityPolicy={"enabled": True})
    await cluster.kubectl("label", "namespace", cluster.namespace, *POD_SECURITY_OFF)
    write = {"apiGroups": ["", "batch", "apps"], "resources": ["*"], "verbs": ["*"]}
    use = {"apiGroups": ["scheduling.k8s.io"], "resources": ["priorityclasses"], "verbs": ["use"]}
    job_controller = "system:serviceaccount:kube-system:job-controller"
    await cluster.create(
        manifest(f"{RBAC}/v1", "Role", "write", rules=[write]),
        manifest(f"{RBAC}/v1", "Role", "urgent", rules=[use | {"resourceNames": ["high"]}]),
        [grant("student", "write", "Role"), grant("oncall", "write", "Role"), grant("oncall", "urgent", "Role")],
    )

    async def passes(user, *command, stdin=""):
        try:
            await cluster.kubectl(f"--as={user}", *command, "--dry-run=server", stdin=stdin)
        except UserError as error:
            assert f"{user} may not use the priority class high" in str(error)
            return False
        return True

    async def may_create(user, body):
        return await passes(user, "create", "--validate=false", "-f", "-", stdin=json.dumps(body))

    async def may_change(name, **pod):
        patch = json.dumps({"spec": {"template": {"spec": pod}}})
        return await passes("student", "patch", f"deployment/{name}", "--type=merge", f"--patch={patch}")

    async def in_force():
        return not await may_create("student", b.pod("p", **high))

    high = {"priorityClassName": "high"}
    await eventually(in_force)
    nightly = {"schedule": "@daily", "jobTemplate": {"spec": b.job("j", 1, **high)["spec"]}}
    workloads = [make("w", 1, **high) for make in (b.job, b.deployment, b.stateful_set)]
    for body in (b.pod("p", **high), *workloads, manifest("batch/v1", "CronJob", "c", spec=nightly)):
        assert (await may_create("student", body), await may_create("oncall", body)) == (False, True), body["kind"]
    assert await may_create(job_controller, b.pod("p", **high))
    assert await may_create("student", b.pod("p")), "it gets the default class"
    assert await may_create("student", b.pod("p", schedulerName="default-scheduler", **high))

    theirs = b.deployment("theirs", 0, schedulerName="default-scheduler", **high)
    await cluster.create(b.deployment("plain", 0), b.deployment("urgent", 0, **high), theirs)
    assert await may_change("urgent", terminationGracePeriodSeconds=5)
    assert not await may_change("plain", **high)
    assert not await may_change("theirs", schedulerName="gangsched")


async def test_a_priority_class_is_named_only_by_those_who_may_use_it(cluster, release):
    await cluster.create(foreign_crd(VOLCANO))
    await release.install(priorityPolicy={"enabled": True, "openClasses": ["low"]})
    write = {"apiGroups": ["gangsched.io", "scheduling.volcano.sh"], "resources": ["podgroups"], "verbs": ["*"]}
    use = {"apiGroups": ["scheduling.k8s.io"], "resources": ["priorityclasses"], "verbs": ["use"]}
    await cluster.create(
        manifest(f"{RBAC}/v1", "Role", "write", rules=[write]),
        manifest(f"{RBAC}/v1", "Role", "urgent", rules=[use | {"resourceNames": ["high"]}]),
        [grant("student", "write", "Role"), grant("oncall", "write", "Role"), grant("oncall", "urgent", "Role")],
    )

    async def passes(user, *command, stdin=""):
        try:
            await cluster.kubectl(f"--as={user}", *command, stdin=stdin)
        except UserError as error:
            assert f"{user} may not use the priority class" in str(error)
            return False
        return True

    async def may_name(user, priority=None, dialect=OURS):
        body = pod_group("trial", 1, dialect=dialect, **({"priorityClassName": priority} if priority else {}))
        return await passes(user, "create", "--dry-run=server", "--validate=false", "-f", "-", stdin=json.dumps(body))

    async def may_change(user, **spec):
        return await passes(user, "patch", "gang/urgent", "--type=merge", f"--patch={json.dumps({'spec': spec})}")

    async def in_force():
        return not await may_name("student", "high")

    await eventually(in_force)
    assert not await may_name("student", "high", VOLCANO)
    assert not await may_name("oncall", "highest")
    assert await may_name("student") and await may_name("student", "low") and await may_name("oncall", "high")

    await cluster.create(pod_group("urgent", 1, priorityClassName="high"))
    assert await may_change("student", minMember=2)
    assert not await may_change("student", priorityClassName="highest")


async def test_the_user_annotation_names_only_the_requester_and_controllers_copy_it(cluster, release):
    jobsets = foreign_crd(COSCHEDULING)
    jobsets["metadata"] = {"name": "jobsets.jobset.x-k8s.io"}
    jobsets["spec"] |= {"group": "jobset.x-k8s.io", "names": {"kind": "JobSet", "plural": "jobsets"}}
    jobsets["spec"]["versions"][0]["name"] = "v1alpha2"
    # The sandbox's controllers act as admin.
    await release.install(userPolicy={"enabled": True, "controllers": ["operator", "admin"]})
    await cluster.kubectl("label", "namespace", cluster.namespace, *POD_SECURITY_OFF)
    write = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    grants = [grant(user, "write", "Role") for user in ("ann", "bob", "operator")]
    await cluster.create(jobsets, manifest(f"{RBAC}/v1", "Role", "write", rules=[write]), grants)

    async def passes(user, *command, stdin=""):
        try:
            await cluster.kubectl(f"--as={user}", *command, stdin=stdin)
        except UserError as error:
            assert f"gangsched.io/user must be {user}, who makes this request" in str(error)
            return False
        return True

    async def may_create(user, body, dry_run="server"):
        command = "create", f"--dry-run={dry_run}", "--validate=false", "-f", "-"
        return await passes(user, *command, stdin=json.dumps(body))

    def by_ann(body):
        body.setdefault("metadata", {}).setdefault("annotations", {})["gangsched.io/user"] = "ann"
        return body

    async def in_force():
        return not await may_create("bob", by_ann(b.pod("p")))

    async def copied():
        pods = json.loads(await cluster.kubectl("get", "pods", "--selector=job-name=j", "--output=json"))["items"]
        return [each["metadata"]["annotations"]["gangsched.io/user"] for each in pods] == ["ann"]

    job = b.job("j", 1)
    by_ann(job["spec"]["template"])
    nightly = manifest("batch/v1", "CronJob", "c", spec={"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}})
    parts = [{"template": {"spec": each["spec"]}} for each in (*[b.job("j", 1)] * 50, job)]
    nested = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "s", spec={"replicatedJobs": parts})
    roles = manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "s", spec={"tfReplicaSpecs": {"Worker": job["spec"]}})
    try:
        await established(cluster, "jobsets.jobset.x-k8s.io")
        await eventually(in_force)
        for body in (by_ann(pod_group("g", 1)), by_ann(b.deployment("d", 1)), job, nightly, nested, roles):
            assert (await may_create("ann", body), await may_create("bob", body)) == (True, False), body["kind"]
        assert await may_create("bob", b.pod("p")) and await may_create("operator", job)
        assert await may_create("system:serviceaccount:kube-system:job-controller", by_ann(b.pod("p")))

        assert await may_create("ann", job, dry_run="none")
        await eventually(copied)
        assert await passes("bob", "label", "job/j", "seen=yes")
        assert not await passes("bob", "annotate", "job/j", "gangsched.io/user=cyd")
    finally:
        await remove_crds(cluster, "jobsets.jobset.x-k8s.io")


async def test_the_coscheduling_crd_is_created_and_then_left_alone(cluster, release):
    await release.install(**WITH_CRD)
    try:
        await established(cluster, THEIR_CRD)
        await cluster.create(pod_group("kept", 1, dialect=COSCHEDULING))
        await release.upgrade()
        await release.uninstall()
        assert await cluster.get(COSCHEDULING.kind, "kept")
    finally:
        await remove_crds(cluster, THEIR_CRD)


async def test_another_schedulers_crd_is_never_overwritten_adopted_or_deleted(cluster, release):
    """It takes the place of ours in mid-release, when Helm's history knows of a CRD by that name."""
    await release.install(**WITH_CRD)
    await remove_crds(cluster, THEIR_CRD)
    await cluster.create(foreign_crd(COSCHEDULING))
    theirs = await established(cluster, THEIR_CRD)

    await release.upgrade(**WITH_CRD)
    await release.helm("rollback", "1")
    await release.uninstall()
    await release.install(**WITH_CRD)
    await release.uninstall()
    assert await cluster.get(CRD, THEIR_CRD) == theirs


async def test_the_queue_that_a_bind_records_cannot_be_edited(cluster, release):
    key = "internal.gangsched.io/queue"
    await release.install()
    await cluster.patch("Namespace", cluster.namespace, {"metadata": {"labels": None}})
    await cluster.create(node("n", 8))
    await cluster.create(pod("bound", nodeName="n", annotations={key: "team"}), pod("adopted", nodeName="n"))
    await cluster.create(pod("waiting", annotations={key: "forged"}), squatter("foreign", "n"))

    async def may_annotate(name, annotations):
        patch = json.dumps({"metadata": {"annotations": annotations}})
        try:
            await cluster.kubectl("patch", f"pod/{name}", "--dry-run=server", "--type=merge", f"--patch={patch}")
        except UserError as error:
            assert "cannot change" in str(error)
            return False
        return True

    async def in_force():
        return not await may_annotate("bound", {key: "other"})

    await eventually(in_force)
    assert not await may_annotate("bound", None) and not await may_annotate("adopted", {key: "other"})
    assert await may_annotate("bound", {"note": "mine"}) and await may_annotate("foreign", {key: "other"})

    binding = manifest(
        "v1", "Binding", "waiting", metadata={"name": "waiting", "annotations": {key: "team"}}, target={"name": "n"}
    )
    await cluster.api.request("POST", await cluster.path("Pod", "waiting/binding"), binding)
    assert (await cluster.get("Pod", "waiting"))["metadata"]["annotations"][key] == "team"
