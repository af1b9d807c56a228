"""How long a user waits for a command."""

import asyncio
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from gangsched.model.errors import UserError
from gangsched.model.times import format_time
from gangsched.sandbox.api import Json
from hack.benchmark.scenarios.crowd import crowd
from hack.benchmark.stage import Task
from hack.benchmark.workload import Gang, Node, scaled


async def commands(task: Task) -> None:
    nodes, running, waiting = crowd(scaled(5_000, task.scale), scaled(1_000, task.scale))
    pods = sum(gang.members for gang in running)
    task.run.size = f"a snapshot of {len(nodes):,} nodes, {pods:,} running pods and {len(waiting):,} waiting gangs"
    task.run.figures["help_s"] = statistics.median([await time_command("--help", expect="explain") for _ in range(5)])
    with tempfile.TemporaryDirectory(prefix="gangsched-bench-") as directory:
        path = Path(directory, "snapshot.json")
        path.write_bytes(msgspec.json.encode(_snapshot(nodes, [*running, *waiting])))
        last = waiting[-1].name
        task.run.figures["explain_s"] = await time_command("explain", last, f"--snapshot={path}", expect=last)


async def time_command(*arguments: str, expect: str, environment: Mapping[str, str] | None = None) -> float:
    """Wall time from start to exit, of a command that must succeed and print `expect`."""
    began, pipe = time.monotonic(), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "gangsched", *arguments, stdout=pipe, stderr=pipe, env=environment
    )
    try:
        output, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise UserError(f"gangsched {arguments[0]} ended with status {process.returncode}: {errors.decode().strip()}")
    if expect not in output.decode():
        raise UserError(f"gangsched {arguments[0]} did not print '{expect}', but: {output.decode()[:400]}")
    return time.monotonic() - began


def _snapshot(nodes: list[Node], gangs: list[Gang]) -> Json:
    now = time.time()
    return {
        "apiVersion": "gangsched.io/v1alpha1",
        "kind": "Snapshot",
        "formatVersion": 1,
        "namespace": "default",
        "items": list(_objects(nodes, gangs, now)),
        "takenAt": format_time(now, "milliseconds"),
    }


def _objects(nodes: list[Node], gangs: list[Gang], now: float) -> Iterator[Json]:
    """Gangs are a tenth of a second apart, and the youngest is ten minutes old, so that any may reserve."""
    long_ago = format_time(now - 86_400)
    yield _stored({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}}, long_ago)
    yield from (_stored(node.manifest(), long_ago) for node in nodes)
    for position, gang in enumerate(gangs, -len(gangs)):
        created = format_time(now - 600 + position / 10)
        yield _stored(gang.group(), created, namespace="default")
        bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": created}
        status = {"phase": "Running", "startTime": created, "conditions": [bound]} if gang.runs_on else {}
        yield from (_stored(pod, created, namespace="default") | {"status": status} for pod in gang.pods())


def _stored(body: Json, created: str, **metadata: str) -> Json:
    body["metadata"] |= {"uid": str(uuid.uuid4()), "creationTimestamp": created, **metadata}
    return body
