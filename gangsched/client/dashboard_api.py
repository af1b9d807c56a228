"""What the commands and a dashboard's server agree on, beyond the answers themselves."""

from msgspec import Struct

MOST_BODY = 2**20
MOST_PLANNED_PODS = 10_000
MOST_SECONDS_OF_SUGGESTIONS = 60


class PlanRequest(Struct, frozen=True):
    namespace: str
    """For the objects that name none."""
    files: list[tuple[str, str]]
    """The name and the text of each."""
