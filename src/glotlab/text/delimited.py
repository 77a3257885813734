"""Split delimited text (CSV, TSV and the like) into rows of cells. Corpora and score tables are both read with this.

To find a file's separator, a caller splits the first lines with each candidate, and keeps the one whose rows look most
like its kind of table. `csv.Sniffer` is not used, because commas in sentences and decimal commas mislead it.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from glotlab.errors import InputError

MAX_CELL_CHARACTERS = 1_000_000
MAX_CELL_LINES = 1000  # In a TSV, a quotation mark that stays open for more lines than this is taken as plain text.
OPEN_QUOTE = re.compile(r'(?:^|\t)"(?:[^"]|"")*+\Z')  # a quoted TSV cell that is still open at the end of the text

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))


class TextRow(NamedTuple):
    number: int  # of the line on which the row starts
    cells: list[str]  # without the spaces around them


def split_rows(
    lines: Iterable[str], separator: str, *, strict: bool, first_line: int = 1, unit: str = "line"
) -> Iterator[TextRow]:
    """Split lines with the usual CSV quoting. A blank line gives a row with no cells.

    If `strict`, bad quotation marks are an error, whose message calls the place a `unit`. Otherwise the rows are read
    as far as possible, which suits a sample whose separator is only a guess.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = first_line
    try:
        for cells in reader:
            yield TextRow(number, [cell.strip() for cell in cells])
            number = first_line + reader.line_num
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{unit} {number:,} cannot be split into cells ({error}). Check its quotation marks"
            ) from error


def split_tsv_rows(lines: Iterable[str], width: int, first_line: int = 1) -> Iterator[TextRow]:
    """Split a TSV of `width` columns, whose quotation marks may be either quoting or part of the text.

    Spreadsheets and pandas quote a TSV's cells. Most corpora do not, and a sentence of theirs may start with `"`. So a
    quoted cell continues on the next line only if the row would not get too many cells, and quotation marks count as
    quoting only if the row then has exactly `width` cells.
    """
    row, number = "", first_line
    flush = "\t" * width  # This extra line has too many cells to continue a row, so it ends the last one.
    for next_number, line in enumerate(chain(lines, [flush]), start=first_line):
        is_open = '"' in row and next_number - number < MAX_CELL_LINES and OPEN_QUOTE.search(row)
        if is_open and (row + line).count("\t") < width:
            row += line
            continue
        if row.strip("\r\n"):
            yield from _split_at_tabs(row.rstrip("\r\n"), width, number)
        row, number = line, next_number


def guess_tsv_width(lines: Iterable[str]) -> int:
    """The number of cells on the first line that has a tab and no open quotation mark."""
    closed = (line for line in lines if "\t" in line and not OPEN_QUOTE.search(line))
    return next(closed, "").count("\t") + 1


def _split_at_tabs(row: str, width: int, number: int) -> Iterator[TextRow]:
    """One row if the text reads as `width` quoted cells, and otherwise a row for each of its lines."""
    if '"' in row:
        with suppress(csv.Error):
            if len(cells := next(csv.reader([row], delimiter="\t", strict=True))) == width:
                yield TextRow(number, [cell.strip() for cell in cells])
                return
    for offset, line in enumerate(row.split("\n")):
        yield TextRow(number + offset, [cell.strip() for cell in line.split("\t")])
