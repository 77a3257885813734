"""Numbers as people and spreadsheets write them. `1,234` is read only where the table shows what it means."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.transfer.tables.cells import Cell

# Minus signs and dashes become a hyphen, and the marks that can only group digits become a space.
PLAIN: dict[int, str | int] = {
    **str.maketrans(dict.fromkeys("−–‐‑‒－", "-") | dict.fromkeys("\u00a0\u202f\u2009'’", " "))
}
PLAIN |= str.maketrans("０１２３４５６７８９．＋", "0123456789.+")  # not NFKC, which makes 0.52 of the footnoted 0.5²
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}
NUMBER = {  # by decimal mark
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}(?P<group>[ {other}])\d{{3}}((?P=group)\d{{3}})*)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in OTHER.items()
}


class Entry(NamedTuple):
    cell: Cell
    row: int
    column: str

    def __str__(self) -> str:
        return f"row {self.row}, column {self.column!r}"


class Readings(NamedTuple):
    entry: Entry
    values: dict[str, float]  # by decimal mark, for those that make the cell a number

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


def looks_numeric(cell: Cell) -> bool:
    """Loosely, so that `0.5 ± 0.1` is found and then refused by its row."""
    return isinstance(cell, float) or re.match(r"[-+]?[.,]?\d|=", cell.translate(PLAIN)) is not None


def read_numbers(columns: Mapping[str, Sequence[Entry]], separator: str) -> tuple[dict[str, list[float]], list[str]]:
    """The numbers of each column, and notes on them. All the cells of a wide table are one column."""
    readings = {name: [_readings(entry) for entry in entries] for name, entries in columns.items()}
    marks = {name: _decimal_mark(column) for name, column in readings.items()}
    numbers, notes = {}, []
    for name, column in readings.items():
        mark = marks[name] or "."
        if not marks[name] and (unclear := next((one for one in column if one.is_ambiguous), None)):
            mark = _assumed_mark(unclear, set(filter(None, marks.values())), separator)
            if (mark, separator) != (".", ",") or "," in str(unclear.entry.cell):
                notes.append(f"{unclear.entry.cell!r} ({unclear.entry}) is read as {unclear.values[mark]:.12g}.")
        numbers[name] = [one.values[mark] for one in column]
        notes += _percentages(columns[name])
    return numbers, notes


def _readings(entry: Entry) -> Readings:
    if isinstance(entry.cell, float):
        values = dict.fromkeys(NUMBER, entry.cell)
    else:
        text = entry.cell.translate(PLAIN).removesuffix("%").rstrip()
        values = {
            mark: float(text.replace(" ", "").replace(OTHER[mark], "").replace(",", "."))
            for mark, pattern in NUMBER.items()
            if pattern.fullmatch(text)
        }
    if not values or not all(map(math.isfinite, values.values())):
        raise InputError(f"{entry}: {_fault(str(entry.cell))}")
    return Readings(entry, values)


def _fault(text: str) -> str:
    if text.startswith("="):
        return "the formula has no saved result. Open the file in a spreadsheet program and save it"
    if re.fullmatch(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{2,4}|\d\d?[-. ]+[^\W\d]{3}", text):
        return f"{text!r} is a date. The spreadsheet may have made it out of a number: type the number again"
    return f"{text[:40]!r} is not a finite number. Correct it, or leave the cell empty"


def _decimal_mark(column: Sequence[Readings]) -> str | None:
    """The mark that some cells prove, as `0,5` does."""
    proofs = {mark: [one.entry for one in column if list(one.values) == [mark]] for mark in NUMBER}
    mark = max(proofs, key=lambda mark: len(proofs[mark]))
    if not proofs[mark]:
        return None
    # Among 0.5 and 1.25, `1,234` is likelier a slip than a thousand, unless a cell such as 1,234.5 groups its digits.
    grouped = any(OTHER[mark] in str(entry.cell) for entry in proofs[mark])
    doubtful = [one.entry for one in column if not grouped and one.is_ambiguous and OTHER[mark] in str(one.entry.cell)]
    if odd := proofs[OTHER[mark]] or doubtful:
        raise InputError(
            f"{odd[0]}: {odd[0].cell!r} does not go with the decimal {MARK_NAMES[mark]} of {proofs[mark][0].cell!r} "
            f"({proofs[mark][0]}). Use one decimal mark, and no thousands separator"
        )
    return mark


def _assumed_mark(unclear: Readings, elsewhere: set[str], separator: str) -> str:
    """For a column in which every mark has three digits after it."""
    if len(elsewhere) == 1:
        return min(elsewhere)
    if not elsewhere and (mark := "," if separator == ";" else ".") in str(unclear.entry.cell):
        return mark
    small, large = sorted(unclear.values.values(), key=abs)
    raise InputError(
        f"{unclear.entry}: {unclear.entry.cell!r} can be {small:.12g} or {large:.12g}. "
        "Save the numbers without thousands separators, or with four decimals"
    )


def _percentages(entries: Sequence[Entry]) -> list[str]:
    signed = [entry for entry in entries if str(entry.cell).endswith("%")]
    if signed and (bare := next((entry for entry in entries if not str(entry.cell).endswith("%")), None)):
        raise InputError(
            f"{bare}: {bare.cell!r} has no percent sign, but {signed[0].cell!r} ({signed[0]}) has, "
            "so their scales may differ. Write them alike"
        )
    return [f"Percentages such as {entry.cell!r} ({entry}) are not divided by 100." for entry in signed[:1]]
