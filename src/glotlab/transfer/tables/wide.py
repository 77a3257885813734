"""A wide table, or matrix: whether its rows are the sources or the targets, and which columns hold scores."""

import math
import re
from collections.abc import Sequence

from glotlab.errors import InputError
from glotlab.languages.names import resolve
from glotlab.messages import Routine
from glotlab.transfer.tables.cells import Cell, Row, Sheet, cell_text, is_language
from glotlab.transfer.tables.layout import (
    COUNTER_HEADERS,
    OPPOSITE,
    PAIR_FEATURE,
    ROWS,
    SCORE,
    SOURCE,
    TARGET,
    Found,
    Role,
    TableLayout,
    UnclearHeaders,
    header_key,
    role_of,
    row_faults,
    single_table,
    titles,
)
from glotlab.transfer.tables.numbers import Column, has_number, is_missing, is_surely_language, looks_numeric


def read_wide(sheet: Sheet, index: int, label_columns: list[int], layout: TableLayout) -> Found:
    """`index` is the place of the header among the sheet's rows. The scores follow the last of the label columns."""
    header, body, labels = sheet.rows[index], sheet.rows[index + 1 :], label_columns[-1]
    for column in range(labels):
        name = header.at(column)
        if column not in label_columns and is_language(name) and not _numbers_the_rows(name, body, column):
            raise InputError(
                f"the rows' languages are in column {labels + 1}, after the column {name!r}. Make it the first column"
            )
    if not any(map(is_language, header.cells[labels:])) or not any(map(has_number, body)):
        raise UnclearHeaders(
            f"row {header.number} names no language, as a matrix's headers do, and the rows below do not name two, "
            "as pairs do. Give languages as English names, ISO 639 codes or Glottocodes"
        )
    if layout.pair_features or (layout.source, layout.target, layout.score) != (None, None, None):
        raise InputError(f"is a matrix, so it takes {ROWS}, and not {SOURCE}, {TARGET}, {SCORE} or {PAIR_FEATURE}")
    body = _single_table(header, body, labels)
    header = _with_corner(header, body, labels)
    # With `target` on a line of its own below `source`, as pandas prints a matrix, the corner is about the columns.
    corner = "" if any(role_of(row.at(labels)) for row in body[:1]) else cell_text(header.at(labels))
    rows, notes = _rows_role(corner, layout.rows)
    columns, column_notes = _score_columns(header, body, labels)

    names = [cell_text(header.at(column)) for column in columns]
    row_labels = [label for row in body for label in [cell_text(row.at(labels))] * len(columns)]
    column_labels = names * len(body)
    cells = [row.at(column) for row in body for column in columns]
    # If all rows are equally long, that is how the file ends its lines, and no one row has a comma too many.
    equally_long = len(body) > 1 and len({len(row.cells) for row in body}) == 1
    return Found(
        sources=row_labels if rows == "source" else column_labels,
        targets=column_labels if rows == "source" else row_labels,
        scores=Column(cells, [row.number for row in body for _ in columns], column_labels),
        features={},
        faults=row_faults(header, body, sheet.separator, trailing_commas=equally_long),
        captions=[cell_text(header.at(labels)), *titles(sheet.rows[:index])],
        has_score_header=False,
        notes=[*notes, *column_notes],
    )


def _single_table(header: Row, body: Sequence[Row], labels: int) -> list[Row]:
    column_labels = header.filled[labels + 1 :]

    def is_header(row: Row) -> bool:
        cells = row.filled[labels + 1 :]
        if row.filled == header.filled or (any(map(is_surely_language, cells)) and cells == column_labels):
            return True
        return not has_number(row) and len(set(filter(is_surely_language, cells))) > 1

    def is_data(row: Row) -> bool:
        return is_language(row.at(labels)) or any(map(looks_numeric, row.cells[labels + 1 :]))

    return single_table(header, body, is_header, is_data)


def _with_corner(header: Row, body: Sequence[Row], labels: int) -> Row:
    """R and people leave out the corner, which puts every header one column too far left."""
    corner = header.at(labels)
    if not is_language(corner) or role_of(corner):
        return header
    if max(len(row.filled) for row in body) > len(header.filled):
        return Row(header.number, ["", *header.cells])
    if corner not in header.cells[labels + 1 :] and any(row.at(labels) == corner for row in body):
        raise InputError(f"row {header.number} has the language {corner!r} in the corner. Put an empty cell before it")
    return header


