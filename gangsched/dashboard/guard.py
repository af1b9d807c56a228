"""Keeps other web sites from reading the cluster through the user's browser.

Listening on loopback is not enough: a site can point a name of its own at 127.0.0.1, or just send requests there.
"""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

# Any port, since a tunnel may end on another one.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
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


def guard(app: web.Application) -> None:
    app.middlewares.append(_admit)
    app.on_response_prepare.append(_restrict)


@web.middleware
async def _admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    if not _OWN_HOST.fullmatch(host):
        raise web.HTTPForbidden(text="The dashboard answers only as 127.0.0.1 or localhost.\n")
    origin = f"http://{host}"
    site = request.headers.get("Sec-Fetch-Site", "none")
    if request.headers.get("Origin", origin) != origin or site not in ("none", "same-origin"):
        raise web.HTTPForbidden(text="The dashboard answers no other site. Paste its address into the address bar.\n")
    if request.method != "GET":
        raise web.HTTPMethodNotAllowed(request.method, ["GET"], text="The dashboard is read-only.\n")
    return await handler(request)


async def _restrict(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
