"""gangsched's own annotations."""

from collections.abc import Callable, Mapping
from typing import Any

from gangsched.manifests.annotations import PREFIX, is_member_count
from gangsched.manifests.dialects.words import LONGEST_LABEL, LONGEST_NAME
from gangsched.model.groups import ALL_MEMBERS, MAX_MEMBERS, Settings
from gangsched.model.times import parse_duration

_UNSET = Settings()


def _minimum(text: str) -> int:
    if is_member_count(text):
        return int(text)
    if text.lower() == "all":
        return ALL_MEMBERS
    raise ValueError(f'{text[:64]!r} is not a whole number from 1 to {MAX_MEMBERS}, or "all"')


_READERS: dict[str, tuple[str, Callable[[str], object]]] = {
    f"{PREFIX}min-member": ("min_member", _minimum),
    f"{PREFIX}schedule-timeout": ("timeout", lambda text: parse_duration(text) or None),
    f"{PREFIX}queue": ("queue", lambda text: text[:LONGEST_NAME]),
    f"{PREFIX}expected-runtime": ("runtime", lambda text: parse_duration(text) or None),
    f"{PREFIX}topology-required": ("required", lambda text: text[:LONGEST_LABEL]),
    f"{PREFIX}topology-preferred": ("preferred", lambda text: tuple(text[:4096].replace(",", " ").split())),
}


def read_settings(annotations: Mapping[str, str]) -> Settings:
    found: dict[str, Any] = {}
    for key, text in annotations.items():
        if (reader := _READERS.get(key)) and text.strip():
            try:
                found[reader[0]] = reader[1](text.strip())
            except ValueError as error:
                found["invalid"] = f"annotation {key}: {error}"
    return Settings(**found) if found else _UNSET
