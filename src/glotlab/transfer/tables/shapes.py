"""Find the table among a sheet's cells, long or wide, and settle which languages are the sources."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from glotlab.errors import InputError
from glotlab.languages.names import lookup
from glotlab.transfer.tables.cells import HEAD, Cell, Row, Sheet, is_language
from glotlab.transfer.tables.numbers import Entry, looks_numeric

Role = Literal["source", "target"]
ROLE_WORDS: dict[Role, str] = {"source": "source|src|transfer|donor", "target": "target|tgt|trg|recipient"}
OPPOSITE: dict[Role, Role] = {"source": "target", "target": "source"}


@dataclass(frozen=True)
class TableLayout:
    """What the user says about the table. None leaves a matter to the headers."""

    source: str | None  # the columns of a long table
    target: str | None
    score: str | None
    rows: Literal["source", "target"] | None  # what the rows of a wide table are
    pair_features: tuple[str, ...]
    lower_is_better: bool


class Record(NamedTuple):
    """A pair as the file has it."""

    source: str
    target: str
    score: Entry
    features: tuple[Entry, ...]
    fault: str  # what is wrong with its row, which matters only if the pair is used


class Found(NamedTuple):
    labels: list[str]  # known before the records are made, so that too many languages are refused at once
    records: Iterator[Record]
    captions: list[str]  # what may say what the scores are: their header or the corner, then the titles
    features: tuple[str, ...]
    notes: list[str]


def find_table(sheet: Sheet, layout: TableLayout) -> Found:
    head = sheet.rows[:HEAD]
    named = {_key(name) for name in (layout.source, layout.target) if name is not None}
    for index, row in enumerate(head):
        roles = [role for cell in row.cells if (role := _role(cell))]
        is_header = len(roles) > 1 or (len(named) > 1 and named <= set(map(_key, row.cells)))
        if is_header and _language_columns(sheet.rows[index + 1 : index + 3]):
            return _long(sheet, index, layout)

    scored = (index for index, row in enumerate(head) if any(map(is_language, row.cells)) and _has_number(row))
    if (first := next(scored, None)) is None:
        raise InputError(
            f"none of the first {HEAD} rows has a language and a number. Give a row for each pair (source, target, "
            "score) or a matrix, with commas, semicolons or tabs between the cells"
        )
    if first == 0:
        raise InputError(f"row {head[0].number} has scores, but no row above it has headers. Add one")
    body = [row for row in sheet.rows[first : first + HEAD] if _has_number(row)]
    columns = _language_columns(body) or [next(i for i, cell in enumerate(body[0].cells) if is_language(cell))]
    if _holds_pairs(body, columns):
        headers = [index for index in range(first) if not _has_number(head[index])] or [first - 1]
        return _long(sheet, max(headers, key=lambda index: sum(cell != "" for cell in head[index].cells)), layout)
    header = max(reversed(range(first)), key=lambda index: sum(map(is_language, head[index].cells)))
    if any(is_language(head[header].at(column)) for column in range(columns[-1]) if column not in columns):
        raise InputError(f"the rows' languages are in column {columns[-1] + 1}, after scores. Make it the first column")
    return _wide(sheet, header, columns[-1], layout)


def _long(sheet: Sheet, index: int, layout: TableLayout) -> Found:
    header, body = sheet.rows[index], sheet.rows[index + 1 :]
    names = [_text(cell) for cell in header.cells]
    if layout.rows:
        raise InputError("has a row for each pair, and --rows is for a matrix. Use --source and --target, or neither")
    source, target = _direction(names, _language_columns(body[:HEAD]), layout)
    features = list(dict.fromkeys(_column(names, name, "--pair-feature") for name in layout.pair_features))
    if layout.score is not None:
        score = _column(names, layout.score, "--score")
    else:
        score = _score_column(names, body[:HEAD], {source, target, *features})
    if len({source, target, score}) < 3:
        raise InputError("--source, --target and --score must be three different columns")
    for column in features:
        _check_feature(names, column, score)

    width = _width(header)
    ends = {_key(names[source]), _key(names[target])}

    def is_header(row: Row) -> bool:
        if looks_numeric(row.at(score)) and row.at(score) not in header.cells:
            return False
        return ends <= set(map(_key, row.cells)) or {"source", "target"} <= set(map(_role, row.cells))

    def is_data(row: Row) -> bool:
        cells = row.at(source), row.at(target)
        return "" not in cells and (_has_number(row) or any(map(is_language, cells)))

    body = _one_table(header, body, is_header, is_data)
    labels = [_text(row.at(column)) for row in body for column in (source, target)]
    records = (
        Record(
            _text(row.at(source)),
            _text(row.at(target)),
            Entry(row.at(score), row.number, names[score]),
            tuple(Entry(row.at(column), row.number, names[column]) for column in features),
            _misfit(row, width, sheet.separator),
        )
        for row in body
    )
    note = f"Sources are read from {names[source]!r}, targets from {names[target]!r} and scores from {names[score]!r}."
    told = None not in (layout.source, layout.target, layout.score)
    captions = [names[score], *_titles(sheet, index)]
    return Found(labels, records, captions, tuple(names[column] for column in features), [] if told else [note])


def _one_table(
    header: Row, body: Sequence[Row], is_header: Callable[[Row], bool], is_data: Callable[[Row], bool]
) -> list[Row]:
    """Files that were joined repeat the header. Any other header, or a title above it, starts other scores."""
    kept = []
    for above, row in zip([header, *body], body, strict=False):
        if _filled(row) == _filled(header):
            if is_data(above) or _filled(above) == _filled(header):
                continue
            raise InputError(f"row {above.number} starts a second table. Keep one table in the file")
        if is_header(row):
            raise InputError(f"row {row.number} starts a second table. Keep one table in the file")
        kept.append(row)
    return kept


def _titles(sheet: Sheet, header: int) -> list[str]:
    return [" ".join(_text(cell) for cell in row.cells if cell != "") for row in sheet.rows[:header]]


def _direction(names: list[str], languages: list[int], layout: TableLayout) -> tuple[int, int]:
    """The source's and the target's column. A header counts only if no other claims the same part."""
    given = {"source": layout.source, "target": layout.target}
    chosen = {role: _column(names, name, f"--{role}") for role, name in given.items() if name is not None}
    claims = {role: [column for column, name in enumerate(names) if _role(name) == role] for role in given}
    if len(chosen) == 1 and len(languages) == 2 and len(others := set(languages) - set(chosen.values())) == 1:
        chosen |= {role: min(others) for role in given if role not in chosen}
    if all(len(columns) == 1 for columns in claims.values()):
        chosen = {role: columns[0] for role, columns in claims.items()} | chosen
    if len(chosen) < 2:
        raise InputError(
            f"the headers do not settle the direction. Of {_quoted([names[column] for column in languages] or names)}, "
            "name the language that helps with --source, and the one that is scored with --target"
        )
    return chosen["source"], chosen["target"]


def _score_column(names: list[str], body: Sequence[Row], taken: set[int]) -> int:
    free = [column for column, name in enumerate(names) if name and column not in taken]
    numeric = [column for column in free if any(looks_numeric(row.at(column)) for row in body)]
    candidates = [column for column in free if _key(names[column]) == "score"] or numeric or free
    if not candidates:
        raise InputError("no column is left for the score. Add one, with a header")
    if len(candidates) > 1:
        raise InputError(f"name the score's column with --score: {_quoted([names[column] for column in candidates])}")
    return candidates[0]


def _column(names: list[str], name: str, flag: str) -> int:
    """Spaces around a header never count, and its case only if it has to."""
    exact = [column for column, header in enumerate(names) if header == name.strip()]
    columns = exact or [column for column, header in enumerate(names) if _key(header) == _key(name)]
    if not columns:
        raise InputError(f"{flag} is {name!r}, but the columns are {_quoted(names)}")
    if len(columns) > 1:
        raise InputError(f"{flag} is {name!r}, but {len(columns)} columns have that header. Rename all but one")
    return columns[0]


def _check_feature(names: list[str], column: int, score: int) -> None:
    key = _key(names[column])
    derived = {"rank", *(f"{_key(name)} {suffix}" for name in names for suffix in ("rank", "level"))}
    if column == score or key in derived:
        raise InputError(f"--pair-feature {names[column]!r} is the score or is made from it, so it cannot predict it")
    if key in ("source", "target", "score"):
        raise InputError(f"--pair-feature {names[column]!r} has a header that is reserved. Rename the column")


def _wide(sheet: Sheet, index: int, labels: int, layout: TableLayout) -> Found:
    header, body = sheet.rows[index], sheet.rows[index + 1 :]
    if not any(map(is_language, header.cells[labels:])) or not any(map(_has_number, body)):
        raise InputError(
            f"row {header.number} names no language, as a matrix's headers do, and the rows below do not name two, "
            "as pairs do. Give languages as English names, ISO 639 codes or Glottocodes"
        )
    if layout.pair_features or (layout.source, layout.target, layout.score) != (None, None, None):
        raise InputError("is a matrix, so it takes --rows, and not --source, --target, --score or --pair-feature")
    columns = _filled(header)[labels + 1 :]

    def is_header(row: Row) -> bool:
        cells = _filled(row)[labels + 1 :]
        if columns and cells == columns:
            return True
        return not _has_number(row) and len({cell for cell in cells if is_language(cell)}) > 1

    def is_data(row: Row) -> bool:
        return is_language(row.at(labels)) or any(map(looks_numeric, row.cells[labels + 1 :]))

    body = _one_table(header, body, is_header, is_data)
    header = _with_corner(header, body, labels)
    # With `target` on a line of its own below `source`, as pandas prints a matrix, the corner is about the columns.
    corner = "" if any(_role(row.at(labels)) for row in body[:1]) else _text(header.at(labels))
    rows, notes = _rows_role(corner, layout.rows)
    names = [_text(cell) for cell in (*header.cells[labels + 1 :], *(row.at(labels) for row in body))]
    captions = [_text(header.at(labels)), *_titles(sheet, index)]
    return Found(names, _matrix(header, body, labels, rows, sheet.separator), captions, (), notes)


def _with_corner(header: Row, body: Sequence[Row], labels: int) -> Row:
    """R and people leave out the corner, which puts every header one column too far left."""
    corner = header.at(labels)
    if not is_language(corner) or _role(corner):
        return header
    if max(map(_width, body)) > _width(header):
        return Row(header.number, ["", *header.cells])
    if corner not in header.cells[labels + 1 :] and any(row.at(labels) == corner for row in body):
        raise InputError(f"row {header.number} has the language {corner!r} in the corner. Put an empty cell before it")
    return header


def _matrix(header: Row, body: Sequence[Row], labels: int, rows: Role, separator: str) -> Iterator[Record]:
    width, names = _width(header), [_text(cell) for cell in header.cells]
    for row in body:
        label, fault = _text(row.at(labels)), _misfit(row, width, separator)
        for column in range(labels + 1, width):
            source, target = (label, names[column]) if rows == "source" else (names[column], label)
            yield Record(source, target, Entry(row.at(column), row.number, names[column]), (), fault)


def _rows_role(corner: str, given: Role | None) -> tuple[Role, list[str]]:
    """`target\\source` says what the rows are, as does `target` above their labels. Arrows and slashes vary in use."""
    left, backslash, right = corner.partition("\\")
    stated = _role(left)
    if stated and backslash and _role(right.lstrip("\\")) != OPPOSITE[stated]:
        stated = None
    if given:
        overruled = stated == OPPOSITE[given]
        return given, [f"Rows are read as {given}s, as --rows says, against the corner '{corner}'."] * overruled
    if not stated:
        raise InputError(
            "is a matrix whose headers do not settle the direction. Give --rows source if each row is a language "
            "that helps, or --rows target if each row is a language that is scored"
        )
    return stated, [f"Rows are read as {stated}s and columns as {OPPOSITE[stated]}s, from the corner '{corner}'."]


def _misfit(row: Row, width: int, separator: str) -> str:
    """A cell too many or too few may have moved the others under the wrong headers."""
    if _width(row) > width:
        fix = "Put numbers with decimal commas in quotes, and give" if separator == "," else "Give"
        return f"row {row.number} has {_width(row)} cells under {width} headers. {fix} each column a header"
    if separator and len(row.cells) < width:
        return f"row {row.number} has {len(row.cells)} cells under {width} headers. Add the missing ones, even if empty"
    return ""


def _language_columns(rows: Sequence[Row]) -> list[int]:
    """Those in which at least a third of the cells are languages: a table may have many that are unknown."""
    found: dict[int, int] = {}
    for row in rows:
        for column, cell in enumerate(row.cells):
            found[column] = found.get(column, 0) + is_language(cell)
    return [column for column, count in found.items() if count and 3 * count >= len(rows)]


def _holds_pairs(rows: Sequence[Row], columns: list[int]) -> bool:
    """A matrix too may have two columns of languages, a code and a name, but they agree."""
    named = ({found.language for column in columns if (found := lookup(_text(row.at(column))))} for row in rows)
    return 2 * sum(len(languages) > 1 for languages in named) >= len(rows)


def _role(header: Cell) -> Role | None:
    for role, words in ROLE_WORDS.items():
        if re.fullmatch(rf"(lang(uage)? ?)?({words})s?( ?lang(uage)?s?)?( ?(code|id|iso))?", _key(header)):
            return role
    return None


def _has_number(row: Row) -> bool:
    return any(map(looks_numeric, row.cells))


def _width(row: Row) -> int:
    return next((column + 1 for column in reversed(range(len(row.cells))) if row.cells[column] != ""), 0)


def _filled(row: Row) -> list[Cell]:
    return row.cells[: _width(row)]


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:g}"


def _key(header: Cell) -> str:
    return " ".join(re.sub(r"[-_.#]", " ", _text(header).casefold()).split())


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(repr(name) for name in names[:40] if name) + (", …" if len(names) > 40 else "")
