"""The `oidc` auth-provider, the only one that kubectl still has. kubernetes-asyncio refreshes its token.

That library does not verify the issuer's certificate, and fails if it is given an authority, so we supply the TLS.
"""

import base64
import json
import ssl
import time
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from gangsched.client.exec_plugin import Issued
from gangsched.client.fast_import import skip_generated_client
from gangsched.client.tls import tls_context
from gangsched.model.errors import UserError

_MARGIN = 10


async def provide(name: str, config: dict[str, str]) -> Issued:
    """Refreshed tokens are kept in `config`, and never written to the kubeconfig."""
    if name != "oidc":
        raise UserError(f"kubectl no longer has the auth-provider {name}; use your cloud's credential plugin")
    if _expiry(config.get("id-token", "")) < time.time():
        if not config.get("refresh-token"):
            raise UserError("the kubeconfig's id-token has expired, and it has no refresh-token; log in again")
        path, data = config.get("idp-certificate-authority"), config.get("idp-certificate-authority-data", "")
        await _refresh(config, tls_context(Path(path).read_bytes() if path else base64.b64decode(data)))
    return Issued(config["id-token"], expiration_timestamp=datetime.fromtimestamp(_expiry(config["id-token"]), UTC))


def _expiry(token: str) -> float:
    if not token:
        return 0
    return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")).get("exp", _MARGIN)) - _MARGIN


async def _refresh(config: dict[str, str], tls: ssl.SSLContext) -> None:
    skip_generated_client()
    from kubernetes_asyncio.config.openid import OpenIDRequestor

    class Requestor(OpenIDRequestor):
        def _get_connector(self) -> aiohttp.TCPConnector:
            return aiohttp.TCPConnector(ssl=tls)

    requestor = Requestor(config["client-id"], config.get("client-secret", ""), config["idp-issuer-url"])
    answer = await requestor.refresh_token(config["refresh-token"])
    config["id-token"] = answer["id_token"]
    config["refresh-token"] = answer.get("refresh_token") or config["refresh-token"]
