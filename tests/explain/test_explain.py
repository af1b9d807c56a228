import pytest

from gangsched.explain.explainer import Explainer
from gangsched.explain.plan import make_plan
from gangsched.manifests.dialects.volcano import VOLCANO
from gangsched.manifests.observing.observation import MissingKind
from gangsched.model.bookings import GangBooking
from gangsched.model.context import PriorityClass
from gangsched.model.errors import UserError
from gangsched.model.nodes import CORDON, Taint
from gangsched.model.pods import Controller
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, Spread
from gangsched.model.workloads import Workload
from tests.cluster import builders as b
from tests.engine.builders import GPU, HOST, amounts, group, node, on_nodes, pod, queue, term
from tests.engine.storage import ZONE, bound_claim, in_zone, on_host, user
from tests.engine.world import World
from tests.explain.clusters import inventory
from tests.explain.worlds import explain, explained_by, explainer_of, follow, kinds, observe


def nodes(count, **options):
    return [node(f"n{number}", **options) for number in range(count)]


def full(count=2, **policy):
    return World(*nodes(count), **policy).submit("resident", count, cpu=8, group={"runtime": 3000}).run(2)


def behind_a_reservation():
    world = World(*nodes(3), reserve_after=1).submit("resident", 2, cpu=8, group={"runtime": 3000}).run(2)
    return world.submit("large", 3, cpu=8).run(5).submit("it", 1, cpu=8)


def zones(*names):
    return World(*(node(f"n{number}", labels={"zone": name}) for number, name in enumerate(names)))


def with_zonal_volumes(cpu):
    world = World(*(node(zone, labels={ZONE: zone}) for zone in "ab"), group("it", 2))
    for zone in "ab":
        world.put(pod(f"hog-{zone}", node=zone), *bound_claim(zone, in_zone(zone)))
        world.put(user(f"it-{zone}", zone, gang="it", cpu=cpu))
    return world


