"""Tell a text file's format by its first lines, and read it or refuse it by name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, groupby, islice
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from glotlab.errors import InputError
from glotlab.text.lines import MAX_LINE, Line, numbered, too_long
from glotlab.text.records import is_json, json_lines
from glotlab.text.scripts import is_unspaced
from glotlab.text.tables import MOST, find_table
from glotlab.text.treebank import is_treebank, treebank_lines

FIRST_LINES = 200
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
AS_TEXT = "Take out the text alone, a sentence a line"

# Formats whose markup, ids or tags would pass for words. These are known by how the file starts.
PROLOGUE = r"(?:<\?xml[^>]*>\s*|<!--.*?-->\s*|<!DOCTYPE[^>]*>\s*)*+"
OPENINGS = {
    "a TMX translation memory": PROLOGUE + r"<tmx\b",
    "an XLIFF translation file": PROLOGUE + r"<xliff\b",
    "an HTML page": rf"<!DOCTYPE html|{PROLOGUE}<html\b",
    "a MediaWiki dump": PROLOGUE + r"<mediawiki\b",
    "an RTF document": r"\{\\rtf\d",
    "a LaTeX document": r"(?:%[^\n]*\n\s*)*+\\documentclass\b",
    "a PostScript document": "%!PS",
    "a list of YAML records": r"(?:---\s*\n)?- \w+:[^\n]*\n  +\w+:",
    "a subtitle file (SRT, WebVTT or ASS)": r"WEBVTT\b|\[Script Info\]|(?:\d+\s+)?[\d:]+[,.]\d+ --> ",
    "a gettext catalogue": r'(?:#[^\n]*\n\s*)*+(?:msgid|msgctxt) "',
    "a CHAT transcript": r"@(?:UTF8|Begin)\s*\n@",
    "a Praat TextGrid": r'File type = "ooTextFile',
    "a USFM or Toolbox file": r"\\(?:id|_sh) ",
    "an ARFF table": r"(?:%[^\n]*\n\s*)*+@relation ",
    "a bracketed (Penn) treebank": r"\(\s*(?-i:[A-Z]*\s*\([A-Z][A-Z\d=-]*\s*\([A-Z]|[A-Z]+ \([A-Z]+ [^\s()]+\) \()",
    "a Git LFS pointer, left where the data should be": r"version https://git-lfs",
}
# These are known by what most of their lines hold.
LINE_PATTERNS = {
    "parallel text with ||| between the languages": r"\S \|\|\| \S",
    "labelled text for fastText": r"^__label__\S",
    "text with a tag on each word (word/TAG)": r"^(?:\S+/[^\s/]{1,12}\s+){3}|^(?:\S+[_|][A-Z][A-Z$-]*\s+){3}",
    "a list of records in Python's notation": r"^\[?\{'[^']+': ",
}
ENTITY_TAG = re.compile(r"O|[BIESLUM]-\S+")
TAG = re.compile(rf"{ENTITY_TAG.pattern}|[A-Z][A-Z$]{{1,6}}|[^\w\s]{{1,2}}")  # a named-entity or part-of-speech tag


def read_lines(lines: Iterator[str], column: str | None, suffixes: Sequence[str]) -> Iterator[Line]:
    """A file's sentences. `column` matters only to the formats that have columns."""
    first = list(islice(lines, FIRST_LINES))
    everything = chain(first, lines)
    content = [line.strip() for line in first if line.strip() and not line.startswith("#")]
    if is_treebank(first):
        return treebank_lines(everything)
    # Lines that are bare JSON strings look like quotations, so only the file's name tells them from prose.
    named_as_json = not JSON_SUFFIXES.isdisjoint(suffixes)
    if is_json(first) or (named_as_json and (column or all(line.startswith('"') for line in content))):
        return json_lines(everything, column)
    if name := _foreign_format("".join(first).lstrip(), content):
        raise InputError(f"the file is {name}, and not running text. {AS_TEXT}")
    if content and content[0].startswith(("<?xml", "<document")):
        return opus_xml(everything)
    if _is_token_a_line(first):
        raise InputError(
            "the file has a token a line, as CoNLL's named-entity and tagging files do. "
            "Join each sentence's tokens into one line, or convert it to CoNLL-U"
        )
    if table := find_table(first, column, suffixes):
        return table.lines(everything, column)
    return plain(everything)


