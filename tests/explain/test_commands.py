"""The commands as a user runs them, on files."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from gangsched.cli.main import gangsched
from tests.cluster import builders as b

GANG = {b.MIN_MEMBER: "2"}


def planned(run, cluster, file):
    code, output, _ = run("plan", "-o", "json", cluster=cluster, file=file)
    answer = json.loads(output)
    assert code == (0 if answer["startsNow"] else 1)
    return {each["gang"]["name"]: each["verdict"] for each in answer["gangs"]}, answer


def busy():
    return [*b.nodes(2), *b.gang("old", 1, 4, nodeName="node-0", spec={"expectedRuntimeSeconds": 3600})]


@pytest.mark.parametrize("words", [["status"], ["status", "-A", "-o", "wide"], ["queues"]])
def test_no_headers_leaves_out_a_tables_first_line(run, words):
    cluster = [*busy(), b.queue("lab"), *b.gang("waits", 2, 4)]
    header, *rows = run(*words, cluster=cluster)[1].splitlines()
    bare = run(*words, "--no-headers", cluster=cluster)[1].splitlines()
    assert "NAME" in header
    assert [row.split()[:2] for row in bare] == [row.split()[:2] for row in rows] != []


def test_plan_says_where_or_whom_it_evicts_or_when(run):
    code, output, _ = run("plan", cluster=busy(), file=b.gang("fits", 2, 2))
    assert (code, output.splitlines()[0], output.split()[-3:]) == (
        0,
        "Gang default/fits: Starts",
        ["node-1", "fits-0,", "fits-1"],
    )
    code, output, _ = run("plan", cluster=busy(), file=b.gang("waits", 2, 4))
    assert code == 1
    assert "Start:    in 1h" in output or "Start:    in 59m" in output
    assert "add 1 more node like node-0" in output

    urgent = [b.priority_class("high", 9), *b.gang("urgent", 2, 4, spec={"priorityClassName": "high"})]
    verdicts, answer = planned(run, busy(), urgent)
    assert verdicts == {"urgent": "Preempts"}
    assert [(each["gang"], each["pods"]) for each in answer["gangs"][0]["evictions"]] == [("default/old", ["old-0"])]
    assert sorted(answer["gangs"][0]["placement"].values()) == ["node-0", "node-1"]
    assert run("plan", "--preemption=disabled", cluster=busy(), file=urgent)[1].count("Waits") == 1


@pytest.mark.parametrize(
    ("file", "verdicts"),
    [
        ([*b.gang("a", 1, 3), *b.gang("b", 1, 3)], {"a": "Starts", "b": "Waits"}),
        ([*reversed(b.gang("a", 2, 2))], {"a": "Starts"}),
        ([b.node("extra"), *b.gang("a", 2, 4)], {"a": "Starts"}),
        ([b.pod_group("a", 2)], {"a": "Waits"}),
        ([b.pod("a", schedulerName="default-scheduler"), b.pod("b")], {"Pod/a": "Waits", "Pod/b": "Starts"}),
        ([b.stateful_set("a", 2, annotations=GANG)], {"StatefulSet/a": "Waits"}),
        ([b.stateful_set("a", 2)], {"Pod/a-0": "Starts", "Pod/a-1": "Starts"}),
        (
            [b.stateful_set("a", 2, annotations=GANG, spec={"podManagementPolicy": "Parallel"})],
            {"StatefulSet/a": "Starts"},
        ),
        ([b.manifest("v1", "ConfigMap", "x"), b.deployment("a", 2, annotations=GANG)], {"Deployment/a": "Starts"}),
        (b.gang("old", 1, 4), {"old": "Runs"}),
        (b.gang("old", 2, 4), {"old": "Starts"}),
        (b.gang("old", 2, 5, min_member=1), {"old": "Waits"}),
    ],
)
def test_plan_takes_manifests_as_kubectl_would_apply_them(run, file, verdicts):
    assert planned(run, busy(), file)[0] == verdicts


def test_plan_does_not_vouch_for_the_pods_that_an_operator_would_create(run):
    verdicts, answer = planned(run, busy(), [b.pod("a"), b.manifest("kubeflow.org/v1", "XGBoostJob", "b")])
    assert (verdicts, answer["startsNow"], answer["unforeseen"]) == ({"Pod/a": "Starts"}, False, {"XGBoostJob": 1})
    assert planned(run, busy(), [b.pod("a"), b.manifest("v1", "Service", "b")])[1]["startsNow"]


def test_plan_says_that_another_schedulers_podgroup_lacks_its_pods(run):
    theirs = b.manifest("scheduling.x-k8s.io/v1alpha1", "PodGroup", "a") | {"spec": {"minMember": 2}}
    (outcome,) = planned(run, busy(), [theirs])[1]["gangs"]
    assert (outcome["gang"]["reason"], outcome["gang"]["message"]) == ("WaitingForMembers", "has 0 of 2 members")


def test_plan_shows_the_first_gangs_of_each_verdict_and_counts_the_others(run):
    file = [*(b.pod(f"small-{number}", "100m") for number in range(12)), b.pod("huge", 9)]
    output = run("plan", cluster=busy(), file=file)[1]
    assert (output.count(": Starts"), output.count(": Waits")) == (10, 1)
    assert "and 2 more with the verdict Starts" in output
    assert run("plan", "-o", "wide", cluster=busy(), file=file)[1].count(": Starts") == 12


def test_plan_says_that_a_gang_has_ended_if_applying_it_again_makes_no_pod(run):
    ended = b.gang("done", 1, nodeName="node-0")
    ended[-1]["status"] = {"phase": "Succeeded"}
    verdicts, answer = planned(run, [*b.nodes(1), *ended], b.gang("done", 1))
    assert (verdicts, answer["gangs"][0]["suggestions"]) == ({"done": "Ended"}, [])


@pytest.mark.parametrize(
    ("cluster", "file", "cause"),
    [
        (busy(), "kind: Job\napiVersion: batch/v1\nmetadata: {name: a\n", "f.yaml, line 4"),
        (busy(), [b.pod("a", "lots")], "'lots' is not a quantity"),
        (busy(), [b.manifest("kubeflow.org/v1", "XGBoostJob", "a")], "Not read: 1 XGBoostJob.kubeflow.org"),
        (busy(), [b.deployment("a", 0)], "Deployment a creates no pods"),
        (b.gang("old", 1), [b.pod("a")], "the file has no nodes"),
    ],
)
def test_plan_exits_with_2_on_an_error(run, cluster, file, cause):
    code, output, errors = run("plan", cluster=cluster, file=file)
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors


@pytest.mark.parametrize(
    ("cpu", "output", "code"), [(1, "wide", 0), (1, "json", 0), (9, "yaml", 1), ("lots", "wide", 2)]
)
def test_plan_keeps_its_exit_status_if_nobody_reads_its_output(tmp_path, cpu, output, code):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        assert plan_into(closed, closed, tmp_path, cpu, output).returncode == code


def test_plan_exits_with_2_if_its_answer_cannot_be_saved(tmp_path):
    with open("/dev/full", "wb") as full:
        ended = plan_into(full, subprocess.PIPE, tmp_path, 1, "json")
    assert (ended.returncode, ended.stderr) == (2, b"gangsched: standard output: No space left on device\n")


def plan_into(stdout, stderr, folder, cpu, output):
    (cluster := folder / "cluster.json").write_text(json.dumps(busy()))
    words = [sys.executable, "-m", "gangsched", "plan", "-f", "-", "--snapshot", cluster, "-o", output]
    return subprocess.run(words, input=json.dumps(b.pod("a", cpu)).encode(), stdout=stdout, stderr=stderr)


def test_status_follows_kubectls_habits(run):
    abroad = b.pod("abroad", 4)
    abroad["metadata"]["namespace"] = "lab"
    cluster = [*busy(), *b.gang("waits", 2, 4), b.pod("huge", 9), abroad]

    def names(*flags):
        return sorted(each["name"] for each in json.loads(run(*flags, "-o", "json", cluster=cluster)[1])["gangs"])

    assert names("status") == ["Pod/huge", "waits"]
    assert names("status", "-n", "lab") == names("--namespace=lab", "status") == ["Pod/abroad"]
    assert names("status", "-n=lab") == names("-nlab", "status") == ["Pod/abroad"]
    assert names("-A", "status", "--all") == ["Pod/abroad", "Pod/huge", "old", "waits"]
    assert run("status", "-n", "none", cluster=cluster) == (0, "", "No gang waits in namespace none.\n")
    header, *rows = run("status", "-A", "-o", "wide", cluster=cluster)[1].splitlines()
    assert header.split()[:8] == ["POSITION", "NAMESPACE", "NAME", "QUEUE", "SIZE", "WAIT", "REASON", "START"]
    assert [row[header.index("REASON") :].split()[0] for row in rows] == [
        "Starting",
        "ExceedsCluster",
        "InsufficientCapacity",
    ]


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        (["status"], "at gangs notes scheduler"),
        (["queues"], "at queues notes scheduler"),
        (
            ["explain", "pod", "waits-1"],
            "at gang runs shapes byFlavor ahead aheadCount suggestions cutShort notes scheduler",
        ),
    ],
)
def test_yaml_and_json_say_the_same(run, words, fields):
    cluster = [*busy(), *b.gang("waits", 2, 4)]
    cluster[0]["metadata"]["creationTimestamp"] = "2026-03-01T10:00:00Z"
    answer = json.loads(run(*words, "-o", "json", cluster=cluster)[1])
    assert list(answer) == fields.split()
    assert yaml.safe_load(run(*words, "-o", "yaml", cluster=cluster)[1]) == answer


def test_explain_looks_in_all_namespaces(run):
    pods = [b.pod(name, 9) for name in ("abroad", "twin", "twin")]
    for pod in pods[:2]:
        pod["metadata"]["namespace"] = "lab"
    cluster = [*busy(), *pods]
    for name in ("abroad", "lab/twin"):
        assert json.loads(run("-o", "json", "explain", "-A", name, cluster=cluster)[1])["gang"]["namespace"] == "lab"
    assert "twin is in the namespaces default, lab; choose one" in run("explain", "-A", "twin", cluster=cluster)[2]
    assert "did you mean abroad?" in run("explain", "-A", "abraod", cluster=cluster)[2]


def test_plan_reads_nested_folders_only_when_told(run, tmp_path):
    (nested := tmp_path / "jobs" / "team").mkdir(parents=True)
    (nested / "a.json").write_text(json.dumps(b.pod("a")))
    assert [run("plan", *flag, "-f", str(nested.parent), cluster=busy())[0] for flag in ([], ["-R"])] == [2, 0]


def test_plan_names_a_namespace_that_does_not_exist(run):
    cluster, lab = [*busy(), b.manifest("v1", "Namespace", "default")], b.manifest("v1", "Namespace", "lab")
    note = "The namespace lab must be created first.\n"
    assert run("plan", "-n", "lab", cluster=cluster, file=[b.pod("a")])[2] == note
    assert run("plan", "-n", "lab", cluster=cluster, file=[lab, b.pod("a")])[2] == ""


def test_answers_follow_a_namespaces_queue(run):
    namespace = b.manifest("v1", "Namespace", "default", metadata={"name": "default", "annotations": {b.QUEUE: "team"}})
    cluster = [*b.nodes(2), b.queue("team", limit={"cpu": 1}), namespace]
    verdicts, answer = planned(run, cluster, b.gang("big", 2))
    assert (verdicts, answer["gangs"][0]["gang"]["queue"]) == ({"big": "Waits"}, "team")
    output = run("explain", "big", cluster=[*cluster, *b.gang("big", 2)])[1]
    assert "queue team is limited" in output and "submit to queue default" not in output


def test_a_file_with_selectors_and_no_namespaces_is_said_to_lack_them(run):
    team = b.queue("team", namespaceSelector={"matchLabels": {"team": "a"}})
    team["metadata"] |= {"uid": "1", "resourceVersion": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
    assert "namespaces" in run("queues", cluster=[*busy(), team])[2]


def test_case_94_queues_warns_of_a_resource_that_no_node_offers(run):
    _, output, notes = run("queues", cluster=[*b.nodes(1, gpu=8), b.queue("typo", limit={f"{b.GPU}s": 4})])
    assert "ResourceNotOffered" in output and f"typo: gangs can start, but no node offers {b.GPU}s" in notes


def test_a_mistyped_name_suggests_the_nearest(run):
    message = "gangsched: namespace default has no gang or pod named odl; did you mean old?\n"
    assert run("explain", "odl", cluster=busy()) == (1, "", message)


def test_colour_goes_with_no_color_and_users_text_controls_no_terminal(tmp_path):
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps([*b.nodes(1), b.pod("a", annotations={b.QUEUE: "\x1b[2J"})]))

    def explain(**environment):
        words = ["explain", "a", "--snapshot", str(path)]
        return CliRunner().invoke(gangsched, words, color=True, env={"NO_COLOR": None} | environment).stdout

    assert "\x1b[31mQueueUnavailable" in explain()
    assert "\x1b[2J" not in explain()
    assert "\x1b" not in explain(NO_COLOR="1")
    assert r"the GangQueue \x1b[2J does not exist" in explain(NO_COLOR="1")


def test_bash_completes_commands():
    script = 'source <(gangsched completion bash); COMP_WORDS=(gangsched ex); COMP_CWORD=1; _gangsched_completion gangsched; echo "${COMPREPLY[@]}"'  # noqa: E501
    environment = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    assert subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True).stdout == "explain\n"


def test_help_imports_no_large_library():
    probe = "import sys, gangsched.cli.main; print(*sorted(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert {"numpy", "aiohttp", "kopf", "rich", "yaml", "asyncio"}.isdisjoint(loaded)
