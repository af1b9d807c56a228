"""`explain` answers first, and searches for suggestions afterwards within a budget."""

import json
import os
import pty
import select
import subprocess
import sys

import pytest

from gangsched.cli.explain import show_explanation
from gangsched.cli.progress import progress
from gangsched.explain.explainer import Explainer
from gangsched.explain.suggestions import search
from gangsched.explain.suggestions.budget import Budget
from gangsched.manifests.observing.observation import Observation
from gangsched.model.context import PriorityClass
from gangsched.model.policy import Policy
from tests.engine.builders import node, pod

NOW = 1_800_000_000


@pytest.fixture(scope="module")
def explainer():
    """More nodes would start `it`, and so would a priority."""
    running = pod("runs", gpu=1, node="a", phase="Running")
    ahead = [pod(f"ahead-{number}", gpu=1, created=NOW - 20) for number in range(5)]
    facts = [node("a", gpu=1), PriorityClass("urgent", 10), running, *ahead, pod("it", gpu=1, created=NOW - 10)]
    return Explainer(Observation(NOW, facts), Policy())


class Steps(Budget):
    """Its time is over once it has been asked so often."""

    def __init__(self, left):
        super().__init__()
        self.left = left

    def is_over(self):
        self.left -= 1
        if self.left < 0:
            self.abandon()
        return super().is_over()


def kinds(found):
    return [each.changes[0].kind for each in found.suggestions]


def test_each_suggestion_comes_before_the_next_is_tried(explainer):
    budget = Budget()
    assert not explainer.explain("default", "it").suggestions
    steps = explainer.suggest("default", "it", budget)
    assert budget.trials == 0
    first, *_, last = steps
    assert (kinds(first), kinds(last)) == (["AddNodes"], ["AddNodes", "RaisePriority"])
    assert first.trials < last.trials and last.done and not (first.done or last.cut_short or last.notes)


def test_wherever_the_time_ends_the_search_says_so_and_suggests_only_what_works(explainer):
    *_, whole = explainer.suggest("default", "it", plenty := Steps(10**6))
    least, seen = whole.suggestions[0].changes[0].nodes[0].count, set()
    for steps in range(0, 10**6 - plenty.left, 5):
        *_, found = explainer.suggest("default", "it", Steps(steps))
        assert found.done and found.cut_short and "used up its budget" in found.notes[0]
        assert all(nodes.count >= least for each in found.suggestions for nodes in each.changes[0].nodes)
        seen.add(tuple(kinds(found)))
    assert seen >= {(), ("AddNodes",)}


def test_behind_a_long_line_the_quick_trials_go_first(explainer, monkeypatch):
    monkeypatch.setattr(search, "_LONG_LINE", 4)
    *_, found = explainer.suggest("default", "it", Budget())
    assert kinds(found) == ["RaisePriority", "AddNodes"]


def test_text_is_printed_as_it_is_found(explainer, capsys):
    printed = []

    def steps():
        for found in explainer.suggest("default", "it", Budget()):
            printed.append(capsys.readouterr().out)
            yield found

    show_explanation(explainer.explain("default", "it"), steps(), None)
    assert "InsufficientCapacity" in printed[0] and "position 6" in printed[0] and "would start it" not in printed[0]
    assert "would start it\n  - add" in printed[1] and printed[2].startswith("  - use the priority class urgent")


@pytest.mark.parametrize(("seconds", "count", "is_cut"), [(None, 2, False), (0, 0, True)])
def test_json_is_one_document(explainer, capsys, seconds, count, is_cut):
    show_explanation(explainer.explain("default", "it"), explainer.suggest("default", "it", Budget(seconds)), "json")
    printed = capsys.readouterr()
    answer = json.loads(printed.out)
    assert (len(answer["suggestions"]), answer["cutShort"], printed.err) == (count, is_cut, "")


def test_asking_a_server_loads_no_engine(tmp_path):
    """That would take longer than the answer. The missing token ends the command before any request."""
    ask = ["explain", "it", "-n", "a", "--server=http://127.0.0.1:1", f"--token-file={tmp_path / 'absent'}"]
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "gangsched", *ask], capture_output=True, text=True)
    assert done.returncode and "absent" in done.stderr.splitlines()[-1]
    assert "gangsched.client.dashboard_client" in done.stderr and "gangsched.engine" not in done.stderr


def test_progress_shows_on_a_terminal_and_is_erased(monkeypatch):
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "w") as stderr, os.fdopen(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        monkeypatch.setenv("TERM", "xterm")
        with progress("Trying changes"):
            assert select.select([shown], [], [], 30)[0]
        text = b""
        while not text.endswith(b"s\r\x1b[K") and select.select([shown], [], [], 30)[0]:
            text += shown.read(1000)
    assert text.startswith(b"\r\x1b[KTrying changes... ") and text.endswith(b"s\r\x1b[K")
