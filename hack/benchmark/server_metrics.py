"""What the API server says that it has done."""

import re
from collections import Counter
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from gangsched.sandbox.api import Api

_CPU = "process_cpu_seconds_total"
_WRITES = (
    # The API server writes other resources itself, such as its own Lease.
    r'apiserver_request_total{.*,resource="(?:pods|events|podgroups|gangqueues|jobs)"'
    r'.*,verb="(?:POST|PUT|PATCH|APPLY|DELETE)"'
)
_WANTED = re.compile(rf"\n((?:{_WRITES}|{_CPU}).*)")
"""Parsing the whole page would cost more CPU than all else that the benchmark does."""


class ServerMetrics(NamedTuple):
    writes: Counter[str]
    """By resource, such as "events" or "pods/binding". Refused writes count too."""
    cpu_seconds: float


async def server_metrics(api: Api) -> ServerMetrics:
    async with api.http.get("/metrics", headers={"Accept-Encoding": "identity"}, raise_for_status=True) as reply:
        return parse(await reply.text())


def parse(text: str) -> ServerMetrics:
    writes: Counter[str] = Counter()
    cpu = 0.0
    for family in text_string_to_metric_families("\n".join(_WANTED.findall(text))):
        for name, labels, value, *_ in family.samples:
            if name == _CPU:
                cpu = value
            else:
                writes[f"{labels['resource']}/{labels['subresource']}".rstrip("/")] += int(value)
    return ServerMetrics(writes, cpu)
