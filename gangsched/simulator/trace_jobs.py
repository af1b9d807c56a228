"""Adds a log's jobs to a workload, each as a gang of pods."""

from msgspec.structs import replace

from gangsched.model.errors import UserError
from gangsched.model.groups import Settings
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.simulator.members import MemberMaker, Unfit
from gangsched.simulator.queues import house
from gangsched.simulator.trace import Trace
from gangsched.simulator.workload import EPOCH, Job, Skipped, Workload

MOST_PODS = 10_000_000


def add_trace(workload: Workload, trace: Trace, policy: Policy) -> None:
    """The jobs are shifted in time, so that the first is submitted at the start."""
    maker = MemberMaker(workload.nodes(), policy.flavor_label, trace)
    named = {record.queue for record in trace.records} | {each.queue for each in trace.skipped if each.queue}
    homes = house(workload, named, trace.cut_queues)
    first = min((record.submit for record in trace.records), default=0)
    if workload.date is None and (trace.origin is not None or first >= EPOCH):
        workload.date = (trace.origin or 0) + first
    examples: dict[str, str] = {}
    for number, record in enumerate(trace.records):
        members, (queue, namespace) = maker.members(record.parts), homes[record.queue]
        if isinstance(members, Unfit):
            workload.skipped.append(Skipped(members.cause, record.name, queue))
            examples.setdefault(members.cause, f"{record.name[:64]} {members.detail}")
            continue
        # The engine orders gangs of one age by name, so these names keep the order of the file.
        gang = f"job-{number:06}"
        settings = Settings(
            min_member=sum(count for _, count in members),
            runtime=record.limit,
            queue=None if record.queue == DEFAULT_QUEUE else queue,
            interruptible=True if record.checkpoint else None,
            user=record.user,
        )
        traits = Traits(
            policy.scheduler_names[0], gang, settings=settings, priority=record.priority, finite=True, grace=0
        )
        pods = tuple(
            (Pod(f"{gang}.{at}" if at else gang, namespace, "member", shape, traits), count)
            for at, (shape, count) in enumerate(members)
        )
        workload.jobs.append(
            Job(record.name, record.submit - first, record.runtime, pods, queue, checkpoint=record.checkpoint)
        )
    if sum(job.size for job in workload.jobs) > MOST_PODS:
        raise UserError(f"{trace.name}: its jobs have more than the limit of {MOST_PODS:,} members in all")
    workload.skipped += [replace(each, queue=each.queue and homes[each.queue][0]) for each in trace.skipped]
    workload.notes += [f"Not run ({cause}): for one, {example}." for cause, example in examples.items()]
    workload.notes += [*maker.notes(), *trace.notes]
