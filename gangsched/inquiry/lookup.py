"""Finds the gang that a user means, by its own name, a member's or its workload's."""

import difflib

from gangsched.core.gang import Gang
from gangsched.core.state import State
from gangsched.model.errors import UserError
from gangsched.model.facts import Fact
from gangsched.model.pods import Pod

_GANG_WORDS = ("gang", "gangs", "podgroup", "podgroups", "pg")
_POD_WORDS = ("pod", "pods", "po")
_MOST_COMPARED = 5000


def find_gang(state: State, gangs: list[Gang], facts: list[Fact], namespace: str, written: str) -> Gang:
    """`written` is NAME, or KIND/NAME as kubectl prints it, or NAMESPACE/NAME as our messages do."""
    first, slash, rest = written.partition("/")
    if slash and (named := _named([gang for gang in gangs if gang.key.namespace == first], rest)):
        return _named([gang for gang in gangs if gang.key.namespace == namespace], written) or named
    if gang := _named([gang for gang in gangs if gang.key.namespace == namespace], written):
        return gang

    name = written.rpartition("/")[2]
    for pod in (fact for fact in facts if isinstance(fact, Pod) and (fact.namespace, fact.name) == (namespace, name)):
        if not state.is_ours(pod.traits.scheduler):
            ours = " or ".join(state.policy.scheduler_names)
            raise UserError(f"pod {pod} is for the scheduler {pod.traits.scheduler}, not {ours}; see --scheduler-name")
    raise UserError(f"namespace {namespace} has no gang or pod named {written[:254]}{_hint(gangs, namespace, written)}")


def _named(gangs: list[Gang], written: str) -> Gang | None:
    prefix, _, name = written.rpartition("/")
    kind = prefix.partition(".")[0].lower()

    def has_pod(gang: Gang) -> bool:
        return kind in ("", *_POD_WORDS) and any(pod.name == name for pod in _pods(gang))

    def has_workload(gang: Gang) -> bool:
        owners = (pod.traits.controller for pod in _pods(gang))
        return any(each and each.name == name and kind.removesuffix("s") in ("", each.kind.lower()) for each in owners)

    for test in (lambda gang: gang.key.name == (name if kind in _GANG_WORDS else written), has_pod, has_workload):
        # Of a CronJob's runs or a workload's lone pods, the one that has waited longest is the one in question.
        if found := list(filter(test, gangs)):
            return min(found, key=lambda gang: (not gang.waiting, not gang.standing, gang.queued_since or 0, gang.key))
    return None


def _hint(gangs: list[Gang], namespace: str, written: str) -> str:
    others = [gang for gang in gangs if gang.key.namespace != namespace]
    if elsewhere := _named(others, written):
        return f"; there is one in another, so add -n {elsewhere.key.namespace}"
    here = sorted((gang for gang in gangs if gang.key.namespace == namespace), key=lambda gang: not gang.waiting)
    name = written.rpartition("/")[2][:254].lower()
    for names in ([gang.key.name.rpartition("/")[2] for gang in here], [p.name for gang in here for p in _pods(gang)]):
        if nearest := difflib.get_close_matches(name, names[:_MOST_COMPARED], n=1):
            return f"; did you mean {nearest[0]}?"
    return "; `gangsched status -A --all` lists the gangs"


def _pods(gang: Gang) -> list[Pod]:
    return [pod for some in gang.pods for pod in some.values()]
