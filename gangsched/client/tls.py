"""TLS that accepts the servers that Go accepts."""

import os
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


def tls_context(authority: bytes, certificate: bytes = b"", key: bytes = b"", verify: bool = True) -> ssl.SSLContext:
    """From PEM. Without an authority, the system's are trusted."""
    # From Python 3.13, the default context refuses authorities without key identifiers, which older clusters have.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The trust anchor need not be a root.
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authority:
        context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
    else:
        context.load_default_certs()
    if certificate:
        with _as_file(certificate + b"\n" + key) as path:
            context.load_cert_chain(path, password="")  # Or OpenSSL would ask for one on the terminal.
    return context


@contextmanager
def _as_file(secret: bytes) -> Iterator[str]:
    """`ssl` loads keys only from files. On Linux this one is in memory, since a pod may have nowhere to write."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with open(os.memfd_create("key"), "wb", buffering=0) as memory:
            memory.write(secret)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(secret)
            yield file.name
