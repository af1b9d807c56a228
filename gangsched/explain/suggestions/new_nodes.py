"""Suggests more nodes: copies of those that suit the gang best, or else nodes that are sized for it.

The gangs ahead take their share of new nodes first, so what this gang lacks would often be too little. The search
therefore adds plenty of nodes, sees how many are in use when the gang starts, and then tries fewer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from gangsched.explain.answers import Change, NewNodes, quantities
from gangsched.explain.suggestions.trials import Case, Edit, Trial
from gangsched.model.devices import ResourceSlice
from gangsched.model.facts import Fact
from gangsched.model.node_options import HOSTNAME, PodSetOptions
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.quantities import Amounts, add, describe, freeze
from gangsched.model.reasons import UNSCHEDULABLE_REASONS, Reason
from gangsched.model.selectors import NODE_NAME, Requirement, as_int64
from gangsched.model.text import counted
from gangsched.model.views import GangRequest

_MOST_TEMPLATES = 8
_MOST_NODES = 10_000
_MOST_DEVICES = 40_000
_USUAL_POD_SLOTS = 110


class _Template(NamedTuple):
    node: Node
    """The node to copy. It has no name if it is sized for the gang."""
    copies: int
    """How many copies are enough for this gang alone."""
    slices: tuple[ResourceSlice, ...] = ()
    """The node's own devices, which each copy publishes too."""


def add_nodes(case: Case) -> Iterator[Trial]:
    if not case.request or not _lacks_room(case):
        return
    for templates in (_existing_templates(case, case.request), _sized_templates(case, case.request)):
        if templates and (trial := _fewest_nodes(case, templates)):
            yield _noting_other_starts(case, trial)
            return


def _lacks_room(case: Case) -> bool:
    """A gang that a limit keeps from one flavor may lack only room on another."""
    if case.gang.reason is Reason.QUOTA_EXCEEDED:
        return any(each.reason in UNSCHEDULABLE_REASONS for each in case.view.flavor_waits(case.gang.key))
    return case.gang.reason in UNSCHEDULABLE_REASONS


