"""Each of a gang's records, and the table of reservations, is written by one module."""

import ast
import re
from pathlib import Path

import pytest

import gangsched.engine
from gangsched.engine.pending.requeue_hints import HINTS
from gangsched.engine.state.causes import Cause

ROOT = Path(gangsched.engine.__file__).parent
TREES = {str(path.relative_to(ROOT)): ast.parse(path.read_text()) for path in ROOT.rglob("*.py")}
WRITERS = dict(re.findall(r"^    (\w+): .*  # (\S+\.py)$", (ROOT / "state/gang.py").read_text(), re.M))


def modules_with(test):
    return {name for name, tree in TREES.items() if any(map(test, ast.walk(tree)))}


def calls(node, owner, *methods):
    return isinstance(node, ast.Call) and any(ast.unparse(node.func).endswith(f"{owner}.{each}") for each in methods)


def test_every_record_names_its_writer():
    classes = [node for node in TREES["state/gang.py"].body if getattr(node, "name", "") in ("Gang", "History")]
    fields = {line.target.id for each in classes for line in each.body if isinstance(line, ast.AnnAssign)}
    assert fields - WRITERS.keys() == {"key", "events", "waiting", "placed"}


@pytest.mark.parametrize("field", WRITERS)
def test_a_record_is_assigned_only_by_its_writer(field):
    def writes(node):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            return re.search(rf"\b(gang|other|victim|culprit)(\.history)?\.{field}\b(?!\.)", ast.unparse(node))
        return calls(node, f".{field}", "file", "unfile", "clear", "pop", "update")

    assert modules_with(writes) == {WRITERS[field]}


def test_reservations_have_one_writer():
    assert modules_with(lambda node: calls(node, "reservations", "write")) == {"reservation/reserve.py"}


def test_every_cause_of_a_wait_has_its_requeue_hints():
    assert set(HINTS) == set(Cause.__subclasses__())
