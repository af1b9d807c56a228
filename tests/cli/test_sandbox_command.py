"""`gangsched sandbox`, as a user runs it."""

import asyncio
import glob
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from gangsched.sandbox import binaries, download
from tests.cluster.waiting import eventually


def command_lines():
    if sys.platform != "linux":  # Slim Linux images have no ps.
        yield from subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True).splitlines()
    for path in glob.glob("/proc/[0-9]*/cmdline"):
        with suppress(OSError):
            yield Path(path).read_text(errors="replace").replace("\0", " ")


def processes_under(directory):
    return [line for line in command_lines() if str(directory) in line]


@pytest.fixture
async def sandbox(tmp_path):
    """Starts the command with an empty home, and its files where the test can see them."""
    assets = tmp_path / "assets"
    for directory in (assets, tmp_path / "home", tmp_path / "files"):
        directory.mkdir()
    for name, path in (await binaries.find_binaries()).items():
        (assets / name).symlink_to(path)
    environment = os.environ | {
        "KUBEBUILDER_ASSETS": str(assets),
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "files"),
    }
    started = []

    async def start(*flags, **variables):
        command = [sys.executable, "-m", "gangsched", "sandbox", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(await asyncio.create_subprocess_exec(*command, env=environment | variables, **pipes))
        return started[-1]

    start.environment = environment
    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_its_lines_point_kubectl_at_it_and_it_leaves_nothing(sandbox, tmp_path):
    process = await sandbox("--nodes=3", "--cpu=2", "--gpus=1", "--coscheduling")
    exports = (await asyncio.wait_for(process.stdout.read(4096), 120)).decode()
    assert "KUBECONFIG" in exports

    script = f"{exports}\nkubectl get nodes,crds -o json"
    shown = subprocess.run(["sh", "-c", script], env=sandbox.environment, capture_output=True, check=True, timeout=60)
    objects = {item["metadata"]["name"]: item for item in json.loads(shown.stdout)["items"]}
    assert {"node-0", "node-1", "node-2", "podgroups.gangsched.io", "podgroups.scheduling.x-k8s.io"} <= set(objects)
    assert objects["node-2"]["status"]["allocatable"].items() >= {"cpu": "2", "nvidia.com/gpu": "1"}.items()
    assert objects["node-2"]["metadata"]["labels"]["example.com/rack"] == "rack-1"
    addresses = re.findall(r"(?:http://|-address=)([^:\s]+)", "\n".join(processes_under(tmp_path / "files")))
    assert set(addresses) == {"127.0.0.1"}

    process.send_signal(signal.SIGINT)
    assert await asyncio.wait_for(process.wait(), 30) == 0
    assert processes_under(tmp_path / "files") == []
    assert list((tmp_path / "files").iterdir()) == list((tmp_path / "home").iterdir()) == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL], ids=lambda how: how.name)
async def test_a_signal_during_start_up_leaves_nothing(sandbox, tmp_path, how):
    files = tmp_path / "files"
    process = await sandbox()
    await eventually(lambda: any("kube-apiserver" in line for line in processes_under(files)))
    process.send_signal(how)
    _, errors = await asyncio.wait_for(process.communicate(), 30)
    await eventually(lambda: not processes_under(files) and not list(files.iterdir()))
    assert b"Traceback" not in errors


@pytest.mark.parametrize(
    ("flags", "variables", "named"),
    [
        (["--cpu=lots"], {}, "--cpu"),
        (["--kubernetes-version=latest"], {}, "latest"),
        ([], {"KUBEBUILDER_ASSETS": "/nonexistent"}, "KUBEBUILDER_ASSETS"),
    ],
)
async def test_bad_input_is_named(sandbox, flags, variables, named):
    process = await sandbox(*flags, **variables)
    _, errors = await asyncio.wait_for(process.communicate(), 30)
    assert process.returncode != 0
    assert named in errors.decode().splitlines()[-1]
    assert b"Traceback" not in errors


async def test_a_program_that_dies_is_named(sandbox, tmp_path):
    etcd = tmp_path / "assets" / "etcd"
    etcd.unlink()
    etcd.write_text("#!/bin/sh\necho the disk is full\nexit 3\n")
    etcd.chmod(0o755)
    process = await sandbox()
    _, errors = await asyncio.wait_for(process.communicate(), 30)
    assert process.returncode == 1
    assert re.search("etcd.*the disk is full", errors.decode().splitlines()[-1])
    assert processes_under(tmp_path / "files") == []


async def test_an_interrupted_download_is_redone_once_for_all_who_wait(monkeypatch, tmp_path):
    begun, may_end = [], asyncio.Event()

    async def slow_download(version, prefix, scratch):
        begun.append(version)
        (prefix / "bin").mkdir(parents=True)
        await may_end.wait()
        (prefix / "bin" / "etcd").touch()

    monkeypatch.setattr(download, "download", slow_download)
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first, *others = [asyncio.create_task(binaries.find_binaries("1.30.3")) for _ in range(3)]
    await eventually(lambda: len(begun) == 1)
    first.cancel()
    may_end.set()

    assert all(found["etcd"].exists() for found in await asyncio.gather(*others))
    assert begun == ["1.30.3", "1.30.3"]