def plain(lines: Iterable[str]) -> Iterator[Line]:
    """A sentence a line. In statmt's tagged Europarl files, each chapter is a document."""
    chapters = 0
    for _, line in numbered(lines):
        chapters += line.startswith("<CHAPTER")
        yield Line(str(chapters), line)


def opus_xml(lines: Iterable[str]) -> Iterator[Line]:
    """A sentence an `s` element. The whole file may be one line, so the limit is on what lies between sentences."""
    parser: XMLPullParser[Element] = XMLPullParser(["end"])
    sentences, since_sentence, tag = 0, 0, ""
    fix = "Put each sentence in an `s` element"
    try:
        for line in dropwhile(str.isspace, lines):
            parser.feed(line)
            since_sentence += len(line)
            for *_, element in parser.read_events():
                if isinstance(element, Element) and (tag := element.tag.rpartition("}")[2]) == "s":
                    if len(text := " ".join(element.itertext())) > MAX_LINE:
                        raise too_long(f"sentence {sentences + 1:,}", fix)
                    yield Line("", text)
                    element.clear()
                    sentences, since_sentence = sentences + 1, 0
            if since_sentence > MAX_LINE:
                raise too_long(f"the XML's sentence {sentences + 1:,}", fix)
        parser.close()
    except ParseError as error:
        raise InputError(f"the XML is not well formed: {error}") from error
    if not sentences and tag != "document":  # The root is the last element to end. OPUS has some empty documents.
        raise InputError(f"the file is XML of the kind <{tag}>, and has no `s` element for each sentence. {AS_TEXT}")


def _foreign_format(start: str, content: Sequence[str]) -> str:
    for name, pattern in OPENINGS.items():
        if re.match(pattern, start, re.IGNORECASE | re.DOTALL):
            return name
    for name, pattern in LINE_PATTERNS.items():
        search = re.compile(pattern).search
        if sum(bool(search(f"{line[:300]} ")) for line in content) > max(1, len(content) / 2):
            return name
    return ""


def _is_token_a_line(lines: Sequence[str]) -> bool:
    """Whether each line is a token, perhaps with tags in further columns, and blank lines or markup part sentences."""
    rows = [line.split() for line in lines if not line.startswith(("#", "<", "-DOCSTART-"))]
    widths = Counter(len(row) for row in rows if row)
    if widths.total() < 2 or max(widths.values()) < MOST * widths.total():
        return False
    [(width, count)] = widths.most_common(1)
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    words, *tags = columns
    if any(all(map(ENTITY_TAG.fullmatch, column)) for column in tags):
        return True
    # A column that never changes is a template's, as in the stimuli of an experiment.
    varied = [set(column) for column in tags if len(set(column)) > 1]
    has_tags = any(all(map(TAG.fullmatch, values)) and any(map(str.isupper, values)) for values in varied)
    if has_tags and count > 2 and not "".join(words).isupper():
        return True
    # Without tags of a known kind, it takes groups of several lines, which double-spaced text does not have.
    groups = sum(is_filled for is_filled, _ in groupby(rows, key=bool))
    if not 1 < groups < count / 2:
        return False
    has_full_stops = not {".", "?", "!", "।", "。"}.isdisjoint(words)
    has_few_values = 50 <= count < 60 * groups and width < 5 and 1 < len(set(columns[-1])) < len(set(words)) / 2
    is_bare_words = not tags and all(word.isalnum() and not is_unspaced(word[0]) for word in words)
    return has_full_stops or has_few_values or is_bare_words
