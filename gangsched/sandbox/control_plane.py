"""etcd, kube-apiserver and the controllers, on loopback."""

import asyncio
import os
import random
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import aiohttp
import yaml

from gangsched.manifests.crds import crd_text
from gangsched.model.errors import UserError
from gangsched.sandbox.api import Api, Json
from gangsched.sandbox.binaries import find_binaries
from gangsched.sandbox.credentials import LOOPBACK, Endpoint, write_certificate
from gangsched.sandbox.processes import Process, Processes, guarded_processes

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_START_SECONDS = 120
_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "podgc",
    "replicaset",
    "resourceclaim-controller",
    "resourcequota",
    "statefulset",
    "ttl-after-finished",
)
_CLIENT_FLAGS = ("--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")


class Features(NamedTuple):
    """What to turn on that Kubernetes leaves off by default."""

    gates: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()

    @property
    def flags(self) -> list[str]:
        """For any of Kubernetes' programs."""
        return [f"--feature-gates={gate}=true" for gate in self.gates]


_NO_FEATURES = Features()


class ControlPlane:
    """Holds no task and no connection, so it can be used from any event loop."""

    def __init__(self, binaries: dict[str, Path], processes: Processes, features: Features) -> None:
        self.binaries = binaries
        self.features = features
        self.processes = processes
        self.home = processes.home
        self.key = self.home / "tls.key"
        self._etcd_port, self._peer_port, self._api_port = _free_ports(3)
        self.endpoint = Endpoint(f"https://{LOOPBACK}:{self._api_port}", self.home / "tls.crt", secrets.token_hex(16))
        write_certificate(self.endpoint.certificate, self.key)
        (self.home / "tokens.csv").write_text(f"{self.endpoint.token},admin,admin,system:masters\n")
        self.kubeconfig = self.endpoint.write_kubeconfig(self.home / "kubeconfig")
        self._running: dict[str, Process] = {}

    @property
    def variables(self) -> dict[str, str]:
        """The environment that points a client here, and keeps kubectl's cache out of the user's home."""
        return {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self.home / "kubectl-cache")}

    def client_environment(self) -> dict[str, str]:
        """Our own environment, less whatever could lead a client to another cluster or through a proxy."""
        foreign = ("KUBERNETES_", "GANGSCHED_", "ETCD_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
        kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(foreign)}
        return kept | self.variables

    async def kubectl(self, *arguments: str, stdin: str = "") -> str:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            self.binaries["kubectl"], *arguments, stdin=pipe, stdout=pipe, stderr=pipe, env=self.client_environment()
        )
        try:
            output, errors = await process.communicate(stdin.encode())
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise UserError(f"kubectl {' '.join(arguments)} failed: {errors.decode()}")
        return output.decode()

    def start_etcd(self) -> None:
        clients, peers = (f"http://{LOOPBACK}:{port}" for port in (self._etcd_port, self._peer_port))
        self._start(
            "etcd",
            f"--data-dir={self.home / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )

    async def start_api_server(self) -> None:
        """Returns once it serves. After `stop`, it comes back at the same address with the same objects."""
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._api_port}",
            f"--tls-cert-file={self.endpoint.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.home / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--delete-collection-workers=8",
            "--service-account-issuer=gangsched-sandbox",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",  # An Endpoints object may not name a loopback address.
            # Each of these waits for a controller that does not run here.
            "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition",
            "--feature-gates=WatchList=false",  # Streaming lists need progress reports that etcd 3.4.16 lacks.
            *self.features.flags,
            *(f"--runtime-config={version}=true" for version in self.features.api_versions),
        )
        deadline = time.monotonic() + _START_SECONDS
        async with Api(self.endpoint) as api:
            while not await _serves(api):
                self.check()
                if time.monotonic() > deadline:
                    raise UserError(
                        f"kube-apiserver was not ready after {_START_SECONDS} s. Try again on a less busy machine. "
                        f"It last said: {self._running['kube-apiserver'].last_words()}"
                    )
                await asyncio.sleep(0.1)

    async def restart_api_server(self) -> None:
        self.stop("kube-apiserver")
        await self.start_api_server()

    def start_controllers(self) -> None:
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(_CONTROLLERS)}",
            f"--flex-volume-plugin-dir={self.home / 'flex'}",  # It would create one under /usr.
            *_CLIENT_FLAGS,
            *self.features.flags,
        )

    def start_default_scheduler(self) -> None:
        self._start("kube-scheduler", f"--kubeconfig={self.kubeconfig}", *_CLIENT_FLAGS, *self.features.flags)

    def stop(self, program: str) -> None:
        """Kill one of the control plane's programs, if it runs."""
        if process := self._running.pop(program, None):
            process.kill()

    def check(self) -> None:
        for process in self._running.values():
            if not process.running:
                raise UserError(
                    f"{self.binaries[process.name]} stopped with status {process.popen.returncode}. "
                    f"Start again, or set KUBEBUILDER_ASSETS to other binaries. It last said: {process.last_words()}"
                )

    async def supervise(self) -> NoReturn:
        """Wait until one of the programs dies, and say which."""
        while True:
            self.check()
            await asyncio.sleep(1)

    def _start(self, program: str, *flags: str) -> None:
        command = [str(self.binaries[program]), *flags]
        self._running[program] = self.processes.spawn(program, command, self.client_environment())


@asynccontextmanager
async def control_plane(
    version: str | None = None,
    *,
    coscheduling: bool = False,
    controllers: bool = True,
    features: Features = _NO_FEATURES,
) -> AsyncIterator[ControlPlane]:
    """A control plane with our CRDs and no nodes. Nothing of it is left afterwards."""
    binaries = await find_binaries(version)
    with guarded_processes() as processes:
        plane = ControlPlane(binaries, processes, features)
        plane.start_etcd()
        await plane.start_api_server()
        async with Api(plane.endpoint) as api:
            await install_crds(api, *yaml.safe_load_all(crd_text(coscheduling)))
        # Started last, since the garbage collector looks for new kinds only twice a minute.
        if controllers:
            plane.start_controllers()
        yield plane


async def install_crds(api: Api, *crds: Json) -> None:
    """Returns once their kinds are served."""
    for crd in crds:
        await api.request("POST", CRDS, crd, tolerate=(409,))
    async with asyncio.timeout(_START_SECONDS):
        for crd in crds:
            spec = crd["spec"]
            path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}?limit=1"
            while not await api.request("GET", path, tolerate=(404,)):
                await asyncio.sleep(0.05)


async def _serves(api: Api) -> bool:
    with suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(5):
            for path in ("/readyz", "/api/v1/namespaces/default"):
                async with api.http.get(path, raise_for_status=True):
                    pass
            return True
    return False


def _free_ports(count: int) -> list[int]:
    """Ports below the ephemeral range, where no outgoing connection takes one before its server starts or restarts."""
    ports: list[int] = []
    for port in random.SystemRandom().sample(range(10_000, 32_768), 500):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise UserError(f"Cannot listen on {LOOPBACK}. Check that the loopback interface is up.")
