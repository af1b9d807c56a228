"""Finds the gang that a user means, by its own name, a member's or its workload's."""

import difflib
import re

from gangsched.explain.kind_names import CRON_JOB, GANG, POD, Wanted, read_wanted
from gangsched.manifests.files.lineage import lineage, workloads_in
from gangsched.model.errors import UserError
from gangsched.model.facts import Fact
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.text import listed
from gangsched.model.views import GangView

ANY_NAMESPACE = ""

_MINUTE_OF_A_RUN = re.compile(r"-\d{8}$")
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

    wanted, workloads = read_wanted(written), workloads_in(facts)
    ours = " or ".join(policy.scheduler_names)
    for pod in (fact for fact in facts if isinstance(fact, Pod) and fact.namespace == namespace):
        is_meant = wanted.is_(POD, pod.name) or any(wanted.is_(key.kind, key.name) for key in lineage(pod, workloads))
        if (is_meant or _is_run_of(wanted, pod)) and pod.traits.scheduler not in policy.scheduler_names:
            raise UserError(f"pod {pod} is for the scheduler {pod.traits.scheduler}, not {ours}; see --scheduler-name")
    if any(
        isinstance(each, PodGroup) and each.namespace == namespace and wanted.is_(GANG, each.name) for each in facts
    ):
        raise UserError(f"the PodGroup {wanted.name} has no pod for the scheduler {ours}")
    for key, workload in workloads.items():
        if key.namespace == namespace and wanted.is_(key.kind, key.name):
            state = "has ended, and has" if workload.has_ended else "has"
            raise UserError(f"the {key} {state} no pod for the scheduler {ours}")
    hint = _hint(gangs, namespace, written)
    if wanted.unknown and not any(gang.key.namespace == first for gang in gangs):
        hint = f"; gangsched does not read the kind {wanted.unknown[:254]}, so name one of its pods"
    raise UserError(f"namespace {namespace} has no gang or pod named {written[:254]}{hint}")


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


def _is_run_of(wanted: Wanted, pod: Pod) -> bool:
    owner = pod.traits.controller
    return owner is not None and owner.looks_periodic and wanted.is_(CRON_JOB, _MINUTE_OF_A_RUN.sub("", owner.name))


def _is_of(wanted: Wanted, gang: GangView) -> bool:
    """Whether it is a gang of that workload, going by the known workloads and by what its pods name."""
    for each in gang.workloads:
        periodic = each.is_periodic and wanted.is_(CRON_JOB, _MINUTE_OF_A_RUN.sub("", each.name))
        if periodic or wanted.is_(each.kind, each.name):
            return True
    return any(
        _is_run_of(wanted, pod) or any(wanted.is_(each.kind, each.name) for each in pod.traits.controllers)
        for pod in gang.pods
    )


def _named(gangs: list[GangView], written: str) -> GangView | None:
    wanted = read_wanted(written)
    for test in (
        lambda gang: gang.key.name == (wanted.name if GANG in wanted.kinds else written),
        lambda gang: "/" in wanted.name and wanted.is_(*gang.key.name.partition("/")[::2]),  # One replica of several.
        lambda gang: any(wanted.is_(POD, pod.name) for pod in gang.pods),
        lambda gang: _is_of(wanted, gang),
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
        [gang.key.name.split("/")[:2][-1] for gang in here],
        [p.name for gang in here for p in gang.pods],
    ):
        if nearest := difflib.get_close_matches(name, names[:_MOST_COMPARED], n=1):
            return f"; did you mean {nearest[0]}?"
    return "; `gangsched status -A --all` lists the gangs"
