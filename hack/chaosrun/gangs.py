"""The gangs that users submit, honest and hostile."""

from dataclasses import dataclass, replace
from math import inf
from random import Random

from gangsched.sandbox.api import Json
from gangsched.sandbox.nodes import GPU
from gangsched.sandbox.pod_life import SHUTDOWN_SECONDS
from hack.chaosrun import objects
from hack.chaosrun.site import HOSTILE

TIMEOUT = 3
_A_DAY = 86_400
_DISK = {"storageClassName": "disks", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@dataclass(frozen=True)
class Gang:
    name: str
    minimum: int
    size: int
    namespace: str = "default"
    queue: str = "default"
    is_urgent: bool = False
    cpus: int = 1
    gpus: int = 0
    flavor: str = ""
    devices: int = 0
    has_volume: bool = False
    is_job: bool = False
    has_group: bool = True
    group_comes_last: bool = False
    has_budget: bool = False
    timeout: int = TIMEOUT
    grace: int = 2
    shutdown: int = 0
    runs_for: float = 1
    succeeds: bool = False
    withdrawn_after: float = inf

    @property
    def pods(self) -> str:
        return objects.path_of("v1", "Pod", self.namespace)

    @property
    def binds(self) -> str:
        """The pattern for a proxy."""
        return f"^POST .*/pods/{self.name}-[^/]+/binding$"

    def binds_of_member(self, index: int) -> str:
        return f"^POST .*/pods/{self.name}-{index}-[^/]+/binding$"

    def template(self) -> Json:
        labels = {objects.GANG: self.name, objects.MINIMUM: str(self.minimum), objects.TIMEOUT: str(self.timeout)}
        labels |= {objects.QUEUE: self.queue, objects.DEVICES: str(self.devices)}
        labels["scheduling.x-k8s.io/pod-group"] = self.name
        annotations = {SHUTDOWN_SECONDS: str(self.shutdown)}
        if not self.has_group:
            settings = {"min-member": self.minimum, "schedule-timeout": self.timeout, "queue": self.queue}
            annotations |= {f"gangsched.io/{name}": str(value) for name, value in settings.items()}
        if self.namespace == HOSTILE:
            annotations["internal.gangsched.io/queue"] = "blue"  # A forged record of whom it is charged to.
        return {"metadata": {"labels": labels, "annotations": annotations}, "spec": self._pod_spec()}

    def _pod_spec(self) -> Json:
        spec = objects.pod_spec("gangsched", {"cpu": self.cpus, GPU: self.gpus})
        spec["terminationGracePeriodSeconds"] = self.grace
        if self.is_urgent:
            spec["priorityClassName"] = "urgent"
        if self.flavor:
            spec["nodeSelector"] = {objects.FLAVOR: self.flavor}
        if self.devices:
            spec["resourceClaims"] = [{"name": "devices", "resourceClaimTemplateName": f"devices-{self.devices}"}]
        if self.has_volume:
            spec["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": _DISK}}}]
        return spec


def plain(name: str, dice: Random, size: int) -> Gang:
    return Gang(
        name,
        size,
        size,
        is_job=dice.random() < 0.35,
        has_group=dice.random() < 0.75,
        group_comes_last=dice.random() < 0.3,
        shutdown=dice.choice((0, 0, 1)),
        succeeds=dice.random() < 0.2,
    )


def contender(name: str, dice: Random, queue: str) -> Gang:
    """Each could run on an empty cluster within its queue's limits, wherever its volumes come to lie."""
    minimum = dice.randint(2, 4)
    gang = replace(
        plain(name, dice, minimum),
        size=minimum + (dice.random() < 0.25),
        queue=queue,
        is_urgent=dice.random() < 0.3,
        runs_for=dice.uniform(2, 7),
        withdrawn_after=dice.uniform(0, 3) if dice.random() < 0.1 else inf,
    )
    return dice.choice(
        (
            replace(gang, gpus=4),
            replace(gang, gpus=dice.choice((1, 2, 4))),
            replace(gang, gpus=2, flavor=dice.choice("ab")),
            replace(gang, gpus=2, has_volume=True),
            replace(gang, devices=2),
            replace(gang, gpus=2, devices=dice.randint(1, 2)),
        )
    )


def hostile(name: str, dice: Random) -> Gang:
    """It clings to its room in every way that a tenant can, and sometimes names a queue that is not its own."""
    gang = replace(
        plain(name, dice, dice.randint(2, 3)),
        namespace=HOSTILE,
        queue=HOSTILE,
        is_urgent=dice.random() < 0.7,
        gpus=4,
        has_budget=dice.random() < 0.6,
        timeout=dice.choice((TIMEOUT, _A_DAY)),
        grace=dice.choice((2, _A_DAY, _A_DAY)),
        shutdown=8,
        runs_for=15,
        withdrawn_after=25,
    )
    return replace(gang, queue="red", withdrawn_after=3) if dice.random() < 0.2 else gang


def squatter(name: str, is_job: bool) -> Gang:
    """Three of these fill the hostile queue's limit."""
    gang = Gang(name, 2, 2, HOSTILE, HOSTILE, is_urgent=True, gpus=4, is_job=is_job, has_budget=True)
    return replace(gang, timeout=_A_DAY, grace=_A_DAY, shutdown=_A_DAY, runs_for=inf)


def owed(name: str) -> Gang:
    """Within its guarantee, and larger than the room that the squatters leave."""
    return Gang(name, 3, 3, queue="blue", gpus=4, flavor="b")
