"""A long table, with a row for each pair: which columns hold the sources, the targets, the scores and the features."""

from collections.abc import Sequence

from glotlab.errors import InputError
from glotlab.messages import Option, Routine
from glotlab.transfer.tables.cells import HEAD, Row, Sheet, cell_text, is_language
from glotlab.transfer.tables.layout import (
    COUNTER_HEADERS,
    PAIR_FEATURE,
    ROWS,
    SCORE,
    SOURCE,
    TARGET,
    Found,
    TableLayout,
    UnclearHeaders,
    header_key,
    is_split_number,
    role_of,
    row_faults,
    single_table,
    titles,
)
from glotlab.transfer.tables.numbers import Column, has_number, looks_numeric

LISTED = 40  # headers in one message


def read_long(sheet: Sheet, index: int, layout: TableLayout) -> Found:
    """`index` is the place of the header among the sheet's rows."""
    header, body = sheet.rows[index], sheet.rows[index + 1 :]
    if role_of(header.at(0)) and all(_has_row_name(row, header) for row in body[:HEAD]):
        header = Row(header.number, ["", *header.cells])
    names = [cell_text(cell) for cell in header.cells]
    if layout.rows:
        raise InputError(f"has a row for each pair, and {ROWS} is for a matrix. Use {SOURCE} and {TARGET}, or neither")
    source, target = _direction(names, _language_columns(body[:HEAD], len(names)), layout)
    features = list(dict.fromkeys(_column(names, name, PAIR_FEATURE) for name in layout.pair_features))
    if layout.score is not None:
        score = _column(names, layout.score, SCORE)
    else:
        score = _score_column(names, body, {source, target, *features})
    if len({source, target, score}) < 3:
        raise InputError(f"{SOURCE.name}, {TARGET.name} and {SCORE.name} must be three different columns")
    for column in features:
        _check_feature(names, column, score)
    body = _single_table(header, body, source, target, score)
    numbers = [row.number for row in body]

    def read(column: int) -> Column:
        return Column([row.at(column) for row in body], numbers, [names[column]] * len(body))

    notes: list[str] = []
    if None in (layout.source, layout.target, layout.score):
        text = f"Sources are read from {names[source]!r}, targets from {names[target]!r} and scores from "
        notes.append(Routine(f"{text}{names[score]!r}."))
    if sheet.separator == ",":
        _check_split_scores(body, score)
    # A column that says `loss` in every row describes the scores as a title would.
    others = (column for column in range(len(names)) if column not in (source, target))
    constants = [body[0].at(column) for column in others if len({row.at(column) for row in body[:HEAD]}) == 1]
    return Found(
        sources=[cell_text(row.at(source)) for row in body],
        targets=[cell_text(row.at(target)) for row in body],
        scores=read(score),
        features={names[column]: read(column) for column in features},
        faults=row_faults(header, body, sheet.separator),
        captions=[names[score], *titles(sheet.rows[:index]), *map(cell_text, constants)],
        has_score_header=header_key(names[score]) not in ("", "score", "value"),
        notes=notes,
    )


def _has_row_name(row: Row, header: Row) -> bool:
    """R's write.table starts each row with its number, and gives that column no header."""
    return len(row.cells) == len(header.cells) + 1 and looks_numeric(row.at(0))


def _single_table(header: Row, body: Sequence[Row], source: int, target: int, score: int) -> list[Row]:
    label_headers = {header_key(header.at(source)), header_key(header.at(target))}
    header_cells = set(header.cells)

    def is_header(row: Row) -> bool:
        if looks_numeric(cell := row.at(score)) and cell not in header_cells:
            return False
        if row.at(source) not in header_cells and is_language(row.at(source)) and is_language(row.at(target)):
            return False
        keys = set(map(header_key, row.cells))
        return label_headers <= keys or {"source", "target"} <= set(map(role_of, keys))

    def is_data(row: Row) -> bool:
        labels = row.at(source), row.at(target)
        return "" not in labels and (has_number(row) or any(map(is_language, labels)))

    return single_table(header, body, is_header, is_data)


