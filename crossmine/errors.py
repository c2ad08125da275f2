"""Every error that CrossMine raises on purpose."""

import difflib
from collections.abc import Iterable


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


def suggestion(wrong: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(wrong.lower(), by_lower, cutoff=likeness)
    close.sort(key=lambda choice: sorted(choice) != sorted(wrong.lower()))  # Swapped letters first.
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""
