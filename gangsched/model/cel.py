"""Device selectors, which are CEL expressions. Only this module uses the library, and loads it at the first of them."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from gangsched.model.cel_functions import FUNCTIONS, Function, quantity_of, version_of
from gangsched.model.cel_rewrite import rewrite
from gangsched.model.devices import Device

if TYPE_CHECKING:
    from cel_expr_python.cel import Env, Expression

_LONGEST = 10 * 1024
"""The API server's limit for an expression, in bytes."""
_MICROSECONDS_TO_START, _MICROSECONDS_TO_COPY_ALL, _MICROSECONDS_A_STEP = 20, 100, 2
_MOST_STEPS = 1_000_000
_NANOS_IN_A_MILLI = 10**6
_LIBRARY_PREFIX = re.compile(r"^(?:[A-Z_]+: |<input>:-?\d+:-?\d+: )+| \(in container ''\)| \[[A-Z_]+\]$")


class DeviceSelector:
    def __init__(self, expression: str) -> None:
        self.fault: str | None = None
        """Why it cannot be evaluated on any device."""
        self.names: frozenset[str] | None = frozenset()
        """The attributes and capacities that it may read, without their domains. None if it may read any."""
        self.cost = 1
        """A rough upper estimate for one evaluation, in microseconds."""
        try:
            self._program = self._compile(expression)
        except ImportError:
            self.fault = "the package cel-expr-python, which evaluates selectors, is not installed"
        except RecursionError:
            self.fault = "it is nested too deeply"
        except (ValueError, RuntimeError) as error:
            self.fault = _in_words(str(error))

    def _compile(self, expression: str) -> "Expression":
        if len(expression.encode()) > _LONGEST:
            raise ValueError(f"it is longer than the limit of {_LONGEST:,} bytes")
        text, names, steps = rewrite(expression)
        if steps > _MOST_STEPS:
            raise ValueError(f"its loops may take more than the limit of {_MOST_STEPS:,} steps")
        program = _environment().compile(text)
        if (result := program.return_type().name()) not in ("BOOL", "DYN"):
            raise ValueError(f"its result is {result.lower()}, not bool")
        self.names = names
        self.cost = _MICROSECONDS_TO_START + _MICROSECONDS_TO_COPY_ALL * (names is None) + _MICROSECONDS_A_STEP * steps
        return program

    def evaluate(self, driver: str, device: Device) -> bool | str:
        """Whether the device matches, or the text of an error."""
        if self.fault:
            return self.fault
        try:
            result = self._program.eval(data={"device": self._variable(driver, device)})
            value, kind = result.value(), result.type().name()
        except (ValueError, RuntimeError) as error:
            return _in_words(str(error))
        if isinstance(value, bool):
            return value
        return _in_words(value) if kind == "ERROR" else f"its result is {kind.lower()}, not bool"

    def _variable(self, driver: str, device: Device) -> dict[str, Any]:
        attributes: dict[str, dict[str, Any]] = {}
        capacity: dict[str, dict[str, Any]] = {}
        for qualified, (kind, value) in device.attributes.items():
            domain, _, name = qualified.partition("/")
            if self.names is None or name in self.names:
                attributes.setdefault(domain, {})[name] = version_of(str(value)) if kind == "version" else value
        for qualified, amount in device.capacity.items():
            domain, _, name = qualified.partition("/")
            if self.names is None or name in self.names:
                capacity.setdefault(domain, {})[name] = quantity_of(amount.value * _NANOS_IN_A_MILLI)
        return {
            "driver": driver,
            "attributes": attributes,
            "capacity": capacity,
            "allowMultipleAllocations": device.is_shareable,
        }


@lru_cache(1024)
def compile_selector(expression: str) -> DeviceSelector:
    """It never raises: what is wrong with the expression is the selector's `fault`."""
    return DeviceSelector(expression)


def _in_words(error: str) -> str:
    """The library's further lines quote the rewritten expression, which its author would not recognize."""
    words = _LIBRARY_PREFIX.sub("", error.partition("\n")[0])[:200]
    words = words.replace("Key not found in map : ", "no such key: ")
    return words.replace("undeclared reference to", "unknown or unsupported name") or "the evaluation failed"


@cache
def _environment() -> "Env":
    from cel_expr_python import cel
    from cel_expr_python.ext.ext_bindings import ExtBindings
    from cel_expr_python.ext.ext_lists import ExtLists
    from cel_expr_python.ext.ext_optional import ExtOptional
    from cel_expr_python.ext.ext_strings import ExtStrings

    types = {name: getattr(cel.Type, name.upper()) for name in ("bool", "int", "double", "string", "dyn", "list")}
    types["map"] = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)

    def overload(function: Function) -> cel.Overload:
        parameters = [types[name] for name in function.parameters.removeprefix(".").split()]
        is_member = function.parameters.startswith(".")
        name = f"{function.name}({function.parameters})"
        return cel.Overload(name, types[function.result], parameters, is_member, function.run)

    return cel.NewEnv(
        variables={"device": types["map"]},
        extensions=[ExtBindings(), ExtLists(), ExtOptional(), ExtStrings()],
        functions=[
            cel.FunctionDecl(name, [overload(each) for each in FUNCTIONS if each.name == name])
            for name in dict.fromkeys(each.name for each in FUNCTIONS)
        ],
    )
