"""A fact is one cluster object, reduced to what the engine reads."""

from gangsched.model.bookings import GangBooking
from gangsched.model.context import Budget, Namespace, PriorityClass, PriorityQuota
from gangsched.model.devices import DeviceFact
from gangsched.model.groups import PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.provisioning import ProvisioningFact
from gangsched.model.queues import GangQueue
from gangsched.model.storage import StorageFact
from gangsched.model.workloads import WatchedKind, Workload

Fact = (
    Pod
    | Node
    | PodGroup
    | GangQueue
    | GangBooking
    | Budget
    | PriorityQuota
    | Workload
    | WatchedKind
    | PriorityClass
    | Namespace
    | StorageFact
    | DeviceFact
    | ProvisioningFact
)
