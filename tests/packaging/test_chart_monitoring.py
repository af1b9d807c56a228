"""The alerts, the dashboard and the docs name only series that a scheduler really serves."""

import json
import re
from collections import defaultdict

from gangsched.model.reasons import Reason
from tests.cluster.builders import gang, node, queue
from tests.cluster.probes import samples
from tests.cluster.waiting import eventually
from tests.packaging.helm import MONITORING, ROOT, only, render

ADDED_BY_PROMETHEUS = {"namespace", "job", "pod"}
SELECTOR = r"(\w+)\{(.*?)\}"


def labels_in(query, text):
    """The labels that a query matches or groups by, and those that its legend or annotations print."""
    grouped = ",".join(re.findall(r"by \((.*?)\)", query))
    printed = re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", text)
    return {*re.findall(r'(\w+)(?:=|!=|=~|!~)"', query), *re.findall(r"\w+", grouped), *printed}


async def test_every_query_and_documented_metric_exists(cluster, stopped_scheduler):
    await stopped_scheduler.start("--reserve-after=0")
    await cluster.create(node("a", 4), queue("idle", guaranteed={"cpu": 1}, limit={"cpu": 2}), gang("runs", 1, 2))
    await cluster.until_bound("runs", 1)
    await cluster.create(gang("reserves", 2, 2))
    served = defaultdict(set)

    async def has_reserved():
        for sample in await samples(stopped_scheduler):
            served[sample.name] |= sample.labels.keys()
        return {"gangsched_reserved_amount", "gangsched_queue_limit_amount", "gangsched_waiting_gangs"} <= served.keys()

    await eventually(has_reserved)
    bodies = await render("--namespace=system", **MONITORING)
    rules = only("PrometheusRule", bodies)["spec"]["groups"][0]["rules"]
    (dashboard,) = map(json.loads, only("ConfigMap", bodies)["data"].values())
    queries = [(rule["expr"], str(rule["annotations"])) for rule in rules]
    queries += [(each["expr"], each["legendFormat"]) for panel in dashboard["panels"] for each in panel["targets"]]
    assert len(queries) > len(rules) > 0

    for query, text in queries:
        ((name, matchers),) = re.findall(SELECTOR, query)
        assert name in served
        assert matchers.startswith(f'namespace="system",job="{only("Service", bodies)["metadata"]["name"]}"')
        assert labels_in(query, text) <= served[name] | ADDED_BY_PROMETHEUS, query
        for reasons in re.findall(r'reason=~?"(.*?)"', matchers):
            assert set(reasons.split("|")) <= set(Reason)

    page = (ROOT / "docs/reference/monitoring.md").read_text()
    families = {re.sub("_(bucket|count|sum)$", "", name) for name in served if name.startswith("gangsched_")}
    assert set(re.findall(r"\| `(gangsched_\w+)`", page)) == families
    assert re.findall(r"\| `(Gangsched\w+)`", page) == [rule["alert"] for rule in rules]
