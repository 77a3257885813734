"""How the commands print sentences and notes, in at most 100 columns. `--help` uses this, so it imports little."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TextIO

from rich.cells import cell_len

from glotlab.messages import fold_routine, print_note

if TYPE_CHECKING:
    import pandas as pd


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


GAP = "  "
NARROWEST_REMARKS = 36
NARROWEST_TEXT = 8


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> None:
    """Print a table in `WIDTH` columns, wrapping text where it must, and never a number.

    `alignments` has a `<` for each column of text, and a `>` for each of numbers. A `~` at its end is for a column of
    remarks, which go below their rows if there is little room beside them.
    """
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    remarks = [""] * len(rows)
    if alignments.endswith("~"):
        room = WIDTH - sum(widths[:-1]) - len(GAP) * len(widths[:-1])
        if room >= min(widths[-1], NARROWEST_REMARKS):
            widths[-1] = min(widths[-1], room)
        else:
            remarks = [row[-1] and f"{headings[-1]}: {row[-1]}" for row in rows]
            widths.pop()
    texts = [column for column in range(len(widths)) if alignments[column] != ">"]
    for _ in range(sum(widths) + len(GAP) * (len(widths) - 1) - WIDTH):
        widest = max(texts, key=widths.__getitem__)
        widths[widest] -= widths[widest] > NARROWEST_TEXT
    for row, remark in zip([headings, *rows], ["", *remarks], strict=True):
        for line in zip_longest(*map(_cell_lines, row, widths), fillvalue=""):
            print(GAP.join(map(_padded, line, widths, alignments)).rstrip())
        for text in wrap(remark, WIDTH, " " * 6, " " * 8):
            print(text)


def print_table_apart(headings: Sequence[str], rows: Sequence[Sequence[str]], alignments: str) -> None:
    """A table between paragraphs."""
    print()
    print_table(headings, rows, alignments)
    print()


def _cell_lines(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return textwrap.wrap(text, width if cell_len(text) <= len(text) else width // 2, break_on_hyphens=False)


def _padded(text: str, width: int, alignment: str) -> str:
    """A Chinese character takes two columns, and a combining mark takes none."""
    spaces = " " * (width - cell_len(text))
    return spaces + text if alignment == ">" else text + spaces


def decimals(scores: "pd.Series[float]") -> int:
    """Enough decimals to show a hundredth or so of the scores' range."""
    span = scores.max() - scores.min() or abs(scores.max()) or 1
    return max(2, 2 - round(math.log10(span)))


def number(value: float, digits: int) -> str:
    return "n/a" if math.isnan(value) else f"{value:z.{digits}f}"


def interval(low: float, high: float, digits: int) -> str:
    return "n/a" if math.isnan(low) else f"{number(low, digits)} to {number(high, digits)}"


def evidence_sentences(evidence: Mapping[str, str]) -> str:
    """What each source of evidence knows of a language, and which know nothing."""
    known = "; ".join(f"{kind}: {text}" for kind, text in evidence.items() if text)
    missing = ", ".join(kind for kind, text in evidence.items() if not text)
    return " ".join(f"{sentence}." for sentence in (known, missing and f"Missing: {missing}") if sentence)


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
