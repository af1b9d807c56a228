"""Finds the control plane's programs on this machine, or fetches them from conda-forge."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from gangsched.model.errors import UserError

DEFAULT_VERSION = "1.34.3"
VERSION_VARIABLE = "GANGSCHED_KUBERNETES_VERSION"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_HELM_MAJOR = "4"


async def find_binaries(version: str | None = None) -> dict[str, Path]:
    """The path of each program. Without a version, here or in the environment, any local API server will do."""
    version = (version or os.environ.get(VERSION_VARIABLE, "")).removeprefix("v")
    if version and not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise UserError(f"'{version}' is not a Kubernetes version. Give all three numbers, as in {DEFAULT_VERSION}.")
    local = _local_binaries()
    # Without the matching server, a stray kubectl on PATH may be of any age.
    if "kube-apiserver" not in local or (version and _version_of(local["kube-apiserver"]) != version):
        local = {}
    if len(local) == len(PROGRAMS):
        return local
    prefix = await _cached("kubernetes", version or DEFAULT_VERSION)
    return {name: prefix / "bin" / name for name in PROGRAMS} | local


async def find_helm() -> Path:
    """Only the tests need it, so it is fetched apart from the rest."""
    local = shutil.which("helm")
    return Path(local).absolute() if local else await _cached("helm", _HELM_MAJOR) / "bin" / "helm"


def _local_binaries() -> dict[str, Path]:
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and not shutil.which("kube-apiserver", path=assets):
        raise UserError(f"KUBEBUILDER_ASSETS is {assets}, which holds no kube-apiserver. Correct it or unset it.")
    search = os.pathsep.join(filter(None, [assets, os.environ.get("PATH")]))
    return {name: Path(found).absolute() for name in PROGRAMS if (found := shutil.which(name, path=search))}


def _version_of(server: Path) -> str | None:
    try:
        said = subprocess.run([server, "--version"], capture_output=True, text=True, check=False).stdout
    except OSError:
        return None
    found = re.search(r"\d+\.\d+\.\d+", said)
    return found[0] if found else None


async def _cached(product: str, version: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "gangsched"
    prefix = cache / f"{product}-{version}"
    if prefix.exists():
        return prefix
    try:
        cache.mkdir(parents=True, exist_ok=True)
        async with _locked(cache / "lock"):
            if not prefix.exists():
                await _fetch(product, version, cache / "incomplete", prefix)
    except OSError as error:
        raise UserError(f"Cannot write to {cache}: {error.strerror}. Set XDG_CACHE_HOME to another place.") from error
    return prefix


@asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    """Polls, because a thread that is blocked in flock cannot be cancelled."""
    with path.open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.2)
        yield


async def _fetch(product: str, version: str, staging: Path, prefix: Path) -> None:
    """The prefix appears by one rename, so an interrupted download is never taken for a whole one."""
    from gangsched.sandbox import download  # Loads a package manager, which most runs do not need.

    install = download.download_helm if product == "helm" else download.download
    shutil.rmtree(staging, ignore_errors=True)
    try:
        await install(version, staging / "prefix", scratch=staging)
        (staging / "prefix").rename(prefix)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
