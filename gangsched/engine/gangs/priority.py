"""A gang's priority. A class grants only what the namespace's pods are trusted with."""

from collections.abc import Iterable

from gangsched.engine.state.state import State
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Traits

SYSTEM_PODS = "gangsched.io/system-pods"


def of_gang(state: State, namespace: str, group: PodGroup | None, members: Iterable[Traits]) -> tuple[int, bool]:
    """The gang's priority, and whether it may preempt."""
    preempts = all(traits.preempts for traits in members) and (group is None or group.preempts)
    own = max((0 if is_untrusted(state, namespace, each) else each.priority for each in members), default=0)
    if group is None or (name := group.priority_class or "").startswith("system-"):
        return own, preempts
    named = state.priority_classes.get(name)
    value = named.value if named and group.priority is None else group.priority
    if value is None:
        return own, preempts
    # Quotas and the chart's policy judge a class by its name, so a bare number raises nothing.
    is_granted = name and not rationed_by(state, namespace, name)
    return value if is_granted else min(own, value), preempts and (named is None or named.preempts)


def is_protected(state: State, namespace: str, traits: Traits) -> bool:
    """Whether the pod is never a victim. Anybody may name a system class, so that counts only in some namespaces."""
    return traits.system and (
        namespace == "kube-system" or state.pod_index.namespaces.get(namespace, {}).get(SYSTEM_PODS) == "true"
    )


def is_untrusted(state: State, namespace: str, traits: Traits) -> bool:
    return traits.system and not is_protected(state, namespace, traits)


def rationed_by(state: State, namespace: str, priority_class: str) -> str | None:
    """The ResourceQuota that limits the namespace's pods of this class. It does not see a PodGroup's."""
    quotas = state.priority_quotas.get(namespace, {}).values()
    return min((each.name for each in quotas if each.covers(priority_class)), default=None)
