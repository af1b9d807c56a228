"""The plan of a chaos run follows from its seed."""

from collections import Counter
from random import Random

from hack.chaosrun.plan import KINDS, quotas, rounds


def test_the_default_plan_has_500_faults_of_every_kind_and_repeats_with_its_seed():
    wanted = quotas(500, KINDS)
    planned = rounds(wanted, Random(1))
    assert (wanted.total(), set(wanted)) == (500, set(KINDS))
    assert Counter(kind for together in planned for kind in together) == wanted
    assert all(sum(KINDS[kind].slow for kind in together) <= 1 for together in planned)
    assert planned == rounds(quotas(500, sorted(KINDS)), Random(1)) != rounds(wanted, Random(2))
