"""No device is leaked or given twice, whatever becomes of an allocation."""

import random

import pytest
from msgspec.structs import replace

from gangsched.model.commands import AllocateClaims, Bind, ReleaseClaims
from gangsched.model.devices import DeviceClaim
from gangsched.model.events import ClaimRefused
from tests.engine.builders import GPU, node
from tests.engine.devices import CLASSES, DeviceWorld, ask, claim, device, pool


def allocating(size=4):
    world = DeviceWorld().with_gpus(2)
    world.manual = True
    [command] = world.gang("g", size, ask(2)).run().pending
    world.pending = []
    return world, command


def test_nothing_is_bound_before_the_last_claim_is_allocated():
    world, command = allocating()
    world.carry_out(replace(command, writes=command.writes[:3]))
    assert (world.run().pending, world.reason("g")) == ([], "WaitingForDevices")
    assert world.gang("rival", 1, ask()).run().pending == []
    world.carry_out(replace(command, writes=command.writes[3:]))
    assert [type(each) for each in world.run().pending] == [Bind]


def test_one_refused_write_undoes_the_others():
    world, command = allocating()
    world.manual = False
    world.carry_out(replace(command, writes=command.writes[:3]))
    world.engine.handle(ClaimRefused(command.id, command.writes[3].claim.key, "denied by policy"))
    assert (world.run().held(), world.reason("g")) == ([], "WaitingForDevices")
    assert "denied by policy" in world.report("g").message
    assert world.run(3).bound("g") == 4


@pytest.mark.parametrize("written", range(5))
@pytest.mark.parametrize("still_fits", [True, False])
def test_a_successor_finishes_an_allocation_or_undoes_it(written, still_fits):
    world, command = allocating()
    world.carry_out(replace(command, writes=command.writes[:written]))
    if not still_fits:
        world.remove(world.node("n1"))
    world.manual = False
    world.restart()
    assert (world.run(5).bound("g"), len(world.held())) == ((4, 8) if still_fits else (0, 0))


def test_a_rollback_frees_the_devices_of_bound_and_unbound_members():
    world = DeviceWorld().with_gpus(2)
    world.refuse = {"g-3"}
    assert (world.gang("g", 4, ask(2)).run(30).bound("g"), len(world.held())) == (3, 8)
    assert (world.run(60).bound("g"), world.held()) == (0, [])


def test_a_refused_release_is_tried_again():
    world, command = allocating()
    world.carry_out(command)
    [release] = world.remove("g-0").run().pending
    assert isinstance(release, ReleaseClaims)
    for each in release.releases:
        world.engine.handle(ClaimRefused(release.id, each.claim.key, "forbidden"))
    world.manual, world.pending = False, []
    assert len(world.run(0.5).held()) == 6
    assert world.run(1).held() == []


def test_a_device_that_another_scheduler_took_too_is_given_back():
    world, command = allocating(size=1)
    world.put(replace(claim("foreign", ask(2)), allocation=command.writes[0].allocation, other_consumers=1))
    world.manual = False
    world.carry_out(command)
    assert "another scheduler" in world.run().report("g").message
    assert world.run(3).held("g") == ["n0/gpu-2", "n0/gpu-3"]


@pytest.mark.parametrize(("reported", "after", "bound"), [("Attached", 500, 1), ("Broken", 1, 0), (None, 601, 0)])
def test_binding_conditions_are_awaited_for_ten_minutes(reported, after, bound):
    slow = device("slow", binding_conditions=("Attached",), binding_failure_conditions=("Broken",))
    world = DeviceWorld(node("n0"), pool("n0", slow, device("quick")))
    world.claims.has_drivers = False
    assert world.gang("first", 1, ask()).run().held("first") == ["n0/quick"]
    assert "Attached" in world.gang("g", 1, ask()).run().report("g").message
    assert world.run(after).bound("g") == 0
    held = world.claims.by_key["default", world.pod("g-0").claims[0].claim]
    if reported:
        world.change(held, conditions=frozenset({(held.allocation.devices[0].device, reported)}))
    assert (world.run().bound("g"), len(world.held("g"))) == (bound, bound)


def test_a_claim_for_extended_resources_that_no_pod_names_is_deleted():
    world = DeviceWorld(replace(CLASSES[0], extended_resource=GPU)).with_gpus(1)
    world.manual = True
    [command] = world.submit("g", 1, gpu=4).run().pending
    world.carry_out(command)
    [left_over] = world.change("g-0", extended_claim=None).all(DeviceClaim)
    world.manual = False
    world.restart()
    assert (world.run().bound("g"), len(world.held())) == (1, 4)
    assert world.get(left_over) is None


@pytest.mark.parametrize("seed", range(8))
def test_delays_refusals_and_crashes_leak_nothing_and_every_gang_runs(seed):
    rng = random.Random(seed)
    world = DeviceWorld(claim("shared", ask()), reserve_after=5).with_gpus(3)
    world.put(pool("n2", device("big", model="big"), *pool("n2", 3).devices))
    world.manual, gangs = True, []
    for number in range(60):
        match rng.randrange(8):
            case 0 | 1:
                wanted = rng.choice([(3, ask(2)), (1, ask(model="big"), ask()), (2, ask(None)), (2, "shared", ask())])
                gangs.append(f"g{number}")
                world.gang(gangs[-1], *wanted)
            case 2 if gangs and world.report(gang := rng.choice(gangs)).phase == "Running":
                world.finish(gang)
            case 3:
                world.restart()
            case _ if world.pending:
                command = world.pending.pop(rng.randrange(len(world.pending)))
                if isinstance(command, AllocateClaims) and rng.random() < 0.5:
                    first, rest = command.writes[0], replace(command, writes=command.writes[1:])
                    world.carry_out(replace(command, writes=(first,))) if rng.random() < 0.7 else world.engine.handle(
                        ClaimRefused(command.id, first.claim.key, "no")
                    )
                    world.pending += [rest] * bool(rest.writes)
                else:
                    world.carry_out(command)
        world.run(rng.choice([0.01, 3]))
    world.manual = False
    while world.pending:
        world.carry_out(world.pending.pop())
    for _ in range(len(gangs) + 1):
        for gang in gangs:
            world.finish(gang)
        world.run(70)
    assert (world.waiting(), world.held()) == ([], [])
