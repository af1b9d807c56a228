"""How each figure is shown."""

from typing import NamedTuple


class Figure(NamedTuple):
    label: str
    target: float | None = None
    """It should stay below this."""
    plotted: bool = False


FIGURES = {
    "pods_per_s": Figure("Pods a second", plotted=True),
    "first_bind_s": Figure("Start to first bind, s"),
    "steady_pods_per_s": Figure("Pods a second, from the first bind"),
    "pod_p50_ms": Figure("Pod created to bound, p50 ms"),
    "pod_p99_ms": Figure("Pod created to bound, p99 ms"),
    "gang_p50_ms": Figure("Gang complete to bound, p50 ms"),
    "gang_p99_ms": Figure("Gang complete to bound, p99 ms", plotted=True),
    "refill_p50_ms": Figure("Room freed to bound, p50 ms"),
    "refill_p99_ms": Figure("Room freed to bound, p99 ms", plotted=True),
    "over_ideal": Figure("Total time, over perfect packing with no delay", 1.35, plotted=True),
    "cpu_s": Figure("CPU, s", plotted=True),
    "cpu_ms_per_pod": Figure("CPU a pod bound, ms"),
    "peak_mib": Figure("Peak memory, MiB", plotted=True),
    "writes_per_pod": Figure("API writes a pod bound", plotted=True),
    "server_cpu_s": Figure("The API server's CPU, s"),
    "harness_cpu_s": Figure("The benchmark's own CPU, s"),
    "decision_p50_ms": Figure("Pod end to decision, p50 ms"),
    "decision_p99_ms": Figure("Pod end to decision, p99 ms", 50, plotted=True),
    "decision_cpu_p50_ms": Figure("Pod end to decision, p50 ms of CPU"),
    "decision_cpu_p99_ms": Figure("Pod end to decision, p99 ms of CPU"),
    "ends_without_bind": Figure("Ends after which nothing was bound"),
    "stall_ms": Figure("Longest stall, ms", 250, plotted=True),
    "stall_cpu_ms": Figure("Longest stall, ms of CPU"),
    "stall_loading_ms": Figure("  while loading the engine, ms"),
    "stall_reporting_ms": Figure("  in the first pass and its status, ms"),
    "stall_ending_ms": Figure("  while pods end, ms"),
    "stall_scraping_ms": Figure("  in a scrape of /metrics, ms"),
    "collection_cpu_ms": Figure("A forced full garbage collection, ms of CPU"),
    "lists_s": Figure("Start to end of the first lists, s"),
    "early_mib": Figure("Memory in the first fifth, MiB"),
    "late_mib": Figure("Memory in the last fifth, MiB"),
    "growth_mib": Figure("Growth, MiB"),
    "help_s": Figure("gangsched --help, s", 0.3, plotted=True),
    "explain_s": Figure("gangsched explain --snapshot, s", 10, plotted=True),
    "reason_direct_s": Figure("explain to its reason, directly, s", 12, plotted=True),
    "end_direct_s": Figure("explain to its end, directly, s", 20, plotted=True),
    "direct_cpu_s": Figure("  the command's CPU, s"),
    "reason_served_s": Figure("explain to its reason, with --server, s", 2, plotted=True),
    "end_served_s": Figure("explain to its end, with --server, s", 20),
    "served_cpu_s": Figure("  the command's CPU, s"),
    "dashboard_mib": Figure("The dashboard's peak memory, MiB"),
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
