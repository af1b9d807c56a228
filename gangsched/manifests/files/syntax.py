"""Parses YAML and JSON as kubectl does, within limits, and finds the line of a field."""

import itertools
import json
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from gangsched.manifests.files.sources import MIB, Source

MOST_LEVELS = 100
MOST_ALIASED = 1_000_000
"""How many values aliases may add to a file. Ten lines of aliases of aliases can stand for billions."""

Step = str | int
_TAG = "tag:yaml.org,2002:"
_BLANK = re.compile(r"\s*")
_JSON_OBJECT = re.compile(r'[\s[]*\{\s*"')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NO_KEY = object()


class Parsed(NamedTuple):
    value: Any
    start: int
    end: int
    """Where its text lies in the source."""


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        return _without_nulls(super().construct_mapping(node, deep).items())


def _number(loader: _Loader, node: yaml.ScalarNode) -> object:
    if ":" in node.value:  # YAML 1.1 would read 1:30 as 90.
        return node.value
    return (
        _within_64_bits(loader.construct_yaml_int(node))
        if node.tag.endswith("int")
        else _whole_if_it_is(loader.construct_yaml_float(node))
    )


def _within_64_bits(written: str | int) -> float:
    """Kubernetes reads a larger integer as a float too."""
    number = int(written)
    return number if abs(number) < 2**63 else float(str(number))


def _whole_if_it_is(written: str | float) -> float:
    """Programs that make manifests write 3.0 for 3."""
    number = float(written)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _text(loader: _Loader, node: yaml.ScalarNode) -> object:
    return node.value


for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _number)
for _name in ("timestamp", "value"):
    _Loader.add_constructor(_TAG + _name, _text)


def parse(source: Source) -> list[Parsed]:
    """Each document that is not empty. Fields that are null are dropped, as the API server drops them."""
    if source.text.lstrip().startswith(("{", "[")):
        try:
            return list(_json_documents(source))
        except (ValueError, RecursionError) as error:
            # This may be YAML in flow style. Its parser also gives better errors, but is too slow on a large file.
            if isinstance(error, json.JSONDecodeError) and len(source.text) > MIB and _JSON_OBJECT.match(source.text):
                raise source.error(error.lineno, f"this is not valid JSON ({error.msg})") from None
    try:
        if (documents := _plain_documents(source)) is not None:
            return documents
        _check_limits(source)
        return list(_yaml_documents(source))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise source.error(line, cause + _hint(source, line)) from None
    except yaml.reader.ReaderError as error:
        line = source.text.encode()[: error.position].count(b"\n") + 1
        raise source.error(line, f"{error.reason}; save the file as plain UTF-8 text") from None


def line_of(source: Source, document: Parsed, path: Iterable[Step]) -> int:
    """The line of a field, or of the nearest one above it that exists. Only an error pays for this second parse."""
    first, line = source.line_at(document.start), 0
    text = source.text[document.start : document.end]
    indent = document.start - source.text.rfind("\n", 0, document.start) - 1
    events = yaml.parse(" " * indent + text, _Loader)
    with suppress(yaml.YAMLError):
        node = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        for step in path:
            if not isinstance(node, yaml.CollectionStartEvent):
                break
            children = _children(events)
            if isinstance(node, yaml.SequenceStartEvent):
                found = node = next((child for index, child in enumerate(children) if index == step), None)
            else:
                keys = itertools.islice(children, 0, None, 2)
                found = next((key for key in keys if getattr(key, "value", None) == step), None)
                node = next(children, None)
            if found and found.start_mark:
                line = found.start_mark.line
    return first + line


def _children(events: Iterator[yaml.Event]) -> Iterator[yaml.NodeEvent]:
    """The first event of each key and value of the collection that has just begun. Nothing is kept in memory."""
    depth = 0
    for event in events:
        if depth == 0 and isinstance(event, yaml.NodeEvent):
            yield event
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth < 0:
            return


