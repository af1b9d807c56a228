"""A process begins a write only while it holds the Lease."""

from collections.abc import Iterator

from hack.chaosrun.checker.history import History, Span, Violation

_PROXY_LAG = 0.5
"""A write that was sent just before the Lease's release may be noted just after it."""


def writes_without_the_lease(history: History) -> Iterator[Violation]:
    held: dict[int | None, list[Span]] = {}
    for number, lease in enumerate(history.leases):
        taken = next((later.at for later in history.leases[number:] if later.holder != lease.holder), history.end)
        held.setdefault(lease.holder, []).append(
            Span(lease.renewed, min(lease.renewed + lease.duration, taken + _PROXY_LAG))
        )
    for write in history.writes:
        if not any(span.start <= write.began <= span.end for span in held.get(write.process, ())):
            yield Violation(write.began, f"process {write.process} began {write.method} {write.path}")
