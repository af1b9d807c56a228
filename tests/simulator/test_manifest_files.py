import json

import pytest
import yaml

from gangsched.manifests.files.inventory import take_inventory
from gangsched.manifests.files.objects import read_manifests
from gangsched.model.errors import UserError
from gangsched.model.pods import Pod

NODE = "apiVersion: v1\nkind: Node\nmetadata: {name: a}\nstatus: {capacity: {cpu: 8}}\n"
JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          resources:
            limits: {cpu: 2}
"""
BOTH = f"{NODE}---\n{JOB}"
OBJECTS = list(yaml.safe_load_all(BOTH))
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}


@pytest.fixture
def read(write):
    return lambda content: take_inventory(read_manifests([write("m.yaml", content)]))


def pods(inventory):
    return [fact for fact in inventory.facts() if isinstance(fact, Pod)]


def with_spec(text):
    return JOB.replace("      restartPolicy", f"      {text}\n      restartPolicy")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + BOTH.replace("\n", "\r\n"),
        f"---\n# nothing\n---\n{NODE}---\n---\n{JOB}...\n",
        BOTH.replace("  name: train", "  name: train\n  labels:\n  creationTimestamp: null"),
        f"{BOTH}---\napiVersion: v1\nkind: Service\nmetadata: {{name: a}}\n---\n{NODE}",
        BOTH.replace("{cpu: 2}", "{<<: {cpu: 1}, cpu: 2}"),
        yaml.dump(LIST),
        yaml.dump(LIST, default_flow_style=True),
        json.dumps(LIST, indent="\t"),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS).replace(": 3", ": 3.0"),
        "\n".join(map(json.dumps, OBJECTS)),
        "apiVersion: v1\nkind: NodeList\nitems: [{metadata: {name: a}, status: {capacity: {cpu: 8}}}]\n---\n" + JOB,
    ],
    ids=range(12),
)
def test_every_way_of_saving_gives_the_same_facts(read, content):
    assert read(content).facts() == read(BOTH).facts()


def test_a_folder(write, read, tmp_path):
    write("1.yml", NODE), write("2.JSON", json.dumps(OBJECTS[1])), write("README", "not: [a manifest")
    assert take_inventory(read_manifests([str(tmp_path)])).facts() == read(BOTH).facts()


BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n" for old, new in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("# nothing\n", "m.yaml: it holds no Kubernetes object"),
        (NODE + JOB, "line 5: the key 'apiVersion' appears twice; put a line of --- between objects"),
        (BOTH.replace("  parallelism", "\tparallelism"), "line 11: .*indent with spaces"),
        (BOTH.replace("parallelism: 3", "parallelism: many"), "line 11: Job train: spec.parallelism: Expected `int`"),
        (json.dumps(LIST, indent=1).replace(": 3", ': "3"'), "line 24: Job train: spec.parallelism"),
        (BOTH.replace("name: main", "name: 7"), r"line 16: Job train: .*containers\[0\].name.*in quotes"),
        (BOTH.replace("cpu: 2", "cpu: 2 cores"), "line 13: Job train: '2 cores' is not a quantity"),
        (BOTH.replace("kind: Job", "kind: job"), "line 7: .*the kind is spelled Job"),
        (BOTH.replace("batch/v1", "v1"), "line 6: .*apiVersion must start with batch/"),
        (BOTH.replace("kind: Job\n", ""), "line 6: .*has no kind"),
        (BOTH.replace("  name: train\n", ""), "line 8: Job: it has no metadata.name"),
        (BOTH.replace("name: train", "name: My_Job"), "line 9: Job My_Job: a name is made of lower-case letters"),
        (BOTH.replace("Never", "Always"), "line 14: .*need restartPolicy"),
        (f"{NODE}---\n{NODE.replace('8', '4')}", "line 6: Node a: it is also defined, differently, in m.yaml, line 1"),
        (with_spec("priorityClassName: high"), "line 9: .*the PriorityClass high does not exist"),
        (JOB.replace(": 3", ": 999999999"), "more than the limit of 200,000 pods"),
        ("just some words", "line 1: this is not a Kubernetes object"),
        ("a: " + "[" * 200 + "]" * 200, "nested deeper than the limit of 100 levels"),
        ("[" * 200_000, "line 1: .*nest"),
        (BOMB, "line 7: aliases stand for more than the limit"),
        ("a: &a [*a]", "contains itself"),
        ("a: !!python/name:os.getcwd ''", "line 1: could not determine a constructor"),
        (NODE + "\0", "line 5: control characters"),
    ],
    ids=range(23),
)
def test_errors_give_the_file_the_line_and_the_cause(read, content, said):
    with pytest.raises(UserError, match=said) as refusal:
        read(content)
    assert str(refusal.value).startswith("m.yaml")


def test_limits_become_requests(read):
    assert [pod.shape.requests for pod in pods(read(JOB))] == [(("cpu", 2000), ("pods", 1))] * 3


@pytest.mark.parametrize(("field", "count"), [("completions: 2", 2), ("completions: 9", 3), ("suspend: true", 0)])
def test_how_many_pods_a_job_makes(read, field, count):
    assert len(pods(read(f"{JOB}  {field}\n"))) == count


def test_priority_classes_are_resolved(read):
    start = "---\napiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\n"
    classes = f"{start}metadata: {{name: high}}\nvalue: 9\npreemptionPolicy: Never\n"
    classes += f"{start}metadata: {{name: usual}}\nvalue: 5\nglobalDefault: true\n"
    named, unnamed = (pods(read(job + classes))[0].traits for job in (with_spec("priorityClassName: high"), JOB))
    assert (named.priority, named.preempts, unnamed.priority, unnamed.preempts) == (9, False, 5, True)


def test_limit_ranges_and_runtime_classes_add_to_requests(read):
    others = """---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: 4, memory: 64}}]}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 250m}}}
"""
    requests = pods(read(with_spec("runtimeClassName: kata") + others))[0].shape.requests
    assert dict(requests) == {"cpu": 2250, "memory": 64, "pods": 1}


def test_host_network_opens_host_ports(read):
    job = with_spec("hostNetwork: true") + "          ports: [{containerPort: 80}]\n"
    assert [port.number for port in pods(read(job))[0].shape.ports] == [80]


def test_label_keys_are_merged_into_affinity(read):
    term = "{topologyKey: zone, labelSelector: {}, matchLabelKeys: [job-name]}"
    job = with_spec(f"affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
    assert list(map(str, pods(read(job))[0].shape.anti_affinity[0].selector)) == ["job-name=train"]


def test_a_workload_beside_its_own_pods_is_not_expanded(read):
    owner = {"kind": "Job", "name": "train", "uid": "1", "controller": True}
    metadata = {"name": "train-x", "ownerReferences": [owner]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "main"}]}}
    assert [each.name for each in pods(read(json.dumps([OBJECTS[1], pod])))] == ["train-x"]


def test_dates_and_times_in_labels_stay_text(read):
    node = read(NODE.replace("name: a", "name: a, labels: {built: 2025-01-31, at: 1:30}")).facts()[0]
    assert node.labels == {"kubernetes.io/hostname": "a", "built": "2025-01-31", "at": "1:30"}
