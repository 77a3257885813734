"""The cells of a CSV, TSV or xlsx file. The format is told by content, not by name."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from glotlab.errors import InputError
from glotlab.languages.names import lookup

MAX_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 128 * 2**20
MAX_CELLS = 5_000_000
HEAD = 100  # rows that are looked at to tell the separator and the layout
SEPARATORS = "\t;,|"
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\x1a"))
FORMATS = "Save it as CSV, TSV or xlsx"

Cell = str | float  # only a workbook knows that a cell is a number


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[Cell]

    def at(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet(NamedTuple):
    rows: list[Row]  # without the blank ones
    separator: str  # none for a workbook
    notes: list[str]


def read_sheet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"is over the limit of {MAX_BYTES >> 20} MiB. Keep only the rows and columns in use")
    sheet = _workbook(content) if content.startswith(b"PK\x03\x04") else _delimited(_decode(content))
    if not sheet.rows:
        raise InputError("is empty")
    return sheet


def is_language(cell: Cell) -> bool:
    return isinstance(cell, str) and cell[:1].isalpha() and lookup(cell) is not None


def _decode(content: bytes) -> str:
    """The three encodings that Excel saves. A wrong guess can garble a name, but not a code or a digit."""
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"is not text in UTF-8, nor an xlsx workbook without a password. {FORMATS}")
    return text


def _delimited(text: str) -> Sheet:
    if declared := re.match(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', text, re.IGNORECASE):  # a line for Excel
        separator, text = declared[1], text[declared.end() :]
    else:
        # Counting separators is misled by decimal commas and titles. Only the right one sets the languages free.
        start = text[: 2**20]
        separator = max(SEPARATORS, key=lambda mark: _promise(islice(_split(start, mark, strict=False), HEAD)))
    if text.count(separator) + text.count("\n") > MAX_CELLS:  # counting is far quicker than splitting
        _check_cells(sum(map(re.sub('"[^"]*"', "", text).count, (separator, "\n"))))
    return Sheet(_collect(_split(text, separator, strict=True)), separator, [])


def _promise(rows: Iterable[Row]) -> tuple[int, int]:
    """How much the rows look like a score table: those that hold a language, then those with several cells."""
    several = [row for row in rows if len(row.cells) > 1]
    return sum(any(map(is_language, row.cells[:50])) for row in several), len(several)


def _split(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [_tidy(cell) for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"row {line} cannot be split into cells ({error}). Check its quotation marks") from error


def _tidy(text: str) -> str:
    return (text if text.isascii() and text.isprintable() else text.translate(INVISIBLE)).strip()


def _collect(rows: Iterable[Row]) -> list[Row]:
    kept, cells = [], 0
    for row in rows:
        _check_cells(cells := cells + max(len(row.cells), 1))
        if any(cell != "" for cell in row.cells):
            kept.append(row)
    return kept


def _check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"is over the limit of {MAX_CELLS:,} cells. Keep only the rows and columns in use")


def _workbook(content: bytes) -> Sheet:
    """The first visible sheet that holds languages."""
    import openpyxl  # a fifth of a second, which text files are spared

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB. Save one sheet as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=only) for only in (True, False)
            )
            titles = [sheet.title for sheet in values.worksheets if sheet.sheet_state == "visible"]
            tables = [name for name in titles if _promise(islice(_rows(values[name], formulas[name]), HEAD))[0] > 1]
            title = (tables or titles)[0]
            rows = _collect(_rows(values[title], formulas[title]))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"is not an xlsx workbook, or is damaged ({error}). {FORMATS}") from error
    notes = [f"Only the sheet {title!r} is read, of {len(titles)}. To read another, move it to the front."]
    return Sheet(rows, "", notes if len(titles) > 1 else [])


def _rows(values: Any, formulas: Any) -> Iterator[Row]:
    for sheet in values, formulas:
        sheet.reset_dimensions()  # some programs state a wrong size, at which openpyxl would stop
    for number, (cells, written) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        yield Row(number, list(map(_value, cells, written)))


def _value(cell: Any, written: Any) -> Cell:
    if cell.value is None:  # a formula that was never calculated is not an empty cell
        return "=…" if written.data_type == "f" and cell.data_type == "n" else ""
    return float(cell.value) if cell.data_type == "n" else _tidy(str(cell.value))
