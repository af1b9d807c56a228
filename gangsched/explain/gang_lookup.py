"""Finds the gang that a user means, by its own name, a member's or its workload's."""

import difflib
import re

from gangsched.model.errors import UserError
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.text import listed
from gangsched.model.views import GangView

ANY_NAMESPACE = ""

_SHORT_NAMES = {
    "podgroup": "gang",
    "pg": "gang",
    "po": "pod",
    "deploy": "deployment",
    "sts": "statefulset",
    "rs": "replicaset",
    "cj": "cronjob",
}
_RUN_OF_A_CRONJOB = re.compile(r"(.*)-\d{8}")
_MOST_COMPARED = 5000


def find_gang(gangs: list[GangView], facts: list[Fact], policy: Policy, namespace: str, written: str) -> GangView:
    """`written` is NAME, or KIND/NAME as kubectl prints it, or NAMESPACE/NAME as our messages do."""
    if namespace == ANY_NAMESPACE:
        return _in_any_namespace(gangs, written)
    first, slash, rest = written.partition("/")
    if slash and (named := _named([gang for gang in gangs if gang.key.namespace == first], rest)):
        return _named([gang for gang in gangs if gang.key.namespace == namespace], written) or named
    if gang := _named([gang for gang in gangs if gang.key.namespace == namespace], written):
        return gang

    kind, name = _kind_and_name(written)
    ours = " or ".join(policy.scheduler_names)
    for pod in (fact for fact in facts if isinstance(fact, Pod) and fact.namespace == namespace):
        is_meant = _is_called(pod, kind, name) or _is_owned(pod, kind, name)
        if is_meant and pod.traits.scheduler not in policy.scheduler_names:
            raise UserError(f"pod {pod} is for the scheduler {pod.traits.scheduler}, not {ours}; see --scheduler-name")
    groups = {(fact.namespace, fact.name) for fact in facts if isinstance(fact, PodGroup)}
    if kind in ("", "gang") and (namespace, name) in groups:
        raise UserError(f"the PodGroup {name} has no pod for the scheduler {ours}")
    raise UserError(f"namespace {namespace} has no gang or pod named {written[:254]}{_hint(gangs, namespace, written)}")


def _in_any_namespace(gangs: list[GangView], written: str) -> GangView:
    by_namespace: dict[str, list[GangView]] = {}
    for gang in gangs:
        by_namespace.setdefault(gang.key.namespace, []).append(gang)
    found = {
        namespace: named
        for namespace, some in by_namespace.items()
        if (named := _named(some, written) or _named(some, written.removeprefix(f"{namespace}/")))
    }
    if len(found) > 1:
        raise UserError(f"{written} is in the namespaces {listed(sorted(found))}; choose one with -n")
    if not found:
        raise UserError(f"no namespace has a gang or pod named {written[:254]}{_nearest(gangs, written)}")
    return found.popitem()[1]


def _kind_and_name(written: str) -> tuple[str, str]:
    prefix, _, name = written.rpartition("/")
    kind = prefix.partition(".")[0].lower()
    kind = kind if kind in _SHORT_NAMES else kind.removesuffix("s")
    return _SHORT_NAMES.get(kind, kind), name


def _is_called(pod: Pod, kind: str, name: str) -> bool:
    return kind in ("", "pod") and pod.name == name


def _is_owned(pod: Pod, kind: str, name: str) -> bool:
    if not (owner := pod.traits.controller):
        return False
    if kind in ("", "cronjob") and owner.kind == "Job" and (run := _RUN_OF_A_CRONJOB.fullmatch(owner.name)):
        return name in (run[1], owner.name)
    return kind in ("", owner.kind.lower()) and owner.name == name


def _named(gangs: list[GangView], written: str) -> GangView | None:
    kind, name = _kind_and_name(written)
    for test in (
        lambda gang: gang.key.name == (name if kind == "gang" else written),
        lambda gang: any(_is_called(pod, kind, name) for pod in gang.pods),
        lambda gang: any(_is_owned(pod, kind, name) for pod in gang.pods),
    ):
        # A name can match several gangs, such as a CronJob's runs. The user means the one that has waited longest.
        if found := list(filter(test, gangs)):
            return min(found, key=lambda gang: (not gang.waiting, not gang.pods, gang.queued_since or 0, gang.key))
    return None


def _hint(gangs: list[GangView], namespace: str, written: str) -> str:
    others = [gang for gang in gangs if gang.key.namespace != namespace]
    if elsewhere := _named(others, written):
        return f"; there is one in another, so add -n {elsewhere.key.namespace}"
    return _nearest([gang for gang in gangs if gang.key.namespace == namespace], written)


def _nearest(gangs: list[GangView], written: str) -> str:
    here = sorted(gangs, key=lambda gang: not gang.waiting)
    name = written.rpartition("/")[2][:254].lower()
    for names in (
        [gang.key.name.rpartition("/")[2] for gang in here],
        [p.name for gang in here for p in gang.pods],
    ):
        if nearest := difflib.get_close_matches(name, names[:_MOST_COMPARED], n=1):
            return f"; did you mean {nearest[0]}?"
    return "; `gangsched status -A --all` lists the gangs"
