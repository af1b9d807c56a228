"""The dashboard's server in the test's own process, and the users who ask it."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import aiohttp
from yarl import URL

from gangsched.client.api import Api
from gangsched.dashboard.listener import Listener
from gangsched.dashboard.routes import routes
from gangsched.dashboard.server import serve
from gangsched.manifests.observing.observation import Observation
from gangsched.model.policy import Policy
from tests.cluster.account import may, token_for
from tests.cluster.builders import manifest
from tests.cluster.waiting import eventually

NOW = 1_800_000_000
RBAC = "rbac.authorization.k8s.io/v1"
_ANY_PORT = Listener(0)


async def once(*facts, gaps=()):
    yield Observation(NOW, list(facts), gaps=list(gaps))


@asynccontextmanager
async def client_of(observations, reviewed_by=None, listener=_ANY_PORT, live=True):
    """With the kubeconfig of an API server that reviews tokens, the dashboard is shared."""
    url, reviews = asyncio.Future(), reviewed_by and Api(str(reviewed_by), None)
    serving = serve(observations, Policy(), listener, source="", live=live, announce=url.set_result, reviews=reviews)
    task = asyncio.create_task(serving)
    await asyncio.wait([url, task], return_when=asyncio.FIRST_COMPLETED)
    try:
        async with aiohttp.ClientSession(await (url if url.done() else task)) as client:
            client.url = URL(url.result())
            yield client
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class User(NamedTuple):
    name: str
    namespace: str
    token: str

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"}

    def kubeconfig(self, plane, folder):
        return replace(plane.endpoint, token=self.token).write_kubeconfig(folder / self.name.replace(":", "-"))


async def new_user(cluster, name, namespace, may_list_pods=True):
    """A service account, with at most that one right."""
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    bodies = [
        manifest("v1", "ServiceAccount", name),
        manifest(RBAC, "Role", name, rules=rules * may_list_pods),
        manifest(RBAC, "RoleBinding", name, subjects=subjects, roleRef={"kind": "Role", "name": name}),
    ]
    await cluster.create(*within(namespace, *bodies))
    user = f"system:serviceaccount:{namespace}:{name}"
    if may_list_pods:
        await eventually(lambda: may(cluster.api, user, "list", "pods", namespace=namespace))
    return User(user, namespace, await token_for(cluster.api, namespace, name))


def within(namespace, *bodies):
    return [each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in bodies]


def all_routes():
    """The method and path of each, so that a test of them all also covers one that is added later."""
    return [(each.method, each.path.replace("{name}", "main.js")) for each in routes(None, None, "", True)]


async def all_answers(client, user, questions, plans):
    """The status and text with which each route answers each query, or each plan's manifests."""
    found = {}
    for method, path in all_routes():
        if method == "GET":
            requests = {str(query): {"params": query} for query in questions}
        else:
            asked = ({"namespace": user.namespace, "files": [["a.yaml", text]]} for text in plans)
            requests = {each["files"][0][1]: {"json": each} for each in asked}
        for name, options in requests.items():
            async with client.request(method, path, headers=user.headers, **options) as response:
                found[path, name] = response.status, await response.text()
    return found
