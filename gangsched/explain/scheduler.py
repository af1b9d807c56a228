"""What every answer starts from: which scheduler is meant, whether it runs, and its settings. Flags mean "what if"."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import asdict, replace

from gangsched.explain.answers import SchedulerEntry, SchedulerState
from gangsched.manifests.observing.observation import Heartbeat, Observation
from gangsched.model.events import HoldingsPublished
from gangsched.model.policy import Policy, given_in
from gangsched.model.published import Holdings, Published
from gangsched.model.text import counted, listed
from gangsched.model.times import format_duration, format_time, parse_duration

_DEFAULTS = "Settings are the defaults or your flags, and reserved nodes may differ."


class Basis(NamedTuple):
    policy: Policy
    """For a dry run, which asks for no nodes."""
    holdings: Holdings | None
    """None if nothing is published, or if other settings are asked about, under which it might not be held."""
    entry: SchedulerEntry
    notes: list[str]

    @property
    def acts(self) -> bool:
        """Whether what a dry run does is about to happen."""
        return self.entry.state in ("Running", "Assumed")

    def restoring(self) -> list[HoldingsPublished]:
        return [HoldingsPublished(self.holdings, is_mirror=True)] if self.holdings else []


def basis_of(seen: Observation, flags: Policy) -> Basis:
    given, beats = given_in(flags), seen.heartbeats or {}
    current = seen.schedulers
    meant = _choose(current, beats, flags.scheduler_names if "scheduler_names" in given else ())
    # An older release that has taken the Lease over has left the object as it was.
    found = None if meant and _is(beats.get(meant.name), "Foreign") else meant
    if found and set(flags.scheduler_names) <= set(found.policy.scheduler_names):
        given.pop("scheduler_names", None)  # It has chosen the scheduler, and asks nothing else.
    policy = replace(found.policy if found else Policy(), **given)
    name = meant.name if meant else policy.scheduler_names[0]
    settings = _as_flags(found.policy) if found else {}
    changed = [field for field in given if found and getattr(found.policy, field) != given[field]]
    what_if = {flag: value for flag, value in _as_flags(policy).items() if flag in map(_flag, changed)}

    state, message = _state(seen, name, found, others=sorted(current))
    beat = beats.get(name) if found else None
    last_seen = format_time(beat.last_seen) if beat and beat.last_seen else None
    notes = [message] * bool(message)
    if what_if:
        real = " ".join(f"--{flag}={settings[flag]}" for flag in what_if)
        asked = " ".join(f"--{flag}={value}" for flag, value in what_if.items())
        notes.append(f"This is what would be with {asked}, and not what is: the scheduler has {real}.")
    if found and found.holdings.omitted and not what_if:
        notes.append(f"{counted(found.holdings.omitted, 'reservation')} could not be published, and may differ.")
    if found and "scheduler_names" not in given_in(flags):
        alive = sorted(each for each in current if each != name and not _is(beats.get(each), "Lapsed"))
        notes += [f"This is about the scheduler {name}. For {listed(alive)}, give --scheduler-name."] * bool(alive)
    entry = SchedulerEntry(
        name=name, state=state, message=message, last_seen=last_seen, settings=settings, what_if=what_if
    )
    return Basis(
        replace(policy, provisioning_class=None), found.holdings if found and not what_if else None, entry, notes
    )


def _choose(
    schedulers: Mapping[str, Published], beats: Mapping[str, Heartbeat], names: tuple[str, ...]
) -> Published | None:
    """One that runs comes first, since a renamed scheduler leaves its old object behind. Then the default name."""
    meant = [each for each in schedulers.values() if not names or names[0] in each.policy.scheduler_names]

    def precedence(each: Published) -> tuple[bool, bool, str]:
        is_default = Policy().scheduler_names[0] in each.policy.scheduler_names
        return _is(beats.get(each.name), "Lapsed"), not is_default, each.name

    return min(meant, key=precedence, default=None)


def _state(seen: Observation, name: str, found: Published | None, others: list[str]) -> tuple[SchedulerState, str]:
    unread = "; ".join(gap.cause for gap in seen.scheduler_gaps)
    if seen.heartbeats is None:
        return "Assumed", f"The scheduler's settings are unknown: {unread}. {_DEFAULTS}" if unread and not found else ""
    beat = seen.heartbeats.get(name)
    if found and beat and beat.state == "Renewed":
        return "Running", ""
    if found and beat and beat.state == "Lapsed":
        since = f" since {format_time(beat.last_seen)}" if beat.last_seen else ""
        return "Stopped", f"No scheduler runs, so nothing will start: {name} has not been alive{since}."
    if found:
        return (
            "Unknown",
            f"It is not known whether a scheduler runs: {beat.cause if beat else 'its Lease was not read'}.",
        )
    if _is(beat, "Foreign"):
        return "Running", f"The scheduler {name} is an older release, which publishes nothing. {_DEFAULTS}"
    if unread:
        return "Unknown", f"It is not known whether a scheduler runs: {unread}. {_DEFAULTS}"
    instead = f" Give --scheduler-name for {listed(others)}." if others else ""
    return "Unknown", (
        f"Either no scheduler runs as {name}, or it publishes nothing, like older releases.{instead} {_DEFAULTS}"
    )


def _is(beat: Heartbeat | None, state: str) -> bool:
    return beat is not None and beat.state == state


def _flag(field: str) -> str:
    return field.replace("_", "-").replace("scheduler-names", "scheduler-name")


def _as_flags(policy: Policy) -> dict[str, str]:
    return {_flag(field): _written(value) for field, value in asdict(policy).items() if value is not None}


def _written(value: object) -> str:
    if isinstance(value, int | float):
        short = format_duration(value)
        return short if parse_duration(short) == value else f"{value:.3f}".rstrip("0").rstrip(".") + "s"
    return ",".join(value) if isinstance(value, tuple) else str(value)
