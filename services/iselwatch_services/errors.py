"""The errors that a user can cause or mend. Each carries one line that names the cause."""


class IselwatchError(Exception):
    """Base of every error that iselwatch reports without a traceback."""


class InputError(IselwatchError):
    """Wrong usage, input or configuration."""


class NotFoundError(InputError):
    """No such run, comparison, corpus, engine or token."""


class ConflictError(InputError):
    """The request is well formed, but the present state does not allow it."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class DatabaseSetupError(InputError):
    """The database refuses us, and waiting will not change that."""


class UnavailableError(IselwatchError):
    """A server or database could not be reached, or the work was abandoned: there is no answer."""


class DiskFullError(UnavailableError):
    """The database, or a worker, has no room. What is stored is intact."""
