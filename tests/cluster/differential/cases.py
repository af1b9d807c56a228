"""A seeded cluster with probes: pods that wait, and for which each scheduler is asked where they could go."""

from gangsched.model.nodes import CORDON
from gangsched.sandbox.nodes import node_manifest
from tests.cluster.differential import constraints
from tests.cluster.differential.constraints import APPS, GPU, HUGE, container
from tests.cluster.differential.dice import NAMESPACES, NODES, RACK, ZONE, ZONES, Dice, manifest
from tests.cluster.differential.storage import Storage

PROBES = 100
FIXTURES = [
    *(manifest("v1", "Namespace", name, metadata={"labels": labels}) for name, labels in NAMESPACES.items()),
    manifest("node.k8s.io/v1", "RuntimeClass", "heavy", handler="h", overhead={"podFixed": {"cpu": "1250m"}}),
    manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=10),
]
"""What all clusters share."""

_FAMILIES = {
    constraints.resources: 0.35,
    constraints.node_selector: 0.08,
    constraints.node_affinity: 0.2,
    constraints.tolerations: 0.4,
    constraints.host_ports: 0.15,
    constraints.pod_affinity: 0.2,
    constraints.pod_anti_affinity: 0.2,
    constraints.topology_spread: 0.35,
}


class Cases:
    def __init__(self, seed):
        self._dice = Dice(seed)
        self.storage = Storage(self._dice)
        self.nodes = [self._node(name) for name in NODES]
        self.residents = [self._resident(f"resident-{number}") for number in range(30)]
        self.terminating = self._dice.sample(self.residents, 4)
        self.nominees = [(self._nominee(f"nominee-{number}"), self._dice.choice(NODES)) for number in range(4)]
        self.probes = [self._probe(f"probe-{number}") for number in range(PROBES)]

    def without_newer_features(self):
        """An older kube-scheduler ignores sidecars' host ports, and resizes, which its kubelets would not report."""
        for pod in (*self.residents, *self.probes, *(pod for pod, _ in self.nominees)):
            pod.get("status", {}).pop("containerStatuses", None)
            for each in pod["spec"].get("initContainers", ()):
                if "restartPolicy" in each:
                    each.pop("ports", None)
        return self

    def _node(self, name):
        dice = self._dice
        room = {"cpu": dice.one("2", "4", "6500m", "8"), "memory": dice.one("4Gi", "8G", "16Gi")}
        room |= {"pods": dice.one(3, 5, 110, 110, 110, 110)}
        room |= dice.each(0.7, **{GPU: dice.one(1, 4), HUGE: "256Mi", "ephemeral-storage": "10Gi"})
        labels = {ZONE: dice.choice(ZONES), RACK: dice.choice("1234"), "disk": dice.one("ssd", "hdd")}
        made = node_manifest(name, room, dice.each(0.9, cores=dice.one("2", "8", "016", "1_0", "x"), **labels))
        effect = dice.one("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")
        taint = {"key": dice.one("spot", "team"), "value": dice.one("", "x", "y"), "effect": effect}
        made["spec"] = dice.each(0.25, taints=[taint]) | dice.each(0.1, unschedulable=True)
        if "unschedulable" in made["spec"] and dice.chance(0.5):
            made["spec"].setdefault("taints", []).append({"key": CORDON.key, "effect": CORDON.effect})
        return made

    def _pod(self, name, families, scheduler="default-scheduler"):
        dice = self._dice
        spec = {"schedulerName": scheduler, "containers": [container("main", dice.each(0.5, cpu="500m"))]}
        spec |= dice.each(0.3, priorityClassName="high")
        for family, probability in families.items():
            if dice.chance(probability):
                family(dice, spec)
        labels = dice.each(0.92, app=dice.one(*APPS, "new") if scheduler == "gangsched" else dice.choice(APPS))
        labels |= dice.each(0.8, version=dice.one("1", "2"))
        namespace = dice.one("red", "red", "red", "red", "green", "blue")
        return manifest("v1", "Pod", name, namespace, {"labels": labels}, spec=spec)

    def _resident(self, name):
        dice = self._dice
        families = {constraints.resources: 0.15, constraints.host_ports: 0.3, constraints.pod_anti_affinity: 0.06}
        made = self._pod(name, families | {constraints.pod_affinity: 0.1})
        made["spec"] |= {"nodeName": dice.choice(NODES), "terminationGracePeriodSeconds": 3600}
        if dice.chance(0.45):
            self.storage.mount(name, made["metadata"]["namespace"], made["spec"], bound=True)
        if dice.chance(0.1):
            made["status"] = {"phase": dice.one("Succeeded", "Failed")}
        elif dice.chance(0.15) and "resources" not in made["spec"]:
            made["status"] = self._resizing()
        return made

    def _resizing(self):
        dice = self._dice
        given = {"cpu": dice.one("100m", "2")}
        main = {"name": "main", "image": "none", "resources": {"requests": given}, "allocatedResources": given}
        pending = {"type": "PodResizePending", "status": "True", "reason": dice.one("Deferred", "Infeasible")}
        return {"phase": "Running", "containerStatuses": [main], "conditions": [pending]}

    def _nominee(self, name):
        families = {constraints.resources: 0.5, constraints.host_ports: 0.4, constraints.pod_anti_affinity: 0.3}
        return self._pod(name, families)

    def _probe(self, name):
        made = self._pod(name, _FAMILIES, scheduler="gangsched")
        if self._dice.chance(0.3):
            self.storage.mount(name, made["metadata"]["namespace"], made["spec"], bound=False)
        return made
