"""Installs Kubernetes, etcd and Helm from conda-forge, with a progress bar."""

from pathlib import Path

import rattler
from rattler.exceptions import FetchRepoDataError, GatewayError, InstallerError, IoError, SolverError
from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from gangsched.model.errors import UserError

_FETCH_ERRORS = (FetchRepoDataError, GatewayError, InstallerError, IoError)
_OWN_BINARIES = (
    "set KUBEBUILDER_ASSETS to a directory with etcd, kube-apiserver, kube-controller-manager, kube-scheduler "
    "and kubectl"
)


class _Bar(InstallerReporter):
    """One bar for all packages, which download side by side."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=None)
        self._received: dict[int, int] = {}

    def expect(self, size: int) -> None:
        self._progress.update(self._task, total=size)

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._received[download_idx] = progress
        self._progress.update(self._task, completed=sum(self._received.values()))


async def download(version: str, prefix: Path, scratch: Path) -> None:
    packages = [f"kubernetes-server =={version}", f"kubernetes-client =={version}", "etcd"]
    try:
        await _install(f"Kubernetes {version} and etcd", packages, prefix, scratch)
    except SolverError as error:
        raise UserError(
            f"conda-forge has no Kubernetes {version} for this machine. Choose another version, or {_OWN_BINARIES}."
        ) from error
    except _FETCH_ERRORS as error:
        raise UserError(
            f"Cannot fetch Kubernetes {version} from conda-forge ({error}). "
            f"Check the network and the free disk space, or {_OWN_BINARIES}."
        ) from error


async def download_helm(major: str, prefix: Path, scratch: Path) -> None:
    try:
        await _install(f"Helm {major}", [f"kubernetes-helm {major}.*"], prefix, scratch)
    except (SolverError, *_FETCH_ERRORS) as error:
        raise UserError(f"Cannot fetch Helm {major} from conda-forge ({error}). Put a helm on PATH.") from error


async def _install(title: str, packages: list[str], prefix: Path, scratch: Path) -> None:
    console = Console(stderr=True, highlight=False)
    console.print(f"Fetching {title} from conda-forge, for this and later runs.")
    columns = TextColumn("Downloading"), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console) as progress:
        bar = _Bar(progress)  # type: ignore[abstract]  # The protocol's empty methods are real defaults.
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        bar.expect(sum(record.size or 0 for record in records))
        await rattler.install(records, prefix, cache_dir=scratch / "packages", reporter=bar)
