"""Decides whether a request is served at all, and for whom.

Listening on loopback is not enough: a site can point a name of its own at 127.0.0.1, or just send requests there.
Nor is a token: an SSO proxy adds it to whatever a browser sends with its cookie, at any site's bidding.
"""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

from gangsched.dashboard.access import Reviewer, Viewer, bearer_token
from gangsched.dashboard.refusals import Refusal

VIEWER = web.RequestKey[Viewer | None]("viewer")
"""None on a dashboard that is not shared."""

# Any port, since a tunnel may end on another one.
_OWN_HOST = re.compile(r"(127(\.[0-9]{1,3}){3}|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    # With no policy allowed, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def guard(app: web.Application, reviewer: Reviewer | None) -> None:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if not reviewer and not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
                raise Refusal(403, "the dashboard answers only as 127.0.0.1 or localhost, unless it is --shared")
            if _is_from_another_site(request) and not _opens_the_page(request):
                raise Refusal(403, "the dashboard answers no other site; paste its address into the address bar")
            request[VIEWER] = await reviewer.viewer_of(bearer_token(request.headers)) if reviewer else None
            return await handler(request)
        except Refusal as refusal:
            return refusal.response()

    app.middlewares.append(admit)
    app.on_response_prepare.append(_restrict)


def _is_from_another_site(request: web.Request) -> bool:
    """The browser's own word comes first, since a proxy may change the scheme and the host."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("none", "same-origin")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def _opens_the_page(request: web.Request) -> bool:
    """As a link does, or the redirect after a login. The other site cannot read the window that it has opened."""
    how = request.headers.get("Sec-Fetch-Mode"), request.headers.get("Sec-Fetch-Dest")
    return (request.method, request.path, *how) == ("GET", "/", "navigate", "document")


async def _restrict(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
