"""The ways in which selection fails. Each message is in LLVM's words, without the `LLVM ERROR: ` prefix."""

PROGRAM = "iselwatch-llc"  # as it names itself in messages


class EngineError(Exception):
    """Selection of a function failed. `explanation` is printed after the `In function:` line."""

    def __init__(self, message: str, explanation: str = "") -> None:
        super().__init__(message)
        self.explanation = explanation


class Unsupported(EngineError):
    """The input needs something that the engine does not implement. `what` names no value or function."""

    def __init__(self, what: str) -> None:
        super().__init__(f"Not implemented: {what}")


class CannotSelect(EngineError):
    """No pattern matches a node."""


class CannotLegalize(EngineError):
    """No action brings a node into a form that the target has."""


class RewriteCycle(EngineError):
    """Combines or lowering hooks undo each other, or never finish."""


class InvariantError(EngineError):
    """A node or an instruction breaks a rule that every phase must keep."""


class TargetError(Exception):
    """A target cannot be found, loaded or configured."""
