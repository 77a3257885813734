"""Hand the notes of a public function to its caller, as warnings and in the data frame that it returns."""

import warnings
from collections.abc import Iterable, Sequence

import pandas as pd

from glotlab.messages import Interface, Routine, current_interface, fold_routine, print_note


def with_notes(frame: pd.DataFrame, notes: Sequence[str], *, routine_warns: bool = False) -> pd.DataFrame:
    """Keep all notes in the frame's `attrs`, and warn of them."""
    warn_of(notes, routine_warns=routine_warns, stacklevel=4)
    frame.attrs["notes"] = list(map(str, notes))
    return frame


def warn_of(notes: Iterable[str], *, routine_warns: bool = False, stacklevel: int = 3) -> None:
    """The routine notes are left out, or share one warning. Each warning points at the user's own call.

    When a command has called the function, all the notes are printed instead.
    """
    for note in fold_routine(notes):
        if current_interface() is Interface.COMMAND_LINE:
            print_note(note)
        elif routine_warns or not isinstance(note, Routine):
            warnings.warn(str(note), stacklevel=stacklevel)
