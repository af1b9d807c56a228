"""Workloads of every kind, translated to one value. The engine knows no kind by name.

A pod's workload is its highest controller that is one run: the JobSet and not its Jobs, the Job and not its CronJob.
"""

from typing import NamedTuple

from msgspec import Struct

from gangsched.model.groups import Settings
from gangsched.model.pods import Controller, Pod


class WorkloadKey(NamedTuple):
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Template(Struct, frozen=True):
    """The pods of a workload that are made from one template and start at one stage."""

    name: str
    """Its pods have this as `Membership.template`."""
    count: int
    """How many pods it runs at once."""
    minimum: int
    """How many of them the workload cannot run without."""
    pod: Pod | None = None
    """A pod as the controller would create it, with the labels, owner and constraints that it would add.

    It has no UID, and its priority is not resolved. None where the spec does not say.
    """
    priority_class: str | None = None
    role: str = ""
    """The role of its pods, where the workload is a gang by its own spec. Several templates may share one."""
    after: tuple[str, ...] = ()
    """Its pods are created only once those of these templates are bound or Ready, and then run beside them."""
    is_later: bool = False
    """Whether it waits for other templates' pods to finish, so that it does not run beside them."""
    essential: bool = False
    """Whether the workload does not survive the loss of one of its pods, which is then never surplus."""


class Workload(Struct, frozen=True):
    """A controller of pods. It may lie below another, as a JobSet's Job does."""

    uid: str
    namespace: str
    kind: str
    name: str
    templates: tuple[Template, ...] = ()
    """For one replica. Empty if it only passes its work on to a workload below, whose templates then count."""
    owner: Controller | None = None
    """Its controller, if that is a workload of a known kind that is one run."""
    is_periodic: bool = False
    """Whether it is one of many runs that may overlap and that name the same PodGroup."""
    replicas: int | None = None
    """Set if it runs so many independent copies of its templates, each of which is a gang."""
    settings: Settings = Settings()
    """From its own annotations and labels. A PodGroup's and the pods' settings override them."""
    created: float = 0
    has_ended: bool = False
    """Whether it has finished, has failed for good or is being deleted, so that it will create no more pods."""
    starts_in_order: bool = False
    """Whether it creates each pod only when the one before is Ready."""
    advice: str = ""
    """Why its missing members may never be created, and what to change."""

    succeeded: int = 0
    """Its own count of its pods that have succeeded, if it keeps one."""
    replaced_successes: int = 0
    """How many of its pods are followed by another when they succeed, because more work is left than runs at once."""
    replaces_all_successes: bool = False
    failed: int = 0
    """Its own count of failed pods, or of restarts."""

    deadline: float | None = None
    """It fails if it has not finished so many seconds after it was created or resumed."""
    deadline_at: float | None = None
    """When that will be, while its clock runs."""

    can_suspend: bool = False
    """Whether it can be suspended now, and that is not another controller's right."""
    suspended: bool = False
    marked: bool = False
    """Whether it carries the mark that we leave when we suspend a workload."""
    queued_since: float | None = None
    """Its gang's age, as we recorded it at our last suspension. Users can forge it."""
    survives_suspension: bool = True
    """Whether being suspended and resumed costs it no retry."""
    survives_eviction: bool = True
    """Whether it re-creates all its pods, with no failure or retry counted, if they are evicted untracked."""

    @property
    def key(self) -> WorkloadKey:
        return WorkloadKey(self.namespace, self.kind, self.name)


class WatchedKind(Struct, frozen=True):
    """Says that workloads of this kind are watched, so that one which a pod names and we lack is about to be seen."""

    name: str
