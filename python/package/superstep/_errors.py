"""The exceptions."""


class Error(RuntimeError):
    """A call or the job has failed. The text names the rank, its host and the line."""

    __module__ = "superstep"


class InvalidError(Error, ValueError):
    """A call was given a rank, an area, an array or a count that cannot be right."""

    __module__ = "superstep"


class MismatchError(Error):
    """Ranks disagree on the call that they make, or on its arguments."""

    __module__ = "superstep"


class DeadlockError(Error):
    """Every rank waits, and nothing is in flight."""

    __module__ = "superstep"