def _fewest_nodes(case: Case, templates: list[_Template]) -> Trial | None:
    most = _MOST_NODES // len(templates)
    if devices := max(sum(len(some.devices) for some in each.slices) for each in templates):
        most = min(most, _MOST_DEVICES // len(templates) // devices)
    counts = [min(each.copies + _copies_for_other_gangs(case, each.node), most) for each in templates]
    best = case.try_edit(_edit(templates, counts))
    if not best.starts:
        return None
    used = _counts_in_use(best, counts)
    if used != counts and any(used) and (trial := case.try_edit(_edit(templates, used))).starts:
        best, counts = trial, used

    def edit_of(index: int, count: int) -> Edit:
        return _edit(templates, [*counts[:index], count, *counts[index + 1 :]])

    for index in reversed(range(len(templates))):
        # Adding no node at all is known to fail, but one template may go down to zero while others add nodes.
        fails = -1 if sum(counts) > counts[index] else 0
        fewer = counts[index] - 1
        if fewer > fails and case.budget.allows_optional() and (trial := case.try_edit(edit_of(index, fewer))).starts:
            best = case.bisect(fails, fewer, trial, partial(edit_of, index))
            counts[index] = sum(name.startswith(_name(index, "")) for name in _added(best))
    return best


def _counts_in_use(trial: Trial, counts: list[int]) -> list[int]:
    """How many copies of each template have a pod or a reservation after the trial."""
    view = trial.after.engine.view()
    reserved = {node for reservation in view.reservations.values() for node in reservation.amounts}
    in_use = {name for name in _added(trial) if name in reserved or view.pods_on(name)}
    return [sum(_name(index, number) in in_use for number in range(count)) for index, count in enumerate(counts)]


def _added(trial: Trial) -> set[str]:
    return {fact.name for fact in trial.edit.put if isinstance(fact, Node)}


def _noting_other_starts(case: Case, trial: Trial) -> Trial:
    """Say so if other gangs would start on the new nodes first, since the number of nodes is puzzling otherwise."""
    added, started = _added(trial), trial.after.started.items()
    if not (others := sum(key != case.gang.key and not added.isdisjoint(nodes.values()) for key, nodes in started)):
        return trial
    text = f"{trial.edit.change.text}, on which {counted(others, 'other gang')} would start first"
    return trial._replace(edit=trial.edit._replace(change=replace(trial.edit.change, text=text)))


def _name(template: int, number: int | str) -> str:
    return f"new node {template}.{number}"  # No real node has a space in its name.


def _edit(templates: list[_Template], counts: list[int]) -> Edit:
    nodes: list[Fact] = []
    described, parts = [], []
    for index, ((node, _, slices), count) in enumerate(zip(templates, counts, strict=True)):
        names = [_name(index, number) for number in range(count)]
        nodes += [replace(node, name=name, labels={**node.labels, HOSTNAME: name}) for name in names]
        nodes += [_published_by(name, each) for name in names for each in slices]
        if count and node.name:
            described.append(NewNodes(count=count, like=node.name))
            parts.append(f"{counted(count, 'more node')} like {node.name}")
        elif count:
            described.append(NewNodes(count=count, allocatable=quantities(node.allocatable), labels=dict(node.labels)))
            labels = ", ".join(f"{key}={value}" for key, value in node.labels.items())
            labelled = f", labelled {labels}" if labels else ""
            parts.append(f"{counted(count, 'node')} with {describe(node.allocatable)}{labelled}")
    return Edit(Change(kind="AddNodes", text=f"add {' and '.join(parts)}", nodes=described), nodes)


def _published_by(node: str, original: ResourceSlice) -> ResourceSlice:
    devices = tuple(replace(each, node=node) for each in original.devices)
    return replace(original, name=f"{node} {original.name}", pool=f"{node} {original.pool}", devices=devices)


def _existing_templates(case: Case, request: GangRequest) -> list[_Template]:
    nodes: dict[str, Node] = {}
    copies: Counter[str] = Counter()
    for pod_set in case.node_options.pod_sets:
        for best in pod_set.best_nodes:
            node = nodes[best.name] = _less_its_daemons(case, best)
            copies[node.name] += pod_set.members + _copies_to_hold(request.extra, 1, node)
    chosen = list(copies.items())[:_MOST_TEMPLATES]
    return [_Template(nodes[name], count, _slices_to_copy(case, name)) for name, count in chosen]


def _daemons(case: Case, node: str) -> list[Pod]:
    return [pod for pod in case.view.pods_on(node) if (owner := pod.traits.controller) and owner.kind == "DaemonSet"]


def _slices_to_copy(case: Case, node: str) -> tuple[ResourceSlice, ...]:
    """If a DaemonSet takes devices, it is not known which of a new node's would be left."""
    needs = (pod.shape.devices for pod in _daemons(case, node))
    return () if any(each and (each.charged or each.is_tied) for each in needs) else case.view.local_slices(node)


def _less_its_daemons(case: Case, node: Node) -> Node:
    """A new node gets the pods of the DaemonSets too, so it has less room than it offers."""
    left = dict(node.allocatable)
    for pod in _daemons(case, node.name):
        add(left, pod.shape.requests, -1)
    return replace(node, allocatable=freeze(left))


def _sized_templates(case: Case, request: GangRequest) -> list[_Template]:
    """One node for each set of labels that members need. It holds any one of them, or all if they must share a node."""
    if any(pod.claims for pod in request.pods):
        return []  # No size or label says which devices such a node would need.
    options, on_one_node = case.node_options, case.gang.settings.required == HOSTNAME
    by_labels: dict[tuple[tuple[str, str], ...], list[PodSetOptions]] = {}
    for pod_set in options.pod_sets:
        labels = _labels(case, options.pod_sets if on_one_node else [pod_set])
        by_labels.setdefault(tuple(labels.items()), []).append(pod_set)
    templates = []
    for pairs, pod_sets in list(by_labels.items())[:_MOST_TEMPLATES]:
        size = dict(options.total if on_one_node else ())
        for name, amount in (each for pod_set in pod_sets for each in pod_set.shape.requests):
            size[name] = max(amount, size.get(name, 0))
        size["pods"] = max(_USUAL_POD_SLOTS, size["pods"])
        node = Node("", freeze(dict(request.extra) | size), dict(pairs))
        members = sum(pod_set.members for pod_set in pod_sets)
        templates.append(_Template(node, members + 1 + _copies_to_hold(request.extra, 1, node)))
    return templates


def _labels(case: Case, pod_sets: Sequence[PodSetOptions]) -> dict[str, str]:
    """Labels with which a node meets the selectors, node affinity, volumes and required topology of these members."""
    wanted: list[Requirement] = []
    for pod_set in pod_sets:
        wanted += [*pod_set.shape.nodes.selector, *next(iter(pod_set.shape.nodes.terms), ())]
        wanted += [each for volume in pod_set.volumes for each in next(iter(volume.terms), ())]
    values = ((each.key, _accepted_value(each)) for each in wanted if each.key not in (NODE_NAME, HOSTNAME))
    labels = {key: value for key, value in values if value is not None}
    if (required := case.gang.settings.required) and required != HOSTNAME:
        domain = case.node_options.domain
        labels.setdefault(required, "new" if domain is None else domain)
    return labels


def _accepted_value(requirement: Requirement) -> str | None:
    """A value that meets the requirement. None if it is best met by leaving the label off."""
    if requirement.operator in ("Gt", "Lt"):
        return str((as_int64(requirement.values[0]) or 0) + (1 if requirement.operator == "Gt" else -1))
    return {"In": next(iter(requirement.values), None), "Exists": "true"}.get(requirement.operator)


def _copies_for_other_gangs(case: Case, node: Node) -> int:
    """This counts every waiting gang, not just those ahead, because the order changes as gangs start."""
    requests = [request for key, request in case.view.requests.items() if key != case.gang.key]
    for_pods = sum(_copies_to_hold(shape.requests, count, node) for each in requests for shape, count in each.shapes)
    return for_pods + sum(_copies_to_hold(each.extra, 1, node) for each in requests)


def _copies_to_hold(requests: Amounts, count: int, node: Node) -> int:
    """How many copies of the node hold `count` such requests. A request too large for one is split over several."""
    offered = dict(node.allocatable)
    if not requests or any(name not in offered for name, _ in requests):
        return 0
    if per_node := min(offered[name] // amount for name, amount in requests):
        return -(-count // per_node)
    return count * max(-(-amount // offered[name]) for name, amount in requests)
