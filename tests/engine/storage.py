"""Storage values in a line each, and a world that also plays the volume controller and a provisioner."""

import itertools

from msgspec.structs import replace

from gangsched.model.storage import ANYWHERE, Claim, Handle, Mounts, Reach, StorageClass, Volume, Want
from tests.engine.builders import HOST, group, pod, selector
from tests.engine.world import World

ZONE = "topology.kubernetes.io/zone"
DRIVER = "disks.example.com"
BY_HAND = StorageClass("by-hand")
DYNAMIC = StorageClass("dynamic", DRIVER, DRIVER)
_serial = itertools.count()


def on_host(name):
    return Reach((selector(**{HOST: name}),))


def in_zone(name):
    return Reach((selector(**{ZONE: name}),))


def claim(name, storage_class="dynamic", size=1, mode="ReadWriteOnce", picks=(), **fields):
    want = Want(storage_class, size, frozenset([mode]), selector=picks)
    return Claim(f"{name}#{next(_serial)}", "default", name, want, **fields)


def volume(name, reach=ANYWHERE, size=1, storage_class="by-hand", mode="ReadWriteOnce", **fields):
    return Volume(f"{name}#{next(_serial)}", name, storage_class, size, frozenset([mode]), reach=reach, **fields)


def bound_claim(name, reach=ANYWHERE, mode="ReadWriteOnce"):
    """A claim and its volume, NAME-pv."""
    made = claim(name, mode=mode, volume=f"{name}-pv", completed=True)
    return made, volume(made.volume, reach, claim=made.key, available=False, handle=Handle(DRIVER, name))


def user(name, *claims, gang=None, **fields):
    return pod(name, gang, mounts=Mounts(claims), **fields)


def stateful(name, size, storage_class="dynamic", cpu=1, **spec):
    """A PodGroup and its pods NAME-0..., each with a claim data-NAME-0... of its own."""
    names = [f"{name}-{number}" for number in range(size)]
    claims = [claim(f"data-{each}", storage_class) for each in names]
    return [group(name, size, **spec), *claims, *(user(each, f"data-{each}", gang=name, cpu=cpu) for each in names)]


class StorageWorld(World):
    def __init__(self, *facts, **policy):
        self.choices = []
        """The choices that were written."""
        self.denial = None
        """If set, why every choice is refused."""
        super().__init__(BY_HAND, DYNAMIC, *facts, **policy)

    def claim(self, name):
        return next(each for each in self.all(Claim) if each.name == name)

    def selected(self):
        return {each.name: each.selected_node for each in self.all(Claim) if each.selected_node is not None}

    def given(self):
        """The volume that is set aside for each claim."""
        return {each.claim[1]: each.name for each in self.all(Volume) if each.claim}

    def refusal_of(self, choice):
        return self.denial or super().refusal_of(choice)

    def write_choice(self, choice):
        self.choices.append(choice)
        super().write_choice(choice)

    def provision(self, *names, reach=on_host):
        """Make a volume for these claims, or for all that have a selected node, and bind them."""
        for each in self.all(Claim):
            if each.selected_node and not each.volume and (each.name in names or not names):
                made = volume(f"{each.name}-pv", reach(each.selected_node), each.want.size, each.want.storage_class)
                self.put(replace(made, claim=each.key, claim_uid=each.uid, handle=Handle(DRIVER, each.name)))
        return self.complete()

    def complete(self):
        """Bind every claim for which a volume is set aside."""
        for each in self.all(Volume):
            if each.claim and each.available:
                self.change(each, available=False)
                self.change(self.claim(each.claim[1]), volume=each.name, completed=True)
        return self.run()
