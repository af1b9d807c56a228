"""Reads a file that a user names, and builds the error messages about it."""

import gzip
import io
import json
import os
import sys
import zlib
from contextlib import nullcontext
from typing import NamedTuple

from gangsched.model.errors import UserError

STDIN = "-"
MIB = 2**20
_GZIP_MAGIC = b"\x1f\x8b"


class Source(NamedTuple):
    name: str
    text: str
    """Its lines end in a line feed, whatever the file used."""

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, line: int | None, cause: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


class Content(NamedTuple):
    name: str
    data: bytes

    @property
    def encoding(self) -> str:
        """JSON and YAML may be in any UTF. Windows PowerShell's `>` writes UTF-16."""
        return json.detect_encoding(self.data)

    def decode(self, encoding: str | None = None) -> Source:
        try:
            return Source(self.name, io.TextIOWrapper(io.BytesIO(self.data), encoding or self.encoding).read())
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            cause = f"this is not {error.encoding.upper()} text; save the file as UTF-8"
            raise Source(self.name, "").error(line, cause) from None


def read_source(path: str, most_bytes: int, encoding: str) -> Source:
    return read_bytes(path, most_bytes).decode(encoding)


def read_bytes(path: str, most_bytes: int) -> Content:
    """Read a file or standard input, plain or gzip. The limit applies before and after unpacking."""
    unread = Source("standard input" if path == STDIN else path, "")
    too_large = unread.error(None, f"it holds more than the limit of {most_bytes // MIB} MiB")
    try:
        if path != STDIN and os.path.getsize(path) > most_bytes:
            raise too_large
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            data = file.read(most_bytes + 1)
        if data.startswith(_GZIP_MAGIC) and len(data) <= most_bytes:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most_bytes + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unread.error(None, f"the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise unread.error(None, error.strerror or str(error)) from None
    if len(data) > most_bytes:
        raise too_large
    return Content(unread.name, data)
