"""Numbers as people and programs write them. `1,234` is read only where the table shows what it means."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.messages import Routine
from glotlab.transfer.tables.cells import Cell, Row, is_language

# How NumPy, pandas, R, databases, people and spreadsheets in several languages mark a missing value, in lower case.
MISSING = {"", "nan", "-nan", "+nan", "np.nan", "<na>", "pd.na", "none", "na", "na_real_", "null", "\\n", "missing"}
MISSING |= {"n/a", "n.a.", "-", "--", "---", "–", "—", "−", ".", "?"}
MISSING |= {"#n/a", "#na", "#nv", "#n/d", "#n/b", "#i/t", "#н/д"}

# Minus signs and dashes become a hyphen, and the marks that can only group digits become a space.
PLAIN: dict[int, str | int] = {
    **str.maketrans(dict.fromkeys("−–‐‑‒－", "-") | dict.fromkeys("\u00a0\u202f\u2009'’", " "))
}
# Full-width digits are listed here because Unicode's NFKC would also turn the footnoted 0.5² into 0.52.
PLAIN |= str.maketrans("０１２３４５６７８９．＋", "0123456789.+")
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
NUMBER = {  # A number with this decimal mark, whose digits the other mark or a space may group in threes.
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(?P<group>[ {other}])\d{{3}}((?P=group)\d{{3}})*)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in OTHER.items()
}
NUMBER_START = re.compile(r"[-+]?[.,]?\d|=")
DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{2,4}|\d\d?[-. ]+[^\W\d]{3}")

Readings = dict[str, float]  # A cell's value under each decimal mark that makes it a number.


class Column(NamedTuple):
    """Cells that are on one scale, with the row and the header of each. All the scores of a matrix are one Column."""

    cells: list[Cell]
    rows: list[int]
    headers: list[str]

    def place(self, index: int) -> str:
        return f"row {self.rows[index]}, column {self.headers[index]!r}"

    def quote(self, cell: Cell) -> str:
        """The cell's text, and the first place that has it."""
        return f"{cell!r} ({self.place(self.cells.index(cell))})"

    def error(self, cell: Cell, fault: str) -> InputError:
        return InputError(f"{self.place(self.cells.index(cell))}: {fault}")

    def take(self, indices: Iterable[int]) -> "Column":
        taken = list(indices)
        return Column([self.cells[i] for i in taken], [self.rows[i] for i in taken], [self.headers[i] for i in taken])


def is_missing(cell: Cell) -> bool:
    """Whether a cell in a number's place says that there is none."""
    return isinstance(cell, str) and cell.lower() in MISSING


def is_surely_language(cell: Cell) -> bool:
    """`nan` and `NA` are the codes of Min Nan and Nauru, but only their place tells them from missing scores."""
    return is_language(cell) and not is_missing(cell)


def looks_numeric(cell: Cell) -> bool:
    """Whether the cell starts as a number does. `0.5 ± 0.1` does, so that it is later refused by its row."""
    if isinstance(cell, float) or cell[:1].isdecimal():
        return True
    return cell != "" and NUMBER_START.match(cell.translate(PLAIN)) is not None


def has_number(row: Row) -> bool:
    return any(map(looks_numeric, row.cells))


def read_numbers(columns: Mapping[str, Column], separator: str) -> tuple[dict[str, list[float]], list[str]]:
    """The numbers of each column, with NaN for those that are missing, and notes on how they were read."""
    readings = {name: _read_column(column) for name, column in columns.items()}
    marks = {name: _decimal_mark(column, readings[name]) for name, column in columns.items()}
    numbers, notes = {}, []
    for name, column in columns.items():
        mark, by_cell = marks[name] or ".", readings[name]
        if not marks[name] and (unclear := next((cell for cell in by_cell if _is_ambiguous(by_cell[cell])), None)):
            mark = _assumed_mark(column, unclear, set(filter(None, marks.values())), separator)
            if (mark, separator) != (".", ",") or "," in str(unclear):
                notes.append(f"{column.quote(unclear)} is read as {by_cell[unclear][mark]:.12g}.")
        numbers[name] = [by_cell[cell][mark] if cell in by_cell else math.nan for cell in column.cells]
        notes += _percentages(column, by_cell)
    return numbers, notes


