"""The metrics. Their names and labels are public. No label names a gang or a pod, so series do not grow with use."""

from collections.abc import Callable, Iterator

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gangsched.model.commands import EvictionReason, EvictPods, SuspendWorkload
from gangsched.model.reports import Summary

disable_created_metrics()  # type: ignore[no-untyped-call]

LEADER = Gauge("gangsched_leader", "1 while this process schedules.")
STALE_WATCHES = Gauge("gangsched_stale_watches", "Watches that are stale. Nothing is written while one is.")
WAIT_SECONDS = Histogram(
    "gangsched_wait_seconds",
    "From when a gang first had its minimum of members until they were bound.",
    buckets=(0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 7 * 86400),
)
DECISION_SECONDS = Histogram(
    "gangsched_decision_seconds",
    "How long one decision on one gang took.",
    buckets=(0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 5),
)
_BINDS = Counter("gangsched_binds", "Binds of single pods, by result.", ["result"])
BOUND, REFUSED = _BINDS.labels("bound"), _BINDS.labels("refused")
_ROLLBACKS = Counter("gangsched_rollbacks", "Bind attempts that were undone at their timeout.")
USAGE_FAILURES = Counter("gangsched_usage_store_failures", "Times that stored usage could not be read or written.")
_EVICTIONS = Counter("gangsched_evictions", "Pods that were ordered to leave, by cause.", ["cause"])
for _reason in EvictionReason:
    _EVICTIONS.labels(_reason.value)


def count_eviction(command: EvictPods | SuspendWorkload) -> None:
    if isinstance(command, EvictPods) and command.is_fallback:
        return  # Its pods were counted with the suspension.
    _EVICTIONS.labels(command.reason.value).inc(len(command.pods))
    _ROLLBACKS.inc(command.reason is EvictionReason.ROLLBACK)


class _Gangs(Collector):
    """These gauges are counted afresh for each scrape, so a series ends with the last gang or reservation in it."""

    summarize: Callable[[], Summary] | None = None

    def collect(self) -> Iterator[Metric]:
        summary = self.summarize() if self.summarize else Summary()
        for name, text, labels, values in (
            ("waiting_gangs", "Gangs with members that wait for their minimum.", ["queue", "reason"], summary.waiting),
            ("running_gangs", "Gangs with a bound member.", ["queue"], summary.running),
            ("reservations", "Gangs for which room is held.", ["purpose"], summary.reservations),
            (
                "reserved_amount",
                "Room that is held, in cores or whole units.",
                ["purpose", "resource"],
                summary.reserved,
            ),
            ("queue_used_amount", "What a queue and those below it use.", ["queue", "resource"], summary.used),
            ("queue_guaranteed_amount", "A queue's guarantee.", ["queue", "resource"], summary.guaranteed),
            ("queue_limit_amount", "A queue's limit.", ["queue", "resource"], summary.limit),
        ):
            family = GaugeMetricFamily(f"gangsched_{name}", text, labels=labels)
            for key, value in sorted(values.items()):
                family.add_metric(key, value)
            yield family
        text = "What bound pods request, in cores or whole units, times the seconds for which they have held it."
        used = CounterMetricFamily("gangsched_usage_seconds", text, labels=["queue", "resource", "flavor"])
        for key, value in sorted(summary.used_seconds.items()):
            used.add_metric(key, value)
        yield used


GANGS = _Gangs()
REGISTRY.register(GANGS)
