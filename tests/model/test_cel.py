import random
import subprocess
import sys

import pytest

from gangsched.model.cel import DeviceSelector, compile_selector
from gangsched.model.devices import Device, DeviceCapacity

GPU = Device(
    "gpu-0",
    {
        "x.io/model": ("string", "Big 9"),
        "x.io/index": ("int", 3),
        "x.io/firmware": ("version", "2.10.0-rc.1+build"),
        "y.io/fast": ("bool", True),
    },
    {"x.io/memory": DeviceCapacity(16 * 2**30 * 1000)},
)


def spelled(expression):
    return expression.replace("$A", "device.attributes['x.io']").replace("$C", "device.capacity['x.io']")


CASES = {
    "device.driver == 'x.io' && !device.allowMultipleAllocations // a comment": True,
    "$A.model.lowerAscii().matches(r'^big \\d$')": True,
    "$A.index < 3.5 && 1 < 2.0 && -$A.index == -3": True,
    "$A['index'] in [1, 2]": False,
    "$A.absent == 1": "no such key",
    "$A.absent == 1 || device.attributes['y.io'].fast": True,
    "$A.model": "string, not bool",
    "$A.?absent.orValue(7) == 7 && !has($A.absent) && 'model' in $A": True,
    "size(device.attributes['z.io']) == 0 && !('z.io' in device.attributes)": True,
    "cel.bind(all, device.attributes, !has(all['z.io'].model) && all[device.driver].index == 3)": True,
    "$C.memory == quantity('16384Mi') && $C.memory.sub(quantity('16Gi')).add(2).asInteger() == 2": True,
    "$C.memory.isLessThan(quantity('16G'))": False,
    "quantity('1.5').asInteger() == 1": "integer",
    "isQuantity('1Gi') && !isQuantity('1GiB') && !quantity('1.5').isInteger()": True,
    "$C.memory.isLessThan(semver('1.0.0'))": "no such overload",
    "$A.firmware == semver('2.10.0-rc.1') && $A.firmware.minor() == 10": True,
    "$A.firmware.isLessThan(semver('2.10.0')) && $A.firmware.isGreaterThan(semver('v02.9', true))": True,
    "semver('2.9').major() == 2": "not a semantic version",
    "$A.firmware == '2.10.0'": "no such overload for a version",
    "$A.firmware == $A.model": "no such overload for a version",
    "$A.firmware != '2.10.0'": True,
    "$A.model == $A.firmware": False,
    "size($A.firmware) > 0": "no such overload",
    "$A.exists(name, value, name == 'index' && value == 3)": True,
    "[5, 6].all(i, v, v == i + 5) && [5, 6].transformList(i, v, i > 0, v * 2) == [12]": True,
    "$A.exists(name, $A[name] != 3 && name == 'index')": False,
    "sets.intersects([$A.index, 9], [3]) && [1, $A.index].max() == 3 && ['a', 'b'].indexOf('b') == 1": True,
    " || ".join(f"$A.index == {number}" for number in range(200, 0, -1)): True,
}


@pytest.mark.parametrize(("expression", "expected"), CASES.items(), ids=lambda each: str(each)[:50])
def test_verdict(expression, expected):
    selector = compile_selector(spelled(expression))
    verdict = selector.evaluate("x.io", GPU)
    assert selector.fault is None
    assert verdict is expected if isinstance(expected, bool) else expected in verdict


@pytest.mark.parametrize(
    ("expression", "fault"),
    [
        ("", "ends too early"),
        ("$A.model = 'a'", "syntax error at '='"),
        ("device.name == 'a'", "no field name"),
        ("1 + 1", "int, not bool"),
        ("isURL($A.model)", "unsupported name 'isURL'"),
        ("[device.attributes][0]['z.io'].size() == 0", "as a whole is not supported"),
        ("(" * 3000 + "true" + ")" * 3000, "nested too deeply"),
        ("true" + " " * 11_000, "longer than the limit"),
        ("$A.all(a, $A.all(b, $A.all(c, $A.all(d, a == d))))", "more than the limit"),
    ],
    ids=lambda each: each[:30],
)
def test_fault(expression, fault):
    selector = compile_selector(spelled(expression))
    assert fault in selector.fault
    assert selector.evaluate("x.io", GPU) == selector.fault


def test_nested_loops_cost_more():
    flat, nested = (compile_selector(spelled(each)) for each in ("$A.index == 1", "$A.all(a, $A.all(b, a == b))"))
    assert (flat.names, nested.names) == ({"index"}, None)
    assert nested.cost > 100 * flat.cost


def test_the_verdict_depends_only_on_the_names():
    """Each selector is also run without its names, so that it is shown every attribute."""
    rng = random.Random(1)
    maps = ["$A", "($A)", "g", "device.attributes[device.driver]", "device.attributes['y.io']", "[$A][0]", "dyn(g)"]
    forms = [
        "{m}.{n} == 1", "has({m}.{n})", "'{n}' in {m}", "{m}['{n}'] > 0", "{m}.?{n}.orValue(0) == 1", "size({m}) > 1",
        "{m}.exists(k, k == '{n}')", "{m}['' + '{n}'] == 1", "{m} == g", "'y.io' in device.attributes",
        "[{{'{n}': 1}}].all(g, g.{n} == 1)", "cel.bind(h, {m}, has(h.{n}))",
        "device.attributes[?'x.io'].{n}.hasValue()",
    ]  # fmt: skip
    narrowed = 0
    for _ in range(150):
        terms = [rng.choice(forms).format(m=rng.choice(maps), n=rng.choice("abc")) for _ in range(2)]
        expression = spelled(f"cel.bind(g, $A, {rng.choice([' && ', ' || ']).join(terms)})")
        selector, unfiltered, verdicts = DeviceSelector(expression), DeviceSelector(expression), {}
        assert selector.fault is None, expression
        if selector.names is None:
            continue
        narrowed, unfiltered.names = narrowed + 1, None
        for _ in range(30):
            names = [f"{domain}.io/{name}" for domain in "xy" for name in "abc" if rng.random() < 0.5]
            device = Device("d", {name: ("int", rng.randrange(2)) for name in names})
            key = tuple(each for each in device.attributes.items() if each[0][-1] in selector.names)
            verdict = unfiltered.evaluate("x.io", device)
            assert verdicts.setdefault(key, verdict) == verdict == selector.evaluate("x.io", device), expression
    assert narrowed > 15


def test_the_library_is_not_loaded_before_the_first_selector():
    code = "import sys, gangsched.model.cel; assert 'cel_expr_python' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
