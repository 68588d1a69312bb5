"""Errors that the user can fix, and how the commands show them."""

import errno
import signal
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from pcgd.interruptions import Terminated, handling, interruption_behind, terminate


class UserError(Exception):
    """Its message names the cause, so a command shows it without a traceback."""


class InvalidValue(UserError, ValueError):
    def __init__(self, key: str, value: object, rule: str) -> None:
        super().__init__(key, value, rule)
        self.key, self.value, self.rule = key, value, rule

    def __str__(self) -> str:
        return f"Invalid {self.key}: {self.value!r} ({self.rule})"


def require(holds: bool, key: str, value: object, rule: str) -> None:
    if not holds:
        raise InvalidValue(key, value, rule)


def first_line(error: BaseException) -> str:
    """Libraries put the cause first, and their own details below it."""
    return str(error).strip().partition("\n")[0]


def suggest(typed: object, choices: Collection[str]) -> str:
    close = get_close_matches(str(typed), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    require(value in list(choices), key, value, suggest(value, choices))


def cause(error: Exception) -> str:
    """One line that says what went wrong."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" for {error.filename}" if error.filename else ""
        return f"No room on the disk{where}: free some, and run the same command to carry on"
    if isinstance(error, UserError | OSError):
        return " ".join(map(str.strip, str(error).splitlines()))
    return f"{type(error).__name__}: {first_line(error)}"


@contextmanager
def one_line_exits(program: str) -> Iterator[None]:
    """End the command with one line and a non-zero status for a mistake, a system error, Ctrl-C or SIGTERM."""
    try:
        with handling([signal.SIGTERM], terminate):
            yield
    except (UserError, OSError) as error:
        sys.exit(f"{program}: {cause(error)}")
    except (KeyboardInterrupt, Exception) as error:
        if not (stop := interruption_behind(error)):
            raise
        advice = [*getattr(stop, "__notes__", []), "run the same command to carry on"]
        print(f"{program}: interrupted; {'; '.join(advice)}", file=sys.stderr)
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
