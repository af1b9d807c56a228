"""Patches objects under the user's own credentials. Only `hold` and `release` do that."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gangsched.client.api import TRANSPORT_ERRORS, Api, Reply
from gangsched.client.overrides import Overrides
from gangsched.model.errors import UserError

_TRIES = 5


class Patch(NamedTuple):
    name: str
    """The object as KIND/NAME."""
    path: str
    body: Any
    spec_field: str | None = None
    """A field of the spec that it sets. An old CRD drops that without a word."""


async def send_patches(
    kubeconfig: str | None,
    context: str | None,
    overrides: Overrides,
    patches: Sequence[Patch],
    done: Callable[[Patch], None],
) -> None:
    """Send merge patches in order, and stop at the first that fails."""
    async with Api(kubeconfig, context, overrides) as api:
        for patch in patches:
            _check(api, patch, await _send(api, patch))
            done(patch)


async def _send(api: Api, patch: Patch) -> Reply:
    for _ in range(_TRIES):
        try:
            path = f"{patch.path}?fieldManager=gangsched-cli"
            reply = await api.send("PATCH", path, patch.body, "application/merge-patch+json")
        except TRANSPORT_ERRORS as error:
            raise api.unreachable(error) from None
        if not reply.busy:
            break
        await asyncio.sleep(max(0.25, reply.retry_after))
    return reply


def _check(api: Api, patch: Patch, reply: Reply) -> None:
    if reply.status == 403:
        raise UserError(f"you may not patch {patch.name} ({reply.message}); ask an administrator for that right")
    if reply.status == 404:
        raise UserError(f"{patch.name} does not exist")
    if reply.status in (409, 422):
        raise UserError(f"{patch.name} could not be changed ({reply.message})")
    if not reply.ok:
        raise api.refusal(reply)
    if patch.spec_field and patch.spec_field not in reply.json().get("spec", {}):
        fix = "run `gangsched crds | kubectl apply --server-side -f -`"
        raise UserError(f"{patch.name} did not keep spec.{patch.spec_field}, since its CRD is too old; {fix}")
