"""Judges allocations by trying every one. It reads what the API server holds, and shares no code with the engine."""

from collections import Counter
from itertools import combinations, product

from gangsched.model.devices import DeviceClaim, ResourceSlice
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from tests.engine.builders import GPU
from tests.engine.devices import DRIVER, NIC, ask, spec

_DRIVERS = {"gpu": DRIVER, "nic": NIC}


class DeviceJudge:
    """A *grant* is a request with the id of one device."""

    def __init__(self, world):
        slices = world.all(ResourceSlice)
        self.devices = {(each.driver, each.pool, one.name): one for each in slices for one in each.devices}
        self.counters = {(each.pool, name): most for each in slices for _, name, most in each.counters}
        self.nodes = {each.name: each for each in world.all(Node)}
        self.claims = {each.name: each for each in world.all(DeviceClaim)}
        self.running = [each for each in world.all(Pod) if each.node and not each.finished]

    def check(self):
        held = [each for each in self.claims.values() if each.allocation]
        assert self._coexist([grant for each in held for grant in _grants(each)]), "a device is overused"
        for pod in self.running:
            names = [each.claim for each in pod.claims] + [pod.extended_claim] * bool(pod.extended_claim)
            for claim in map(self.claims.get, names):
                assert set(_grants(claim)) in map(set, self._ways(claim.spec, [pod.node])), f"{claim.name} is wrong"
            got = len(_grants(self.claims[pod.extended_claim])) if pod.extended_claim else 0
            assert got == self._beyond_plugin(pod, pod.node)

    def gpus_of(self, pods):
        """What a queue is charged for these running pods."""
        names = {each.claim for pod in pods for each in pod.claims}
        grants = (grant for name in names for grant in _grants(self.claims[name]))
        return _gpus(grants) + sum(dict(pod.shape.requests).get(GPU, 0) for pod in pods)

    def fits(self, pods, gone=(), quota=99):
        """Whether these pods could all start once those in `gone` have left, with at most `quota` GPUs."""
        staying = [each for each in self.running if each not in gone]
        uids = {each.uid for each in staying}
        kept = {name: _grants(each) for name, each in self.claims.items() if uids.intersection(each.reserved_for)}
        taken = [grant for grants in kept.values() for grant in grants]
        quota -= sum(dict(pod.shape.requests).get(GPU, 0) for pod in pods)
        for nodes in product(self.nodes, repeat=len(pods)):
            placed = list(zip(pods, nodes, strict=True))
            if not self._have_room([*placed, *((each, each.node) for each in staying)]):
                continue
            users, wanted = {}, []
            for pod, node in placed:
                for entry in pod.claims:
                    users.setdefault(entry.claim, []).append(node)
                if count := self._beyond_plugin(pod, node):
                    wanted.append(list(self._ways(spec(ask(count, name=GPU)), [node])))
            if not all(self._reach(at, users[name]) for name in users.keys() & kept for _, at in kept[name]):
                continue
            wanted += [list(self._ways(self.claims[name].spec, users[name])) for name in users if name not in kept]
            if self._choose(sorted(wanted, key=len), taken, quota):
                return True
        return False

    def _choose(self, wanted, taken, quota):
        if not wanted or quota < 0:
            return quota >= 0
        ways = (each for each in wanted[0] if self._coexist(taken + each))
        return any(self._choose(wanted[1:], taken + each, quota - _gpus(each)) for each in ways)

    def _have_room(self, placed):
        used = Counter()
        for pod, node in placed:
            used.update({(node, name): amount for name, amount in pod.shape.requests})
            used[node, GPU] -= self._beyond_plugin(pod, node)
        return all(amount <= dict(self.nodes[node].allocatable).get(name, 0) for (node, name), amount in used.items())

    def _beyond_plugin(self, pod, node):
        return 0 if GPU in dict(self.nodes[node].allocatable) else dict(pod.shape.requests).get(GPU, 0)

    def _reach(self, at, nodes):
        device = self.devices[at]
        if device.node:
            return set(nodes) == {device.node}
        return all(self.nodes[node].labels[each.key] in each.values for node in nodes for each in device.reach)

    def _ways(self, wanted, nodes):
        """Every allocation of one claim for pods on these nodes, if no device were taken."""
        for some in product(*([way for each in some for way in self._meet(each, nodes)] for some in wanted.requests)):
            grants = [grant for way in some for grant in way]
            whole = [at for _, at in grants if not self.devices[at].is_shareable]
            if len(set(whole)) == len(whole) and all(self._obeys(each, grants) for each in wanted.constraints):
                yield grants

    def _meet(self, request, nodes):
        def selects(at, device):
            is_model = all(f"'{device.attributes['x/model'][1]}'" in each for each in request.selectors)
            memory = sum(each.value for each in device.capacity.values())
            return at[0] == _DRIVERS[request.device_class] and is_model and memory >= _asked(request, 0)

        found = [at for at, device in self.devices.items() if self._reach(at, nodes) and selects(at, device)]
        for some in combinations(found, request.count or len(found) or 1):
            if request.tolerations or not any(self.devices[at].taints for at in some):
                yield [(request, at) for at in some]

    def _obeys(self, constraint, grants):
        covered = [
            at for request, at in grants if request.name.split("/")[0] in constraint.requests or not constraint.requests
        ]
        values = [self.devices[at].attributes.get(constraint.attribute) for at in covered]
        return None not in values and len(set(values)) == (len(values) if constraint.is_distinct else bool(values))

    def _coexist(self, grants):
        used, drawn = {}, {}
        for request, at in grants:
            if not request.admin_access:
                device = self.devices[at]
                whole = device.capacity[f"{DRIVER}/memory"].value if device.is_shareable else 1
                used[at] = used.get(at, 0) + (_asked(request, whole) if device.is_shareable else 1)
                if used[at] > whole:
                    return False
        for at in used:
            for _, name, amount in self.devices[at].counters:
                drawn[at[1], name] = drawn.get((at[1], name), 0) + amount
        return all(amount <= self.counters[key] for key, amount in drawn.items())


def _asked(request, default):
    return dict(request.capacity).get("memory", default)


def _gpus(grants):
    """Those of claims. A plain request is charged as such."""
    return sum(at[0] == DRIVER and not request.admin_access and request.name != GPU for request, at in grants)


def _grants(claim):
    requests = {each.name: each for some in claim.spec.requests for each in some}
    return [(requests[each.request], tuple(each.device)) for each in claim.allocation.devices]
