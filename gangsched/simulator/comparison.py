"""Replays one workload under each of several settings."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from gangsched.model.errors import UserError
from gangsched.model.policy import Policy
from gangsched.simulator.figures import Figures, measure
from gangsched.simulator.replay import Outcome, replay
from gangsched.simulator.workload import FOREVER, Runtimes, Workload, with_checkpoint, with_declared_runtime


class Setting(NamedTuple):
    label: str
    policy: Policy
    runtimes: Runtimes = "declared"
    checkpoint: float | None = None
    """The interval of every job's checkpoints, or 0 for none. None leaves each job its own."""


class Result(NamedTuple):
    setting: Setting
    outcome: Outcome
    figures: Figures


def simulate(
    workload: Workload, setting: Setting, until: float = FOREVER, progress: Callable[[int], None] | None = None
) -> Result:
    jobs = [with_checkpoint(with_declared_runtime(job, setting.runtimes), setting.checkpoint) for job in workload.jobs]
    outcome = replay(dataclasses.replace(workload, jobs=jobs), setting.policy, until, progress)
    return Result(setting, outcome, measure(workload, outcome))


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
            "settings": {**_simulated(setting.policy), "runtimes": setting.runtimes, "checkpoint": setting.checkpoint},
            **msgspec.to_builtins(figures),
        }
        for setting, _, figures in results
    )
    return {**first, "nodes": len(workload.nodes()), "notes": workload.notes, "compared": others}


def _simulated(policy: Policy) -> dict[str, object]:
    """The simulator has no autoscaler."""
    return {name: value for name, value in msgspec.to_builtins(policy).items() if name != "provisioning_class"}
