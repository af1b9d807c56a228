"""The errors that cross layers."""


class UserError(Exception):
    """An error whose message is all that the user sees, so it says what went wrong and how to fix it."""

    status = 1
    """The exit status of the command."""


class GangFault(Exception):
    """A bug after which the engine can go on. If it was met while scheduling one gang, that gang is set aside."""
