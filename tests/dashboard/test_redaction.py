"""Nothing of a hidden namespace reaches a viewer, in any answer or by any question."""

import hashlib
import json
import random
import re

import msgspec
import pytest
from msgspec.structs import replace

from gangsched.dashboard.contents import contents_of
from gangsched.dashboard.redaction import ABOUT_ONE_GANG_OR_NOBODY, HIDDEN, AnonymousView, Sight
from gangsched.explain import answers
from gangsched.explain.explainer import Explainer
from gangsched.manifests.observing.observation import MissingKind, Observation
from gangsched.model.context import Budget, Namespace, PriorityClass
from gangsched.model.groups import Saved
from gangsched.model.policy import Policy
from gangsched.model.runs import Outcome, RunStatus, preempted_by
from gangsched.model.selectors import Requirement
from gangsched.model.shapes import NodeFilter, PodTerm
from tests.cluster import builders as m
from tests.dashboard.serving import NOW, all_answers, client_of, new_user, once, within
from tests.engine.builders import HOST, group, node, pod, queue, selector
from tests.engine.world import World
from tests.explain.worlds import explainer_of

NAME = "kubernetes.io/metadata.name"


def sight_of(explainer, *readable):
    return Sight(AnonymousView(contents_of(explainer)), frozenset(readable))


def two_teams(own, secret):
    """All that the other team has named holds the secret."""
    theirs = {"namespace": f"x-{secret}", "user": f"u-{secret}", "labels": {"project": secret}}
    running = {"phase": "Running", "bound_at": NOW - 7200, "created": NOW - 7200}
    repels = PodTerm(selector(project=secret), HOST, frozenset(), ())
    run = RunStatus(
        NOW - 900,
        NOW - 800,
        Outcome.EVICTED,
        f"gone-{secret}/old",
        preempted_by(f"gone-{secret}/a {secret}", "which has"),
    )
    return [
        *(node(name, 4, labels={"pool": name}) for name in "abcd"),
        *(Namespace(name, {NAME: name}) for name in (own, f"x-{secret}")),
        queue("closed", namespace_selector=selector(**{NAME: f"x-{secret}", "tier": "gold"})),
        PriorityClass("urgent", 9),
        group(f"run-{secret}", 1, f"x-{secret}"),
        pod(f"p-{secret}", f"run-{secret}", 4, node="a", **running, **theirs),
        pod(f"q-{secret}", f"two words {secret}", 4, node="b", min_member=1, **running, **theirs),
        pod(f"r-{secret}", cpu=1, node="c", anti_affinity=(repels,), **running, **theirs),
        pod(f"s-{secret}", cpu=4, node="d", **running, **theirs | {"labels": {"kept": secret}}),
        Budget(f"x-{secret}", f"b-{secret}", selector(kept=secret), 0),
        pod(f"first-{secret}", cpu=4, created=NOW - 30, **theirs),
        pod(f"lost-{secret}", queue=f"q-{secret}", created=NOW, **theirs),
        pod(f"odd-{secret}", requests={f"{secret}.example/chip": 1}, created=NOW, **theirs),
        pod(f"done-{secret}", node="a", phase="Succeeded", bound_at=NOW - 99, finished_at=NOW - 9, **theirs),
        group("mine", 2, own, saved=Saved(runs=(run,))),
        *(pod(f"mine-{n}", "mine", 4, namespace=own, created=NOW - 600, nodes=on("a", "b")) for n in range(2)),
        pod("late", cpu=4, namespace=own, created=NOW - 9),
        pod("barred", namespace=own, queue="closed", created=NOW),
        pod("urgent", cpu=4, namespace=own, priority=9, created=NOW, nodes=on("d")),
    ]


def on(*pools):
    return NodeFilter((Requirement("pool", "In", pools),))


def guesses(own):
    """Queries and plans that are right about the secret `apple`, and wrong about any other."""
    gangs = "mine", "late", "barred", "urgent", "run-apple", "run-aple", "x-apple/run-apple", "pod/p-apple"
    queries = [{"gang": f"{own}/{name}", "all": "", "by": "user,namespace,queue"} for name in gangs]
    queries += [{"gang": "x-apple/run-apple", "namespace": "x-apple"}, {"gang": "/run-apple", "namespace": own}]
    term = {"labelSelector": {"matchLabels": {"project": "apple"}}, "topologyKey": HOST}
    plans = [
        m.pod("near", affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term | where]}})
        for where in ({"namespaces": ["x-apple"]}, {"namespaceSelector": {}})
    ]
    plans += [
        m.pod("alike", labels={"project": "apple"}, annotations={"gangsched.io/user": "u-apple"}),
        m.pod("evicts", 4, priorityClassName="urgent", nodeSelector={"pool": "c"}),
        *within("x-apple", m.pod("p-apple")),
        m.manifest("v1", "Namespace", "x-apple"),
        m.queue("q-apple"),
        m.node("new", resources={"apple.example/chip": 1}),
    ]
    return queries, list(map(json.dumps, plans))


