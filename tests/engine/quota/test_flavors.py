"""Guarantees and limits by model of GPU, and which model a gang gets."""

import os
import random
from collections import Counter

import pytest

from gangsched.model.flavors import FLAVOR_LABEL
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from tests.engine.builders import GPU, group, node, on_nodes, pod, selector
from tests.engine.world import World

H100, A100 = f"{GPU}:H100", f"{GPU}:A100"


def fleet(*queues, each=8, reserve_after=300, **counts):
    nodes = (
        node(f"{model}-{number}", cpu=64, gpu=each, labels={FLAVOR_LABEL: model})
        for model, count in counts.items()
        for number in range(count)
    )
    return World(*nodes, *queues, reserve_after=reserve_after)


def team(name, guaranteed=(), limit=(), parent=None):
    return GangQueue(name, parent, tuple(sorted(dict(guaranteed).items())), tuple(sorted(dict(limit).items())))


def submit(world, name, size, queue="default", model=None, runtime=None, **fields):
    fields |= {"nodes": on_nodes(**{FLAVOR_LABEL: model})} if model else {}
    return world.submit(name, size, group={"queue": queue, "runtime": runtime}, **{"gpu": 8, **fields}).run(1)


def models(world, gang):
    return dict(Counter(name.partition("-")[0] for name in world.nodes_of(gang)))


def test_a_team_gets_its_model_back_from_pods_that_name_none():
    world = fleet(team("a", {H100: 64}), team("b", {H100: 64}), H100=16)
    for number in range(12):
        submit(world, f"a{number}", 1, "a")
    submit(world, "b", 8, "b", "H100").run(10)
    assert (world.bound("b"), len(world.evicted)) == (8, 4)
    assert dict(world.queues["a"].used)[H100] == dict(world.queues["a"].used)[GPU] == 64
    assert world.is_quiet()


def test_the_flavor_is_the_preferred_then_the_guaranteed_then_the_tightest():
    world = fleet(team("a", {H100: 8}), H100=4, A100=3, L4=5)
    submit(world, "picky", 1, "a", preferred_nodes=((1, selector(**{FLAVOR_LABEL: "L4"})),))
    submit(submit(world, "covered", 1, "a"), "borrower", 4, "a")
    assert [models(world, each) for each in ("picky", "covered", "borrower")] == [{"L4": 1}, {"H100": 1}, {"L4": 4}]


def test_a_gang_spans_flavors_only_if_no_one_flavor_holds_it_now():
    world = submit(fleet(H100=3, A100=2), "first", 3)
    assert models(world, "first") == {"H100": 3}
    assert models(submit(world.finish("first"), "second", 4), "second").keys() == {"H100", "A100"}


def test_a_launcher_goes_anywhere_and_a_replacement_joins_its_gang():
    world = fleet(H100=4, A100=1).put(node("cpu", cpu=200), group("g", 3), pod("launcher", "g", cpu=100))
    world.put(pod("g-0", "g", gpu=8), pod("g-1", "g", gpu=8)).run()
    assert models(world, "g") == {"cpu": 1, "H100": 2}
    assert models(world.remove("g-0").put(pod("g-2", "g", gpu=8)).run(), "g") == {"cpu": 1, "H100": 2}


def test_a_gang_that_must_span_flavors_evicts_nobody_but_does_not_starve():
    world = submit(submit(fleet(H100=2, A100=2), "low", 2), "wide", 4, priority=9).run(400)
    assert (world.evicted, len(world.reservation("wide").amounts)) == ([], 4)
    assert world.finish("low").run().bound("wide") == 4


def test_roles_that_each_name_their_model_may_still_preempt():
    world = submit(submit(fleet(H100=1, A100=1), "low", 1), "other", 1).put(group("g", 2))
    for model in ("H100", "A100"):
        world.put(pod(model, "g", gpu=8, priority=9, nodes=on_nodes(**{FLAVOR_LABEL: model})))
    assert world.run(1).bound("g") == 2


def test_a_limit_on_a_flavor_holds_for_any_gang():
    world = fleet(team("a", limit={H100: 8}), H100=4, A100=2)
    assert submit(world, "wide", 4, "a").reason("wide") == "QuotaExceeded"
    assert "H100" in world.report("wide").message
    assert models(submit(world, "spanning", 3, "a"), "spanning") == {"H100": 1, "A100": 2}
    assert submit(world, "named", 1, "a", "H100").reason("named") == "QuotaExceeded"
    assert world.finish("spanning").run().bound("named") == 1


