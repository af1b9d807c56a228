"""What a scheduler serves on its own address."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def _get(scheduler, path):
    url = f"http://{scheduler.logged('ready')[0]['listen']}{path}"
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return response.status, await response.text()


async def probe(scheduler, path):
    return (await _get(scheduler, path))[0]


async def samples(scheduler):
    families = text_string_to_metric_families((await _get(scheduler, "/metrics"))[1])
    return [sample for family in families for sample in family.samples]


async def metric(scheduler, name, **labels):
    """The sum of its series that have these labels."""
    found = await samples(scheduler)
    return sum(each.value for each in found if each.name == name and labels.items() <= each.labels.items())
