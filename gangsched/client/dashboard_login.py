"""Finds the bearer token with which a command asks a dashboard: in a file, or as kubectl would."""

import os
import re
import time

from gangsched.client.credentials import Credentials, Login
from gangsched.client.kubeconfig import Kubeconfig, Target
from gangsched.client.overrides import NO_OVERRIDES
from gangsched.manifests.files.sources import MIB, read_bytes
from gangsched.model.errors import UserError

_CURE = (
    "use a context that logs in with a token, or give a service account's, "
    "as in --token-file <(kubectl create token NAME)"
)


class DashboardLogin:
    def __init__(self, path: str | None, context: str | None, namespace: str | None, token_file: str | None) -> None:
        self._kubeconfig, self._token_file = Kubeconfig(path, NO_OVERRIDES), token_file
        self._from_file: str | None = None
        self._credentials: Credentials | None = None
        self._used: tuple[Login, float] | None = None
        self.why_no_token: str | None = None
        """A dashboard that is not shared wants none, so this is told only after a refusal."""
        self._target: Target | None = None
        try:
            self._target = self._kubeconfig.choose(context)
        except UserError:
            if path or context:
                raise
            self.why_no_token = None if token_file else f"there is no kubeconfig to take one from; {_CURE}"
        except ValueError as error:
            raise self._unusable(error) from None
        if self._target and self._target.user.as_user and not token_file:
            raise UserError("the context impersonates a user, which --server cannot; it answers for the token's own")
        self.namespace = namespace or (self._target.namespace if self._target else "default")

    async def token(self) -> str | None:
        if self._token_file:
            if self._from_file is None or os.path.isfile(self._token_file):  # A pipe can be read only once.
                self._from_file = read_bytes(self._token_file, MIB).decode().text.strip()
            if not re.fullmatch(r"[!-~]+", self._from_file):
                raise UserError(f"{self._token_file} must hold a token and nothing else")
            return self._from_file
        if not self._target:
            return None
        login = await self._login(self._target)
        self._used = login, time.monotonic()
        scheme, _, token = dict(login.headers).get("Authorization", "").partition(" ")
        if scheme == "Bearer":
            return token
        user = self._target.user
        has_certificate = user.client_certificate or user.client_certificate_data or user.exec
        how = (
            "logs in with a client certificate, which only the API server can check" if has_certificate else "has none"
        )
        self.why_no_token = f"the kubeconfig's user {how}; {_CURE}"
        return None

    async def renew(self) -> bool:
        """After a refusal. Returns whether there is another token to try."""
        return bool(self._credentials and self._used and await self._credentials.replace(*self._used))

    async def close(self) -> None:
        if self._credentials:
            await self._credentials.close()

    async def _login(self, target: Target) -> Login:
        if self._credentials:
            return await self._credentials.current()
        credentials = Credentials(self._kubeconfig, target)
        try:
            login = await credentials.load()
        except UserError:
            raise
        except Exception as error:  # Files, certificates and an OIDC issuer can each fail in many ways.
            raise self._unusable(error) from None
        self._credentials = credentials
        return login

    def _unusable(self, error: Exception) -> UserError:
        return UserError(f"cannot use the kubeconfig {self._kubeconfig.name} ({error}); try `kubectl version`")
