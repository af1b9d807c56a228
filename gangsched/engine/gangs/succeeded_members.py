"""Counts the members that have succeeded. The count outlives their pods, with one entry per controller and role."""

from collections.abc import Callable
from functools import partial

from gangsched.engine.state.gang import Gang
from gangsched.model.groups import Success
from gangsched.model.pods import Pod


def note(gang: Gang, pod: Pod) -> None:
    controller = pod.traits.controller
    success = Success(
        pod.binding_record.run if pod.binding_record else "", controller.uid if controller else "", pod.traits.role
    )
    _merge(gang, success, lambda before: before + 1)


def restore(gang: Gang, saved: tuple[tuple[Success, int], ...]) -> None:
    """Restore the counts from a PodGroup's status, which also includes succeeded pods that have been deleted."""
    if not gang.pods.standing:
        gang.successes = {}
    for success, count in saved:
        _merge(gang, success, partial(max, count))


def keep_credited(gang: Gang) -> None:
    """Forget the successes that no longer count toward the minimum."""
    gang.successes = gang.succeeded()


def keep(gang: Gang, counts: Callable[[Success], bool]) -> None:
    gang.successes = {success: count for success, count in gang.successes.items() if counts(success)}


def _merge(gang: Gang, success: Success, recount: Callable[[int], int]) -> None:
    merged, before = dict(gang.successes), 0
    for old in gang.successes:
        if old == success or (success.controller and old[1:] == success[1:]):
            before, success = merged.pop(old), max(old, success)
    gang.successes = merged | {success: recount(before)}
