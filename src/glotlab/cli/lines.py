"""How the commands print sentences and notes, in at most 100 columns. `--help` uses this, so it imports little."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any, TextIO

from glotlab.messages import Routine, fold_routine

WIDTH = 100


def width_for(stream: TextIO) -> int:
    return min(WIDTH, shutil.get_terminal_size().columns) if stream.isatty() else WIDTH


def wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """The lines of a paragraph, indented by `first` and `rest`. A path stays whole, and a flag with its value."""
    joined = re.sub(r"(?<!\S)(--[a-z-]+) ", "\\1\0", text)
    lines = textwrap.wrap(
        joined, width, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in lines]


def say(text: str, indent: str = "") -> None:
    """Print a paragraph of the result. `indent` is for all its lines but the first."""
    print(*wrap(text, width_for(sys.stdout), rest=indent), sep="\n")


def print_note(note: str) -> None:
    print(f"{'note' if isinstance(note, Routine) else 'warning'}: {note}", file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    """All the routine notes together, and then each warning."""
    for note in fold_routine(notes):
        print_note(note)


class Wrapping:
    """Stands in for standard error, so that the library's messages are wrapped too, wherever they are printed."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        is_progress_bar = "\x1b" in text or "\r" in text
        self.stream.write(text if is_progress_bar else self.wrapped(text))
        return len(text)

    def wrapped(self, text: str) -> str:
        width = width_for(self.stream)
        return "\n".join(
            "\n".join(wrap(line, width, rest="  ")) if len(line) > width else line for line in text.split("\n")
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)
