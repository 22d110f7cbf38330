"""The one exception that is meant for the user."""


class StreamprocError(Exception):
    """A fault that the user can mend. The message names the cause, the place and the way out."""


class RejectedRowsWarning(UserWarning):
    """Some rows were bad, and the result is that of the rest. The message says which and why."""
