"""Gangs whose searches are costly: how long they hold up the event loop, and what they leave of it to others."""

import gc
from collections.abc import Callable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from gangsched.model.groups import PodGroup, Settings
from gangsched.model.pods import Pod
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import PodTerm, Shape, Spread
from hack.benchmark.engine.facts import HOST, RACK, ZONE, gang, node, shape
from hack.benchmark.engine.options import Options
from hack.benchmark.engine.shell import START, Shell
from hack.benchmark.engine.timing import judge

_ROW = "example.com/row"
_ROWS = 8
_LONGEST_CALL = 0.1
_SECONDS = 25

_Gang = tuple[PodGroup, list[Pod]]
_Design = Callable[[str, int], _Gang]


def hard_crowd(options: Options) -> bool:
    """60 gangs of 9 pods that each want one of 8 rows of 5,000 nodes, while a neighbour adds a pod each second."""
    shell = _cluster(options, gpus_used=4)
    for number in range(60):
        group, pods = _one_too_many(f"hard-{number}", 0)
        shell.put(replace(group, namespace="hard"), *(replace(each, namespace="hard") for each in pods))
    began, waits = shell.engine.cpu, []
    for second in range(_SECONDS):
        # The pod was created on the second, even if the engine was in the middle of a call then.
        group, pods = gang(f"small-{second}", [shape(1, 1, 1)], created=START + second)
        shell.put(group, *pods)
        while shell.now < START + second + 1:
            _work_or_sleep(shell, until=START + second + 1)
            waits += [shell.now - pod.created for pod in shell.bound]
            shell.bound.clear()
    share, longest = (shell.engine.cpu - began) / (shell.now - START), _longest(shell)
    print(f"  {len(waits)} of {_SECONDS} pods were bound; the engine was busy for {share:.0%} of the time")
    if waits:
        print(f"  the first waited {waits[0] * 1000:.0f} ms, the others at most {max(waits[1:] or [0]) * 1000:.0f} ms")
    print(f"  the longest call took {longest * 1000:.0f} ms of CPU")
    prompt = judge("each pod is bound within 100 ms", len(waits) == _SECONDS and max(waits) < _LONGEST_CALL)
    return judge("no call takes 100 ms of CPU", longest < _LONGEST_CALL) and prompt


def hard_steps(options: Options) -> bool:
    """The longest call while one hard gang starts, reserves or preempts, on 5,000 nodes with 10,000 pods."""
    return _longest_calls(_DESIGNS, options)


def hard_extremes(options: Options) -> bool:
    """As `hard-steps`, for gangs so large that one greedy try takes most of the budget, or more."""
    return _longest_calls(_EXTREMES, options)


def _longest_calls(designs: dict[str, _Design], options: Options) -> bool:
    longest = 0.0
    print(f"  {'ms of CPU':<48}{'with room':>10}{'reserving':>12}{'preempting':>12}")
    for label, design in designs.items():
        calls = []
        for gpus_used, priority in ((4, 0), (8, 0), (8, 100)):
            shell = _cluster(options, gpus_used)
            group, pods = design("hard", priority)
            shell.put(group, *pods)
            shell.settle()
            calls.append(_longest(shell))
            outcome = "started" if shell.bound else "reserved" if shell.engine._state.starving else "waits"
            label += f" {outcome[0]}"
        print(f"  {label:<46}" + "".join(f"{each * 1000:12.0f}" for each in calls), flush=True)
        longest = max(longest, *calls)
    print("  In each of the three, the gang has started (s), has reserved (r) or waits (w).")
    return judge("no call takes 100 ms of CPU", longest < _LONGEST_CALL)


def _work_or_sleep(shell: Shell, until: float) -> None:
    """Make one step or pull. The clock moves by the CPU time that this takes, as if the engine had a core to itself."""
    before = shell.engine.cpu
    is_busy = shell.step() or shell.write_status()
    now = shell.now + shell.engine.cpu - before
    shell.advance(now if is_busy else max(now, min(until, shell.engine.next_deadline() or until)))


