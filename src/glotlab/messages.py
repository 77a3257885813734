"""Name options in messages as the interface in use spells them, and separate routine notes from warnings.

Library code declares an `Option` and puts it in its messages:

>>> ROWS = Option("--rows", "rows", "matrix.layout.rows")
>>> f"Give {ROWS.set_to('source')}"
'Give rows="source"'
>>> with using(Interface.COMMAND_LINE):
...     f"Give {ROWS.set_to('source')}"
'Give --rows source'
"""

import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class Interface(Enum):
    PYTHON = auto()
    COMMAND_LINE = auto()
    PARAMS = auto()


_INTERFACE = ContextVar("interface", default=Interface.PYTHON)


@contextmanager
def using(interface: Interface) -> Iterator[None]:
    """Messages that this thread writes inside the block name options as this interface does."""
    token = _INTERFACE.set(interface)
    try:
        yield
    finally:
        _INTERFACE.reset(token)


def current_interface() -> Interface:
    return _INTERFACE.get()


@dataclass(frozen=True)
class Option:
    """A setting that the user can give, under its name in each interface."""

    flag: str
    argument: str
    key: str = ""  # Its key in params.yaml. If it has none, the flag is shown instead.

    @property
    def name(self) -> str:
        """The name as the subject of a sentence: `--rows`, `rows` or `matrix.layout.rows`."""
        return self._choose(self.flag, self.argument, self.key)

    def __str__(self) -> str:
        """The name as the user types it: `--rows`, `rows=` or `matrix.layout.rows`."""
        return self._choose(self.flag, f"{self.argument}=", self.key)

    def set_to(self, value: str) -> str:
        """The option with a value: `--rows source`, `rows="source"` or `matrix.layout.rows: source`."""
        return self._choose(f"{self.flag} {shlex.quote(value)}", f'{self.argument}="{value}"', f"{self.key}: {value}")

    def turned_on(self) -> str:
        """A switch that is on: the bare flag, `argument=True` or `key: true`."""
        return self._choose(self.flag, f"{self.argument}=True", f"{self.key}: true")

    def _choose(self, on_command_line: str, in_python: str, in_params: str) -> str:
        interface = _INTERFACE.get()
        if interface is Interface.PYTHON:
            return in_python
        return in_params if interface is Interface.PARAMS and self.key else on_command_line


class Routine(str):
    """A note that only says how the input was read. Any other note is a warning, which the user should check.

    It is a string like any other, so that a list of notes can go into JSON as it is.
    """


def fold_routine(notes: Iterable[str]) -> list[str]:
    """The notes as they are shown: one line with all the routine ones, and then a line for each warning."""
    notes = list(notes)
    routine = " ".join(note for note in notes if isinstance(note, Routine))
    others = [note for note in notes if not isinstance(note, Routine)]
    return [Routine(routine), *others] if routine else others


def label_of(note: str) -> str:
    return "note" if isinstance(note, Routine) else "warning"


def print_note(note: str) -> None:
    print(f"{label_of(note)}: {note}", file=sys.stderr)


class Notes(list[str]):
    """The notes that a public function still has to report to its caller."""

    def add(self, note: str) -> None:
        """A command prints the note at once, so that the user sees it before a long training run or an error."""
        if current_interface() is Interface.COMMAND_LINE:
            print_note(note)
        else:
            self.append(note)


def with_notes(frame: "pd.DataFrame", notes: Sequence[str], *, routine_warns: bool = False) -> "pd.DataFrame":
    """Report a public function's notes, and keep them in the `attrs` of the frame that it returns."""
    report_notes(notes, routine_warns=routine_warns, stacklevel=4)
    frame.attrs["notes"] = list(map(str, notes))
    return frame


def report_notes(notes: Iterable[str], *, routine_warns: bool = False, stacklevel: int = 3) -> None:
    """A command prints the notes. In Python they are warnings, which point at the user's own call.

    Python shows no routine note, unless `routine_warns` asks for one warning with all of them.
    """
    for note in fold_routine(notes):
        if current_interface() is Interface.COMMAND_LINE:
            print_note(note)
        elif routine_warns or not isinstance(note, Routine):
            warnings.warn(str(note), stacklevel=stacklevel)
