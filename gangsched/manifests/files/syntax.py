"""Parses YAML and JSON as kubectl does, within limits, and finds the line of a field."""

import itertools
import json
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from gangsched.manifests.files.sources import MIB, Source

MOST_LEVELS = 100
TOO_DEEP = f"it is nested deeper than the limit of {MOST_LEVELS} levels"
MOST_DIGITS = 1000
MOST_ALIASED = 1_000_000
"""How many values aliases may add to a file. Ten lines of aliases of aliases can stand for billions."""
MOST_ALIASED_TEXT = 32 * MIB
"""How many characters they may add. An alias shares its text, but whatever is built from it holds a copy."""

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
    if len(node.value) > MOST_DIGITS:
        cause = f"a number is longer than the limit of {MOST_DIGITS:,} digits"
        raise yaml.constructor.ConstructorError(problem=cause, problem_mark=node.start_mark)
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
        check_limits(source)
        return list(_yaml_documents(source))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if "nesting depth" in cause:  # The scanner looks ahead, so it may reach its own limit before we see ours.
            cause = TOO_DEEP
        raise source.error(line, cause + _hint(source, line)) from None
    except yaml.reader.ReaderError as error:
        line = source.text.encode()[: error.position].count(b"\n") + 1
        raise source.error(line, f"{error.reason}; save the file as plain UTF-8 text") from None


def is_too_deep(value: object) -> bool:
    """JSON's parser knows only Python's recursion limit, which leaves no room for code that walks what it returns."""
    level: list[Any] = [value]
    for _ in range(MOST_LEVELS):
        parts = (part for each in level for part in (each.values() if isinstance(each, dict) else each))
        if not (level := [part for part in parts if isinstance(part, dict | list)]):
            return False
    return True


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
        except (ValueError, LookupError) as error:
            raise source.error(node.start_mark.line + 1, f"a value in this document is malformed: {error}") from None
        if value is not None:
            yield Parsed(value, node.start_mark.index, node.end_mark.index)


@dataclass(slots=True)
class _Size:
    """Of a value, with its aliases written out."""

    values: int = 1
    text: int = 0
    levels: int = 0

    def add(self, part: "_Size") -> None:
        self.values += part.values
        self.text += part.text
        self.levels = max(self.levels, part.levels + 1)


class _Open:
    """A list or mapping whose end has not been reached."""

    def __init__(self, event: yaml.CollectionStartEvent) -> None:
        self.anchor, self.size = event.anchor, _Size(levels=1)
        self.keys: set[str] | None = set() if isinstance(event, yaml.MappingStartEvent) else None
        self.children = 0

    def repeats_a_key(self, child: yaml.NodeEvent) -> bool:
        """Call it for each child in turn."""
        self.children += 1
        if self.keys is None or not self.children % 2 or not isinstance(child, yaml.ScalarEvent):
            return False
        repeats = child.value in self.keys and child.value != "<<"
        self.keys.add(child.value)
        return repeats


def check_limits(source: Source) -> None:
    """Look at the events before anything is built: the C parser overflows its stack on deep nesting."""
    stack: list[_Open] = []
    sizes: dict[str | None, _Size] = {}
    aliased = _Size(values=0)
    for event in yaml.parse(source.text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else None
        if stack and isinstance(event, yaml.NodeEvent) and stack[-1].repeats_a_key(event):
            cure = "; put a line of --- between objects" if len(stack) == 1 else ""
            raise source.error(line, f"the key {getattr(event, 'value', '')[:64]!r} appears twice{cure}")
        size = None
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event))
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size = sizes[closed.anchor] = closed.size
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = _Size(text=len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in stack):
                raise source.error(line, f"the alias *{event.anchor} contains itself")
            aliased.add(size := sizes.get(event.anchor, _Size()))
            if aliased.values > MOST_ALIASED:
                raise source.error(line, f"aliases stand for more than the limit of {MOST_ALIASED:,} values")
            if aliased.text > MOST_ALIASED_TEXT:
                raise source.error(line, f"aliases stand for more than the limit of {MOST_ALIASED_TEXT // MIB} MiB")
        if len(stack) + (size.levels if size else 0) > MOST_LEVELS:
            raise source.error(line, TOO_DEEP)
        if size and stack:
            stack[-1].size.add(size)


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
