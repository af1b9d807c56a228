"""Observing a cluster in files. The format-1 file came from a real API server, and must never be written anew."""

import gzip
import json
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gangsched.cli.simulate import simulate
from gangsched.cli.snapshot import snapshot
from gangsched.cli.status import status
from gangsched.manifests.files import objects
from gangsched.manifests.observing.dumps import observe_files
from gangsched.manifests.observing.observation import MissingKind, RecordedStatus
from gangsched.model.errors import UserError
from gangsched.model.nodes import Node
from gangsched.model.pods import Pod
from gangsched.model.queues import GangQueue
from tests.cluster import builders as b

FORMAT_1 = Path(__file__).with_name("snapshot-format-1.json")
TEXT = FORMAT_1.read_text()
SNAPSHOT = json.loads(TEXT)
ITEMS = SNAPSHOT["items"]
YAML = yaml.dump(SNAPSHOT)


def listed(*items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}, indent=4)


def stored(body, **metadata):
    return body | {"metadata": body["metadata"] | {"uid": body["metadata"]["name"], **metadata}}


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def by_name(seen, kind):
    return {fact.name: fact for fact in seen.facts if isinstance(fact, kind)}


@pytest.fixture
def write(tmp_path):
    def write(content, name="f"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return write


@pytest.fixture
def observe(write):
    return lambda *contents: observe_files([write(each, f"f{number}") for number, each in enumerate(contents)])


def run(command, *arguments, stdin=None):
    return CliRunner().invoke(command, list(map(str, arguments)), stdin, catch_exceptions=False)


def test_format_1_opens_whole():
    seen = observe_files([str(FORMAT_1)])
    once = "Budget Claim Volume StorageClass CsiDriver CsiNode Capacity Attachment GangQueue"
    several = {"Node": 3, "Namespace": 5, "PriorityClass": 3, "Pod": 7, "PodGroup": 2, "Workload": 2}
    assert Counter(type(fact).__name__ for fact in seen.facts) == dict.fromkeys(once.split(), 1) | several
    assert (seen.at, seen.gaps) == (instant(SNAPSHOT["takenAt"]), [])
    assert list(seen.told.values()) == [RecordedStatus("Pending", "InsufficientCapacity", "2 of 3 fit", members=3)]
    assert [(each.queue.weight, each.used) for each in seen.queue_status] == [(2, (("cpu", 2000),))]
    assert {each.kind for each in seen.admission} == {"LimitRange", "RuntimeClass", "PriorityClass"}
    pods = by_name(seen, Pod)
    assert (pods["early"].node, dict(pods["early"].shape.requests)) == ("node-0", {"cpu": 1000, "pods": 1})
    assert (pods["train-0"].traits.priority, len(pods["train-0"].shape.anti_affinity)) == (1000, 1)
    assert (pods["foreign-0"].traits.group, dict(pods["foreign-0"].shape.requests)["cpu"]) == ("foreign", 1250)
    assert (pods["stateful"].mounts.claims, pods["stateful"].traits.settings.queue) == (("data",), "research")


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TEXT.encode()),
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-16"),
        TEXT.replace('"spec":{}', '"spec":null').replace('"value":1000', '"value":1000.0'),
        YAML,
        YAML.replace("\n", "\r\n").encode("utf-16"),
        YAML.replace("gaps: []", "gaps: &none []"),
        listed(*ITEMS, stored(b.manifest("v1", "Service", "unrelated"))),
        "\n".join(map(json.dumps, ITEMS)),
        yaml.dump_all(ITEMS),
        yaml.dump(json.loads(listed(*ITEMS[:3]))) + yaml.dump(json.loads(listed(*ITEMS[3:]))),
    ],
    ids=range(11),
)
def test_every_way_of_saving_gives_the_same_cluster(observe, content):
    seen, wanted = observe(content), observe(TEXT)
    assert (seen.facts, seen.told, seen.gaps) == (wanted.facts, wanted.told, [])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TEXT.replace('"formatVersion":1', '"formatVersion":2'), "line 1: .*format 2.*upgrade gangsched"),
        (TEXT[: TEXT.index('"train-0"')], "line 27: the JSON ends too early"),
        (YAML[: YAML.rindex("- apiVersion")], "no kind; the file may be cut short"),
        (YAML[: YAML.index("takenAt")], "no takenAt.*cut short"),
        (TEXT.replace('"value":1000', '"value":"high"'), "line 14: PriorityClass urgent: value: Expected `int`"),
        (TEXT.replace('"value":1000', '"value" 1000') + " " * 2**20, "line 14: this is not valid JSON"),
        (TEXT.replace('"spec":{}', '"spec":{"x":' + "[" * 100_000), "line 2: .*nest"),
        (TEXT.replace('"Node"', '"node"', 1), "line 2: .*the kind is spelled Node"),
        (listed(stored(b.pod("p"), creationTimestamp="2026-01-01T11:00:00")), "creationTimestamp: .*timezone"),
        (TEXT.replace('"takenAt":"2026', '"takenAt":"9999'), "takenAt lies in the year 9999"),
        (listed(stored(b.pod("p"), creationTimestamp="9999-12-31T23:59:59Z")), "line 4: Pod p: .*too far in the"),
        (yaml.dump(stored(b.node("a"), creationTimestamp="8999-12-31T23:59:59Z")), "Node a: .*too far in the"),
        (TEXT.replace("2 of 3 fit", r"\ud800"), "line 30: .*invalid Unicode"),
        (f"// saved on Monday\n{listed()}", "JSON has no comments"),
        ("", "it holds no Kubernetes object"),
    ],
    ids=range(15),
)
def test_a_faulty_file_is_refused_with_its_cause(observe, content, said):
    with pytest.raises(UserError, match=said):
        observe(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_after_unpacking_too(observe, monkeypatch, pack):
    monkeypatch.setattr(objects, "MOST_BYTES", 2**20)
    with pytest.raises(UserError, match="more than the limit of 1 MiB"):
        observe(pack(b" " * (2**20 + 1)))


def test_a_dump_is_as_old_as_the_newest_thing_in_it(observe):
    node = stored(b.node("a"), creationTimestamp="2026-01-01T10:00:00Z")
    node["status"]["conditions"] = [{"type": "Ready", "lastHeartbeatTime": "2026-01-01T12:00:00Z"}]
    pod = stored(b.pod("p"), creationTimestamp="2026-01-01T11:00:00Z", deletionTimestamp="2026-01-01T13:00:00Z")
    assert observe(listed(node, pod)).at == observe(yaml.dump_all([node, pod])).at == instant("2026-01-01T12:00:01Z")


def test_the_schedulers_estimate_is_passed_on(observe):
    seen = observe(TEXT.replace('"members":3', '"estimatedStartTime":"2027-01-01T00:00:00Z"'))
    assert [told.estimated_start for told in seen.told.values()] == [instant("2027-01-01T00:00:00Z")]


def test_manifests_are_applied_now(observe):
    before = time.time()
    seen = observe(yaml.dump_all([b.node("a"), b.job("train", 2)]))
    assert before <= seen.at <= time.time()
    assert ([pod.created for pod in by_name(seen, Pod).values()], seen.gaps) == ([seen.at] * 2, [])


def test_manifests_go_on_top_of_a_cluster(observe):
    pod = b.pod("new", priorityClassName="urgent")
    pod["metadata"]["namespace"] = "test-0"
    seen = observe(TEXT, yaml.dump_all([b.node("more"), b.queue("research", weight=7), pod]))
    assert sorted(by_name(seen, Node)) == ["more", "node-0", "node-1", "spare"]
    assert [fact.weight for fact in seen.facts if isinstance(fact, GangQueue)] == [7]
    new = by_name(seen, Pod)["new"]
    assert (new.traits.priority, dict(new.shape.requests)["memory"]) == (1000, 2**30)


def test_a_clusters_workloads_make_no_pods_and_what_is_absent_is_a_gap(observe, write):
    dump = listed(stored(b.node("a")), stored(b.job("done", 2)), stored(b.deployment("web", 2)))
    seen = observe(dump)
    assert (by_name(seen, Pod), seen.gaps) == ({}, [MissingKind("pods", "the file has no pods")])
    assert [gap.plural for gap in observe(listed()).gaps] == ["nodes", "pods"]
    with pytest.raises(UserError, match="no job to simulate"):
        run(simulate, "-f", write(dump))

    converted = run(snapshot, "--snapshot", "-", stdin=dump).stdout
    assert observe(converted).gaps == seen.gaps
    assert observe(converted, listed(stored(b.pod("p")))).gaps == []
    assert observe(json.dumps(SNAPSHOT | {"items": []})).gaps == [], "the cluster was seen to be empty"


def test_an_object_that_the_scheduler_cannot_read_is_left_out_and_named(observe):
    seen = observe(TEXT.replace('"64Gi"', '"-1"', 1))
    assert (sorted(by_name(seen, Node)), [gap.plural for gap in seen.gaps]) == (["node-1", "spare"], ["nodes/node-0"])


def test_an_end_at_the_calendars_edge_gives_no_start():
    leaving = stored(b.pod("leaving", 4, nodeName="a"), deletionTimestamp="9999-12-31T23:59:59Z")
    dump = listed(stored(b.node("a")), leaving, stored(b.pod("next", 4)))
    said = json.loads(run(status, "--snapshot", "-", "--reserve-after=0", "-o", "json", stdin=dump).stdout)
    assert said["gangs"][0]["expectedStart"] is None


def test_a_gap_cannot_steer_the_terminal():
    gaps = [{"resource": "pods", "cause": "gone\x1b]0;title\x07"}]
    said = run(snapshot, "--snapshot", "-", stdin=json.dumps(SNAPSHOT | {"gaps": gaps})).stderr
    assert said == "gangsched: the snapshot is not whole: gone\\x1b]0;title\\x07\n"


def test_converting_loses_nothing(tmp_path):
    run(snapshot, "--snapshot", FORMAT_1, tmp_path / "s.yaml.gz")
    assert gzip.decompress((tmp_path / "s.yaml.gz").read_bytes()).startswith(b"apiVersion: gangsched.io/v1alpha1\n")
    again = json.loads(run(snapshot, "--snapshot", tmp_path).stdout)
    assert again == json.loads(run(snapshot, "--snapshot", FORMAT_1).stdout)
    assert (len(again["items"]), again["takenAt"]) == (len(ITEMS), SNAPSHOT["takenAt"])


def test_no_input_is_overwritten_and_a_failure_leaves_the_old_file(write, tmp_path):
    old = write(TEXT, "old.json")
    (tmp_path / "link").symlink_to(old)
    for source, target in ((old, old), (tmp_path, old), (old, tmp_path / "link")):
        assert "is also an input" in run(snapshot, "--snapshot", source, target).stderr
    with pytest.raises(UserError, match=r"Node a: it has no metadata\.uid"):
        run(snapshot, "--snapshot", write(listed(b.node("a"))), old)
    assert Path(old).read_text() == TEXT


@pytest.mark.parametrize("flag", ["--snapshot", "-f"])
def test_the_simulator_goes_on_from_a_snapshots_time(write, flag):
    running = stored(b.pod("running", 4, nodeName="a", activeDeadlineSeconds=3600))
    running["status"] = {"phase": "Running", "startTime": "2026-01-01T10:00:00Z"}
    lost = b.pod("lost", annotations={b.QUEUE: "gone"})
    items = [stored(b.node("a")), running, stored(b.pod("next", 4, activeDeadlineSeconds=60)), stored(lost)]
    gaps = [{"resource": "limitranges", "cause": "you may not list limitranges"}]
    file = write(json.dumps(SNAPSHOT | {"items": items, "gaps": gaps, "takenAt": "2026-01-01T10:50:00Z"}))
    said = json.loads(run(simulate, flag, file, "-o", "json").stdout)
    assert (said["jobs"], said["max_wait_s"]) == (2, 600)
    assert "you may not list limitranges" in str(said) and "whose gangs wait: gone" in str(said)


def test_a_dump_that_lacks_the_podgroups_or_queues_that_it_names_says_so(observe):
    seen = observe(listed(*(each for each in ITEMS if each["kind"] in ("Node", "Pod"))))
    assert [gap.cause for gap in seen.gaps] == ["the file has no podgroups", "the file has no gangqueues"]
