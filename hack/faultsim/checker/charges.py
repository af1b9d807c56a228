"""No node and no queue is given more than it has, and no device is given twice or leaked."""

from hack.faultsim.checker.history import SCHEDULER, BindsOrdered, Claim, Entry, Phase, Pod, Stored
from hack.faultsim.checker.picture import in_flavor
from hack.faultsim.checker.replay import Check, is_rest


class NoNodeOverfilled(Check):
    """Only another scheduler's pod that was not shown yet may share the room. None of our own may, even by a crash."""

    NAME, WATCHES = "node-overfilled", (BindsOrdered, Stored)

    def watch(self, entry: Entry) -> None:
        shown, truth = self.replay.shown, self.replay.truth
        if isinstance(entry, BindsOrdered):
            for name in sorted(set(entry.nodes.values())):
                arriving = [shown.pods[pod] for pod, node in entry.nodes.items() if node == name]
                there, node = [pod for pod in shown.assigned() if pod.node == name], shown.nodes.get(name)
                used, has = shown.charges([*there, *arriving]), node.allocatable if node else {}
                if over := [each for each in arriving[0].requests if used[each] > has.get(each, 0)]:
                    self.fail(entry.at, f"the binds of {entry.gang} exceed the {over[0]} of {name}", entry.gang)
        elif isinstance(entry, Stored) and isinstance(pod := entry.object, Pod) and entry.by == SCHEDULER:
            node = truth.nodes.get(pod.node or "")
            if node and entry.exists and not truth.pods[pod.name].node:
                used = truth.charges([pod, *(each for each in truth.assigned() if each.node == pod.node and each.gang)])
                if over := [each for each in pod.requests if used[each] > node.allocatable.get(each, 0)]:
                    self.fail(entry.at, f"with {pod.name}, our pods exceed the {over[0]} of {node.name}", pod.gang)


class NoLimitExceeded(Check):
    NAME, WATCHES = "limit-exceeded", (BindsOrdered,)

    def watch(self, entry: Entry) -> None:
        assert isinstance(entry, BindsOrdered)
        shown, gang = self.replay.shown, self.replay.gangs[entry.gang]
        flavors = (shown.nodes[node].flavor for node in entry.nodes.values() if node in shown.nodes)
        charges = [in_flavor(gang.requests, flavor) for flavor in flavors]
        charged = shown.assigned()
        for queue in shown.path(gang.queue):
            for name, most in queue.limit.items():
                if (asked := sum(each[name] for each in charges)) and shown.use(queue, charged)[name] + asked > most:
                    self.fail(entry.at, f"{gang.name} takes queue {queue.name} past its limit of {name}", gang.name)


class OnlyWhereAllowed(Check):
    NAME, WATCHES = "forbidden-node", (BindsOrdered,)

    def watch(self, entry: Entry) -> None:
        assert isinstance(entry, BindsOrdered)
        shown, gang = self.replay.shown, self.replay.gangs[entry.gang]
        closed = shown.closed_to(gang, entry.at)
        for node in filter(None, map(shown.nodes.get, entry.nodes.values())):
            if node.is_cordoned or gang.flavor not in (None, node.flavor) or node.name in closed:
                self.fail(entry.at, f"{gang.name} may not use {node.name}: it is cordoned, booked or unfit", gang.name)
            for pod in (each for each in shown.assigned() if each.node == node.name and shown.clash(gang, each)):
                self.fail(entry.at, f"{gang.name} may not run beside {pod.name}", gang.name, pod.gang)


class DevicesComeWhole(Check):
    NAME, WATCHES = "devices", (BindsOrdered, Stored, Phase)

    def watch(self, entry: Entry) -> None:
        truth = self.replay.truth
        if isinstance(entry, BindsOrdered):
            wanted = self.replay.gangs[entry.gang].requests.get("device", 0)
            for pod, node in entry.nodes.items() if wanted else ():
                own = self.replay.shown.claims.get(pod)
                if not own or [each.partition("/")[0] for each in own.devices] != [node] * wanted:
                    self.fail(entry.at, f"{pod} is bound to {node} before it has its devices there", entry.gang)
        elif isinstance(entry, Stored) and isinstance(claim := entry.object, Claim) and entry.exists:
            others = {device for each in truth.claims.values() if each.name != claim.name for device in each.devices}
            if twice := sorted(others.intersection(claim.devices)):
                self.fail(
                    entry.at, f"{twice[0]} is given to {claim.name}, though it is taken", claim.name.split("-")[0]
                )
            if (user := truth.pods.get(claim.name)) and user.node and not (user.has_ended or claim.devices):
                self.fail(entry.at, f"{user.name} is bound, and loses its devices", user.gang)
        elif is_rest(entry):
            for waiting in truth.waiting():
                if waiting.name in truth.claims and truth.claims[waiting.name].devices:
                    self.fail(entry.at, f"{waiting.name} waits, but keeps its devices", waiting.gang)
