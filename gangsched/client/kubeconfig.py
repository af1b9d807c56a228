"""Chooses the cluster and the user by the rules of client-go's `clientcmd`.

kubernetes-asyncio's loader is not used. It lets the last file choose the context where kubectl lets the first, fails on
an empty file, drops `as`, and prefers an exec plugin to a token: each time, another cluster or user than kubectl's.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from yarl import URL

from gangsched.client.overrides import Overrides
from gangsched.manifests.files.sources import MIB, read_bytes
from gangsched.manifests.files.syntax import parse
from gangsched.model.errors import UserError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_LARGEST = 16 * MIB


class Extension(Struct, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(Struct, frozen=True, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()

    @property
    def url(self) -> URL:
        return URL((self.server if "://" in self.server else f"http://{self.server}").rstrip("/"))


class Variable(Struct, frozen=True):
    name: str
    value: str = ""


class ExecPlugin(Struct, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(Struct, frozen=True):
    name: str
    config: dict[str, str] = {}


class User(Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(Struct, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct, frozen=True):
    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: _Context = _Context()


class _File(Struct, frozen=True, rename="kebab"):
    kind: str = ""
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


class Target(NamedTuple):
    """The cluster to reach, and who to be there. Its paths are absolute."""

    cluster: Cluster
    user: User
    namespace: str
    context: str | None
    """None for the pod's service account."""


class Kubeconfig:
    def __init__(self, path: str | None, overrides: Overrides) -> None:
        listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        self.name, self._named, self._overrides = path or listed, bool(path), overrides
        self._paths = [os.path.abspath(each) for each in ([path] if path else listed.split(os.pathsep)) if each]

    @property
    def can_be_reread(self) -> bool:
        """A pipe cannot, and opening one may block."""
        return all(os.path.isfile(path) or not os.path.exists(path) for path in self._paths)

    def choose(self, context: str | None) -> Target:
        """Raises `UserError` or `ValueError`."""
        files = {path: _read(path) for path in dict.fromkeys(self._paths) if os.path.exists(path)}
        context = context or next((file.current_context for file in files.values() if file.current_context), None)
        if files and context:
            target = _in_context(files, context)
        elif os.environ.get("KUBERNETES_SERVICE_HOST") and not self._named and not context:
            target = _in_pod()
        elif files:
            raise ValueError("it has no current context, and --context is not given")
        else:
            cure = "set KUBECONFIG or --kubeconfig, or start a local cluster with `gangsched sandbox`"
            raise UserError(f"no kubeconfig at {self.name}; {cure}")
        user, flags = target.user, self._overrides
        user = replace(user, as_user=flags.as_user or user.as_user, as_groups=flags.as_groups or user.as_groups)
        _validate(target.cluster, user)
        return target._replace(user=user)


def _read(path: str) -> _File:
    documents = parse(read_bytes(path, _LARGEST).decode())
    try:
        file = msgspec.convert(documents[0].value if documents else {}, _File)
    except msgspec.ValidationError as error:
        raise ValueError(f"{path}: {error}") from None
    if file.kind not in ("", "Config"):
        raise ValueError(f"{path} holds a {file.kind}")
    for kind, entries in (("clusters", file.clusters), ("users", file.users), ("contexts", file.contexts)):
        if len({each.name for each in entries}) < len(entries):
            raise ValueError(f"two {kind} in {path} have the same name")
    return file


def _in_context(files: dict[str, _File], name: str) -> Target:
    def first(kind: str, name: str) -> tuple[str, _Entry]:
        """The first file that has the name gives the whole entry, and the folder in which its paths start."""
        for path, file in files.items():
            for entry in getattr(file, f"{kind}s"):
                if entry.name == name:
                    return os.path.dirname(path), entry
        if kind == "user":  # A server without TLS, such as `kubectl proxy`, needs none.
            return "", _Entry()
        raise ValueError(f"it has no {kind} named {name!r}")

    def within(folder: str, path: str) -> str:
        return path and os.path.normpath(os.path.join(folder, path))

    context = first("context", name)[1].context
    folder, entry = first("cluster", context.cluster)
    cluster = replace(entry.cluster, certificate_authority=within(folder, entry.cluster.certificate_authority))
    folder, entry = first("user", context.user)
    paths = {
        key: within(folder, getattr(entry.user, key)) for key in ("token_file", "client_certificate", "client_key")
    }
    user = replace(entry.user, **paths)
    if user.exec and os.sep in user.exec.command:  # A bare name is looked for in PATH.
        user = replace(user, exec=replace(user.exec, command=within(folder, user.exec.command)))
    return Target(cluster, user, context.namespace or "default", name)


def _in_pod() -> Target:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = Cluster(server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt"))
    namespace = (SERVICE_ACCOUNT / "namespace").read_text(encoding="utf-8").strip()
    return Target(cluster, User(token_file=str(SERVICE_ACCOUNT / "token")), namespace, None)


def _validate(cluster: Cluster, user: User) -> None:
    if cluster.url.scheme not in ("http", "https") or not cluster.url.host:
        raise ValueError("the cluster's server must be an https:// or http:// address")
    authority = cluster.certificate_authority or cluster.certificate_authority_data
    conflicts = {
        "certificate-authority and its -data": cluster.certificate_authority and cluster.certificate_authority_data,
        "a certificate authority and insecure-skip-tls-verify": (
            authority and cluster.insecure_skip_tls_verify and cluster.url.scheme == "https"
        ),
        "client-certificate and its -data": user.client_certificate and user.client_certificate_data,
        "client-key and its -data": user.client_key and user.client_key_data,
        "a token and a password": (user.token or user.token_file) and (user.username or user.password),
        "exec and auth-provider": user.exec and user.auth_provider,
    }
    for pair, both in conflicts.items():
        if both:
            raise ValueError(f"it sets both {pair}")
    if (user.as_groups or user.as_uid or user.as_user_extra) and not user.as_user:
        raise UserError("impersonating a group, a UID or an extra needs a user too; add --as")
