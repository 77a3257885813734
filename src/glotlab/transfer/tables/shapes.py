"""Find the table among a sheet's cells, and tell whether it is long (a row for each pair) or wide (a matrix)."""

from collections.abc import Sequence

from glotlab.errors import InputError
from glotlab.languages.names import lookup
from glotlab.transfer.tables.cells import HEAD, Row, Sheet, cell_text, is_language
from glotlab.transfer.tables.layout import Found, TableLayout, header_key, role_of
from glotlab.transfer.tables.long import read_long
from glotlab.transfer.tables.numbers import has_number, is_missing, is_surely_language, looks_numeric
from glotlab.transfer.tables.wide import read_wide


def find_table(sheet: Sheet, layout: TableLayout) -> Found:
    head = sheet.rows[:HEAD]
    named = {header_key(name) for name in (layout.source, layout.target) if name is not None}
    for index, row in enumerate(head):
        roles = [cell for cell in row.cells if isinstance(cell, str) and cell[:1].isalpha() and role_of(cell)]
        is_header = len(roles) > 1 or (len(named) > 1 and named <= set(map(header_key, row.cells)))
        if is_header and any(is_language(cell) for below in sheet.rows[index + 1 : index + 3] for cell in below.cells):
            return read_long(sheet, index, layout)

    # No header names the two roles, so the shape shows in the first rows that have a language and a number.
    scored = (index for index, row in enumerate(head) if has_number(row) and any(map(is_language, row.cells)))
    if (first := next(scored, None)) is None:
        raise InputError(
            f"none of the first {HEAD} rows has a language and a number. Give a row for each pair (source, target, "
            "score) or a matrix, with commas, semicolons or tabs between the cells"
        )
    body = [row for row in sheet.rows[first : first + HEAD] if has_number(row)]
    columns = _label_columns(body)
    above = [index for index in range(first) if not _has_only_missing_scores(head[index], columns)]
    if not above:
        raise InputError(f"row {head[0].number} has scores, but no row above it has headers. Add one")
    if _holds_pairs(body, columns):
        candidates = [index for index in above if not has_number(head[index])] or above[-1:]
        fullest = max(candidates, key=lambda index: sum(cell != "" for cell in head[index].cells))
        return read_long(sheet, fullest, layout)
    header = max(reversed(above), key=lambda index: _header_likeness(head[index], columns[-1], body[0]))
    return read_wide(sheet, header, columns, layout)


def _label_columns(rows: Sequence[Row]) -> list[int]:
    """The columns in which at least a third of the cells are languages, since a table may have many unknown ones.

    Nearly any three letters are a language's code, so a column of scores with `tbd` in some cells must not count.
    """
    columns: list[int] = []
    for column in range(max(len(row.cells) for row in rows)):
        cells = [row.at(column) for row in rows]
        if 3 * sum(map(is_surely_language, cells)) >= len(rows) and not (columns and any(map(looks_numeric, cells))):
            columns.append(column)
    return columns or [next(column for column, cell in enumerate(rows[0].cells) if is_language(cell))]


def _has_only_missing_scores(row: Row, label_columns: list[int]) -> bool:
    """`en,nan,nan` is a row of the table, although it reads like a header with three languages."""
    label, rest = row.at(label_columns[-1]), row.cells[label_columns[-1] + 1 :]
    return is_language(label) and any(rest) and all(map(is_missing, rest))


def _header_likeness(row: Row, label_column: int, first_scored: Row) -> tuple[int, bool]:
    """How many different languages the row has above the scores, and whether its corner is free of a language."""
    lacks_corner = len(row.filled) < len(first_scored.filled)
    languages = set(filter(is_language, row.cells if lacks_corner else row.cells[label_column + 1 :]))
    return len(languages), not is_language(row.at(label_column))


def _holds_pairs(rows: Sequence[Row], columns: list[int]) -> bool:
    """Whether most rows name two languages. A matrix too may have two label columns, but they name the same one."""
    pairs = 0
    for row in rows:
        found = filter(None, (lookup(cell_text(row.at(column))) for column in columns))
        pairs += len({one.language for one in found}) > 1
    return 2 * pairs >= len(rows)
