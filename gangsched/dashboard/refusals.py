"""The HTTP errors that the page and the commands show to their user."""

from math import ceil

import msgspec
from aiohttp import web

from gangsched.model.text import ascii_json


class Refusal(Exception):
    def __init__(self, status: int, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.status, self.retry_after = status, retry_after

    def response(self) -> web.Response:
        response = json_response({"error": str(self)}, self.status)
        if self.status == 401:
            response.headers["WWW-Authenticate"] = 'Bearer realm="gangsched"'
        if self.retry_after is not None:
            response.headers["Retry-After"] = str(ceil(self.retry_after))
        return response


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=ascii_json(msgspec.json.encode(value)), status=status, content_type="application/json")