def _without_nulls(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {key: value for key, value in pairs if value is not None}


def _json_documents(source: Source) -> Iterator[Parsed]:
    """Several JSON documents may follow each other, as jq prints them."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_nulls, parse_float=_whole_if_it_is, parse_int=_within_64_bits)
    text, end = source.text, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        value, end = decoder.raw_decode(text, blank.end())
        if _SURROGATE.search(text, blank.end(), end):
            json.dumps(value, ensure_ascii=False).encode()  # Fails on a lone surrogate, which cannot be printed.
        yield Parsed(value, blank.end(), end)


def _plain_documents(source: Source) -> list[Parsed] | None:
    """Builds values straight from the parser's events, several times faster and smaller than PyYAML's tree of nodes.

    It handles the YAML that programs print. It returns None at an anchor, a tag, a merge, or a fault beyond syntax.
    """
    loader = _Loader(source.text)
    documents: list[Parsed] = []
    scalars: dict[str, Any] = {}
    stack: list[tuple[Any, Any]] = []
    parent: Any = None
    key: Any = _NO_KEY
    start = 0
    event: Any
    for event in iter(loader.get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            if event.tag or event.anchor:
                return None
            value = event.value
            if not event.style:
                try:
                    value = scalars[value]
                except KeyError:
                    tag = loader.resolve(yaml.ScalarNode, value, event.implicit)  # type: ignore[no-untyped-call]
                    node = yaml.ScalarNode(tag, value)
                    try:
                        value = scalars[node.value] = loader.construct_document(node)
                    except (ValueError, yaml.YAMLError):
                        return None
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if event.tag or event.anchor or len(stack) == MOST_LEVELS or (type(parent) is dict and key is _NO_KEY):
                return None
            if not stack:
                start = event.start_mark.index
            stack.append((parent, key))
            parent, key = {} if kind is yaml.MappingStartEvent else [], _NO_KEY
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = parent
            if kind is yaml.MappingEndEvent and None in value.values():
                value = _without_nulls(value.items())
            parent, key = stack.pop()
        elif kind is yaml.AliasEvent:
            return None
        else:
            continue

        if key is not _NO_KEY:
            parent[key], key = value, _NO_KEY
        elif type(parent) is dict:
            if value in parent:
                if not (len(stack) == 1 and value == "apiVersion" and parent.get("kind") == "List"):
                    return None
                # `kubectl get -o yaml >> FILE` puts nothing between its lists.
                documents.append(Parsed(_without_nulls(parent.items()), start, event.start_mark.index))
                parent, start = {}, event.start_mark.index
            key = value
        elif stack:
            parent.append(value)
        elif value is not None:
            if kind is yaml.ScalarEvent:
                start = event.start_mark.index
            documents.append(Parsed(value, start, event.end_mark.index))
    return documents


def _yaml_documents(source: Source) -> Iterator[Parsed]:
    loader = _Loader(source.text)
    while loader.check_node() and (node := loader.get_node()):
        try:
            value = loader.construct_document(node)
        except (ValueError, KeyError) as error:
            raise source.error(node.start_mark.line + 1, f"a value in this document is malformed: {error}") from None
        if value is not None:
            yield Parsed(value, node.start_mark.index, node.end_mark.index)


class _Open:
    """A list or mapping whose end has not been reached."""

    def __init__(self, event: yaml.CollectionStartEvent, values_before: int) -> None:
        self.anchor, self.values_before = event.anchor, values_before
        self.keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
        self.children = 0


def _check_limits(source: Source) -> None:
    """Look at the events before anything is built: the C parser overflows its stack on deep nesting."""
    stack: list[_Open] = []
    sizes: dict[str | None, int] = {}
    values = aliased = 0
    for event in yaml.parse(source.text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            sizes[closed.anchor] = values - closed.values_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        line = event.start_mark.line + 1 if event.start_mark else None
        if stack:
            parent = stack[-1]
            parent.children += 1
            if parent.keys is not None and parent.children % 2 and isinstance(event, yaml.ScalarEvent):
                if event.value in parent.keys and event.value != "<<":
                    cure = "; put a line of --- between objects" if len(stack) == 1 else ""
                    raise source.error(line, f"the key {event.value[:64]!r} appears twice{cure}")
                parent.keys.add(event.value)
        size = 1
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event, values))
            if len(stack) > MOST_LEVELS:
                raise source.error(line, f"it is nested deeper than the limit of {MOST_LEVELS} levels")
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in stack):
                raise source.error(line, f"the alias *{event.anchor} contains itself")
            aliased += (size := sizes.get(event.anchor, 1))
            if aliased > MOST_ALIASED:
                raise source.error(line, f"aliases stand for more than the limit of {MOST_ALIASED:,} values")
        values += size


def _hint(source: Source, line: int | None) -> str:
    """Suggest a fix for a common slip near this line, such as a tab. The parser may notice it two lines late."""
    near = "\n".join(source.text.split("\n", line)[max(0, line - 3) : line]) if line else ""
    for sign, hint in (
        ("\t", "indent with spaces, not tabs"),
        ("\N{NO-BREAK SPACE}", "replace the no-break space with a plain one"),
        ("```", "remove the code fence"),
        ("// ", "JSON has no comments"),
        ("{{", "render the template first"),
    ):
        if sign in near:
            return f"; {hint}"
    return ""
