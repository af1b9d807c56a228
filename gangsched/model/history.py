"""The runs from which run times are guessed."""

from msgspec import Struct

from gangsched.model.quantities import Amounts


class PastRun(Struct, frozen=True, gc=False):
    """A run that ended by itself."""

    ended: float
    seconds: float
    amounts: Amounts
    """What its gang asked for in total."""
    queue: str
    namespace: str
    user: str = ""
    declared: float | None = None
    """The run time that it had declared."""
