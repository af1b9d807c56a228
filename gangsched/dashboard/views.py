"""A view is all that the dashboard has worked out from one observation. It never changes once it is published."""

import time
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple
from uuid import uuid4

from cachetools import LRUCache

from gangsched.dashboard.contents import Contents, contents_of
from gangsched.explain.answers import Findings
from gangsched.explain.explainer import Explainer
from gangsched.explain.suggestions.trials import Origin
from gangsched.manifests.observing.observation import UPDATES, Observation
from gangsched.model.groups import PodGroup
from gangsched.model.pods import Pod
from gangsched.model.policy import Policy
from gangsched.model.workloads import Workload


class View(NamedTuple):
    version: str
    """Unique across restarts too, so that a page which outlives this process is never taken for current."""
    contents: Contents
    trouble: str | None
    explainer: Explainer
    """Only the thread for questions may use it."""
    origin: Origin
    searches: LRUCache[Hashable, Findings]
    """Those that have ended. Only the thread for trials may use these two."""
    cost: float
    """The seconds of CPU that it took to make."""


def view_of(observation: Observation, policy: Policy) -> View:
    began, gaps = time.thread_time(), [gap for gap in observation.gaps if gap.plural != UPDATES]
    explainer = Explainer(replace(observation, gaps=gaps), policy)
    contents, origin = contents_of(explainer), Origin(explainer.dry_run.engine).set_apart()
    trouble = trouble_with(observation)
    return View(uuid4().hex, contents, trouble, explainer, origin, LRUCache(64), time.thread_time() - began)


def trouble_with(observation: Observation) -> str | None:
    return next((gap.cause for gap in observation.gaps if gap.plural == UPDATES), None)


def objects_named(observation: Observation, namespace: str, written: str) -> set[Hashable]:
    """The state of the objects that a user may mean by this name, less what the scheduler rewrites now and then."""
    name, found = written.rpartition("/")[2], set[Hashable]()
    for fact in observation.facts:
        if isinstance(fact, Pod):
            if fact.namespace == namespace and _is_called(fact, name):
                found.add((fact.uid, fact.node, fact.finished, fact.gated, bool(fact.deleted), fact.traits))
        elif isinstance(fact, PodGroup | Workload) and fact.name == name and fact.namespace == namespace:
            found.add((fact.uid, fact.settings, isinstance(fact, Workload) and fact.suspended))
    return found


def _is_called(pod: Pod, name: str) -> bool:
    traits = pod.traits
    if name in (pod.name, traits.group):
        return True
    return bool(traits.controller or traits.membership) and any(each.name == name for each in traits.controllers)
