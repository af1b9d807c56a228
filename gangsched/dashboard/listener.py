"""Where the server listens, and with which certificate."""

import asyncio
import os
import ssl
from ipaddress import ip_address
from typing import NamedTuple

import structlog
from aiohttp import web

from gangsched.model.errors import UserError

log = structlog.get_logger()

REREAD_EVERY = 60.0


class Listener(NamedTuple):
    port: int
    address: str = "127.0.0.1"
    """An IP address, or empty for all."""
    certificate: str | None = None
    key: str | None = None

    @property
    def is_loopback(self) -> bool:
        return bool(self.address) and ip_address(self.address).is_loopback

    def tls(self) -> ssl.SSLContext | None:
        if not self.certificate:
            return None
        try:
            return self._loaded(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        except OSError as error:
            files = " and ".join(filter(None, (self.certificate, self.key)))
            raise UserError(f"cannot read a certificate and its key in PEM from {files} ({error})") from None

    async def start(self, runner: web.AppRunner, tls: ssl.SSLContext | None) -> str:
        """Returns the URL."""
        try:
            await web.TCPSite(runner, self.address or None, self.port, ssl_context=tls).start()
        except OSError as error:
            where = f"port {self.port} ({os.strerror(error.errno or 0)})"
            cure = "choose another with --port, where 0 picks a free one"
            raise UserError(f"cannot listen on {where} of {self.address or 'every address'}; {cure}") from None
        host = f"[{self.address}]" if ":" in self.address else self.address or "0.0.0.0"
        return f"http{'s' * bool(tls)}://{host}:{runner.addresses[0][1]}/"

    async def renew(self, tls: ssl.SSLContext) -> None:
        """Take up a certificate that was replaced on disk, as cert-manager does."""
        while True:
            await asyncio.sleep(REREAD_EVERY)
            try:
                self.tls()  # A pair that does not match would spoil the context in use.
                self._loaded(tls)
            except (UserError, OSError) as error:
                log.warning("cannot renew the certificate; the old one stays in use", cause=str(error))

    def _loaded(self, tls: ssl.SSLContext) -> ssl.SSLContext:
        tls.load_cert_chain(self.certificate or "", self.key, password="")
        return tls