CASES = {
    "add 2 more nodes like n0": lambda: full().submit("it", 4, cpu=4),
    "add 5 more nodes like n0, on which 1 other gang would start first": lambda: (
        full(3).submit("first", 3, cpu=8).run(2).submit("it", 4, cpu=4).run(2).submit("later", 1, cpu=1)
    ),
    "add 1 more node like n1": lambda: zones("a", "b", "b").submit("it", 3, cpu=8, group={"required": "zone"}),
    "add 1 more node like n2": lambda: zones("a", "a", "b").submit(
        "it", 4, cpu=8, labels={"app": "it"}, spread=(Spread(term("zone", app="it")),)
    ),
    "add 3 more nodes like n0": lambda: World(*nodes(1)).submit(
        "it", 4, labels={"app": "it"}, anti_affinity=(term(app="it"),)
    ),
    "add 1 more node like gpu and 1 more node like cpu": lambda: (
        World(node("cpu", 1, labels={"pool": "cpu"}), node("gpu", gpu=8), pod("squatter", node="cpu"))
        .put(group("it", 3), pod("launcher", "it", nodes=on_nodes(pool="cpu")))
        .put(pod("worker-0", "it", gpu=8), pod("worker-1", "it", gpu=8))
    ),
    f"add 2 nodes with 16 {GPU}, 1 cpu, labelled model=h100": lambda: World(*nodes(2, gpu=8)).submit(
        "it", 2, gpu=16, nodes=on_nodes(model="h100")
    ),
    "add 1 node with 12 cpu": lambda: World(*nodes(2)).submit("it", 3, cpu=4, group={"required": HOST}),
    "add 1 more node like n0": lambda: full().submit("it", 3, cpu=2, group={"required": HOST}),
    "add 4 nodes with 10 cpu": lambda: World(*nodes(1, cpu=1)).submit(
        "it", 1, cpu=10, group={"min_resources": amounts(40)}
    ),
    "add 2 nodes with 9 cpu, labelled pool=big": lambda: (
        World(node("n0", labels={"pool": "small"}), group("it", 3), pod("head", "it", nodes=on_nodes(pool="small")))
    ).put(*(pod(f"worker-{number}", "it", cpu=9, nodes=on_nodes(pool="big")) for number in range(2))),
    "add 1 more node like a and 1 more node like b": lambda: with_zonal_volumes(cpu=8),
    f"add 1 node with 9 cpu, labelled {ZONE}=a and 1 node with 9 cpu, labelled {ZONE}=b": lambda: with_zonal_volumes(9),
    "drop the required pod affinity": lambda: World(*nodes(1)).submit("it", 2, affinity=(term(app="gone"),)),
    "drop the required pod anti-affinity": lambda: zones("a", "b").submit(
        "it", 3, labels={"app": "it"}, anti_affinity=(term("zone", app="it"),)
    ),
    "drop the topology spread constraints": lambda: World(*nodes(2)).submit(
        "it", 2, labels={"app": "it"}, spread=(Spread(term("misspelt", app="it")),)
    ),
    "raise the limit of queue lab to 13 cpu, then add 1 more node like n0": lambda: (
        World(*nodes(1), queue("lab", limit=4))
        .submit("resident", 1, cpu=4, queue="lab")
        .run(2)
        .submit("it", 1, cpu=8, queue="lab")
        .run(2)
        .submit("behind", 1, cpu=1, queue="lab")
    ),
    "add 1 member like it-0, then raise the limit of queue lab to 18 cpu, then add 3 nodes with 6 cpu, "
    "on which 1 other gang would start first": lambda: (
        World(*nodes(1, cpu=4), queue("lab", limit=4))
        .submit("first", 1, cpu=6, queue="lab")
        .run(2)
        .submit("it", 1, minimum=2, cpu=6, queue="lab")
    ),
    "drop the required pod affinity, then add 2 nodes with 9 cpu": lambda: World(*nodes(1)).submit(
        "it", 2, cpu=9, affinity=(term(app="gone"),)
    ),
    f"drop {HOST} from the node selector, then add 1 more node like n0": lambda: full(1).submit(
        "it", 1, nodes=on_nodes(**{HOST: "n0"})
    ),
    "drop the topology spread constraints, then drop the required pod affinity": lambda: World(*nodes(1)).submit(
        "it",
        2,
        labels={"app": "it"},
        affinity=(term(app="gone"),),
        anti_affinity=(term(app="harmless"),),
        spread=(Spread(term("misspelt", app="it")),),
    ),
    "make the topology zone preferred, not required, and take gangsched.io/topology-required off its members": lambda: (
        zones("a", "b").submit("it", 2, cpu=8, required="zone")
    ),
    "add 1 member like it-1": lambda: World(*nodes(1), pod("head", "it", cpu=5)).submit("it", 2, minimum=4),
    "uncordon n1": lambda: World(node("n0"), node("n1", taints=[CORDON]), node("n2", 4, taints=[CORDON])).submit(
        "it", 2, cpu=6
    ),
    "tolerate the taint spot": lambda: World(*nodes(2, taints=[Taint("spot", "NoSchedule")])).submit("it", 2),
    "drop disk from the node selector": lambda: World(*nodes(2)).submit("it", 2, nodes=on_nodes(disk="sdd")),
    "drop the required node affinity": lambda: World(*nodes(2)).submit(
        "it", 2, nodes=NodeFilter(terms=((Requirement("cores", "Gt", ("64",)),),))
    ),
    "make the topology zone preferred, not required": lambda: zones("a", "b").submit(
        "it", 2, cpu=8, group={"required": "zone"}
    ),
    "request at most 7700m cpu a member, not 8": lambda: World(*nodes(2, cpu=7.75)).submit("it", 2, cpu=8),
    "lower minMember to 12": lambda: World(*nodes(3)).submit("it", 16, cpu=2),
    "lower minMember to 2": lambda: World(*nodes(1)).submit("it", 2, minimum=3),
    "add 2 members like it-0": lambda: World(*nodes(1)).submit("it", 1, minimum=3),
    "add 1 member with the role head like it-1": lambda: World(*nodes(1)).submit(
        "it", 2, group={"roles": (("head", 1),)}
    ),
    "add 1 member like it-1, then add 1 more node like n0": lambda: World(*nodes(2)).submit("it", 2, minimum=3, cpu=8),
    "add 1 member like it-0 (set podManagementPolicy: Parallel)": lambda: World(
        *nodes(1),
        Workload("u", "default", "StatefulSet", "db", starts_in_order=True, advice="set podManagementPolicy: Parallel"),
    ).submit("it", 1, minimum=2, controller=Controller("StatefulSet", "db", "u")),
    "remove the scheduling gates of it-0, it-1": lambda: World(*nodes(1)).submit("it", 2, gated=True),
    "re-create stray with schedulerName gangsched": lambda: (
        World(*nodes(1)).submit("it", 1, minimum=2).put(pod("stray", "it", scheduler="default-scheduler"))
    ),
    "create the PodGroup it with minMember 2": lambda: World(*nodes(1), pod("a", "it"), pod("b", "it")),
    "create the GangQueue lab": lambda: World(*nodes(1)).submit("it", 1, queue="lab"),
    "submit to queue default": lambda: World(*nodes(1), queue("lab", limit=1)).submit("it", 2, queue="lab"),
    "raise the limit of queue org to 6 cpu and of queue lab to 6 cpu": lambda: World(
        *nodes(1), queue("org", limit=5), queue("lab", "org", limit=4)
    ).submit("it", 6, queue="lab"),
    "raise the limit of queue lab to 24 cpu, then add 1 more node like n0": lambda: World(
        *nodes(2), queue("lab", limit=8)
    ).submit("it", 3, cpu=8, queue="lab"),
    "declare a run time of at most 48m, by 2027-01-15T08:02:00Z": behind_a_reservation,
    "use the priority class high; that evicts 2 pods": lambda: (
        full().put(PriorityClass("low", -1), PriorityClass("high", 5), PriorityClass("top", 9)).submit("it", 1, cpu=8)
    ),
}


