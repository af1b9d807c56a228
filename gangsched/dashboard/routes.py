"""The page's files, and the routes under /api that the page and `--server` ask.

A question that has no answer, as about a gang that does not exist, gets 200 and an error. Other errors are refusals.
"""

import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from importlib.resources import files
from typing import TypeVar

import msgspec
from aiohttp import web

from gangsched.client.dashboard_api import MOST_BODY, MOST_SECONDS_OF_SUGGESTIONS, PlanRequest
from gangsched.dashboard.answering import Answerer
from gangsched.dashboard.feed import Feed
from gangsched.dashboard.guard import VIEWER
from gangsched.dashboard.refusals import Refusal, json_response
from gangsched.explain.suggestions.budget import USUAL_SECONDS
from gangsched.explain.usage_report import Period
from gangsched.model.errors import UserError
from gangsched.model.text import ascii_json
from gangsched.model.times import parse_day, parse_duration
from gangsched.model.usage import parse_keys

T = TypeVar("T")

_HEARTBEAT = 3
"""A request for news is answered after so many seconds even if there is none, which shows that we are alive."""
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_NAMESPACE = re.compile(r"[a-z0-9-]{0,63}")


def routes(feed: Feed, answerer: Answerer, source: str, live: bool) -> list[web.RouteDef]:
    assets = {each.name: each for each in (files(__package__) / "page").iterdir()}

    async def asset(request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        if name not in assets or not (kind := _TYPES.get(name.rpartition(".")[2])):
            raise web.HTTPNotFound
        return web.Response(body=assets[name].read_bytes(), content_type=kind, charset="utf-8")

    async def news(request: web.Request) -> object:
        seen, viewer = request.query.get("seen", ""), request[VIEWER]
        await feed.wait(seen, _HEARTBEAT)
        told: dict[str, object] = {"source": source, "live": live, "viewer": viewer and viewer.name}
        if (view := feed.view) and (panels := await answerer.panels(viewer, view, seen)):
            told |= {"version": view.version, "view": panels}
        return told | {"trouble": feed.trouble, "behindSeconds": feed.lag}

    async def status(request: web.Request) -> object:
        return await answerer.status(request[VIEWER], _namespace(request), "all" in request.query)

    async def queues(request: web.Request) -> object:
        return await answerer.queues(request[VIEWER], _namespace(request))

    async def explanation(request: web.Request) -> object:
        return await answerer.explanation(request[VIEWER], *_gang(request))

    async def suggestions(request: web.Request) -> web.StreamResponse:
        """A line of JSON for each step of the search."""
        seconds = _parsed(request, "budget", parse_duration, str(USUAL_SECONDS))
        if seconds > MOST_SECONDS_OF_SUGGESTIONS:
            raise Refusal(400, f"the budget is more than the server's limit of {MOST_SECONDS_OF_SUGGESTIONS} s")
        # The last header keeps nginx from holding the lines back.
        stream = web.StreamResponse(headers={"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"})

        async def send(value: object) -> None:
            await stream.prepare(request)
            await stream.write(ascii_json(msgspec.json.encode(value)) + b"\n")

        try:
            async with aclosing(answerer.suggestions(request[VIEWER], *_gang(request), seconds)) as search:
                async for found in search:
                    await send(found)
        except UserError as error:
            await send({"error": str(error)})
        except ConnectionError:
            pass  # The viewer has left.
        return stream

    async def usage(request: web.Request) -> object:
        by = _parsed(request, "by", parse_keys, "queue")
        period = Period(_parsed(request, "since", parse_day, "30d"), _parsed(request, "until", parse_day, "0"))
        resources = request.query.getall("resource", [])
        return await answerer.usage(request[VIEWER], by, period, resources, _namespace(request))

    async def plan(request: web.Request) -> object:
        """It writes nothing either. Only its size keeps it from being a GET."""
        if request.content_type != "application/json":
            raise Refusal(415, "a plan is sent as application/json")
        try:
            asked = msgspec.json.decode(await request.read(), type=PlanRequest)
        except web.HTTPRequestEntityTooLarge:
            raise Refusal(413, f"the manifests are larger than the server's limit of {MOST_BODY >> 20} MiB") from None
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Refusal(400, f"the request cannot be read: {error}") from None
        _checked(asked.namespace)
        return await answerer.plan(request[VIEWER], asked)

    return [
        web.route("GET", "/", asset),
        web.route("GET", "/{name}", asset),
        *(
            web.route("GET", f"/api/{each.__name__}", _json(each))
            for each in (news, status, queues, explanation, usage)
        ),
        web.route("GET", "/api/suggestions", suggestions),
        web.route("POST", "/api/plan", _json(plan)),
    ]


def _json(answer: Callable[[web.Request], Awaitable[object]]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handler(request: web.Request) -> web.Response:
        try:
            return json_response(await answer(request))
        except UserError as error:
            return json_response({"error": str(error)})

    return handler


def _parsed(request: web.Request, name: str, parse: Callable[[str], T], default: str) -> T:
    try:
        return parse(request.query.get(name, default))
    except ValueError as error:
        raise Refusal(400, f"{name}: {error}") from None


def _namespace(request: web.Request) -> str:
    return _checked(request.query.get("namespace", ""))


def _gang(request: web.Request) -> tuple[str, str]:
    """From namespace/name. An empty namespace stands for any."""
    namespace, _, name = request.query.get("gang", "").partition("/")
    return _checked(namespace), name


def _checked(namespace: str) -> str:
    if not _NAMESPACE.fullmatch(namespace):
        raise Refusal(400, f"{namespace[:64]!r} cannot be the name of a namespace")
    return namespace
