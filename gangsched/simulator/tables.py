"""Formats the figures as tables of text, which both the terminal and the HTML report show."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gangsched.model.quantities import describe
from gangsched.model.text import counted, printable
from gangsched.simulator.comparison import Result
from gangsched.simulator.figures import Accuracy, Figures, Service, leading_resources, longest_waiter
from gangsched.simulator.spelling import duration, percent, resource_name, short_name, work, work_unit
from gangsched.simulator.workload import Workload

_MOST_NAMED = 5


class Row(NamedTuple):
    title: str
    cells: list[str]
    """One for each setting."""
    meaning: str = ""


class Table(NamedTuple):
    """It has a column for each setting."""

    title: str
    header: list[str]
    rows: list[Row]
    notes: Sequence[str] = ()


def headline(workload: Workload, results: Sequence[Result]) -> str:
    jobs, nodes = results[0].figures.jobs_read, len(workload.nodes())
    cluster = f"{counted(nodes, 'node')} ({describe(workload.capacity().items())})"
    return printable(f"{workload.name}: {counted(jobs, 'job')} on {cluster}")


def letters(results: Sequence[Result]) -> list[str]:
    """What stands for each setting where there is no room for its label."""
    return [chr(ord("A") + at % 26) * (1 + at // 26) for at in range(len(results))] if len(results) > 1 else [""]


def labels(results: Sequence[Result]) -> list[str]:
    pairs = zip(letters(results), results, strict=True)
    return [printable(f"{letter}: {each.setting.label}" if letter else each.setting.label) for letter, each in pairs]


def settings(results: Sequence[Result]) -> Table:
    flags = [result.setting.flags() for result in results]
    rows = [Row(f"--{flag}", [printable(each[flag]) for each in flags]) for flag in flags[0]]
    return Table("Settings", labels(results), sorted(rows, key=lambda row: len(set(row.cells)) == 1))


def summary(results: Sequence[Result]) -> Table:
    figures = [result.figures for result in results]
    lines = (*_job_lines(figures), *_wait_lines(figures), *_work_lines(figures), *_start_lines(figures))
    rows = [Row(title, [tell(each) for each in figures], meaning) for title, tell, meaning in lines]
    return Table("Summary", labels(results), rows, [*_whom_waits_count(figures), *_jobs_not_run(results)])


def longest_waits(results: Sequence[Result]) -> Table:
    """The job that waits longest under each setting, with its wait under all of them."""
    places = {
        result.outcome.histories.index(worst): worst.job
        for result in results
        if (worst := longest_waiter(result.outcome.histories, result.outcome.end))
    }
    rows = []
    for at, job in places.items():
        pairs = [(result.outcome.histories[at], result.outcome.end) for result in results]
        cells = [duration(history.wait_until(end), history.start is None) for history, end in pairs]
        about = f"{counted(job.size, 'member')}, queue {short_name(job.queue)}"
        rows.append(Row(short_name(job.name), cells, about))
    return Table("The jobs that wait longest" if len(rows) > 1 else "The job that waits longest", labels(results), rows)


def wait_of(service: Service, field: str) -> str:
    """Jobs that are still in line count, or else the setting that starts the fewest would look best."""
    return duration(getattr(service.with_in_line, field), service.in_line > 0)


_Line = tuple[str, Callable[[Figures], str], str]
"""A figure's title, how to tell it, and what it means."""


def _job_lines(figures: Sequence[Figures]) -> Iterator[_Line]:
    def not_run(cause: str) -> Callable[[Figures], str]:
        return lambda each: f"{each.not_run.get(cause, 0):,}"

    yield "Jobs run", lambda each: f"{each.jobs:,}", "Jobs that ended, or were running at the end."
    if any(each.still_running for each in figures):
        yield "Still running", lambda each: f"{each.still_running:,}", "Those of them that had not ended."
    for cause in sorted({cause for each in figures for cause in each.not_run}):
        yield printable(f"Not run: {cause}"), not_run(cause), ""
    if any(each.waiting_after_eviction for each in figures):
        meaning = "Those of the jobs still waiting that had run before."
        yield "Waiting after an eviction", lambda each: f"{each.waiting_after_eviction:,}", meaning


