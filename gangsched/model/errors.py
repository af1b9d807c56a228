"""The one error that is the user's to cure."""


class UserError(Exception):
    """Its message names the cause and the cure, and is all that the user sees."""

    status = 1
    """With which the command exits."""
