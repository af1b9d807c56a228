"""The annotations that we leave on a workload that we suspend. Each holds its UID, so that a copy is not marked."""

from gangsched.manifests.meta import Meta

SUSPENDED_MARK = "internal.gangsched.io/suspended"
QUEUED_SINCE = "internal.gangsched.io/queued-since"
_LATEST = 2**33  # A forged time must still be one that a date can say.


def write_marks(uid: str, suspended: bool, queued_since: float | None) -> dict[str, str | None]:
    """The age stays when the workload is resumed, since that is when its new pods need it."""
    marks = {SUSPENDED_MARK: uid if suspended else None}
    if suspended and queued_since is not None:
        marks[QUEUED_SINCE] = f"{uid}/{queued_since:.3f}"
    return marks


def is_marked(meta: Meta) -> bool:
    return meta.annotations.get(SUSPENDED_MARK) == meta.uid


def read_queued_since(meta: Meta) -> float | None:
    uid, _, written = meta.annotations.get(QUEUED_SINCE, "").rpartition("/")
    if not written or uid != meta.uid:
        return None
    try:
        since = float(written[:32])
    except ValueError:
        return None
    return since if 0 <= since <= _LATEST else None
