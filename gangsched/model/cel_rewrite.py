"""Rewrites a device selector from Kubernetes' CEL into the plainer CEL of our library, and notes what it reads.

The library has no map with a default, no opaque types and no comprehensions with two variables. So a lookup of a domain
gets a fallback, and quantities and versions, which are maps with the key `TAG`, are kept from being used as maps.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

TAG = "#"
_TOKEN = re.compile(
    r"""(?:\s|//[^\n]*)*+(
        [bB]?[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^'\n]*'|"[^"\n]*")
      | [bB]?(?:'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*")
      | 0x[0-9a-fA-F]+[uU]? | \d*\.?\d+(?:[eE][+-]?\d+|[uU])? | \w+ | [=!<>]= | && | \|\| | \S | \Z
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_PLAIN_STRING = re.compile(r"""(['"])([\w./-]*)\1""")
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_STRENGTH = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_LOOPS = {"all", "exists", "exists_one", "existsOne", "map", "filter", "transformList", "sortBy"}
_WITH_TWO_VARIABLES = {
    "all": "all", "exists": "exists", "exists_one": "exists_one", "existsOne": "exists_one", "transformList": "map"
}  # fmt: skip
_MOST_ENTRIES = 32
"""A device has at most so many attributes and capacities. It is also the guess for a list that is computed."""


class _Is(Enum):
    DEVICE = auto()
    DOMAINS = auto()
    """`device.attributes` or `device.capacity`."""
    DOMAIN = auto()
    PLAIN = auto()
    """Neither a quantity nor a version."""
    UNKNOWN = auto()


class _Part(NamedTuple):
    text: str
    what: _Is = _Is.UNKNOWN
    length: int = _MOST_ENTRIES
    presence: str | None = None
    """What `has` of it becomes, if it is the selection of a field."""


class Rewritten(NamedTuple):
    text: str
    names: frozenset[str] | None
    steps: int
    """How many tokens one evaluation may go through, counting each turn of a loop."""


def rewrite(expression: str) -> Rewritten:
    """Raises ValueError."""
    rewriter = _Rewriter(expression)
    text = rewriter.value(rewriter.expression())
    rewriter.expect("")
    return Rewritten(text, None if rewriter.reads_any else frozenset(rewriter.names), rewriter.steps)


def _is_tagged(variable: str) -> str:
    return f"type({variable}) == map && '{TAG}' in {variable}"


class _Rewriter:
    """A recursive descent that copies what it has no reason to change."""

    def __init__(self, expression: str) -> None:
        self._tokens, self._at = [*_TOKEN.findall(expression), "", "", "", ""], 0
        self._scope, self._turns = {"device": _Part("device", _Is.DEVICE)}, 1
        self.names: set[str] = set()
        self.reads_any, self.steps = False, 0

    def value(self, part: _Part) -> str:
        """The text of a part that goes where we do not follow it."""
        if part.what in (_Is.DEVICE, _Is.DOMAINS):
            raise ValueError(f"using {part.text} as a whole is not supported; look up a domain in it")
        self.reads_any |= part.what is _Is.DOMAIN
        return part.text

    def expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected()

    def expression(self) -> _Part:
        condition = self._binary(0)
        if not self._accept("?"):
            return condition
        then = self.value(self._binary(0))
        self.expect(":")
        return _Part(f"{self.value(condition)} ? {then} : {self.value(self.expression())}")

    def _peek(self, ahead: int = 0) -> str:
        return str(self._tokens[self._at + ahead])

    def _take(self) -> str:
        token = self._peek()
        self._at += bool(token)
        self.steps += self._turns
        return token

    def _accept(self, token: str) -> bool:
        if found := self._peek() == token:
            self._take()
        return found

    def _unexpected(self) -> ValueError:
        return ValueError(f"syntax error at {self._peek()[:40]!r}" if self._peek() else "it ends too early")

    def _name(self) -> str:
        if not self._peek().isidentifier():
            raise self._unexpected()
        return self._take()

    def _binary(self, weakest: int) -> _Part:
        left = self._unary()
        while _STRENGTH.get(self._peek(), -1) >= weakest:
            operator = self._take()
            right = self._binary(_STRENGTH[operator] + 1)
            length = left.length + right.length if operator == "+" else _MOST_ENTRIES
            left = _Part(self._operation(left, operator, right), _Is.PLAIN, length)
        return left

    def _operation(self, left: _Part, operator: str, right: _Part) -> str:
        first = self.value(left)
        if operator == "in":
            if right.what is _Is.DOMAIN and (literal := _PLAIN_STRING.fullmatch(first)):
                self.names.add(literal[2])
                return f"{first} in {right.text}"
            return f"{first} in {self._collection(right)}"
        second = self.value(right)
        if operator in ("<", "<=", ">", ">="):  # Kubernetes orders numbers of different types.
            return f"dyn({first}) {operator} {second}"
        if operator != "==" or left.what is not _Is.UNKNOWN:
            return f"{first} {operator} {second}"
        # A quantity or a version fails when it is compared with another type, but only on the left of ==.
        if right.what is _Is.PLAIN:
            return f"{self._untagged(first)} == {second}"
        is_alike = f"b__ == null || {_is_tagged('b__')} && a__['{TAG}'] == b__['{TAG}']"
        test = f"{_is_tagged('a__')} && !({is_alike}) ? misused__(a__) : a__ == b__"
        return f"cel.bind(a__, dyn({first}), cel.bind(b__, dyn({second}), {test}))"

    def _untagged(self, text: str) -> str:
        return f"cel.bind(a__, dyn({text}), {_is_tagged('a__')} ? misused__(a__) : a__)"

    def _collection(self, part: _Part) -> str:
        """The text of a part that is searched, measured or iterated over."""
        if part.what is _Is.DOMAINS:
            self.reads_any = True
            return part.text
        return self._untagged(part.text) if part.what is _Is.UNKNOWN else self.value(part)

    def _unary(self) -> _Part:
        if self._peek() in ("!", "-"):
            return _Part(self._take() + self.value(self._unary()), _Is.PLAIN)
        part = self._primary()
        while self._peek() in (".", "["):
            is_index, is_optional = self._take() == "[", self._accept("?")
            if is_index:
                key = self.value(self.expression())
                self.expect("]")
                part = self._lookup(part, key, f"[{'?' * is_optional}{key}]", is_optional)
            elif (name := self._name()) and not is_optional and self._accept("("):
                part = self._method(part, name)
            else:
                presence = "true" if part.what is _Is.DOMAINS else f"has({part.text}.{name})"
                part = self._lookup(part, f"'{name}'", f".{'?' * is_optional}{name}", is_optional)
                part = part._replace(presence=presence)
        return part

    def _lookup(self, within: _Part, key: str, written: str, is_optional: bool) -> _Part:
        literal = _PLAIN_STRING.fullmatch(key)
        if within.what is _Is.DOMAINS:
            domain = _Part(f"{within.text}[?{key}].orValue({{}})", _Is.DOMAIN)
            return _Part(f"optional.of({self.value(domain)})") if is_optional else domain
        if within.what is _Is.DEVICE and literal:
            if literal[2] in ("driver", "allowMultipleAllocations"):
                return _Part(within.text + written, _Is.PLAIN)
            if literal[2] not in ("attributes", "capacity"):
                raise ValueError(f"a device has no field {literal[2]}")
            if not is_optional:
                return _Part(within.text + written, _Is.DOMAINS)
        if within.what is _Is.DOMAIN and literal:
            self.names.add(literal[2])
            return _Part(within.text + written)
        return _Part(self.value(within) + written)

    def _primary(self) -> _Part:
        token = self._peek()
        if not (token in ("(", "[", "{") or token[-1:].isalnum() or token.endswith(("'", '"', "_"))):
            raise self._unexpected()
        self._take()
        if token == "(":
            inner = self.expression()
            self.expect(")")
            return inner._replace(text=f"({inner.text})")
        if token in ("[", "{"):
            closing = "]" if token == "[" else "}"
            items = self._items(closing)
            return _Part(token + ", ".join(items) + closing, _Is.PLAIN, len(items))
        if not token.isidentifier() or token in ("true", "false"):
            return _Part(token, _Is.PLAIN)
        if not self._accept("("):
            return self._scope.get(token) or _Part(token)
        if token not in ("has", "size"):
            return _Part(f"{token}({', '.join(self._items(')'))})")
        argument = self.expression()
        self.expect(")")
        if token == "size":
            return _Part(f"size({self._collection(argument)})", _Is.PLAIN)
        if argument.presence is None:
            raise ValueError("has() takes a field, as in has(device.attributes['example.com'].model)")
        return _Part(argument.presence, _Is.PLAIN)

    def _items(self, closing: str) -> list[str]:
        """The elements of a list, the entries of a map or the arguments of a call."""
        items = []
        while not self._accept(closing):
            item = "?" * self._accept("?") + self.value(self.expression())
            if closing == "}":
                self.expect(":")
                item += f": {self.value(self.expression())}"
            items.append(item)
            if self._peek() != closing:
                self.expect(",")
        return items

    def _variable(self) -> str:
        name = self._name()
        self.expect(",")
        return name

    def _method(self, target: _Part, name: str) -> _Part:
        if (target.text, name) == ("cel", "bind"):
            variable, bound = self._variable(), self.expression()
            self.expect(",")
            body = self._body({variable: _Part(variable, bound.what, bound.length)}, 1)
            return _Part(f"cel.bind({variable}, {bound.text}, {body})")
        if name in _LOOPS:
            return self._loop(target, name)
        if name in ("optMap", "optFlatMap"):
            variable = self._variable()
            return _Part(f"{self.value(target)}.{name}({variable}, {self._body({variable: _Part(variable)}, 1)})")
        text, arguments = self._collection(target) if name == "size" else self.value(target), self._items(")")
        if name in ("indexOf", "lastIndexOf") and len(arguments) == 1:  # The library's own takes no more overloads.
            call = f"type(a__) == list ? a__.{name}__(b__) : a__.{name}(b__)"
            return _Part(f"cel.bind(a__, dyn({text}), cel.bind(b__, dyn({arguments[0]}), {call}))", _Is.PLAIN)
        length = _MOST_ENTRIES
        if (text, name) == ("lists", "range"):
            length = int(arguments[0]) if arguments and arguments[0].isdigit() else 10_000
        return _Part(f"{text}.{name}({', '.join(arguments)})", length=max(length, target.length))

    def _loop(self, target: _Part, name: str) -> _Part:
        text, key = self._collection(target), self._variable()
        if not (name in _WITH_TWO_VARIABLES and self._peek().isidentifier() and self._peek(1) == ","):
            body = self._body({key: _Part(key)}, target.length)
            return _Part(f"{text}.{name}({key}, {body})", _Is.PLAIN, target.length)
        item = self._variable()
        body = self._body({key: _Part(key), item: _Part(item)}, target.length, f"cel.bind({item}, c__[{key}], {{}})")
        keys = "(type(c__) == list ? dyn(lists.range(size(c__))) : c__)"
        loop = f"{keys}.{_WITH_TWO_VARIABLES[name]}({key}, {body})"
        return _Part(f"cel.bind(c__, dyn({text}), {loop})", _Is.PLAIN, target.length)

    def _body(self, variables: dict[str, _Part], turns: int, around_each: str = "{}") -> str:
        """The remaining arguments of a macro, which see its variables."""
        outer = self._scope, self._turns
        self._scope, self._turns = self._scope | variables, self._turns * max(turns, 1)
        arguments = self._items(")")
        self._scope, self._turns = outer
        return ", ".join(map(around_each.format, arguments))
