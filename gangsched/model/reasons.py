"""The words that status, events and logs share. They are public: never rename one."""

from enum import StrEnum


class Reason(StrEnum):
    """Why a gang waits."""

    INSUFFICIENT_CAPACITY = "InsufficientCapacity"
    EXCEEDS_CLUSTER = "ExceedsCluster"
    NO_PLACEMENT_FOUND = "NoPlacementFound"
    BEHIND_RESERVATION = "BehindReservation"
    POD_GROUP_NOT_FOUND = "PodGroupNotFound"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    WRONG_SCHEDULER = "WrongScheduler"
    QUEUE_UNAVAILABLE = "QueueUnavailable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    PREEMPTING = "Preempting"
    WAITING_FOR_VOLUMES = "WaitingForVolumes"
    WAITING_FOR_DEVICES = "WaitingForDevices"
    BIND_FAILED = "BindFailed"
    UNSUPPORTED = "Unsupported"
    INVALID_SPEC = "InvalidSpec"
    SUSPENDED = "Suspended"
    PROVISIONING = "Provisioning"
    HELD = "Held"


UNSCHEDULABLE_REASONS = frozenset(
    {Reason.INSUFFICIENT_CAPACITY, Reason.EXCEEDS_CLUSTER, Reason.NO_PLACEMENT_FOUND, Reason.BEHIND_RESERVATION}
)
"""The reasons that more nodes could end. Only for these are pods marked `Unschedulable`, which autoscalers act on."""


class Phase(StrEnum):
    PENDING = "Pending"
    SCHEDULING = "Scheduling"
    RUNNING = "Running"
    FINISHED = "Finished"
    FAILED = "Failed"


class Purpose(StrEnum):
    """What room is reserved for. It is the reason of a `Reserved` condition that is true."""

    BINDING = "Binding"
    VOLUMES = "Volumes"
    DEVICES = "Devices"
    LOST_MEMBER = "LostMember"
    MEMBERS_TO_COME = "MembersToCome"
    VICTIMS = "Victims"
    STARVING = "Starving"
    BOOKING = "Booking"
    PROVISIONING = "Provisioning"
