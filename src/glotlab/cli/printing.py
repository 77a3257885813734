"""How the commands print sentences, tables and JSON. Results go to standard output, and notes to standard error."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd

from glotlab.messages import Routine, fold_routine


def print_notes(notes: Iterable[str]) -> None:
    """One line for all the routine notes, and one for each warning."""
    for note in fold_routine(notes):
        print(f"{'note' if isinstance(note, Routine) else 'warning'}: {note}", file=sys.stderr)


def say(text: str) -> None:
    print(textwrap.fill(text, shutil.get_terminal_size().columns) if sys.stdout.isatty() else text)


def print_table(headings: list[str], rows: list[list[str]], alignments: str) -> None:
    """`alignments` has a `<` or a `>` for each column."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    print()
    for row in headings, *rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True))
        print("  ".join(cells).rstrip())
    print()


def decimals(scores: "pd.Series[float]") -> int:
    """Enough decimals to show a hundredth or so of the scores' range."""
    span = scores.max() - scores.min() or abs(scores.max()) or 1
    return max(2, 2 - round(math.log10(span)))


def number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def interval(low: float, high: float, digits: int) -> str:
    return "n/a" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False))


def _plain(value: object) -> object:
    """JSON has no NaN, and the last digits of a float are noise."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    return value