def _wait_lines(figures: Sequence[Figures]) -> Iterator[_Line]:
    meaning = "Time in line, plus run time that evictions threw away."
    yield "Mean wait", lambda each: wait_of(each, "mean_wait_s"), meaning
    if any(each.in_line for each in figures):
        meaning = "It flatters a setting that leaves jobs in line."
        yield "Mean wait of the jobs run", lambda each: duration(each.mean_wait_s), meaning
    yield "Median wait", lambda each: wait_of(each, "median_wait_s"), "Half of the jobs waited no longer."
    yield "95th percentile wait", lambda each: wait_of(each, "p95_wait_s"), "19 jobs in 20 waited no longer."
    yield "Worst wait", lambda each: wait_of(each, "max_wait_s"), "The longest of any job. Starvation shows here."
    meaning = "(wait + run) / max(run, 10 s). The best is 1."
    yield "Mean bounded slowdown", _slowdown, meaning
    if len(figures[0].queues) > 1:
        meaning = "The queue with the longest mean wait."
        yield "Worst-served queue", lambda each: short_name(each.worst_served_queue or "-"), meaning


def _slowdown(figures: Figures) -> str:
    value = figures.with_in_line.mean_bounded_slowdown
    return "-" if value is None else f"{value:,.1f}{'+' * (figures.in_line > 0)}"


def _work_lines(figures: Sequence[Figures]) -> Iterator[_Line]:
    def used(resource: str) -> _Line:
        name = resource_name(resource)
        meaning = f"The part of all {name} time whose work was kept."
        return f"Useful {name} utilization", lambda f: percent(f.work_by_resource[resource].useful_utilization), meaning

    def lost(resource: str) -> _Line:
        meaning = "Thrown away by evictions, or spent on restoring."
        return (
            f"Lost {work_unit(resource)}",
            lambda f: work(f.work_by_resource[resource].lost_work_s, resource),
            meaning,
        )

    leading = leading_resources(figures[0])
    yield from map(used, dict.fromkeys([*leading, *figures[0].work_by_resource]))
    yield "Evictions", lambda each: f"{each.evictions:,}", "How often a job lost pods."
    yield from map(lost, leading)
    meaning = "From the first submission. Utilization is over this."
    yield "Simulated time", lambda each: duration(each.duration_s), meaning


def _start_lines(figures: Sequence[Figures]) -> Iterator[_Line]:
    def told(kind: str | None) -> Callable[[Figures], str]:
        def tell(each: Figures) -> str:
            some: Accuracy | None = getattr(each.shown_starts, kind) if kind else each.shown_starts
            return f"{percent(some.within_factor_2 / some.jobs)} of {some.jobs:,}" if some and some.jobs else "-"

        return tell

    if figures[0].shown_starts:
        meaning = "Waiting jobs whose first shown start came that near."
        yield "Starts within a factor of 2", told(None), meaning
        yield "Estimates within it", told("estimated"), "The same for starts from declared run times."
        yield "Guesses within it", told("guessed"), "The same for starts that were shown as a guess."


def _whom_waits_count(figures: Sequence[Figures]) -> Iterator[str]:
    def by_setting(counts: list[int]) -> str:
        return " / ".join(f"{count:,}" for count in (counts if len(set(counts)) > 1 else counts[:1]))

    if any(in_line := [each.in_line for each in figures]):
        yield (
            f"The sign + means at least: waits count the jobs that were still in line ({by_setting(in_line)})"
            " as if they had started at the end."
        )
    if any(left_out := [each.jobs_read - each.with_in_line.jobs for each in figures]):
        yield f"Waits leave out the jobs that could not run, or were submitted after the end ({by_setting(left_out)})."


def _jobs_not_run(results: Sequence[Result]) -> Iterator[str]:
    """A line that names some for each cause. Settings that agree share it."""
    under: dict[tuple[str, str], list[str]] = {}
    for letter, (_, _, figures) in zip(letters(results), results, strict=True):
        for cause, jobs in figures.not_run_jobs.items():
            names = []
            for job in jobs[:_MOST_NAMED]:
                about = [f"queue {short_name(job.queue)}"] if job.queue and len(figures.queues) > 1 else []
                about += [f"ran and was evicted {counted(job.evictions, 'time')}"] if job.evictions else []
                names.append(short_name(job.name) + (f" ({', '.join(about)})" if about else ""))
            more = figures.not_run[cause] - len(names)
            under.setdefault((cause, ", ".join(names) + (f" and {more:,} more" if more else "")), []).append(letter)
    for (cause, text), some in sorted(under.items(), key=lambda pair: (pair[0][0], pair[1])):
        where = f" under {', '.join(some)}" if len(some) < len(results) else ""
        yield printable(f"{cause[0].upper()}{cause[1:]}{where}: {text}.")
