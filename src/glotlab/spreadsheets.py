"""Keep text from being run as a formula when a CSV file is opened in a spreadsheet program."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

FORMULA_START = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that starts as a formula does. Numbers stay as they are, even if given as text."""
    is_formula = isinstance(cell, str) and FORMULA_START.match(cell) and not NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def escape_formulas(table: "pd.DataFrame") -> "pd.DataFrame":
    """A copy of the table with `escape_formula` applied to its headers and to its columns of text."""
    escaped = table.rename(columns=escape_formula)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            escaped.isetitem(place, column.map(escape_formula).to_numpy())
    return escaped
