"""Read the text of JSON, JSON Lines and Parquet, whose fields may be nested.

A nested field is named by its keys with dots between them, such as `translation.en`. Its last keys are enough if they
fit no other field. Lists, and keys that only number the rows, are no part of a name.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO

from glotlab.errors import InputError
from glotlab.text.lines import ColumnNeeded, Line
from glotlab.text.words import INNER_SPACE

MAX_JSON = 2**28  # characters. One JSON value is held in memory, which JSON Lines need not be
SAMPLE_RECORDS = 1000  # in which the fields are looked for
STRING = r'"(?:[^"\\\n]|\\.)*+"'
OBJECT_START = rf"(?:\[\s*)*\{{\s*{STRING}\s*:"
# A line of prose may start with a bracket and a quotation too, so what follows the first string must be JSON as well.
LIST_START = rf"""(?:\[\s*)+(?:\d+\s*,\s*)?{STRING}\s*(?:,\s*["\d\[]|\]\s*(?:$|[,\[\]]))"""
# What people leave between values: comments, Markdown's fences, commas, and the marks of files that were joined.
FILLER = re.compile(r"(?:[\s,\ufeff\x1a]|(?:#|//|```)[^\n]*)*+")
TOKEN_FIELDS = ("tokens", "words")


def is_json(first_lines: Sequence[str]) -> bool:
    """By how the file starts, or by most of its lines, since a title may stand above the records."""
    records = sum(bool(re.match(OBJECT_START, line)) for line in first_lines)
    start = re.match(f"{FILLER.pattern}(?:{OBJECT_START}|{LIST_START})", "".join(first_lines))
    return bool(start) or records > len(first_lines) / 2


def json_lines(lines: Iterable[str], column: str | None) -> Iterator[Line]:
    try:
        yield from _record_lines(_json_values(lines), column, "JSON")
    except RecursionError as error:
        raise InputError("the JSON is nested too deeply") from error


def parquet_lines(stream: IO[bytes], column: str | None) -> Iterator[Line]:
    import pyarrow  # a fifth of a second, which other formats are spared
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(SAMPLE_RECORDS, use_threads=False)
        yield from _record_lines(chain.from_iterable(batch.to_pylist() for batch in batches), column, "a Parquet table")
    except pyarrow.ArrowException as error:
        raise InputError(f"the Parquet file cannot be read: {error}") from error


def _json_values(pieces: Iterable[str]) -> Iterator[object]:
    """A value a line for as long as that works. The rest of the file is then read at once, as values of any layout."""
    pieces = iter(pieces)
    for lines_before, line in enumerate(_whole_lines(pieces)):
        try:
            values = [json.loads(line)] if not FILLER.fullmatch(line) else []
        except ValueError:
            yield from _values_in(_joined(chain([line], pieces)), lines_before)
            return
        yield from values


def _whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    """A record may be longer than a line of text may, and then arrives in pieces."""
    for piece in pieces:
        yield piece if piece.endswith("\n") else _joined(chain([piece], pieces), until="\n")


def _joined(pieces: Iterable[str], until: str | tuple[()] = ()) -> str:
    taken, size = [], 0
    for piece in pieces:
        if (size := size + len(piece)) > MAX_JSON:
            raise InputError(
                f"a JSON value is damaged, or over the limit of {MAX_JSON >> 20} MiB. Give a record a line"
            )
        taken.append(piece)
        if piece.endswith(until):
            break
    return "".join(taken)


def _values_in(text: str, lines_before: int) -> Iterator[object]:
    decoder, end = json.JSONDecoder(strict=False), 0
    while (filler := FILLER.match(text, end)) and filler.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, filler.end())
        except ValueError as error:
            line = lines_before + getattr(error, "lineno", 1)
            raise InputError(f"line {line:,} is not valid JSON: {getattr(error, 'msg', error)}") from error
        yield value


def _record_lines(values: Iterable[object], column: str | None, kind: str) -> Iterator[Line]:
    """A record that lacks the field gives a blank line, so that parallel files stay aligned."""
    records = chain.from_iterable(map(_records, values))
    first = list(islice(records, SAMPLE_RECORDS))
    names = list(dict.fromkeys(name for record in first for name, _ in _fields(record)))
    if names in ([], [""]):  # a bare list of sentences has no columns to choose from
        matches = [""]
    else:
        matches = [name for name in names if name == column] or [name for name in names if name.endswith(f".{column}")]
    if len(matches) != 1:
        raise ColumnNeeded(kind, names, column)
    for record in chain(first, records):
        for text in [text for name, text in _fields(record) if name == matches[0]] or [""]:
            # JSON can spell half of a surrogate pair, as in a tweet that was cut inside an emoji.
            yield Line("", text.encode(errors="ignore").decode())


def _records(value: object) -> Iterable[object]:
    """A list at the top holds records, unless it is the words of one sentence."""
    if not isinstance(value, list) or _is_token_list("", value):
        return [value]
    if any(isinstance(item, list) and not _is_token_list("", item) for item in value[:SAMPLE_RECORDS]):
        raise InputError("the file is JSON whose rows are lists, with no names for their fields. Save it as records")
    return value


def _fields(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """The name and the text of every field in a record, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, name if key.isdecimal() else f"{name}.{key}".lstrip("."))
    elif isinstance(value, list) and _is_token_list(name, value):
        yield name, " ".join(INNER_SPACE.join(token.split()) for token in value)
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    else:
        is_missing = value is None or value != value  # pandas and Python write a missing value as NaN
        yield name, "" if is_missing or isinstance(value, bytes) else str(value)


def _is_token_list(name: str, items: list[object]) -> bool:
    """Tagged data sets give a sentence as a list of its words. Other lists of strings hold a sentence each."""
    texts = [item for item in items if isinstance(item, str)]
    return len(texts) == len(items) and (name.endswith(TOKEN_FIELDS) or not any(" " in text for text in texts))