def _read_column(column: Column) -> dict[Cell, Readings]:
    """The readings of each distinct cell that is not missing."""
    by_cell = {cell: _readings(cell) for cell in dict.fromkeys(column.cells) if not is_missing(cell)}
    for cell, readings in by_cell.items():
        if not readings:
            raise column.error(cell, _fault(str(cell)))
    return by_cell


def _readings(cell: Cell) -> Readings:
    if isinstance(cell, float):
        return {".": cell, ",": cell} if math.isfinite(cell) else {}
    text = (cell if cell.isascii() and "'" not in cell else cell.translate(PLAIN)).removesuffix("%").rstrip()
    readings = {}
    for mark, pattern in NUMBER.items():
        if pattern.fullmatch(text):
            readings[mark] = value = float(text.replace(" ", "").replace(OTHER[mark], "").replace(",", "."))
            if not math.isfinite(value):
                return {}
    return readings


def _is_ambiguous(readings: Readings) -> bool:
    return len(readings) > 1 and readings["."] != readings[","]


def _fault(text: str) -> str:
    if text.startswith("="):
        return "the formula has no saved result. Open the file in a spreadsheet program and save it"
    if DATE.fullmatch(text):
        return f"{text!r} is a date. The spreadsheet may have made it out of a number: type the number again"
    return f"{text[:40]!r} is not a finite number. Correct it, or leave the cell empty"


def _decimal_mark(column: Column, by_cell: Mapping[Cell, Readings]) -> str | None:
    """The decimal mark, if some cell is a number under only one of the two, as `0,5` is."""
    proofs = {mark: [cell for cell, readings in by_cell.items() if OTHER[mark] not in readings] for mark in NUMBER}
    mark = max(proofs, key=lambda mark: len(proofs[mark]))
    if not proofs[mark]:
        return None
    other = OTHER[mark]
    odd = proofs[other]
    # Among 0.5 and 1.25, `1,234` is likelier a slip than a thousand, unless a cell such as 1,234.5 groups its digits.
    if not odd and not any(other in str(cell) for cell in proofs[mark]):
        odd = [cell for cell, readings in by_cell.items() if _is_ambiguous(readings) and other in str(cell)]
    if odd:
        raise column.error(
            odd[0],
            f"{odd[0]!r} does not go with the decimal {MARK_NAMES[mark]} of {column.quote(proofs[mark][0])}. "
            "Use one decimal mark, and no thousands separator",
        )
    return mark


def _assumed_mark(column: Column, unclear: Cell, other_columns: set[str], separator: str) -> str:
    """The decimal mark of a column that shows none, because each of its points or commas has three digits after it."""
    if len(other_columns) == 1:
        return min(other_columns)
    usual = "," if separator == ";" else "."
    if not other_columns and usual in str(unclear):
        return usual
    small, large = sorted(_readings(unclear).values(), key=abs)
    raise column.error(
        unclear,
        f"{unclear!r} can be {small:.12g} or {large:.12g}. "
        "Save the numbers without thousands separators, or with four decimals",
    )


def _percentages(column: Column, cells: Iterable[Cell]) -> list[str]:
    """Refuse a column in which only some numbers have a percent sign, since their scales may differ."""
    # The first cell with the sign is under True, and the first without it under False.
    first = {isinstance(cell, str) and cell.endswith("%"): cell for cell in reversed(list(cells))}
    if True not in first:
        return []
    if False in first:
        fault = f"{first[False]!r} has no percent sign, but {column.quote(first[True])} has, so their scales may differ"
        raise column.error(first[False], f"{fault}. Write them alike")
    return [Routine(f"Percentages such as {column.quote(first[True])} are not divided by 100.")]