async def test_every_route_answers_the_same_whatever_the_hidden_names_are(cluster, monkeypatch):
    def alias(_, gang):
        return hashlib.sha256(re.sub("apple|berry", "", gang).encode()).hexdigest()[:8]

    monkeypatch.setattr(AnonymousView, "_alias", alias)
    user, found = await new_user(cluster, "alice", cluster.namespace), {}
    for secret in ("apple", "berry"):
        gaps = [MissingKind(f"pods/{secret}", f"pods/{secret} cannot be read and is left out: {secret} is bad")]
        async with client_of(once(*two_teams(user.namespace, secret), gaps=gaps), cluster.plane.kubeconfig) as client:
            said = await all_answers(client, user, *guesses(user.namespace))
            if secret == "apple":
                admin = user._replace(token=cluster.plane.endpoint.token)
                whole = "".join(
                    text for _, text in (await all_answers(client, admin, *guesses(user.namespace))).values()
                )
        # A search reports its progress as time passes, and only its last line is the same each time.
        found[secret] = {
            key: (status, re.sub(r'"(version|behindSeconds|uid)":[^,}]+', "", text.splitlines()[-1]))
            for key, (status, text) in said.items()
        }
    assert found["apple"] == found["berry"]
    assert [key for key, (_, text) in said.items() if "berry" in text] == []
    assert {status for status, _ in said.values()} == {200, 403}
    shown = "".join(text for _, text in said.values())
    for words in (
        "waiting for {}",
        "the disruption budget {}",
        "takes namespaces with {}",
        "preempted by gang {}",
        '"evictedFor":"{}',
        '"user":"{}',
        '"evictions":[{{"gang":"{}',
    ):
        assert words.format(HIDDEN) in shown
        assert re.search(re.escape(words.format("")) + r'[^"]*apple', whole), "an administrator sees it"


def test_a_hidden_gang_is_its_size_queue_and_position():
    explainer = Explainer(Observation(NOW, two_teams("own", "apple")), Policy())
    whole = next(each for each in explainer.status().gangs if each.name == "Pod/first-apple")
    gangs = sight_of(explainer, "own").panels().status.gangs
    shown = next(each for each in gangs if each.position == whole.position)
    told = {
        "queue": "default",
        "position": whole.position,
        "minimum": 1,
        "members": 1,
        "scheduled": 0,
        "needs": {"cpu": "4"},
    }
    assert shown == answers.GangEntry(hidden=True, namespace=HIDDEN, name=shown.name, phase="Pending", **told)
    assert len({each.name for each in gangs}) == len(gangs) == 11, "all but the one that has ended"


@pytest.mark.parametrize("seed", range(8))
def test_what_a_scheduler_writes_of_two_teams_loses_the_others_names_and_nothing_else(seed):
    rng, texts = random.Random(seed), set()
    world = World(node("a", 4), node("b", 4), queue("own", guaranteed=4), queue("their", guaranteed=4), reserve_after=5)
    for number in range(14):
        namespace, home, name = rng.choice([("default", "own", f"g{number}"), ("secret", "their", f"secret{number}")])
        settings = {"queue": rng.choice([home, home, "default"]), "runtime": rng.choice([None, 60])}
        pods = {"cpu": rng.randint(1, 4), "priority": rng.randint(0, 3), "grace": 5, "namespace": namespace}
        world.submit(name, rng.randint(1, 2), group={"namespace": namespace, **settings}, **pods)
        for seconds in (0.1, 6):
            for report in world.run(seconds).reports.values():
                if report.gang.namespace == "default":
                    texts.update(each.message for each in (report, *report.conditions, *report.runs) if each.message)
    explainer = explainer_of(world)
    assert any("secret/" in text for text in texts)
    for text in texts:
        assert sight_of(explainer, "default").shown(text) == re.sub(r"secret/secret\d+", HIDDEN, text)
    for answer in (explainer.status(running=True), explainer.queues()):
        assert sight_of(explainer, "default", "secret").shown(answer) == answer
        assert b"secret" not in msgspec.json.encode(sight_of(explainer, "default").shown(answer))


def test_a_pod_that_took_the_freed_room_is_hidden_with_its_scheduler():
    world = World(node("n", 1), pod("low", grace=1)).run().submit("high", 1, priority=100).run(0.5)
    world.remove("low").put(pod("secret", namespace="secret", scheduler="secret", node="n")).run()
    shown = sight_of(explainer_of(world), "default").shown(world.report("high").message)
    assert f"pod {HIDDEN} of {HIDDEN} took the room" in shown


def test_a_fault_of_the_engine_is_told_without_its_details(monkeypatch):
    def fail(*_):
        raise KeyError("secret")

    monkeypatch.setattr("gangsched.engine.capacity.free.Free.place", fail)
    explainer = Explainer(Observation(NOW, [node("n"), pod("mine")]), Policy())
    assert "secret" in explainer.status().gangs[0].message
    assert sight_of(explainer, "default").panels().status.gangs[0].message.endswith(f"a bug: {HIDDEN}")


def test_a_viewers_own_names_shield_no_hidden_name_between_them():
    sight = sight_of(Explainer(Observation(NOW, two_teams("own", "apple")), Policy()), "own")
    text = "waiting for own/Job/a preempted by gang own/b, {}, own/Job/c, which is mine to end"
    assert sight.shown(text.format("apple/train")) == text.format(HIDDEN)


def test_the_words_of_nodes_and_kinds_stay():
    facts = [node("n", labels={"site/rack": "r1"}, **{"acme/chip": 1})]
    sight = sight_of(Explainer(Observation(NOW, facts), Policy()), "own")
    text = "needs 2 acme/chip, 1 nvidia.com/gpu and site/rack=r1 for Job/train (own/Job/train)."
    assert sight.shown(f"{text} Not theirs/Job/x, (theirs/y).") == f"{text} Not {HIDDEN}, ({HIDDEN})."


def test_each_kind_of_answer_has_a_rule_and_any_other_value_is_never_sent():
    with_own_rule = {answers.Status, answers.GangEntry, answers.Eviction, answers.UsageReport, answers.UsageEntry}
    kinds = {each for each in answers.Answer.__subclasses__() if each.__module__ == answers.__name__}
    assert kinds == ABOUT_ONE_GANG_OR_NOBODY | with_own_rule
    sight = sight_of(Explainer(Observation(NOW, []), Policy()), "own")
    with pytest.raises(TypeError, match="Namespace"):
        sight.shown(replace(answers.Findings(), notes=[Namespace("secret")]))
