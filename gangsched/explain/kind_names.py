"""Reads KIND/NAME as kubectl does: singular, plural or short, in any letter case, with or without the API group."""

import re
from typing import NamedTuple

from gangsched.manifests.workloads import KINDS

GANG, POD, CRON_JOB = "gang", "pod", "cronjob"

_SHORT_NAMES = {
    "podgroup": GANG,
    "pg": GANG,
    "po": POD,
    "deploy": "deployment",
    "sts": "statefulset",
    "rs": "replicaset",
    "rc": "replicationcontroller",
    "cj": CRON_JOB,
    "lws": "leaderworkerset",
    "sparkapp": "sparkapplication",
    "vcjob": "volcanojob",
    "vj": "volcanojob",
}
_KNOWN = {*_SHORT_NAMES.values(), *(each.name.lower() for each in KINDS)}
_VERSION = re.compile(r"v\d+((alpha|beta)\d+)?(\.|$)")


class Wanted(NamedTuple):
    name: str
    kinds: frozenset[str]
    """In lower case. None at all stands for any kind, and `job` without a group for Kubernetes' and Volcano's."""
    unknown: str | None = None
    """The kind as it was written, if it is none that we read. A pod may still name it as its controller."""

    def may_be(self, kind: str) -> bool:
        return not self.kinds or kind.lower() in self.kinds

    def is_(self, kind: str, name: str) -> bool:
        return name == self.name and self.may_be(kind)


def read_wanted(written: str) -> Wanted:
    prefix, _, name = written.partition("/") if "/" in written else ("", "", written)
    if not prefix:
        return Wanted(name, frozenset())
    word, _, group = prefix.lower().partition(".")
    group = group[version.end() :] if (version := _VERSION.match(group)) else group
    spelled = [each for each in KINDS if word in (each.resource.kind.lower(), each.resource.plural)]
    # kubectl takes the start of a group for the whole.
    if found := [each for each in spelled if each.resource.group == group] or [
        each for each in spelled if each.resource.group.startswith(group)
    ]:
        return Wanted(name, frozenset(each.name.lower() for each in found))
    singular = word if word in _SHORT_NAMES else word.removesuffix("s")
    if spelled:
        return Wanted(name, frozenset({f"{singular}.{group}"}), prefix)
    kind = _SHORT_NAMES.get(singular, singular)
    return Wanted(name, frozenset({kind, word}), None if kind in _KNOWN else prefix)
