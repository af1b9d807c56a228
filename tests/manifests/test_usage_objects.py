"""The bounds of stored usage. `python -m tests.manifests.test_usage_objects 5000 400` shows them at full size."""

import base64
import json
import random
import sys
import zlib
from collections import Counter
from dataclasses import replace

import pytest

from gangsched.manifests.usage import objects
from gangsched.manifests.usage.objects import Current, Unreadable
from gangsched.manifests.usage.packing import pack, pack_rows, unpack_rows
from gangsched.model.history import PastRun
from gangsched.model.usage import DAY, OTHER, Payer, Row, folded, merged

GPU = "nvidia.com/gpu"
FIRST_DAY = 20_832  # The first of a period.


def a_day(day, users, dice):
    """Each user runs something, of a size and a length that do not compress."""
    rows = {}
    for user in range(users):
        seconds, gpus = dice.randrange(60, DAY), 2 ** (user % 7)
        row = Row(
            day, f"queue-{user % 20}", f"team-{user % 200}", f"user-{user}@example.com", dice.choice("AH") + "100"
        )
        cpu, memory = dice.randrange(1, 99) * 500, dice.randrange(1, 999) * 2**30
        rows[row] = {GPU: gpus * seconds, "cpu": cpu * seconds, "memory": memory * seconds, "pods": seconds}
    return rows


def write(specs, current):
    for period in current.periods_to_archive():
        name = objects.archive_name("s", period)
        specs[name] = objects.archive_body("s", period, current, specs.get(name))["spec"]
        current = current.without(period)
    specs["s"] = objects.current_body("s", current)["spec"]


def stored_rows(specs):
    current = objects.read_current("s", specs)
    for name in objects.archives_among("s", specs):
        rows = objects.read_archive(name, specs[name])
        yield from ((row, each) for row, each in rows.items() if row.day < current.first_day)
    yield from current.rows.items()


def but_for_users(rows):
    return merged((row._replace(user=""), each) for row, each in rows)


def fill(users, days, days_per_write):
    """Returns the objects, having checked their bounds, and every namespace's total on each of the last 400 days."""
    specs, expected, dice, end = {}, {}, random.Random(0), FIRST_DAY + days
    averages = {Payer(*row[1:4]): each for row, each in a_day(0, users, dice).items()}
    for first in range(FIRST_DAY, end, days_per_write):
        last = min(first + days_per_write, end) - 1
        rows = {row: each for day in range(first, last + 1) for row, each in a_day(day, users, dice).items()}
        expected |= but_for_users(rows.items())
        current = objects.read_current("s", specs)
        write(specs, replace(current.with_use(current.through, (last + 1) * DAY - 1, rows), averages=averages))
        assert len(specs) <= 15
        assert max(len(json.dumps(each)) for each in specs.values()) < objects.MOST_BYTES - 10_000
    kept = but_for_users((row, each) for row, each in stored_rows(specs) if row.day >= end - 400)
    assert kept == {row: each for row, each in expected.items() if row.day >= end - 400}
    return specs


def test_an_archive_of_5000_users_fits_and_keeps_every_namespaces_total():
    users = Counter(row.user for row, _ in stored_rows(fill(5000, 12, 12)))
    assert OTHER in users
    assert users["user-6@example.com"] == 12  # One of the largest.


def test_the_ring_of_archives_holds_400_days_for_ever():
    specs = fill(3, 900, 7)
    assert (len(specs), [row for row, _ in stored_rows(specs) if row.user == OTHER]) == (15, [])


@pytest.mark.parametrize("most", [0, 5, 50, 500, 1500])
def test_folding_keeps_each_days_totals(most):
    dice = random.Random(most)
    rows = a_day(1, 900, dice) | a_day(2, 900, dice)
    fewer = folded(rows, most)
    assert len(fewer) <= max(most, 2)
    assert merged((row.day, each) for row, each in fewer.items()) == merged(
        (row.day, each) for row, each in rows.items()
    )


