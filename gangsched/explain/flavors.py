"""Describes what keeps a waiting gang from each flavor."""

from gangsched.explain.answers import FlavorEntry
from gangsched.model.groups import GangKey
from gangsched.model.views import EngineView


def flavor_entries(view: EngineView, gang: GangKey) -> list[FlavorEntry]:
    waits = view.flavor_waits(gang) if gang in view.requests else ()
    return [FlavorEntry(flavors=list(each.flavors), reason=each.reason.value, message=each.message) for each in waits]