def _longest(shell: Shell) -> float:
    return max(lap.cpu for lap in shell.engine.longest.values())


def _cluster(options: Options, gpus_used: int) -> Shell:
    """Each node runs two pods. They are in gangs of 16 that end at different times."""
    shell, hosts = Shell(), [node(number) for number in range(8 * options.of(625))]
    shell.put(*(replace(each, labels={**each.labels, _ROW: str(n % _ROWS)}) for n, each in enumerate(hosts)))
    for first in range(0, len(hosts), 8):
        names, settings = [each.name for each in hosts[first : first + 8]] * 2, Settings(16, runtime=3600 + first)
        group, pods = gang(f"running-{first}", [shape(gpus_used // 2, 8, 64)] * 16, settings, nodes=names)
        shell.put(group, *pods)
    shell.settle()
    gc.collect()
    shell.engine.longest.clear()
    return shell


def _term(key: str, *requirements: Requirement) -> PodTerm:
    return PodTerm(requirements, key, frozenset(["default", "hard"]))


def _is(label: str, value: object, operator: Literal["In", "NotIn"] = "In") -> Requirement:
    return Requirement(label, operator, (str(value),))


def _old_gang(name: str, shapes: list[Shape], priority: int, per_part: int = 1, required: str | None = None) -> _Gang:
    """It is old enough to reserve. Its pods have a label `part`, with one value for every `per_part` of them."""
    group, pods = gang(name, shapes, Settings(len(shapes), required=required), priority, START - 3600)
    return group, [replace(pod, labels={**pod.labels, "part": str(n // per_part)}) for n, pod in enumerate(pods)]


def _one_too_many(name: str, priority: int) -> _Gang:
    terms = (_term(_ROW, _is("job-name", name), _is("part", part, "NotIn")) for part in range(_ROWS + 1))
    return _old_gang(name, [replace(shape(2, 8, 64), anti_affinity=(each,)) for each in terms], priority)


def _puzzle(name: str, priority: int) -> _Gang:
    """No two of its pods share a node, each for one of several reasons, and a rack has 25 nodes."""
    apart = (_term(HOST, _is("job-name", name), _is("part", part, "NotIn")) for part in range(26))
    shapes = [replace(shape(1, 1 + n, 64), anti_affinity=(each,)) for n, each in enumerate(apart)]
    return _old_gang(name, shapes, priority, required=RACK)


def _soft_spread(name: str, priority: int, size: int = 256) -> _Gang:
    spread = Spread(_term(ZONE, _is("job-name", name)), hard=False)
    return _old_gang(name, [replace(shape(4, 8, 64), spread=(spread,))] * size, priority)


def _many_shapes(name: str, priority: int, size: int = 200) -> _Gang:
    apart = (_term(HOST, _is("job-name", name)),)
    return _old_gang(
        name, [replace(shape(4, 8 + n // 256, 1 + n % 256), anti_affinity=apart) for n in range(size)], priority
    )


def _a_rack_each(name: str, priority: int, jobs: int = 32) -> _Gang:
    def of(part: int) -> Shape:
        own = _term(RACK, _is("job-name", name), _is("part", part))
        others = _term(RACK, _is("job-name", name), _is("part", part, "NotIn"))
        return replace(shape(4, 8, 64), affinity=(own,), anti_affinity=(others,))

    return _old_gang(name, [each for part in range(jobs) for each in [of(part)] * 8], priority, per_part=8)


_DESIGNS: dict[str, _Design] = {
    "9 pods apart, on 8 rows": _one_too_many,
    "26 pods apart, in a rack of 25": _puzzle,
    "256 pods with a ScheduleAnyway spread": _soft_spread,
    "200 shapes with anti-affinity": _many_shapes,
    "32 Jobs of 8 pods, a rack each": _a_rack_each,
}
_EXTREMES: dict[str, _Design] = {
    "2,048 pods with a ScheduleAnyway spread": partial(_soft_spread, size=2048),
    "1,024 shapes with anti-affinity": partial(_many_shapes, size=1024),
    "128 Jobs of 8 pods, a rack each": partial(_a_rack_each, jobs=128),
}