def test_long_names_and_made_up_resources_neither_burst_the_bound_nor_displace_gpus():
    dice = random.Random(0)
    rows = a_day(1, 10, dice)
    gpus = sum(each[GPU] for each in rows.values())
    for _ in range(2000):
        rows[Row(1, "q", "ns", dice.randbytes(126).hex(), "")] = {f"{dice.randbytes(120).hex()}/x": 1}
    text = pack_rows(rows, 50_000)
    assert len(text) <= 50_000
    assert sum(each.get(GPU, 0) for each in unpack_rows(text).values()) == gpus


def test_the_latest_runs_are_kept_if_all_do_not_fit():
    dice = random.Random(0)
    runs = tuple(PastRun(at, 1.5, ((GPU, 8),), "q", "ns", dice.randbytes(126).hex(), 60) for at in range(3000))
    spec = objects.current_body("s", Current(history=runs))["spec"]
    kept = objects.read_current("s", {"s": spec}).history
    assert (len(spec["history"]) <= 250_000, len(kept) > 500, kept) == (True, True, runs[-len(kept) :])


def test_any_amount_can_be_stored():
    rows = {Row(1, "q", "ns", "", ""): {"memory": 10**37, GPU: -8}}
    assert unpack_rows(pack_rows(rows, 1000)) == rows


def test_a_crash_between_the_archive_and_the_current_object_counts_nothing_twice():
    specs, rows = fill(3, 3, 1), a_day(FIRST_DAY + 3, 3, random.Random(1))
    before, old = dict(stored_rows(specs)), specs["s"]
    for lands in (False, True):
        current = objects.read_current("s", specs)
        write(specs, current.with_use(current.through, (FIRST_DAY + 4) * DAY + 5, rows))
        specs["s"] = specs["s"] if lands else old
        assert sorted(stored_rows(specs)) == sorted((before | rows if lands else before).items())


def test_time_that_is_counted_already_is_not_counted_again():
    rows = {Row(day, "q", "ns", "", ""): {GPU: 1} for day in (10, 11)}
    current = Current(10 * DAY + 100, 10)
    assert current.with_use(10 * DAY, 10 * DAY + 100, rows).rows == {}
    assert [row.day for row in current.with_use(10 * DAY, 11 * DAY + 5, rows).rows] == [11]


def test_without_the_current_object_counting_goes_on_after_the_archives():
    specs = fill(3, 3, 1)
    del specs["s"]
    assert objects.read_current("s", specs) == Current((FIRST_DAY + 2) * DAY, FIRST_DAY + 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "its format is 2"),
        ({"days": "?"}, "base64"),
        ({"days": "AAAA"}, "damaged"),
        ({"days": pack([1])}, "damaged"),
        ({"days": pack({"names": [], "accounts": [[0, 0, 0, 0, [], [], []]]})}, "a name is missing"),
        ({"days": pack({"names": ["a"], "accounts": [[0, 0, 0, 0, [0], [10**30], [[1]]]]})}, "damaged"),
        ({"days": base64.b64encode(zlib.compress(b" " * 40_000_000, 1)).decode()}, "32 MiB"),
        ({"through": None}, "lacks"),
        ({"through": "2027-01-01T00:00:00"}, "timezone"),
        ({"firstDay": "soon"}, "soon"),
    ],
)
def test_a_damaged_or_newer_object_says_so(change, cause):
    with pytest.raises(Unreadable, match=f"the GangUsage s cannot be read: .*{cause}"):
        objects.read_current("s", {"s": objects.current_body("s", Current())["spec"] | change})


if __name__ == "__main__":
    filled = fill(int(sys.argv[1]), int(sys.argv[2]), objects.DAYS_PER_ARCHIVE)
    sizes = [len(json.dumps(each)) for each in filled.values()]
    named = {row.user for row in objects.read_archive("", filled[objects.archive_name("s", FIRST_DAY // 31 + 1)])}
    print(f"{len(sizes)} objects, {sum(sizes):,} bytes, the largest {max(sizes):,}; {len(named):,} users in an archive")
