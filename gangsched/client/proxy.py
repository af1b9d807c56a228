"""Chooses the proxy as Go does. Python's own rules know no address ranges, and send loopback to the proxy."""

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from gangsched.model.errors import UserError


def choose_proxy(server: URL, proxy_url: str) -> URL | None:
    """The kubeconfig's `proxy-url` holds for any server, whatever NO_PROXY says."""
    origin, written = "the kubeconfig's proxy-url", proxy_url
    if not written:
        origin = f"{server.scheme.upper()}_PROXY"
        if not (written := _variable(origin)) or _is_exempt(server):
            return None
        written = written if "://" in written else f"http://{written}"
    try:
        proxy = URL(written)
    except ValueError:
        proxy = URL()
    if not proxy.host:
        raise UserError(f"{origin} is not the address of a proxy, such as http://proxy:3128")
    if proxy.scheme not in ("http", "https"):
        cure = "use an http:// or https:// proxy, or go through `kubectl proxy`"
        raise UserError(f"cannot use the proxy {proxy.with_user(None)} from {origin}; {cure}")
    return proxy


def is_loopback(server: URL) -> bool:
    address = _address(server.raw_host or "")
    return address.is_loopback if address else server.raw_host == "localhost"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: URL) -> bool:
    host = server.raw_host or ""
    return is_loopback(server) or any(
        _matches(each.strip(), host, server.port) for each in _variable("NO_PROXY").lower().split(",")
    )


def _matches(entry: str, host: str, port: int | None) -> bool:
    address = _address(host)
    if entry == "*":
        return True
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return address is not None and address in network
    name, _, only_port = entry.rpartition(":") if ":" in entry else (entry, "", "")
    if not name or only_port not in ("", str(port)):
        return False
    if address:
        return address == _address(name.strip("[]"))
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return host == name or host.endswith(f".{name}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None
