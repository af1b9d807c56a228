"""The errors that cross layers."""


class UserError(Exception):
    """Its message names the cause and the cure, and is all that the user sees."""

    status = 1
    """With which the command exits."""


class GangFault(Exception):
    """A bug after which the engine can go on. If it was met while scheduling one gang, that gang is set aside."""
