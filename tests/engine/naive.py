"""kube-scheduler's filters for one pod and one node, and a search through every placement.

It is the judge of `gangsched.engine`, so it uses none of that, nor any method of the model's values.
A layout is a list of pairs of a pod and its node.
"""

from collections import Counter


def passes(pod, node, layout, nodes):
    return (
        _is_selected(pod, node)
        and _is_tolerated(pod, node)
        and _has_room(pod, node, layout)
        and _has_ports(pod, node, layout)
        and _is_not_repelled(pod, node, layout)
        and _is_attracted(pod, node, layout)
        and _is_spread(pod, node, layout, nodes)
    )


def has_valid_order(planned, layout, nodes):
    """Whether the planned pairs pass the filters one by one in some order."""
    seen = set()

    def extend(done):
        if len(done) == len(planned):
            return True
        if done in seen:
            return False
        seen.add(done)
        now = layout + [planned[number] for number in done]
        return any(extend(done | {n}) for n, pair in enumerate(planned) if n not in done and passes(*pair, now, nodes))

    return extend(frozenset())


def is_enough(pods, minimum, roles):
    have = Counter(pod.traits.role for pod in pods)
    return len(pods) >= minimum and all(have[role] >= count for role, count in roles)


def in_one_domain(nodes, key):
    values = {node.labels.get(key) for node in nodes}
    return key is None or (len(values) <= 1 and None not in values)


def can_be_placed(pods, minimum, roles, required, layout, nodes):
    """Tries every pod on every node in every order, but no set of choices twice."""
    traits = [(pod.shape, pod.labels, pod.traits.role) for pod in pods]
    twin = [traits.index(each) for each in traits]
    seen = set()

    def extend(chosen):
        if is_enough([pods[number] for number in chosen], minimum, roles):
            return True
        key = tuple(sorted((twin[number], node.name) for number, node in chosen.items()))
        if key in seen:
            return False
        seen.add(key)
        now = layout + [(pods[number], node) for number, node in chosen.items()]
        return any(
            extend({**chosen, number: node})
            for number in {twin[n]: n for n in range(len(pods)) if n not in chosen}.values()
            for node in nodes
            if in_one_domain([node, *chosen.values()], required) and passes(pods[number], node, now, nodes)
        )

    return extend({})


def _matches(selector, labels):
    for each in selector:
        found = (
            each.key in labels if each.operator in ("Exists", "DoesNotExist") else labels.get(each.key) in each.values
        )
        if found != (each.operator in ("In", "Exists")):
            return False
    return True


def _selects(term, pod):
    return pod.namespace in term.namespaces and _matches(term.selector, pod.labels)


def _share(key, one, other):
    return key in one.labels and one.labels[key] == other.labels.get(key)


def _is_selected(pod, node):
    wanted = pod.shape.nodes
    return _matches(wanted.selector, node.labels) and any(_matches(term, node.labels) for term in wanted.terms)


def _is_tolerated(pod, node):
    tolerated = {each.key for each in pod.shape.nodes.tolerations}
    return all(taint.effect == "PreferNoSchedule" or taint.key in tolerated for taint in node.taints)


def _has_room(pod, node, layout):
    left = Counter(dict(node.allocatable))
    for other, host in layout:
        if host is node:
            left.subtract(dict(other.shape.requests))
    return all(amount <= left[name] for name, amount in pod.shape.requests)


def _has_ports(pod, node, layout):
    return not any(
        (ours.number, ours.protocol) == (theirs.number, theirs.protocol)
        and len({ours.address, theirs.address} - {"0.0.0.0"}) < 2
        for ours in pod.shape.ports
        for other, host in layout
        if host is node
        for theirs in other.shape.ports
    )


def _is_not_repelled(pod, node, layout):
    return not any(
        _selects(term, target) and _share(term.topology_key, node, host)
        for other, host in layout
        for owner, target in ((pod, other), (other, pod))
        for term in owner.shape.anti_affinity
    )


def _is_attracted(pod, node, layout):
    terms = pod.shape.affinity
    keys = [term.topology_key for term in terms]
    if any(key not in node.labels for key in keys):
        return False
    hosts = [host for other, host in layout if all(_selects(term, other) for term in terms)]
    if all(any(_share(key, node, host) for host in hosts) for key in keys):
        return True
    return not any(key in host.labels for host in hosts for key in keys) and all(_selects(t, pod) for t in terms)


def _is_spread(pod, node, layout, nodes):
    constraints = [each for each in pod.shape.spread if each.hard]
    keys = [each.term.topology_key for each in constraints]
    if any(key not in node.labels for key in keys):
        return False
    for each, key in zip(constraints, keys, strict=True):
        counts = Counter()
        for host in nodes:
            if (
                all(other in host.labels for other in keys)
                and (not each.honor_affinity or _is_selected(pod, host))
                and (not each.honor_taints or _is_tolerated(pod, host))
            ):
                counts[host.labels[key]] += sum(
                    at is host and not other.deleted and _selects(each.term, other) for other, at in layout
                )
        lowest = min(counts.values()) if len(counts) >= each.min_domains else 0
        if counts[node.labels[key]] + _selects(each.term, pod) - lowest > each.max_skew:
            return False
    return True
