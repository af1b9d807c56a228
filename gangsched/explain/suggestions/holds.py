"""Suggestions for a gang that is held, or that declares more than its queue's maximum run time."""

from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.edits import annotated, with_settings
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.facts import Fact
from gangsched.model.queues import StopPolicy
from gangsched.model.reasons import Reason
from gangsched.model.times import format_duration


def release_gang(case: Case) -> Iterator[Trial]:
    gang = case.gang
    if gang.reason is not Reason.HELD:
        return
    above = (each for each in (gang.group, *gang.workloads) if each and each.settings.hold)
    released: list[Fact] = [replace(each, settings=replace(each.settings, hold=None)) for each in above]
    released += [annotated(pod, hold=None) for pod in gang.members if pod.traits.settings.hold]
    if released:
        change = Change(kind="Release", text=f"release gang {gang.key.name}", names=[gang.key.name])
        yield case.try_edit(Edit(change, released, unblocks=True))


def release_queues(case: Case) -> Iterator[Trial]:
    queues, own = case.view.queues, case.gang.settings.queue
    if case.gang.reason is Reason.HELD and case.view.stopped_by(own):
        names = [name for name in queues[own].path if queues[name].spec.stop_policy is not StopPolicy.NONE]
        change = Change(kind="ReleaseQueue", text=f"release queue {' and queue '.join(names)}", names=names)
        released = [replace(queues[name].spec, stop_policy=StopPolicy.NONE) for name in names]
        yield case.try_edit(Edit(change, released, unblocks=True))


def declare_less(case: Case) -> Iterator[Trial]:
    queue = case.view.queues.get(case.gang.settings.queue)
    # A run time above the maximum shows as the maximum.
    if case.gang.reason is Reason.INVALID_SPEC and queue and queue.max_runtime == case.gang.settings.runtime:
        most = int(queue.max_runtime)
        text = f"declare a run time of at most {format_duration(most)}"
        change = Change(kind="DeclareRuntime", text=text, runtime_seconds=most)
        yield case.try_edit(Edit(change, with_settings(case, runtime=most), unblocks=True))
