"""Replays one workload under each of several settings."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from gangsched.model.policy import Policy
from gangsched.simulator.figures import Figures, measure
from gangsched.simulator.replay import Outcome, replay
from gangsched.simulator.workload import FOREVER, Runtimes, Workload, with_declared_runtime


class Setting(NamedTuple):
    label: str
    policy: Policy
    runtimes: Runtimes = "declared"


class Result(NamedTuple):
    setting: Setting
    outcome: Outcome
    figures: Figures


def simulate(
    workload: Workload, setting: Setting, until: float = FOREVER, progress: Callable[[int], None] | None = None
) -> Result:
    declared = dataclasses.replace(
        workload, jobs=[with_declared_runtime(job, setting.runtimes) for job in workload.jobs]
    )
    outcome = replay(declared, setting.policy, until, progress)
    return Result(setting, outcome, measure(workload, outcome))


def as_json(workload: Workload, results: Sequence[Result]) -> dict[str, Any]:
    """The first setting's figures are at the top, so that a script reads them the same with or without --compare."""
    first, *others = (
        {
            "label": setting.label,
            "settings": {**_simulated(setting.policy), "runtimes": setting.runtimes},
            **msgspec.to_builtins(figures),
        }
        for setting, _, figures in results
    )
    return {**first, "nodes": len(workload.nodes()), "notes": workload.notes, "compared": others}


def _simulated(policy: Policy) -> dict[str, object]:
    """The simulator has no autoscaler."""
    return {name: value for name, value in msgspec.to_builtins(policy).items() if name != "provisioning_class"}