@pytest.mark.parametrize("text", CASES)
def test_the_smallest_change_is_suggested_and_every_suggestion_starts_the_gang(text):
    world = CASES[text]().run(3)
    explanation = explain(world, "it")
    assert (explanation.gang.reason, explanation.gang.message) == (world.reason("it"), world.report("it").message)
    assert text in [each.text for each in explanation.suggestions]
    for suggestion in explanation.suggestions:
        assert follow(CASES[text]().run(3), "it", suggestion).run(1).bound("it"), suggestion.text


def test_a_new_node_has_less_room_because_of_its_daemons():
    daemon = pod("logs", cpu=2, node="n0", scheduler="other", controller=Controller("DaemonSet", "logs", "u"))
    world = World(*nodes(1), daemon).submit("it", 3, cpu=4).run()
    assert "add 2 more nodes like n0" in [each.text for each in explain(world, "it").suggestions]


def test_a_gang_beyond_its_queues_limit_is_not_told_that_nodes_alone_would_do():
    world = full().put(queue("lab", limit=16)).submit("first", 2, cpu=8, queue="lab").run(2)
    explanation = explain(world.submit("it", 1, cpu=8, queue="lab").run(3), "it")
    assert explanation.gang.reason == world.reason("it") == "QuotaExceeded"
    assert "RaiseLimit+AddNodes" in kinds(explanation)


def test_nodes_are_suggested_to_a_gang_whose_search_has_given_up():
    # No node holds a 6 and a 5, which counting does not show, and no two nodes are alike.
    world = World(*(node(f"n{number}", 10 + number / 100) for number in range(20)), group("it", 30))
    world.put(*(pod(f"it-{number}", "it", cpu=6 if number < 20 else 5) for number in range(30)))
    explanation = explain(world.run(), "it")
    assert explanation.gang.reason == "NoPlacementFound"
    assert explanation.suggestions[0].text == "add 5 more nodes like n0"


def test_it_says_so_when_nothing_helps():
    world = full(1).put(*bound_claim("local", on_host("n0")), user("it", "local")).run(3)
    explanation = explain(world, "it")
    assert (explanation.suggestions, explanation.notes) == ([], ["None of the changes that were tried would start it."])


def test_members_of_unknown_size_are_not_promised_a_start():
    world = World(*nodes(1), group("it", 2)).run()
    assert [each.text for each in explain(world, "it").suggestions] == ["add 2 members, of a size that fits"]


def test_each_constraint_says_how_many_nodes_it_removes():
    ssd = {"disk": "ssd"}
    world = World(
        *(node(f"hdd{number}") for number in range(3)),
        node("cordoned", labels=ssd, taints=[CORDON]),
        *(node(f"spot{number}", labels=ssd, taints=[Taint("spot", "NoSchedule", "yes")]) for number in range(2)),
        node("small", 2, labels=ssd),
        *(node(name, labels=ssd) for name in ("busy", "shunned", "free")),
        pod("hog", cpu=7, node="busy"),
        pod("rival", node="shunned", labels={"app": "rival"}),
    ).submit("it", 3, cpu=4, nodes=on_nodes(**ssd), anti_affinity=(term(app="rival"),))
    (shape,) = explain(world.run(), "it").shapes
    assert (shape.members, shape.nodes, shape.fit) == (3, 10, 2)
    assert [(each.constraint, each.removes, each.left) for each in shape.constraints] == [
        ("node selector disk=ssd", 3, 7),
        ("taint spot=yes:NoSchedule", 2, 5),
        ("cordoned", 1, 4),
        ("too small for 4 cpu", 1, 3),
        ("pod anti-affinity", 1, 2),
        ("too full for 4 cpu", 1, 1),
    ]


