class Failure(Exception):
    """Ends the command with exit status 1. Each argument is one line of the message."""


class Unreachable(Failure):
    """The server gave no answer of its own, so asking again may help."""


class Missing(Failure):
    """The server has no such thing."""
