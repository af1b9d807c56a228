"""Everything that the engine knows. All of it can be rebuilt from the API server."""

from collections.abc import Iterable
from typing import NamedTuple

from gangsched.engine.state.arrays import Mask
from gangsched.engine.state.bookings import BookingSpecs
from gangsched.engine.state.devices.devices import Devices
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.ledger import Ledger
from gangsched.engine.state.meter import Meter
from gangsched.engine.state.pod_index import PodIndex
from gangsched.engine.state.provisioning import Requests
from gangsched.engine.state.queues import Queues
from gangsched.engine.state.reservations import AmountsByNode, Reservations
from gangsched.engine.state.run_history import RunHistory
from gangsched.engine.state.storage import Storage
from gangsched.engine.state.usage import Usage
from gangsched.engine.state.user_heads import UserHeads
from gangsched.engine.state.volume_users import VolumeUsers
from gangsched.engine.state.work import Work
from gangsched.engine.state.workloads import Suspensions, Workloads
from gangsched.model.commands import Command
from gangsched.model.context import Budget, PriorityClass, PriorityQuota
from gangsched.model.events import EvictionsRecovered, HoldingsPublished
from gangsched.model.groups import Dialect, GangKey, PodGroup
from gangsched.model.policy import Policy
from gangsched.model.quantities import Amounts, Tally, total
from gangsched.model.runs import RunAccount
from gangsched.model.text import listed


class Rejection(NamedTuple):
    """A kubelet's refusal to admit a pod."""

    at: float
    until: float
    times: int


class State:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.now = 0.0
        self.latest_age = 0.0
        """The `queued_since` of the gang that last became complete."""
        self.work = Work()
        self.ledger = Ledger(policy.flavor_label)
        self.pod_index = PodIndex(self.ledger)
        self.assigned = self.ledger.assigned
        self.ledger.indexes.append(self.pod_index)
        self.queues = Queues()
        self.ledger.indexes.append(self.queues)
        self.usage = Usage(policy.usage_half_life, self.queues)
        self.ledger.indexes.append(self.usage)
        self.meter = Meter()
        self.ledger.indexes.append(self.meter)
        self.ended_runs: list[RunAccount] = []
        """Those that the shell has yet to pull. None is kept while the meter is off."""
        self.backfilled: dict[GangKey, Gang] = {}
        self.budgets: dict[str, dict[str, Budget]] = {}
        self.priority_quotas: dict[str, dict[str, PriorityQuota]] = {}
        self.stalled: dict[GangKey, Gang] = {}
        """The gangs that have stayed below their minimum for too long."""
        self.stopping: dict[GangKey, Gang] = {}
        """The gangs that are due to be evicted for their queue's maximum run time or drain."""
        self.rejections: dict[tuple[Amounts, str], Rejection] = {}
        """By the rejected pod's requests and node."""
        self.changes = self.ledger.changes
        self.reservations = Reservations(self.changes)
        self.starving = self.reservations.starving
        self.history = RunHistory(self.changes)
        self.bookings, self.booking_specs = self.reservations.bookings, BookingSpecs()
        self.contenders: set[GangKey] = set()
        """The gangs whose turn it is to reserve, but which need nodes that others have reserved."""
        self.user_heads = UserHeads()
        self.requests = Requests()
        self.storage = Storage()
        self.volume_users = VolumeUsers(self.storage)
        self.ledger.indexes.append(self.volume_users)
        self.devices = Devices(self.ledger, policy.scheduler_names)
        self.ledger.indexes.append(self.devices.claims)

        self.groups: dict[tuple[str, str], dict[Dialect, PodGroup]] = {}
        self.group_pods: dict[tuple[str, str], dict[str, None]] = {}
        """The UIDs of the pods that name each built-in PodGroup, whose spec decides which gang they are in."""
        self.workloads, self.suspensions = Workloads(), Suspensions()
        self.priority_classes: dict[str, PriorityClass] = {}

        self.gangs: dict[GangKey, Gang] = {}
        self.named: dict[tuple[str, str], dict[GangKey, Gang]] = {}
        """The gangs with each namespace and name. There are several only where runs of a workload overlap."""
        self.gang_of: dict[str, Gang] = {}
        """The gang of each pod, by the pod's UID."""

        self.dirty: dict[GangKey, Gang] = {}
        """The gangs to reconcile before the next decision."""
        self.unreported: dict[GangKey, None] = {}
        self.recovered_evictions: list[EvictionsRecovered] = []
        self.published = HoldingsPublished()
        self.commands: list[Command] = []
        self._last_command = 0

    def command_id(self) -> int:
        self._last_command += 1
        return self._last_command

    def gang(self, key: GangKey) -> Gang:
        """The gang with this key, which is created if it does not exist."""
        if key not in self.gangs:
            self.gangs[key] = self.named.setdefault(key[:2], {})[key] = Gang(key)
        return self.gangs[key]

    def forget(self, gang: Gang) -> None:
        del self.gangs[gang.key]
        discard(self.named, gang.key[:2], gang.key)
        for other in self.named.get(gang.key[:2], {}).values():
            self.unreported[other.key] = None  # One of them now supplies the PodGroup's status.

    def owners_of(self, uids: Iterable[str]) -> str:
        """For messages: the names of these assigned pods' gangs, or of the pods that have no gang."""
        present = (uid for uid in uids if uid in self.assigned)
        names = {str(self.gang_of[uid].key if uid in self.gang_of else self.assigned[uid].pod) for uid in present}
        return listed(sorted(names)) or "other pods"

    def charges(self, amounts: AmountsByNode) -> Tally:
        """What these amounts would be charged in a queue."""
        flavor_of = self.ledger.nodes.flavor_of
        return total(self.queues.charges(each.items(), flavor_of(node) or "") for node, each in amounts.items())

    def charges_of(self, uids: Iterable[str]) -> Tally:
        """What these assigned pods are charged."""
        pods = (self.assigned[uid] for uid in uids)
        return total(self.queues.charges(each.pod.shape.requests, each.flavor) for each in pods)

    def mark_dirty(self, gang: Gang) -> None:
        self.dirty[gang.key] = gang

    def scavenging(self) -> Mask:
        """A mask of the members of the running scavengers."""
        names = self.queues.scavengers
        return self.assigned.accounts_where(lambda account: account[1] is not None and account[1].queue in names)

    def is_ours(self, scheduler: str) -> bool:
        return scheduler in self.policy.scheduler_names
