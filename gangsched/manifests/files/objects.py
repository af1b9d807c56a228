"""Reads files of manifests into objects that remember where they were written."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gangsched.manifests.files.sources import MIB, STDIN, Content, Source, read_bytes
from gangsched.manifests.files.syntax import MOST_LEVELS, TOO_DEEP, Parsed, Step, is_too_deep, line_of, parse
from gangsched.model.errors import UserError

MOST_BYTES = 1024 * MIB
SNAPSHOT = ("gangsched.io", "Snapshot")
FORMAT_VERSION = 1
_SUFFIXES = (".yaml", ".yml", ".json", ".yaml.gz", ".yml.gz", ".json.gz")

T = TypeVar("T")


@dataclass(frozen=True, slots=True, eq=False)
class Manifest:
    body: dict[str, Any]
    """It has a kind and an apiVersion. Aliases may share its parts with other objects, so never change it."""
    source: Source
    document: Parsed
    path: tuple[Step, ...] = ()
    """Where it lies in its document: empty, unless it is an item of a list."""

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def group(self) -> str:
        return str(self.body["apiVersion"]).rpartition("/")[0]

    @property
    def from_cluster(self) -> bool:
        """Whether an API server has checked and completed it."""
        metadata = self.body.get("metadata")
        return isinstance(metadata, dict) and bool(metadata.get("uid"))

    def place(self) -> str:
        return f"{self.source.name}, line {line_of(self.source, self.document, self.path)}"

    def error(self, cause: str, *field: Step) -> UserError:
        metadata = self.body.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        subject = " ".join(part[:64] for part in (self.body.get("kind"), name) if isinstance(part, str) and part)
        line = line_of(self.source, self.document, (*self.path, *field))
        return self.source.error(line, f"{subject}: {cause}" if subject else cause)

    def decode(self, into: type[T], *field: Step) -> T:
        """The whole object or one field of it, checked against a type."""
        value: Any = self.body
        for depth, step in enumerate(field):
            if isinstance(step, int) and isinstance(value, list):
                value = value[step]
            elif isinstance(value, dict):
                value = value.get(step, {})
            else:
                raise self.error(f"{field_name(field[:depth])} must be a mapping", *field[:depth])
        try:
            return msgspec.convert(value, into)
        except msgspec.ValidationError as error:
            cause, _, below = str(error).partition(" - at ")
            where = field_name(field) + below.replace("`key` in ", "").strip("`$").replace("[...]", "")
            steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", where)]
            if cause.startswith("Expected `str"):
                cause += "; put the value in quotes"
            elif cause.startswith("Expected `int") and cause.endswith("`str`"):
                cause += "; write a whole number without quotes"
            raise self.error(f"{where.lstrip('.')}: {cause}" if where else cause, *steps) from None


def field_name(path: Iterable[Step]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def read_manifests(paths: Iterable[str], recursive: bool = False) -> list[Manifest]:
    """Each path is a file, a folder of files or "-", as for kubectl's -f. A List yields its items."""
    manifests: list[Manifest] = []
    for path in paths:
        found = [each for content in contents(path, recursive) for each in parse_manifests(content.decode())]
        if not found:
            raise nothing_in(path)
        manifests += found
    return manifests


def contents(path: str, recursive: bool = False) -> Iterator[Content]:
    return (read_bytes(file, MOST_BYTES) for file in files_at(path, recursive))


def files_at(path: str, recursive: bool = False) -> list[str]:
    if path == STDIN or not Path(path).is_dir():
        return [path]
    within = Path(path).rglob("*") if recursive else Path(path).iterdir()
    return [str(each) for each in sorted(within) if each.name.lower().endswith(_SUFFIXES) and not each.is_dir()]


def nothing_in(path: str) -> UserError:
    return UserError(f"{'standard input' if path == STDIN else path}: it holds no Kubernetes object")


def parse_manifests(source: Source) -> Iterator[Manifest]:
    """A snapshot comes before its items."""
    for document in parse(source):
        yield from _objects(source, document, document.value, (), {})


def _objects(
    source: Source, document: Parsed, value: Any, path: tuple[Step, ...], implied: dict[str, Any]
) -> Iterator[Manifest]:
    if isinstance(value, list) and not path:
        for index, item in enumerate(value):
            yield from _objects(source, document, item, (index,), {})
        return
    if not isinstance(value, dict):
        raise source.error(line_of(source, document, path), "this is not a Kubernetes object, with apiVersion and kind")
    manifest = Manifest(implied | value, source, document, path)
    for field in ("kind", "apiVersion"):
        if not (isinstance(manifest.body.get(field), str) and manifest.body[field]):
            hint = "; the file may be cut short" if "items" in value else ""  # kubectl prints a list's kind last.
            raise manifest.error(f"the object has no {field}{hint}")
    if len(path) > MOST_LEVELS:
        raise source.error(None, TOO_DEEP)
    if (manifest.group, manifest.kind) == SNAPSHOT:
        _check_format(manifest)
        yield manifest
        implied = {}
    elif manifest.kind.endswith("List") and isinstance(value.get("items"), list):
        # The API server leaves out the kind of a PodList's items.
        implied = {"apiVersion": manifest.body["apiVersion"], "kind": manifest.kind.removesuffix("List")}
    else:
        # A cluster's pods and nodes are the bulk of a dump, and only their declared fields are ever walked.
        if not (manifest.kind in ("Pod", "Node") and manifest.from_cluster) and is_too_deep(value):
            raise manifest.error(TOO_DEEP)
        yield manifest
        return
    for index, item in enumerate(value["items"]):
        yield from _objects(source, document, item, (*path, "items", index), implied)


def _check_format(snapshot: Manifest) -> None:
    """The version is checked first, since a later format may differ in every other field."""
    if "formatVersion" not in snapshot.body:
        raise snapshot.error("it has no formatVersion")
    if (version := snapshot.decode(int, "formatVersion")) > FORMAT_VERSION:
        cause = f"it is in format {version}, and this release reads up to format {FORMAT_VERSION}; upgrade gangsched"
        raise snapshot.error(cause, "formatVersion")
    if "takenAt" not in snapshot.body:
        raise snapshot.error("it has no takenAt, which comes last; the file may be cut short")
    snapshot.decode(list[Any], "items")