def test_a_reservation_shows_as_nodes_removed_and_as_a_gang_ahead():
    explanation = explain(behind_a_reservation().run(3), "it")
    assert explanation.shapes[0].constraints[-1].constraint == "reserved for other gangs"
    assert [(each.name, each.reservation.purpose) for each in explanation.ahead] == [("large", "Starving")]


def test_only_gangs_that_want_its_nodes_are_ahead():
    world = zones("a", "b").submit("resident", 2, cpu=8).run()
    for name, zone in (("rival", "a"), ("elsewhere", "b"), ("it", "a"), ("later", "a")):
        world.submit(name, 1, nodes=on_nodes(zone=zone)).run(2)
    explanation = explain(world, "it")
    assert (explanation.gang.position, [each.name for each in explanation.ahead]) == (3, ["rival"])


def test_status_is_in_the_order_in_which_gangs_then_start():
    world = World(*nodes(1, cpu=16), queue("a"), queue("b")).submit("keeper", 1, cpu=8, queue="a")
    world.submit("resident", 1, cpu=8, queue="b").run()
    world.submit("incomplete", 1, minimum=2)
    for name, home, priority in (("a-old", "a", 0), ("b-old", "b", 0), ("b-urgent", "b", 5), ("b-new", "b", 0)):
        world.submit(name, 1, cpu=8, queue=home, priority=priority, preempts=False).run(2)
    world.finish("resident").put(pod("foreign", cpu=8, node="n0", scheduler="other")).run(3)
    listed = [(each.position, each.name) for each in explainer_of(world).status().gangs]
    assert listed == [(1, "b-urgent"), (2, "b-old"), (3, "b-new"), (4, "a-old"), (None, "incomplete")]
    world.remove("foreign").run()
    for _, name in listed[:4]:
        assert world.bound(name)
        world.finish(name).run()


def test_a_back_off_is_known_from_the_status_and_leaves_the_room_to_others():
    world = World(*nodes(1))
    world.refuse = {"it-0"}
    explanation = explain(world.submit("it", 1).run(0.1), "it")
    assert (explanation.gang.reason, explanation.gang.starts_now) == ("BindFailed", False)
    assert "denied by policy" in explanation.gang.message


def test_it_says_so_when_the_scheduler_has_other_flags():
    world = behind_a_reservation().run(3)
    assert make_plan(observe(world), world.policy, inventory([b.pod("new")])).notes == []
    world.policy = type(world.policy)()
    assert "--reserve-after" in make_plan(observe(world), world.policy, inventory([b.pod("new")])).notes[0]
    explanation = explain(world, "it")
    assert explanation.gang.starts_now
    assert "last said BehindReservation" in explanation.notes[0]
    assert "flags" in explainer_of(world).status().notes[0]


def test_asking_leaves_no_trace():
    explainer = explainer_of(behind_a_reservation().run(3))
    before = explainer.status(running=True), explained_by(explainer, "it")
    assert before[1].suggestions
    assert (explainer.status(running=True), explained_by(explainer, "it")) == before


def test_the_tree_of_queues_counts_use_from_below():
    world = World(*nodes(2), queue("org", guaranteed=12), queue("lab", "org", guaranteed=4, limit=6), queue("x", "y"))
    world.submit("runs", 5, queue="lab").submit("waits", 2, queue="lab").submit("plain", 1).run()
    tree = [
        (q.name, q.depth, q.reason, q.running, q.waiting, [(u.used, u.guaranteed, u.limit) for u in q.resources])
        for q in explainer_of(world).queues().queues
    ]
    assert tree == [
        ("default", 0, "Ready", 1, 0, [("1", None, None)]),
        ("org", 0, "Ready", 1, 1, [("5", "12", None)]),
        ("lab", 1, "Ready", 1, 1, [("5", "4", "6")]),
        ("x", 0, "ParentNotFound", 0, 0, []),
    ]


