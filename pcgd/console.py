"""The terminal, as both commands write to it."""

import os
from typing import IO

from rich.console import Console

_PIPE_WIDTH = 160


def draw_without_a_screen() -> None:
    """Notebooks such as Colab export a backend that this environment lacks, and matplotlib then fails to import."""
    os.environ["MPLBACKEND"] = "agg"


def plain_console() -> Console:
    """Users' names and paths are text, never markup, and a log file's lines are not wrapped."""
    piped = not Console().is_terminal
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=piped, width=_PIPE_WIDTH if piped else None)


def relayed_console(file: IO[str]) -> Console:
    """Plain lines for another process to show."""
    return Console(file=file, force_terminal=False, markup=False, emoji=False, soft_wrap=True)
