"""Books the use of pods that have ended: in the daily sums, and in their run's totals."""

from gangsched.engine.gangs import past_runs
from gangsched.engine.quota import accounts
from gangsched.engine.quota.admission import admits
from gangsched.engine.state.assigned_pods import AssignedPod
from gangsched.engine.state.gang import Gang
from gangsched.engine.state.state import State
from gangsched.model.pods import Pod
from gangsched.model.usage import Load, Payer


def note_end(state: State, assigned: AssignedPod, pod: Pod) -> None:
    """The assigned pod is about to be released. `pod` is the last that is known of it."""
    gang = state.gang_of.get(pod.uid)
    # A pod that ends before it was ever charged is booked by `recover`, or was not bound by us.
    if pod.node and gang and (assigned.queues or assigned.counted_from is not None):
        # A pod that its kubelet has rejected never held anything, whatever it asked for.
        start, end = _times(state, pod.bound_at or assigned.since, 0 if pod.rejected else pod.finished_at or state.now)
        state.meter.end(assigned, pod, end)
        payer = Payer(assigned.queues[0], pod.namespace, assigned.user) if assigned.queues else _payer(state, gang, pod)
        past_runs.note_pod_end(state, gang, pod, Load(payer, assigned.flavor, assigned.pod.shape.requests), start, end)
    elif assigned.metered:
        state.meter.end(assigned, pod, state.now)


def recover(state: State, gang: Gang, pod: Pod) -> None:
    """Book a pod that had finished before this process started. What the stored usage covers is left out of it."""
    if pod.node and pod.bound_at and pod.finished_at and not pod.rejected and state.is_ours(pod.traits.scheduler):
        start, end = _times(state, pod.bound_at, pod.finished_at)
        load = Load(_payer(state, gang, pod), state.ledger.nodes.flavor_of(pod.node) or "", pod.shape.requests)
        state.meter.add_ended(load, start, end)
        state.usage.add_ended(load, start, end)
        past_runs.note_pod_end(state, gang, pod, load, start, end)


def _times(state: State, start: float, end: float) -> tuple[float, float]:
    """They come from other machines' clocks."""
    start = min(start, state.now)
    return start, max(start, min(end, state.now))


def _payer(state: State, gang: Gang, pod: Pod) -> Payer:
    """A forged binding record cannot charge a queue that is closed to the namespace."""
    record = pod.binding_record
    is_believed = record and admits(state, record.queue, pod.namespace)
    queue = record.queue if record and is_believed else accounts.queue_named(state, gang, pod)[0]
    return Payer(queue, pod.namespace, (record and record.user) or gang.spec.user or pod.traits.settings.user or "")
