"""Read sentences whose words have part-of-speech or named-entity tags: CoNLL-U, or a token and its tag on each line."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path
from sys import intern
from typing import NamedTuple

from glotlab.errors import InputError
from glotlab.text.formats import ENTITY_TAG, FIRST_LINES, is_json
from glotlab.text.lines import UNDECODABLE, numbered
from glotlab.text.reading import text_lines
from glotlab.text.tables import MAJORITY
from glotlab.text.treebank import NO_VALUE, WORD_LINE, conllu_sentences, read_treebank

OUTSIDE = "O"  # the tag of a word that is in no named entity
SYNONYMS = {
    "CONJ": "CCONJ",  # as in version 1 of Universal Dependencies
    **dict.fromkeys(["PERS", "PERSON"], "PER"),
    **dict.fromkeys(["ORGANISATION", "ORGANIZATION"], "ORG"),
    "LOCATION": "LOC",
}
SEPARATORS = "\t,;| "  # in order of preference
COMMENT = re.compile(r"# ?(?:[\w.\[\]-]+ ?=|new(?:doc|par)\b)|-DOCSTART-")
TOKEN_HEADERS = {"token", "tokens", "word", "words", "form", "text"}
TAG_HEADER = re.compile(r"(?:\b|_)(?:[ux]?pos|ner|tags?|labels?)\b", re.IGNORECASE)
ENTITY_IN_MISC = re.compile(r"(?:^|\|)(?:name|NER?)=([^|]+)", re.IGNORECASE)  # as NorNE and DaNE write it
LANGUAGE_PREFIX = re.compile(r"[a-z-]{2,12}:")  # WikiANN writes `en:London`.
MOST_TAGS = 500  # A column with more values than this holds words.
LAYOUT = "Give CoNLL-U, or a token and its tag on each line, with a blank line after each sentence"


class TaggedSentence(NamedTuple):
    words: tuple[str, ...]
    tags: tuple[str, ...]  # Named entities are in IOB2. A word with no part of speech has `NO_VALUE`.


class Entity(NamedTuple):
    start: int
    end: int  # the index after its last word
    kind: str


def read_tagged(path: Path, task: str) -> list[TaggedSentence]:
    """The sentences of a UTF-8 file, with the tags of the task, which is `pos` or `ner`."""
    lines = _normalised(text_lines(path, "utf-8"))
    first = list(islice(lines, FIRST_LINES))
    lines = chain(first, lines)
    if is_json(first):
        raise InputError(f"the file is JSON. {LAYOUT}")
    if not any(WORD_LINE.match(line) or "global.columns" in line for line in first):
        sentences = _from_columns(lines, first, task)
    elif task == "pos":
        sentences = (TaggedSentence(tree.forms, tree.upos) for *_, tree in read_treebank(lines))
    else:
        sentences = _entities_in_conllu(lines)

    usual = _as_iob2 if task == "ner" else _as_upper_case
    found = [TaggedSentence(tuple(map(intern, words)), usual(tags)) for words, tags in sentences]
    if not found:
        raise InputError(f"the file has no sentences. {LAYOUT}")
    if all(set(sentence.tags) <= {NO_VALUE, OUTSIDE} for sentence in found):
        raise InputError(
            "no word has a part of speech. In CoNLL-U it is the fourth field, UPOS"
            if task == "pos"
            else "no word is in a named entity. In CoNLL-U, give its tag in the last field, as in NER=B-PER"
        )
    return found


def entities(tags: Sequence[str]) -> list[Entity]:
    """The entities that tags of any scheme mark: IO, IOB1, IOB2, BIOES or BILOU.

    As in CoNLL's scorer, an `I-` tag that continues no entity starts one.
    """
    found: list[Entity] = []
    open_kind = ""
    for place, tag in enumerate(tags):
        if tag == OUTSIDE:
            open_kind = ""
            continue
        position, kind = (tag[0], tag[2:].upper()) if ENTITY_TAG.fullmatch(tag) else ("I", tag.upper())
        kind = SYNONYMS.get(kind, kind)
        if kind == open_kind and position in "IMEL":
            found[-1] = found[-1]._replace(end=place + 1)
        else:
            found.append(Entity(place, place + 1, kind))
        open_kind = kind if position in "BIM" else ""
    return found


def _as_iob2(tags: Sequence[str]) -> tuple[str, ...]:
    new = [OUTSIDE] * len(tags)
    for start, end, kind in entities(tags):
        new[start:end] = [f"B-{kind}", *[f"I-{kind}"] * (end - start - 1)]
    return tuple(new)


def _as_upper_case(tags: Sequence[str]) -> tuple[str, ...]:
    return tuple(intern(SYNONYMS.get(tag, tag)) for tag in map(str.upper, tags))


def _normalised(lines: Iterable[str]) -> Iterator[str]:
    for number, line in numbered(lines):
        if UNDECODABLE in line:
            raise InputError(f"line {number:,} is not UTF-8. Save the file as UTF-8")
        # Joined files keep their byte-order marks, and DOS ends a file with ^Z.
        yield unicodedata.normalize("NFC", line.lstrip("\ufeff").rstrip("\x1a"))


def _entities_in_conllu(lines: Iterable[str]) -> Iterator[TaggedSentence]:
    for sentence in conllu_sentences(lines):
        matches = (ENTITY_IN_MISC.search(word.misc) for word in sentence.words)
        tags = tuple(match[1] if match else OUTSIDE for match in matches)
        yield TaggedSentence(tuple(word.form for word in sentence.words), tags)


def _from_columns(lines: Iterable[str], first: Sequence[str], task: str) -> Iterator[TaggedSentence]:
    """Read a token from each line. It is in the first column, or in the second if the first numbers the lines."""
    content = [line for line in first if line.strip() and not COMMENT.match(line)]
    if not content:
        return
    separator = next((mark for mark in SEPARATORS if _share(mark in line for line in content) >= MAJORITY), " ")
    sample = [cells for line in content if (cells := _cells(line, separator))]
    [(width, count)] = Counter(map(len, sample)).most_common(1) or [(0, 0)]
    if width < 2 or count < len(sample) / 2:
        raise InputError(f"the file does not have a token and its tag on each line. {LAYOUT}")
    token = int(width > 2 and _share(cells[0].isdecimal() for cells in sample) >= MAJORITY)

    # By the line's number: the token and the cells after it, or none between sentences.
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(lines, start=1):
        cells = [] if COMMENT.match(line) else _cells(line, separator)
        if line.startswith("# ") and len(cells) != width:  # With as many cells as the others, `#` is a token.
            cells = []
        if separator == " " and line.startswith(" ") and len(cells) == width - 1:
            cells = ["", *cells]  # The token is itself a space.
        if cells and (extra := len(cells) - width) > 0 and not token:  # The token contains the separator.
            cells[: extra + 1] = [separator.join(cells[: extra + 1])]
        if cells and len(cells) != width:
            raise InputError(
                f"line {number:,} has {len(cells)} field{'s' * (len(cells) > 1)}, and most lines have {width}. {LAYOUT}"
            )
        rows[number] = [] if _is_header(cells[token:]) else cells[token:]

    filled = [cells for cells in rows.values() if cells]
    column = _tag_column([Counter(values) for values in zip(*filled, strict=True)], task)
    if task == "ner" and any(cells[column][1:2] == "-" for cells in filled):
        for number, cells in rows.items():
            if cells and not ENTITY_TAG.fullmatch(cells[column]):
                raise InputError(f"line {number:,} has the tag {cells[column]!r}. Write O, or a tag such as B-PER")
    prefix = LANGUAGE_PREFIX.match(filled[0][0])
    start = prefix.end() if prefix and all(cells[0].startswith(prefix[0]) for cells in filled) else 0
    for is_sentence, group in groupby(rows.values(), key=bool):
        if is_sentence:
            yield TaggedSentence(*zip(*((cells[0][start:], cells[column]) for cells in group), strict=True))


def _cells(line: str, separator: str) -> list[str]:
    """A line's cells, without empty ones at its end. A quotation mark that quotes no cell is a token."""
    cells = line.rstrip("\r\n").split(separator)
    if separator == " ":
        cells = [cell for part in cells for cell in part.split("\t") if cell]
    elif '"' in line:
        with suppress(csv.Error):
            quoted = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
            cells = quoted if len(quoted) > 1 else cells
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_header(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0].lower() in TOKEN_HEADERS and any(map(TAG_HEADER.search, cells[1:]))


def _tag_column(columns: Sequence[Counter[str]], task: str) -> int:
    """Which column has the task's tags. CoNLL-2003 has parts of speech, chunks and entities, and TreeTagger lemmas."""
    most = min(MOST_TAGS, len(columns[0]))
    varied = {place: values for place, values in enumerate(columns) if place and 1 < len(values) <= most}
    spans = [place for place, values in varied.items() if _share(map(ENTITY_TAG.fullmatch, values)) > 0.5]
    bare = [place for place, values in varied.items() if values.most_common(1)[0][0] == OUTSIDE]
    if task == "ner":
        fitting, wanted = [place for place in spans + bare if "B-NP" not in varied[place]], "named entities, as B-PER"
    else:
        others = (place for place in varied if place not in spans + bare)
        fitting = sorted(others, key=lambda place: ("NOUN" not in varied[place], len(varied[place])))
        wanted = "parts of speech"
    if not fitting:
        seen = ", ".join(tag for tag, _ in columns[-1].most_common(4))
        raise InputError(f"no column has the tags of {wanted}: the last has {seen}. Check the task. {LAYOUT}")
    return fitting[0]


def _share(flags: Iterable[object]) -> float:
    counts = Counter(map(bool, flags))
    return counts[True] / counts.total()
