"""Check the arguments that the public functions share, and pass their notes on as warnings."""

import os
import warnings
from collections.abc import Iterable
from typing import Literal

import pandas as pd

from glotlab.errors import InputError
from glotlab.transfer.tables.reading import TableLayout

File = str | os.PathLike[str] | None
Texts = str | Iterable[str] | None
Rows = Literal["source", "target"] | None


def check_matrix(matrix: File, layout: TableLayout) -> None:
    if not isinstance(matrix, str | os.PathLike | None):
        raise InputError(f"matrix is a {type(matrix).__name__}, but must be the path of a CSV, TSV or xlsx file")
    if matrix is None and any(vars(layout).values()):
        raise InputError("columns, rows, pair features and lower-is-better describe your own table: name its file too")


def table_layout(
    source: str | None, target: str | None, score: str | None, rows: Rows, features: Texts, lower_is_better: bool
) -> TableLayout:
    for name, column in {"source_column": source, "target_column": target, "score_column": score}.items():
        if not isinstance(column, str | None):
            raise InputError(f"{name} is {column!r}, but must be a column's header")
    if rows not in (None, "source", "target"):
        raise InputError(f"rows is {rows!r}, but must be 'source' or 'target'")
    if lower_is_better not in (True, False):  # "no" would count as true, and turn the ranking over
        raise InputError(f"lower_is_better is {lower_is_better!r}, but must be True or False")
    return TableLayout(source, target, score, rows, listed("pair_features", features), bool(lower_is_better))


def listed(name: str, texts: Texts) -> tuple[str, ...]:
    if texts is None:
        return ()
    values = tuple(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else (texts,)
    if others := [text for text in values if not isinstance(text, str)]:  # such as `nan`, which pandas made a float
        raise InputError(f"{name} has {others[0]!r}, but takes only text")
    return values


def with_notes(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    for note in notes:
        warnings.warn(note, stacklevel=3)
    frame.attrs["notes"] = notes
    return frame
