"""Which gangs a guarantee covers. Ages are not known here, so cover is only ever called certain or impossible."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

from hack.faultsim.checker.history import Amounts, Gang, Queue
from hack.faultsim.checker.picture import Picture, in_flavor

_MOST_ORDERED = 5


def sides(picture: Picture, one: Gang, other: Gang) -> tuple[Queue, Queue]:
    """The children of the lowest common ancestor of two gangs' queues, which must differ."""
    return next((a, b) for a, b in zip(picture.path(one.queue), picture.path(other.queue), strict=False) if a != b)


def guarantee(queue: Queue) -> Amounts:
    by_flavor = sum(amount for name, amount in queue.guaranteed.items() if ":" in name)
    return queue.guaranteed | ({"gpu": max(by_flavor, queue.guaranteed.get("gpu", 0))} if by_flavor else {})


def holds(queue: Queue, use: Counter[str]) -> bool:
    return all(use[name] <= most for name, most in queue.guaranteed.items())


def surely_holds(queue: Queue, use: Counter[str]) -> bool:
    """A flavor or a device that the guarantee leaves out may count as a guarantee of zero."""
    named = guarantee(queue)
    has_flavors = any(":" in name for name in named)
    scarce = (name for name, amount in use.items() if amount and name != "cpu" and (has_flavors or ":" not in name))
    return all(use[name] <= most for name, most in named.items()) and all(name in named for name in scarce)


def names(queue: Queue, gang: Gang) -> bool:
    return not guarantee(queue).keys().isdisjoint(gang.requests)


def most_use(picture: Picture, queue: Queue, gangs: Iterable[Gang]) -> Counter[str]:
    """What these gangs would use under the queue if all their members ran, each of them in any flavor."""
    found: Counter[str] = Counter()
    for gang in (each for each in gangs if picture.is_under(each.name, queue)):
        assigned = [pod for pod in picture.assigned() if pod.gang == gang.name]
        more, coming = gang.size - len(picture.placed(gang.name)), Counter[str]()
        for flavor in picture.flavors(gang):
            coming |= in_flavor(gang.requests, flavor, more)
        found += picture.charges(assigned) + coming
    return found


def present(picture: Picture) -> list[Gang]:
    named = [*picture.groups, *picture.workloads, *(pod.gang for pod in picture.pods.values() if pod.gang)]
    return [picture.gangs[name] for name in dict.fromkeys(named)]


def is_surely_covered(picture: Picture, gang: Gang, claimant: Gang) -> bool:
    """Its side's guarantee holds all of that side's gangs at once, and not a flavor that only the claimant's names."""
    ours, theirs = sides(picture, claimant, gang)
    on_the_way = picture.path(gang.queue)[len(picture.path(theirs.name)) - 1 :]
    is_exposed = any(":" in name and name not in theirs.guaranteed for name in ours.guaranteed)
    is_within = names(theirs, gang) and surely_holds(theirs, most_use(picture, theirs, present(picture)))
    return is_within and not is_exposed and not any(each.is_scavenger for each in on_the_way)


def may_be_covered(picture: Picture, side: Queue) -> set[str]:
    """The running gangs that the side, or a queue below it, covers in some order of age."""
    running = [gang for gang in present(picture) if picture.is_under(gang.name, side) and picture.placed(gang.name)]
    if len(running) > _MOST_ORDERED or any(gang.is_hostile for gang in running):
        return {gang.name for gang in running if any(each.guaranteed for each in picture.path(gang.queue))}
    # Which of a gang's members are its minimum is not known either, unless it has no others.
    if any(len(picture.placed(gang.name)) > picture.minimum(gang) - picture.succeeded(gang) for gang in running):
        return {gang.name for gang in running if any(names(each, gang) for each in picture.path(gang.queue))}
    orders = (sorted(each, key=lambda gang: -gang.priority) for each in permutations(running))
    return {
        gang.name
        for order in orders
        for test in (holds, surely_holds)
        for gang in _covered(picture, side, order, test is holds)
    }


def _covered(picture: Picture, queue: Queue, order: Sequence[Gang], is_lenient: bool) -> list[Gang]:
    children = (each for each in picture.queues.values() if each.parent == queue.name)
    covered = [gang for child in children for gang in _covered(picture, child, order, is_lenient)]
    for gang in order:
        if gang not in covered and picture.is_under(gang.name, queue) and names(queue, gang):
            asked = picture.charges(picture.placed(gang.name))
            use = picture.charges(pod for each in covered for pod in picture.placed(each.name)) + asked
            if (holds if is_lenient else surely_holds)(queue, Counter({name: use[name] for name in asked})):
                covered.append(gang)
    return covered
