"""The objects that a release left, kept in a file and put back into another cluster as if it had left them just now."""

import json
import re
import time
from datetime import datetime
from pathlib import Path

from gangsched.model.times import format_time

LEFT = Path(__file__).with_name("left-by-the-release.jsonl")
"""The first line says when and where, and each other line is an object. Owners come before what they own."""
_KINDS = ("Node", "scheduling.k8s.io/v1/PriorityClass", "GangQueue", "PodGroup", "Job", "Pod")
_GIVEN = ("name", "labels", "annotations", "ownerReferences")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


async def record(cluster):
    lines = [{"at": int(time.time()), "namespace": cluster.namespace}]
    for kind in _KINDS:
        listing = await cluster.api.request("GET", await cluster.path(kind))
        for body in listing["items"]:
            del body["metadata"]["managedFields"], body["metadata"]["resourceVersion"]
            if not body["metadata"]["name"].startswith("system-"):
                lines.append({"apiVersion": listing["apiVersion"], "kind": kind.rpartition("/")[2], **body})
    LEFT.write_text("".join(f"{json.dumps(line, separators=(',', ':'))}\n" for line in lines))


async def restore(cluster):
    head, *lines = LEFT.read_text().splitlines()
    origin = json.loads(head)
    passed = int(time.time()) - origin["at"]
    renamed = {origin["namespace"]: cluster.namespace}

    def read(line):
        line = _TIME.sub(lambda found: format_time(datetime.fromisoformat(found[0]).timestamp() + passed), line)
        return json.loads(re.sub("|".join(renamed), lambda found: renamed[found[0]], line))

    for body in map(read, lines):
        meta = body["metadata"]
        body["metadata"] = {key: meta[key] for key in _GIVEN if key in meta}
        if body["kind"] == "Job":  # Its selector has the old UID, and the server makes a new one.
            del body["spec"]["selector"], body["metadata"]["labels"]
            labels = body["spec"]["template"]["metadata"]["labels"]
            del labels["controller-uid"], labels["batch.kubernetes.io/controller-uid"]
        renamed[meta["uid"]] = (await cluster.create(body))["metadata"]["uid"]

    # Only now are all UIDs known, which the annotations name.
    for body in map(read, lines):
        kind, meta = body["kind"], body["metadata"]
        if kind in ("Job", "Pod"):
            await cluster.patch(kind, meta["name"], {"metadata": {"annotations": meta.get("annotations")}})
        if kind in ("GangQueue", "PodGroup", "Pod") and "status" in body:
            await cluster.patch(kind, f"{meta['name']}/status", {"status": body["status"]})
        if "deletionTimestamp" in meta:
            await cluster.delete(kind, meta["name"])
