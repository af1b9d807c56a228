"""The suggestion for a gang whose workload its user has suspended."""

from collections.abc import Iterator

from msgspec.structs import replace

from gangsched.explain.answers import Change
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.manifests.files.stages import Stages
from gangsched.manifests.files.templates import make_pods, parts_named_by, pod_count
from gangsched.model.groups import MAX_MEMBERS
from gangsched.model.reasons import Reason


def resume(case: Case) -> Iterator[Trial]:
    chain, view = case.gang.workloads, case.view
    suspended = [each for each in chain if each.suspended]
    if case.gang.reason is not Reason.SUSPENDED or not suspended or any(each.marked for each in suspended):
        return
    # Those below the top follow it. The highest with templates has those of all its parts.
    top, source = suspended[-1], next((each for each in reversed(chain) if each.templates), None)
    if source is None or pod_count(source) > MAX_MEMBERS:
        return
    made = [replace(pod, created=view.now) for pod in make_pods(source, source.templates, view.priority_classes)]
    if not (pods := Stages(made, view.workloads).first()):
        return
    resumed = [replace(each, suspended=False) for each in suspended]
    change = Change(kind="Resume", text=f"resume {top.key}", names=[f"{top.kind}/{top.name}"])
    trial = case.try_edit(Edit(change, [*resumed, *parts_named_by(source, pods), *pods], unblocks=True))
    # The pods of a workload that is no gang start one by one, each under a key of its own.
    gang_of = trial.after.engine.view().gang_of
    yield trial._replace(starts=any(pod.uid in gang_of and trial.after.starts(gang_of[pod.uid]) for pod in pods))
