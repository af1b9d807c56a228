"""Applies changes to storage objects, and marks the gangs that they affect as dirty."""

from collections.abc import Iterable

from gangsched.engine.state.changes import Change
from gangsched.engine.state.indexes import discard
from gangsched.engine.state.state import State
from gangsched.model.storage import (
    Attachment,
    Capacity,
    Claim,
    ClaimKey,
    CsiDriver,
    CsiNode,
    StorageClass,
    StorageFact,
    Volume,
)


def take_storage(state: State, fact: StorageFact, exists: bool) -> None:
    """Apply one change. A claim affects only its own pods, but other objects may help any gang that uses volumes."""
    storage = state.storage
    match fact:
        case Claim():
            changed = storage.put_claim(fact.key, fact if exists else None)
            if storage.forget_confirmed([fact.key]) or changed:
                state.volume_users.recount([fact.key])
                mark_members_dirty(state, [fact.key])
            if not (changed and fact.key in state.volume_users.by_claim):
                return
        case Volume():
            concerned = sorted(storage.put_volume(fact.name, fact if exists else None))
            storage.forget_confirmed(concerned)
            state.volume_users.recount(concerned, fact.name)
            mark_members_dirty(state, concerned)
        case StorageClass():
            storage.classes.pop(fact.name, None)
            if exists:
                storage.classes[fact.name] = fact
            concerned = [key for key, claim in storage.claims.items() if claim.want.storage_class == fact.name]
            state.volume_users.recount(concerned)
            mark_members_dirty(state, concerned)
        case CsiDriver():
            storage.drivers.pop(fact.name, None)
            if exists:
                storage.drivers[fact.name] = fact
        case CsiNode():
            storage.put_limits(fact.name, fact if exists else None)
        case Capacity():
            discard(storage.capacities, fact.storage_class, fact.uid)
            if exists:
                storage.capacities.setdefault(fact.storage_class, {})[fact.uid] = fact
        case Attachment():
            state.volume_users.put_attachment(fact, exists)
            if exists:
                return
    state.changes.add(Change.STORAGE)


def mark_members_dirty(state: State, claims: Iterable[ClaimKey]) -> None:
    for key in claims:
        for uid in state.storage.members.get(key, ()):
            if uid in (gang := state.gang_of[uid]).waiting:
                state.mark_dirty(gang)
