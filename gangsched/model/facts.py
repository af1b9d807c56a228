"""A fact is one cluster object, reduced to what the engine reads."""

from gangsched.model.context import Budget, Job, Namespace, PriorityClass, StatefulSet
from gangsched.model.groups import PodGroup
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from gangsched.model.storage import StorageFact

Fact = Pod | Node | PodGroup | GangQueue | Budget | Job | StatefulSet | PriorityClass | Namespace | StorageFact
