"""Adds a log's jobs to a workload, each as a gang of pods."""

from gangsched.model.errors import UserError
from gangsched.model.groups import Settings
from gangsched.model.pods import Pod, Traits
from gangsched.model.policy import Policy
from gangsched.model.queues import DEFAULT_QUEUE
from gangsched.simulator.members import MemberMaker, Unfit
from gangsched.simulator.queues import house
from gangsched.simulator.trace import Trace
from gangsched.simulator.workload import Job, Workload

MOST_PODS = 10_000_000


def add_trace(workload: Workload, trace: Trace, policy: Policy) -> None:
    """The jobs are shifted in time, so that the first is submitted at the start."""
    maker = MemberMaker(workload.nodes(), policy.flavor_label, trace)
    homes = house(workload, {record.queue for record in trace.records}, trace.cut_queues)
    first = min((record.submit for record in trace.records), default=0)
    examples: dict[str, str] = {}
    for number, record in enumerate(trace.records):
        members = maker.members(record.parts)
        if isinstance(members, Unfit):
            workload.skipped[members.cause] += 1
            examples.setdefault(members.cause, f"{record.name[:64]} {members.detail}")
            continue
        # The engine orders gangs of one age by name, so these names keep the order of the file.
        gang = f"job-{number:06}"
        queue, namespace = homes[record.queue]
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
    workload.skipped += trace.skipped
    workload.notes += [f"Not run ({cause}): for one, {example}." for cause, example in examples.items()]
    workload.notes += [*maker.notes(), *trace.notes]
