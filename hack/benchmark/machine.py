"""The machine and the versions on which figures were taken."""

import os
import platform
import re
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from gangsched.sandbox.binaries import find_binaries
from hack.benchmark.schedulers import CHECKOUT


async def describe_machine() -> dict[str, str]:
    binaries = await find_binaries()
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    commit = _first_line("git", "-C", CHECKOUT, "describe", "--always", "--dirty")
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "processor": f"{len(os.sched_getaffinity(0))} cores of {models[0]}",
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.1f} GiB",
        "load before": f"{os.getloadavg()[0]:.2f}",
        "system": platform.platform(),
        "python": platform.python_version(),
        "gangsched": f"{version('gangsched')} {commit}".strip(),
        "kubernetes": _first_line(binaries["kube-apiserver"], "--version").split()[-1],
        "kube-scheduler": _first_line(binaries["kube-scheduler"], "--version").split()[-1],
        "etcd": _first_line(binaries["etcd"], "--version").split()[-1],
    }


def _first_line(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition("\n")[0]
