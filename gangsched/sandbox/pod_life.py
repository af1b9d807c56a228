"""The life of a pod that runs nothing: its stage at each moment, as its annotations direct."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

from gangsched.sandbox.api import Json

RUN_SECONDS = "sandbox.gangsched.io/run-seconds"
EXIT_CODE = "sandbox.gangsched.io/exit-code"
READY_SECONDS = "sandbox.gangsched.io/ready-seconds"
SHUTDOWN_SECONDS = "sandbox.gangsched.io/shutdown-seconds"
SHUTDOWN_EXIT_CODE = "sandbox.gangsched.io/shutdown-exit-code"
ENDED = ("Succeeded", "Failed")
_KILLED = 137


@dataclass(frozen=True)
class Stage:
    phase: str
    ready: bool = False
    exit_code: int | None = None
    reason: str | None = None
    message: str | None = None


def stage_at(pod: Json, age: float, deleted_at: float | None) -> tuple[Stage, float]:
    """The pod's stage, and the age at which to look again. Times are seconds since it started."""
    try:
        run_for = _number(pod, RUN_SECONDS, math.inf)
        ready_at = _number(pod, READY_SECONDS, 0)
        shutdown = _number(pod, SHUTDOWN_SECONDS, 0)
        exit_code = int(min(_number(pod, EXIT_CODE, 0), 255))
        shutdown_code = int(min(_number(pod, SHUTDOWN_EXIT_CODE, _KILLED), 255))
    except ValueError as error:
        return Stage("Failed", reason="InvalidSandboxAnnotation", message=str(error)), math.inf
    spec = pod["spec"]
    overdue = Stage("Failed", False, _KILLED, "DeadlineExceeded", "The pod outlived its activeDeadlineSeconds")
    endings = [(spec.get("activeDeadlineSeconds", math.inf), overdue)]
    # Otherwise the container is restarted in place, and the pod stays Running.
    if spec["restartPolicy"] == "Never" or (spec["restartPolicy"] == "OnFailure" and not exit_code):
        endings.append((run_for, Stage("Failed" if exit_code else "Succeeded", exit_code=exit_code)))
    if deleted_at is not None:
        grace = pod["metadata"].get("deletionGracePeriodSeconds", 0)
        code = shutdown_code if shutdown <= grace else _KILLED
        endings.append((deleted_at + min(shutdown, grace), Stage("Failed" if code else "Succeeded", exit_code=code)))
    ends_at, ending = min(endings, key=lambda pair: pair[0])
    if age >= ends_at:
        return ending, math.inf
    ready = age >= ready_at
    return Stage("Running", ready), ends_at if ready else min(ready_at, ends_at)


def status_of(pod: Json, stage: Stage) -> Json:
    """A strategic merge patch of the pod's status."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    started = pod["status"].get("startTime", now)
    conditions = {"Initialized": True, "ContainersReady": stage.ready, "Ready": stage.ready}
    status: Json = {
        "phase": stage.phase,
        "reason": stage.reason,
        "message": stage.message,
        "startTime": started,
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": started if kind == "Initialized" else now}
            for kind, holds in conditions.items()
        ],
    }
    if stage.phase == "Running":
        state: Json = {"running": {"startedAt": started}}
    elif stage.exit_code is not None:
        reason = "Error" if stage.exit_code else "Completed"
        state = {"terminated": {"exitCode": stage.exit_code, "reason": reason, "startedAt": started, "finishedAt": now}}
    else:
        return status
    status["containerStatuses"] = [
        {"name": each["name"], "image": each["image"], "ready": stage.ready, "restartCount": 0, "state": state}
        for each in pod["spec"]["containers"]
    ]
    return status


def _number(pod: Json, annotation: str, default: float) -> float:
    text = pod["metadata"].get("annotations", {}).get(annotation)
    if text is None:
        return default
    if not text.replace(".", "", 1).isdecimal():
        raise ValueError(f"{annotation} must be a number such as 2 or 0.5, not '{text}'")
    return float(text)
