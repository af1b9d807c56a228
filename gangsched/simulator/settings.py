"""The settings under which a workload is replayed, and their names."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from gangsched.model.policy import Policy
from gangsched.model.times import LONGEST
from gangsched.simulator.spelling import exact_duration
from gangsched.simulator.workload import Runtimes

OF_JOBS = ("runtimes", "checkpoint")
"""The flags that change the jobs, and not the policy."""


class Setting(NamedTuple):
    label: str
    policy: Policy
    runtimes: Runtimes = "declared"
    checkpoint: float | None = None
    """The interval of every job's checkpoints, or 0 for none. None leaves each job its own."""

    def values(self) -> dict[str, object]:
        """By the name of the parameter. The simulator has no autoscaler, so that is left out."""
        policy = {name: value for name, value in asdict(self.policy).items() if name != "provisioning_class"}
        return {**policy, "runtimes": self.runtimes, "checkpoint": self.checkpoint}

    def flags(self) -> dict[str, str]:
        """Each flag with its value, as one would type them."""
        return {_flag(name): _written(name, value) for name, value in self.values().items()}


def settings_to_compare(given: Setting, comparisons: Sequence[tuple[str, Mapping[str, Any]]]) -> list[Setting]:
    """The given setting and its variations. It is named by what they vary, or else by what is not the default."""
    flags, defaults = given.flags(), Setting("", Policy()).flags()
    unusual = [flag for flag in flags if flags[flag] != defaults[flag]]
    varied = {_flag(name): None for _, changes in comparisons for name in changes}
    label = ",".join(f"{flag}={flags[flag]}" for flag in varied or unusual) if unusual else "defaults"
    settings = [given._replace(label=label)]
    for written, changes in comparisons:
        policy = replace(given.policy, **{name: value for name, value in changes.items() if name not in OF_JOBS})
        of_jobs = {name: value for name, value in changes.items() if name in OF_JOBS}
        settings.append(given._replace(label=written, policy=policy, **of_jobs))
    return settings


def _flag(name: str) -> str:
    return "scheduler-name" if name == "scheduler_names" else name.replace("_", "-")


def _written(name: str, value: object) -> str:
    match name, value:
        case "checkpoint", None:
            return "per job"
        case _ if (name, value) in (("checkpoint", 0), ("reserve_after", LONGEST)):
            return "never"
        case _, int(seconds) | float(seconds):
            return exact_duration(seconds)
        case _, tuple(names):
            return " ".join(names)
    return str(value)