@pytest.fixture
def named():
    job = Controller("Job", "tuner", "job-uid")
    world = World(*nodes(1), group("training", 2), pod("rank-0", "training", controller=job), pod("alone"))
    world.put(group("faraway", 1, namespace="lab"), pod("web", scheduler="default-scheduler"))
    for name, kind, owner, scheduler in (
        ("db-0", "StatefulSet", "db", "gangsched"),
        ("run", "Job", "nightly-29970462", "gangsched"),
        ("forgot-0", "Job", "forgot", "default-scheduler"),
    ):
        world.put(
            pod(
                name,
                controller=Controller(kind, owner, owner, looks_periodic=name == "run"),
                min_member=1,
                scheduler=scheduler,
            )
        )
    world.put(group("theirs", 2, dialect=VOLCANO))
    return world.put(group("empty", 2, min_resources=amounts(20))).run()


@pytest.mark.parametrize(
    "written",
    [
        "training",
        "gang/training",
        "podgroup.gangsched.io/training",
        "default/training",
        "rank-0",
        "pod/rank-0",
        "job.batch/tuner",
    ],
)
def test_a_gang_is_found_by_any_of_its_names(named, written):
    assert explain(named, written).gang.name == "training"


def test_a_workload_is_found_by_kubectls_short_names_and_a_run_by_its_cronjob(named):
    assert {explain(named, each).gang.name for each in ("sts/db", "statefulsets.apps/db")} == {"StatefulSet/db"}
    assert {explain(named, each).gang.name for each in ("cj/nightly", "nightly")} == {"Job/nightly-29970462"}


def test_a_name_that_is_not_found_may_be_hidden_by_a_missing_permission(named):
    seen = observe(named)
    seen.gaps.append(MissingKind("pods", "you may not list pods"))
    with pytest.raises(UserError, match="as far as can be seen: you may not list pods"):
        Explainer(seen, named.policy).explain("default", "zzz")


def test_a_lone_pod_is_found_with_or_without_its_kind(named):
    assert {explain(named, each).gang.name for each in ("alone", "pod/alone", "Pod/alone")} == {"Pod/alone"}


def test_a_podgroup_without_pods_is_tried_with_shares_of_its_min_resources(named):
    assert explain(named, "empty").suggestions[0].text == "add 2 members of 10 cpu each, then add 2 nodes with 10 cpu"


@pytest.mark.parametrize(
    ("written", "cure"),
    [
        ("Trainnig", "did you mean training?"),
        ("rank0", "did you mean rank-0?"),
        ("faraway", "add -n lab"),
        ("web", "is for the scheduler default-scheduler"),
        ("job/forgot", "pod default/forgot-0 is for the scheduler default-scheduler"),
        ("theirs", "the PodGroup theirs has no pod for the scheduler gangsched"),
        ("zzz", "gangsched status"),
    ],
)
def test_an_unknown_name_says_what_may_be_meant(named, written, cure):
    with pytest.raises(UserError, match=cure):
        explain(named, written)


def test_a_lone_pod_that_terminates_does_not_wait():
    world = World(*nodes(1), pod("alone")).run()
    assert explainer_of(world.change("alone", deleted=world.now + 30)).status().gangs == []


@pytest.mark.parametrize("gaps", [[], [MissingKind("nodes", "you may not list nodes")]])
@pytest.mark.parametrize(("last", "phase"), [("Succeeded", "Finished"), ("Failed", "Failed")])
def test_a_gang_that_has_ended_keeps_the_settings_of_its_pods(gaps, last, phase):
    settings = {"controller": Controller("Job", "it", "u"), "min_member": 3, "queue": "lab", "priority": 7}
    world = World(*nodes(1), queue("lab"), *(pod(f"it-{number}", **settings) for number in range(3))).run()
    seen = observe(world.finish("it-0").finish("it-1").finish("it-2", last).run())
    seen.gaps += gaps
    (gang,) = Explainer(seen, world.policy).status(running=True).gangs
    assert (gang.minimum, gang.queue, gang.priority, gang.phase) == (3, "lab", 7, phase)


def test_a_booking_is_named_and_a_run_time_gets_the_gang_in():
    world = World(*nodes(1))
    world.put(GangBooking("work", (), world.now + 1800, world.now + 7200)).submit("it", 1).run(2)
    answer = explain(world, "it")
    assert "booking work" in answer.gang.message
    assert "DeclareRuntime" in kinds(answer)
