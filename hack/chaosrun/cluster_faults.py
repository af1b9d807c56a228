"""What others do to the cluster meanwhile. Each says whether it took effect."""

import asyncio
import json
from random import Random

from gangsched.sandbox.nodes import GPU
from hack.chaosrun import site
from hack.chaosrun.objects import PODS, insist, pod_spec
from hack.chaosrun.stage import PATIENCE, Stage
from hack.chaosrun.waiting import until


async def remove_node(stage: Stage, dice: Random) -> bool:
    """It counts only if pods ran there. Another node takes its place."""
    recorder = stage.recorder

    def used() -> list[str]:
        return [name for name, node in recorder.nodes.items() if recorder.free(name)["cpu"] < node.allocatable["cpu"]]

    if not await until(used, PATIENCE):
        return False
    name = dice.choice(used())
    rack = recorder.nodes.pop(name).rack  # Spares it a second removal before the watch has shown this one.
    await site.remove_node(stage.api, name)
    await asyncio.sleep(dice.uniform(0, 1))
    await site.add_node(stage.api, f"node-{dice.getrandbits(32):x}", rack)
    return True


async def rival_bind(stage: Stage, dice: Random) -> bool:
    """Another scheduler takes room that looks free to it, reserved or not."""
    recorder = stage.recorder

    def roomy() -> list[str]:
        return [name for name in recorder.nodes if recorder.free(name)["cpu"]]

    if not await until(roomy, PATIENCE):
        return False
    node = max(roomy(), key=lambda name: recorder.free(name)[GPU])
    return await _squat(stage, dice, node, {"cpu": 1, GPU: recorder.free(node)[GPU]}, dice.uniform(2, 5))


async def stolen_room(stage: Stage, dice: Random) -> bool:
    """Another scheduler fills the very node for which a bind of ours is being throttled."""
    proxy = (await stage.replicas.leader()).proxy
    gang = stage.workload.bait(dice, cpus=10)  # More than the pods that end meanwhile will free.
    with stage.outage(2), proxy.refuse(gang.binds_of_member(0), 429) as fault:
        if not await until(lambda: fault.hits, PATIENCE):
            return False
        await asyncio.sleep(0.3)  # For the other members to land.
        node = json.loads(fault.struck[0].body)["target"]["name"]
        stolen = await _squat(stage, dice, node, {"cpu": stage.recorder.free(node)["cpu"]}, 6)
        await asyncio.sleep(3)
    return stolen


async def _squat(stage: Stage, dice: Random, node: str, requests: dict[str, int], seconds: float) -> bool:
    name = f"rival-{dice.getrandbits(32):x}"
    meta = {"name": name, "annotations": {"sandbox.gangsched.io/run-seconds": f"{seconds:.1f}"}}
    await insist(stage.api, "POST", PODS, {"metadata": meta, "spec": pod_spec("rival", requests)})
    await insist(stage.api, "POST", f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": node}})
    rivals = stage.recorder.pods[""]
    await until(lambda: name in rivals and rivals[name].phase != "Pending", PATIENCE)
    return name in rivals and rivals[name].phase in ("Running", "Succeeded")
