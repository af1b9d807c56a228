"""Replays one workload under each of several settings."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from gangsched.model.errors import UserError
from gangsched.simulator.figures import Figures, measure
from gangsched.simulator.outcome import Outcome
from gangsched.simulator.replay import replay
from gangsched.simulator.settings import Setting
from gangsched.simulator.workload import FOREVER, Workload, with_checkpoint, with_declared_runtime


class Result(NamedTuple):
    setting: Setting
    outcome: Outcome
    figures: Figures


def simulate(
    workload: Workload,
    setting: Setting,
    until: float = FOREVER,
    progress: Callable[[int], None] | None = None,
    check_starts: bool = False,
) -> Result:
    jobs = [with_checkpoint(with_declared_runtime(job, setting.runtimes), setting.checkpoint) for job in workload.jobs]
    outcome = replay(dataclasses.replace(workload, jobs=jobs), setting.policy, until, progress, check_starts)
    return Result(setting, outcome, measure(workload, outcome, check_starts))


def require_a_start(workload: Workload, results: Sequence[Result]) -> None:
    """Figures of no job at all would only hide what is wrong with the input."""
    if any(each.start is not None or each.evictions for result in results for each in result.outcome.histories):
        return
    _, outcome, figures = results[0]
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in figures.not_run.items())
    told = next(([f"{each.job.name[:64]}: {each.message}."] for each in outcome.histories if each.message), [])
    raise UserError(" ".join([f"{workload.name}: no job could start ({causes}).", *told, *workload.notes]))


def as_json(workload: Workload, results: Sequence[Result]) -> dict[str, Any]:
    """The first setting's figures are at the top, so that a script reads them the same with or without --compare."""
    first, *others = (
        {
            "label": setting.label,
            "settings": setting.values(),
            **msgspec.to_builtins(figures),
        }
        for setting, _, figures in results
    )
    return {**first, "nodes": len(workload.nodes()), "notes": workload.notes, "compared": others}
