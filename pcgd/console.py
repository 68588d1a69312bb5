"""The terminal, as both commands write to it."""

from rich.console import Console

_PIPE_WIDTH = 160


def plain_console() -> Console:
    """Users' names and paths are text, never markup, and a log file's tables are not squeezed."""
    width = None if Console().is_terminal else _PIPE_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)