def _language_columns(rows: Sequence[Row], width: int) -> list[int]:
    """The columns in which at least a third of the cells are languages, and more cells are than are numbers."""
    columns = []
    for column in range(width):
        cells = [row.at(column) for row in rows]
        languages = sum(map(is_language, cells))
        if 3 * languages >= len(rows) and languages > sum(map(looks_numeric, cells)):
            columns.append(column)
    return columns


def _direction(names: list[str], languages: list[int], layout: TableLayout) -> tuple[int, int]:
    """The columns of the sources and of the targets. Headers decide only if exactly one claims each role."""
    given = {"source": (layout.source, SOURCE), "target": (layout.target, TARGET)}
    chosen = {role: _column(names, name, option) for role, (name, option) in given.items() if name is not None}
    unchosen = [column for column in languages if column not in chosen.values()]
    if len(chosen) == 1 and len(languages) == 2 and len(unchosen) == 1:  # One option settles both columns.
        chosen = dict.fromkeys(given, unchosen[0]) | chosen
    claims = {role: [column for column, name in enumerate(names) if role_of(name) == role] for role in given}
    if all(len(columns) == 1 for columns in claims.values()):
        chosen = {role: columns[0] for role, columns in claims.items()} | chosen
    if len(chosen) < 2:
        raise UnclearHeaders(
            f"the headers do not settle the direction. Of {quoted([names[column] for column in languages] or names)}, "
            f"name the language that helps with {SOURCE}, and the one that is scored with {TARGET}"
        )
    return chosen["source"], chosen["target"]


def _score_column(names: list[str], body: Sequence[Row], taken: set[int]) -> int:
    """The column headed `score`, or else the only one with numbers that is not a row number or a seed."""
    keys = {column: header_key(name) for column, name in enumerate(names) if name and column not in taken}
    free = [column for column, key in keys.items() if key not in COUNTER_HEADERS and not key.startswith("unnamed:")]
    candidates = [column for column in free if keys[column] == "score"]
    candidates = candidates or [column for column in free if any(looks_numeric(row.at(column)) for row in body)]
    candidates = candidates or free
    if not keys:
        raise InputError("no column is left for the score. Add one, with a header")
    if len(candidates) != 1:
        listed = quoted([names[column] for column in candidates or keys])
        raise UnclearHeaders(f"name the score's column with {SCORE}: {listed}")
    return candidates[0]


def _column(names: list[str], name: str, option: Option) -> int:
    """The column that the user named. Case and punctuation are ignored unless some header matches exactly."""
    exact = [column for column, header in enumerate(names) if header == name.strip()]
    columns = exact or [column for column, header in enumerate(names) if header_key(header) == header_key(name)]
    if not columns:
        raise InputError(f"{option.name} is {name!r}, but the columns are {quoted(names)}")
    if len(columns) > 1:
        raise InputError(f"{option.name} is {name!r}, but {len(columns)} columns have that header. Rename all but one")
    return columns[0]


def _check_feature(names: list[str], column: int, score: int) -> None:
    key, subject = header_key(names[column]), f"{PAIR_FEATURE.name} {names[column]!r}"
    derived = {"rank", *(f"{header_key(name)} {suffix}" for name in names for suffix in ("rank", "level"))}
    if column == score or key in derived:
        raise InputError(f"{subject} is the score or is made from it, so it cannot predict it")
    if key in ("source", "target", "score"):
        raise InputError(f"{subject} has a header that is reserved. Rename the column")


def _check_split_scores(body: Sequence[Row], score: int) -> None:
    """Refuse `no,en,0,93` among rows like `de,en,0.71,`, where the decimals have slipped into a column of notes."""
    beside_numbers = [row for row in body if looks_numeric(row.at(score + 1))]
    if (
        0 < len(beside_numbers) < len(body)
        and all(is_split_number(row.at(score), row.at(score + 1)) for row in beside_numbers)
        and any("." in str(row.at(score)) for row in body)
    ):
        row = beside_numbers[0]
        whole, decimals = row.at(score), row.at(score + 1)
        fix = f"Write it as {whole}.0 or {whole}.{decimals}"
        raise InputError(f"the score in row {row.number} is {whole} or {whole},{decimals}. {fix}")


def quoted(names: Sequence[str]) -> str:
    return ", ".join(repr(name) for name in names[:LISTED] if name) + (", …" if len(names) > LISTED else "")
