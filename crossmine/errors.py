"""Every error that CrossMine raises on purpose."""


class CrossMineError(Exception):
    """The work failed. The message names the cause."""

    exit_status = 1


class InputError(CrossMineError):
    """A task, file or argument is wrong. The message names the fix."""

    exit_status = 2


class DatabaseError(CrossMineError):
    """PostgreSQL refused a statement, or the connection was lost."""

    def __init__(self, message: str, code: str = "", statement: str = "") -> None:
        super().__init__(message)
        self.code = code  # SQLSTATE, or empty when the server sent none.
        self.statement = statement
