"""How each scheduler is started, and what its process has used."""

import json
import os
import re
import sys
from pathlib import Path

from gangsched.sandbox.control_plane import ControlPlane
from gangsched.sandbox.processes import Process
from hack.benchmark.workload import SCHEDULER_NAME

GANGSCHED, KUBE_SCHEDULER, FLOOR = SCHEDULERS = ("gangsched", "kube-scheduler", "floor")
CHECKOUT = Path(__file__).resolve().parents[2]


def start(plane: ControlPlane, scheduler: str, kubeconfig: Path, launcher: str = "gangsched") -> Process:
    """`launcher` is the module that runs gangsched's command line."""
    command: list[str | Path]
    if scheduler == GANGSCHED:
        command = [sys.executable, "-m", launcher, "run", "--leader-elect=false", "--listen=127.0.0.1:0"]
    elif scheduler == KUBE_SCHEDULER:
        command = [plane.binaries[scheduler], f"--config={_configure(plane, kubeconfig)}", "--secure-port=0"]
    else:
        command = [sys.executable, "-m", "hack.benchmark.floor"]
    variables = {"PYTHONPATH": str(CHECKOUT), "KUBECONFIG": str(kubeconfig)}
    return plane.processes.spawn(scheduler, command, plane.client_environment() | variables)


def cpu_seconds(process: Process) -> float:
    """Of all its threads, in user and kernel mode."""
    after_name = Path(f"/proc/{process.popen.pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, after_name[11:13])) / os.sysconf("SC_CLK_TCK")


def resident_mebibytes(process: Process, peak: bool = False) -> float:
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+) kB", status)[0]) / 1024


def _configure(plane: ControlPlane, kubeconfig: Path) -> Path:
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": -1},  # A negative rate means no limit.
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": SCHEDULER_NAME}],
    }
    path = plane.home / "kube-scheduler.json"
    path.write_text(json.dumps(configuration))
    return path