def _rows_role(corner: str, given: Role | None) -> tuple[Role, list[str]]:
    """What the rows are. The corner says so as `target\\source` or `target`; arrows and slashes are used both ways."""
    left, backslash, right = corner.partition("\\")
    stated, of_columns = role_of(left), role_of(right.lstrip("\\"))
    if of_columns and not left.strip():
        stated = OPPOSITE[of_columns]
    elif stated and backslash and of_columns != OPPOSITE[stated]:
        stated = None
    if given and stated == OPPOSITE[given]:
        return given, [f"Rows are read as {given}s, as {ROWS.set_to(given)} says, against the corner '{corner}'."]
    if given:
        return given, []
    if not stated:
        raise UnclearHeaders(
            f"is a matrix whose headers do not settle the direction. Give {ROWS.set_to('source')} if each row is a "
            f"language that helps, or {ROWS.set_to('target')} if each row is a language that is scored"
        )
    note = f"Rows are read as {stated}s and columns as {OPPOSITE[stated]}s, from the corner '{corner}'."
    return stated, [Routine(note)]


def _score_columns(header: Row, body: Sequence[Row], labels: int) -> tuple[list[int], list[str]]:
    """The columns of scores, and warnings of those that are headed like a language but may hold ids or counts."""
    columns, notes = list(range(labels + 1, len(header.filled))), []
    names = {column: cell_text(header.at(column)) for column in columns if is_language(header.at(column))}
    for column, name in names.items():
        if _numbers_the_rows(name, body, column):
            columns.remove(column)
            language = resolve(name).language
            notes.append(
                f"The column {name!r} numbers the rows, and is left out. "
                f"If it holds the scores of {language}, head it {language.name}."
            )
    rows = [row for row in body if is_language(row.at(labels))]
    for column in _unlike_scores(rows, {column: names[column] for column in columns if column in names}):
        notes.append(
            f"The column {names[column]!r} is read as the scores of {resolve(names[column]).language}, "
            "but its whole numbers are unlike the other scores. Remove it if it holds ids or counts."
        )
    return columns, notes


def _unlike_scores(rows: Sequence[Row], names: dict[int, str]) -> list[int]:
    """The columns of whole numbers that stand out from the rest, as ids and counts do and rounded scores do not."""
    whole = {column: numbers for column in names if (numbers := _whole_numbers(rows, column))}
    if not whole:
        return []
    others_have_decimals = any(looks_numeric(row.at(column)) for column in names.keys() - whole for row in rows)
    sizes = {column: _largest_whole_part(rows, column) for column in names}
    unlike = []
    for column, numbers in whole.items():
        largest_other = max((size for other, size in sizes.items() if other != column), default=math.inf)
        is_larger = min(numbers) > largest_other + 1
        rises = len(numbers) > 2 and numbers == sorted(set(numbers))
        if header_key(names[column]) in COUNTER_HEADERS:
            stands_out = others_have_decimals or is_larger or rises
        else:
            stands_out = others_have_decimals and is_larger
        if stands_out:
            unlike.append(column)
    return unlike


def _numbers_the_rows(name: Cell, rows: Sequence[Row], column: int) -> bool:
    """Whether the column has a header such as `id`, and consecutive whole numbers in any order."""
    if header_key(name) not in COUNTER_HEADERS:
        return False
    numbers = sorted(_whole_numbers(rows, column))
    return len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _whole_numbers(rows: Sequence[Row], column: int) -> list[int]:
    """The column's numbers if all are whole and not negative, and otherwise none."""
    numbers = []
    for row in rows:
        if is_missing(cell := row.at(column)):
            continue
        if not (digits := re.fullmatch(r"(\d{1,15})(\.0?)?", str(cell))):
            return []
        numbers.append(int(digits[1]))
    return numbers


def _largest_whole_part(rows: Sequence[Row], column: int) -> int:
    """Roughly the size of the column's largest number, which can be told before the decimal mark is known."""
    starts = (re.match(r"[-+−]?(\d{1,15})", str(row.at(column))) for row in rows)
    return max((int(start[1]) for start in starts if start), default=0)
