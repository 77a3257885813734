"""How the commands print paragraphs, tables, numbers and JSON, in at most 100 columns.

`glotlab --help` imports this module, so it imports no scientific library.
"""

import io
import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

WIDTH = 100
GAP = 2  # The spaces between a table's columns.
NARROWEST_TEXT = 8
NARROWEST_REMARKS = 36


def say(text: str, indent: str = "") -> None:
    """Print a paragraph of the result. `indent` is for all its lines but the first."""
    print(_wrap(text, _width_of(sys.stdout), rest=indent))


def _width_of(stream: TextIO) -> int:
    return min(WIDTH, shutil.get_terminal_size().columns) if stream.isatty() else WIDTH


def _wrap(text: str, width: int, first: str = "", rest: str = "") -> str:
    """Wrap a paragraph, indented by `first` and `rest`. A path stays on one line, and so does a flag with its value."""
    joined = re.sub(r"(?<!\S)(--[a-z-]+) ", "\\1\0", text)
    wrapped = textwrap.fill(
        joined, width, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace("\0", " ")


class WrappedStream:
    """Replaces standard error while a command runs, to wrap the long lines that any part of glotlab prints there."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        is_progress_bar = "\x1b" in text or "\r" in text
        self.stream.write(text if is_progress_bar else self.wrapped(text))
        return len(text)

    def wrapped(self, text: str) -> str:
        width = _width_of(self.stream)
        return "\n".join(_wrap(line, width, rest="  ") if len(line) > width else line for line in text.split("\n"))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print a table in `WIDTH` columns. Text is wrapped where it must be, and a number never is.

    `alignments` has a `<` for each column of text, and a `>` for each of numbers. A `~` at its end is for a column of
    remarks, which go below their rows if there is little room beside them.
    """
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    room = WIDTH - sum(width + GAP for width in widths[:-1])
    if alignments.endswith("~") and -GAP <= room < min(widths[-1], NARROWEST_REMARKS):
        header, *lines = _table_lines(headings[:-1], [row[:-1] for row in rows], alignments[:-1], widths[:-1])
        print(header)
        for line, row in zip(lines, rows, strict=True):
            print(line)
            if row[-1]:
                print(_wrap(f"{headings[-1]}: {row[-1]}", WIDTH, " " * 6, " " * 8))
    else:
        print(*_table_lines(headings, rows, alignments, widths), sep="\n")


def _table_lines(
    headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str, widths: Sequence[int]
) -> list[str]:
    """Lay a table out. Only one that is too wide goes through rich, which takes seconds for a large table.

    Its cells are `Text`, so that brackets in the user's words are not read as markup.
    """
    if sum(width + GAP for width in widths) - GAP <= WIDTH:
        return [(" " * GAP).join(map(_padded, row, alignments, widths)).rstrip() for row in (headings, *rows)]
    table, narrowest = Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False), 0
    for heading, alignment, width in zip(headings, alignments, widths, strict=True):
        is_number = alignment == ">"
        table.add_column(Text(heading), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
        narrowest += GAP + (width if is_number else NARROWEST_TEXT + GAP)
    for row in rows:
        table.add_row(*(Text(" ".join(cell.splitlines())) for cell in row))
    # rich cuts cells off when a table does not fit, so a table with too many numbers gets the width that it needs.
    console = Console(file=(output := io.StringIO()), width=max(WIDTH, narrowest), force_terminal=False)
    console.print(table)
    return [line.rstrip() for line in output.getvalue().splitlines()]


def _padded(cell: str, alignment: str, width: int) -> str:
    text = " ".join(cell.splitlines())
    padding = " " * (width - cell_len(text))
    return padding + text if alignment == ">" else text + padding


def print_table_apart(headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print a table between blank lines."""
    print()
    print_table(headings, rows, alignments)
    print()


def decimals(scores: "pd.Series[float]") -> int:
    """Enough decimals to show a hundredth or so of the scores' range."""
    span = scores.max() - scores.min() or abs(scores.max()) or 1
    return max(2, 2 - round(math.log10(span)))


def number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def interval(low: float, high: float, digits: int) -> str:
    return "n/a" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def evidence_sentences(evidence: Mapping[str, str]) -> str:
    """A sentence on what each source of evidence has for a language, and one that lists the sources with nothing."""
    known = "; ".join(f"{kind}: {text}" for kind, text in evidence.items() if text)
    missing = ", ".join(kind for kind, text in evidence.items() if not text)
    return " ".join(f"{sentence}." for sentence in (known, missing and f"Missing: {missing}") if sentence)


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(_plain(result), indent=2, ensure_ascii=False, allow_nan=False))


def _plain(value: object) -> object:
    """Replace NaN, which JSON lacks, by null, and round floats to 12 digits."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    return value