def test_a_pod_is_charged_anew_when_its_node_gets_its_label():
    world = submit(World(node("n", gpu=8), team("a", limit={H100: 8})), "g", 1, "a")
    assert H100 not in dict(world.run(5).queues["a"].used)
    assert dict(world.change(world.node("n"), labels={FLAVOR_LABEL: "H100"}).run(5).queues["a"].used)[H100] == 8


@pytest.mark.parametrize("theirs", [A100, GPU])
def test_a_guarantee_of_one_flavor_covers_no_other(theirs):
    world = fleet(team("a", {H100: 64}), team("b", {theirs: 16}), H100=1, A100=2)
    submit(submit(world, "wide", 3, "a"), "owner", 2, "b", "A100")
    assert world.run(1).bound("owner") == 2


def test_a_guarantee_of_cpus_covers_no_gpus_that_a_sibling_is_guaranteed():
    world = fleet(team("a", {"cpu": 64_000}), team("b", {GPU: 8}), H100=1)
    assert submit(submit(world, "squatter", 1, "a"), "owner", 1, "b").bound("owner") == 1


def test_a_plain_guarantee_holds_against_all_but_the_owner_of_the_flavor():
    world = fleet(team("any", {GPU: 16}), team("other", {GPU: 8}), team("owner", {H100: 8}), H100=2)
    submit(submit(submit(world, "borrower", 2), "p0", 1, "any"), "p1", 1, "any")
    assert (world.bound("p0"), world.bound("p1"), submit(world, "rival", 1, "other").bound("rival")) == (1, 1, 0)
    assert (submit(world, "owner", 1, "owner").bound("owner"), world.bound("p0") + world.bound("p1")) == (1, 1)
    assert len(world.run(900).evicted) == 3


def test_borrowing_one_flavor_leaves_the_guarantee_of_another():
    world = fleet(team("a", {H100: 8, A100: 8}), H100=1, A100=2)
    submit(submit(world, "borrower", 1, model="H100"), "large", 2, "a", "A100")
    assert submit(world, "owner", 1, "a").bound("owner") == 1


def test_a_starving_gang_reserves_the_flavor_that_is_free_first():
    world = fleet(H100=2, A100=2)
    submit(submit(world, "long", 2, model="A100", runtime=9000), "short", 2, model="H100", runtime=900)
    assert sorted(submit(world, "starving", 2).run(400).reservation("starving").amounts) == ["H100-0", "H100-1"]


def test_queues_say_what_is_wrong_with_their_flavors():
    world = fleet(
        team("typo", {f"{GPU}:H10": 8}), team("top", {GPU: 8}), team("child", {H100: 8, A100: 8}, parent="top"), H100=1
    )
    assert f"did you mean {H100}?" in world.run(5).queues["typo"].message
    assert world.queues["child"].reason == "GuaranteesExceedParent"


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGSCHED_TEST_SEEDS", 20))))
def test_evictions_end_and_limits_hold_with_any_mix_of_flavors(seed):
    rng = random.Random(seed)

    def some(chance):
        return {name: rng.randint(1, 6) for name in (GPU, H100, A100) if rng.random() < chance}

    parents = {"a": None, "b": None, "c": rng.choice([None, "a"]), "d": rng.choice([None, "a", "b"])}
    queues = [team(name, some(0.45), {k: v + 3 for k, v in some(0.15).items()}, up) for name, up in parents.items()]
    world = fleet(*queues, each=2, reserve_after=20, H100=rng.randint(1, 3), A100=rng.randint(1, 3))
    world.recreates = "at once"
    for number in range(14):
        fields = {"gpu": rng.randint(1, 2), "priority": rng.choice([0, 0, 5, 9]), "grace": rng.choice([0, 10])}
        submit(
            world,
            f"g{number}",
            rng.randint(1, 3),
            rng.choice("abcd"),
            rng.choice([None, None, "H100", "A100"]),
            **fields,
        )
        if rng.random() < 0.2:
            world.finish(f"g{rng.randint(0, number)}")
        world.run(rng.choice([0, 15]))
        running = [each for each in world.all(Pod) if each.node and not each.finished]
        for queue in queues:
            used = Counter()
            for each in running:
                if queue.name in (name := each.binding_record.queue, parents[name]):
                    used.update(dict.fromkeys((GPU, f"{GPU}:{each.node[:4]}"), dict(each.shape.requests)[GPU]))
            assert all(used[name] <= most for name, most in queue.limit)
    before = len(world.run(600).binds), len(world.evicted)
    world.put(GangQueue("unused")).run(600)
    assert (len(world.binds), len(world.evicted)) == before
