"""The objects of a submitted gang, as `gangsched/manifests/` would read them."""

from msgspec.structs import replace

from gangsched.model.devices import ClaimEntry
from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.groups import PodGroup, Settings
from gangsched.model.pods import Controller, Membership, Pod, Traits
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm, Shape
from gangsched.model.workloads import Template, Workload
from hack.faultsim.checker.history import Gang
from hack.faultsim.journal import DEVICES
from hack.faultsim.names import GANG, HOST, TEAM, in_full


def pod_of(gang: Gang, is_system: bool = False) -> Pod:
    """It has no name or UID yet."""
    devices = gang.requests.get("device")
    plain = {name: amount for name, amount in gang.requests.items() if name != "device"}
    selector = (Requirement(FLAVOR_LABEL, "In", (gang.flavor,)),) if gang.flavor else ()
    traits = Traits(
        group=gang.name if gang.has_group else None,
        settings=Settings() if gang.has_group else _settings(gang),
        priority=gang.priority,
        system=is_system,
        finite=gang.kind != "StatefulSet",
        grace=gang.grace,
    )
    labels = {GANG: gang.name} | ({DEVICES: str(devices)} if devices else {})
    claims = (ClaimEntry(None, f"{gang.queue}-{devices}"),) if devices else ()
    others = PodTerm((Requirement(GANG, "Exists"),), HOST, frozenset(), (Requirement(TEAM, "NotIn", (gang.queue,)),))
    shape = Shape(in_full(plain, pods=1), NodeFilter(selector), anti_affinity=(others,) * gang.repels)
    return Pod("", gang.queue, "", shape, traits, labels, claims=claims)


def group_of(gang: Gang, uid: str) -> PodGroup:
    return PodGroup(gang.queue, gang.name, uid, settings=_settings(gang))


def workload_of(gang: Gang, pod: Pod, now: float, can_suspend: bool) -> Workload:
    itself = Controller(gang.kind, gang.name, f"{gang.name}#0", backs_off=gang.kind == "Job")

    def template(name: str, count: int, after: tuple[str, ...] = ()) -> Template:
        if name:
            job = Controller("Job", f"{gang.name}-{name}", "", backs_off=True)
            traits = replace(pod.traits, controller=job, membership=Membership(itself, name), role=name)
        else:
            traits = replace(pod.traits, controller=itself)
        return Template(name, count, count, replace(pod, traits=traits), f"p{gang.priority}", name, after)

    if gang.kind == "JobSet":
        templates = [template("leader", 1), template("workers", gang.size - 1, ("leader",) if gang.is_staged else ())]
    else:
        templates = [template("", gang.size)]
    return Workload(
        itself.uid,
        gang.queue,
        gang.kind,
        gang.name,
        tuple(templates),
        created=now // 1,
        replaces_all_successes=gang.kind == "StatefulSet",
        deadline=gang.deadline,
        can_suspend=can_suspend and gang.kind != "StatefulSet",
    )


def _settings(gang: Gang) -> Settings:
    minimum = None if gang.kind == "JobSet" else gang.minimum
    return Settings(minimum, gang.timeout, runtime=gang.declared, interruptible=gang.is_interruptible or None)
