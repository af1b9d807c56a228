"""A file past a limit, or one that the API server would refuse, gets one line that says why. Field cases 93 to 95."""

import json

import pytest
import yaml

from tests.cluster import builders as b

POD = """\
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers: [{name: c}]
"""
GPU = "nvidia.com/gpu"
CSI = "\u009b"


def deep_json(levels):
    return json.dumps(b.pod("p", affinity={"nodeAffinity": {}, "x": "HERE"})).replace(
        '"HERE"', "[" * levels + "]" * levels
    )


def asking(**resources):
    return {"containers": [{"name": "c", "image": "example.com/app", "resources": resources}]}


PAST_A_LIMIT = {
    "aliases of a long string": (
        f"{POD}  nodeSelector:\n    k: &s {'x' * 400_000}\n" + "".join(f"    k{n}: *s\n" for n in range(20_000)),
        "32 MiB",
    ),
    "aliases of a list with a long string": (f"{POD}  x: &x [{'x' * 400_000}]\n  y: [{'*x,' * 20_000}]\n", "32 MiB"),
    "nesting by aliases": (
        f"{POD}  x0: &x0 []\n" + "".join(f"  x{n + 1}: &x{n + 1} {'[' * 90}*x{n}{']' * 90}\n" for n in range(30)),
        "100 levels",
    ),
    "deep JSON": (deep_json(800), "100 levels"),
    "deeper JSON": (deep_json(100_000), "100 levels"),
    "lists in lists": ('{"apiVersion":"v1","kind":"List","items":[' * 200 + "]}" * 200, "100 levels"),
    "a long number": (f"{POD}  priority: {'9' * 500_000}\n", "1,000 digits"),
    "a long name": (json.dumps(b.job("j" * 100_000, 100_000, group=None)), "253 characters"),
    "labels on many pods": (json.dumps(b.job("j", 20_000, labels={f"k{n}": "v" for n in range(5000)})), "512 MiB"),
    "many resources": (json.dumps(b.pod("p", resources={f"a.b/r{n}": 1 for n in range(5000)})), "256 kinds"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_by_naming_it(run, case):
    text, limit = PAST_A_LIMIT[case]
    for code, output, errors in (run("plan", cluster=b.nodes(1), file=text), run("status", cluster=text)):
        assert (bool(code), output, errors.count("\n")) == (True, "", 1)
        assert f"the limit of {limit}" in errors


def test_a_kubeconfig_of_aliases_is_refused(run, tmp_path):
    path = tmp_path / "config"
    path.write_text("x0: &x0 {a: 1}\n" + "".join(f"x{n + 1}: &x{n + 1} {{<<: [*x{n}, *x{n}]}}\n" for n in range(40)))
    assert "the limit of 1,000,000 values" in run("status", "--kubeconfig", str(path))[2]


def test_an_empty_number_is_no_crash(run):
    assert "malformed" in run("status", cluster=f"{POD}  priority: !!int ''\n")[2]


REFUSED = [
    ({"limits": {GPU: 0.5}}, f"{GPU} must be a whole number"),
    ({"limits": {GPU: "1500m"}}, f"{GPU} must be a whole number"),
    ({"limits": {GPU: 2}, "requests": {GPU: 1}}, f"{GPU} must equal its limit"),
    ({"limits": {"cpu": 1}, "requests": {"cpu": 2}}, "cpu is above its limit"),
    ({"requests": {"memory": "-1Gi"}}, "memory is negative"),
    ({"limits": {"gpu": 1}}, "gpu is no resource"),
]
ACCEPTED = [{"limits": {GPU: "2000m"}}, {"limits": {"cpu": 1}, "requests": {"cpu": 0.5, "memory": "0.1Gi"}}]


@pytest.mark.parametrize(("resources", "cause"), REFUSED)
def test_plan_refuses_the_quantities_that_the_api_server_would(run, resources, cause):
    as_init = {"initContainers": asking(**resources)["containers"]}
    for body in (b.pod("p", **asking(**resources)), b.job("j", 1, **as_init)):
        code, _, errors = run("plan", cluster=b.nodes(1, gpu=8), file=[body])
        assert code == 2 and cause in errors


@pytest.mark.parametrize("resources", ACCEPTED)
def test_plan_takes_the_quantities_that_the_api_server_would(run, resources):
    assert run("plan", cluster=b.nodes(1, gpu=8), file=[b.pod("p", **asking(**resources))])[0] == 0


async def test_the_api_server_agrees_about_quantities(cluster):
    path = await cluster.path("Pod") + "?dryRun=All"
    for resources in (*ACCEPTED, *(each for each, _ in REFUSED)):
        reply = await cluster.api.request("POST", path, b.pod("p", **asking(**resources)), tolerate=(422,))
        assert bool(reply) == (resources in ACCEPTED), resources


@pytest.mark.parametrize("text", [f"{CSI}2J", "\x1b[2J", "\x7f", "\u202e", "\u2028", "\x85"])
@pytest.mark.parametrize("output", ["json", "yaml", "wide"])
def test_no_output_holds_a_control_character(run, text, output):
    cluster = [*b.nodes(1), b.pod("p", annotations={b.QUEUE: f"q{text}"}, nodeSelector={"k": text})]
    for number, each in enumerate(cluster):
        each["metadata"]["uid"] = str(number)
    commands = [("status",), ("explain", "p"), *[("snapshot",)] * (output != "wide")]
    for command in commands:
        code, printed, errors = run(*command, "-o", output, cluster=cluster)
        assert code == 0 and (printed + errors).replace("\n", "").isprintable()
    if output != "wide":
        assert yaml.safe_load(printed)["items"][-1]["spec"]["nodeSelector"] == {"k": text}
