"""The corpus formats, each a function from a file's lines to its sentences and their documents."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from glotlab.errors import InputError

Line = tuple[str, str]  # the document's name within its file, and the text
MAX_LINE = 1_000_000  # characters. A longer line arrives in pieces, so that it never fills the memory
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
CONLLU_TOKEN = re.compile(r"\d{1,9}(?:[-.]\d{1,9})?(?:\t[^\t]*){9}")
CONLLU_SIGN = re.compile(r"# ?(sent_id|text|global\.columns) ?=|# ?newdoc\b|\d+(\t[^\t]*){9}|\d+( +\S+){8} +_\s*$")
RECORD = re.compile(r'\t|^\{\s*".*\},?$')


def is_unspaced(char: str) -> bool:
    """Whether the character's script is written without spaces between words."""
    return unicodedata.name(char, "").startswith(UNSPACED_SCRIPTS)


def choose_format(first: Sequence[str]) -> Callable[[Iterable[str]], Iterator[Line]]:
    """By the file's first lines. Tables are refused, since their ids and keys would pass for words."""
    content = [line.strip() for line in first if line.strip() and not line.startswith("#")]
    if any(map(CONLLU_SIGN.match, first)):
        return conllu
    if content and content[0].startswith(("<?xml", "<document")):
        return opus_xml
    if len(content) > 2 and all(map(RECORD.search, content)):
        raise InputError(
            "the file is a table or JSON. Take out the text alone, a sentence a line, as `cut -f` or `jq` do"
        )
    return plain


def plain(lines: Iterable[str]) -> Iterator[Line]:
    """A sentence a line. In statmt's tagged Europarl files, each chapter is a document."""
    chapters = 0
    for _, line in _numbered(lines):
        chapters += line.startswith("<CHAPTER")
        yield str(chapters), line


def opus_xml(lines: Iterable[str]) -> Iterator[Line]:
    """A sentence an `s` element. The whole file may be one line, so the limit is on what lies between sentences."""
    parser: XMLPullParser[Element] = XMLPullParser(["end"])
    sentences = waiting = 0
    try:
        for line in dropwhile(str.isspace, lines):
            parser.feed(line)
            waiting += len(line)
            for *_, element in parser.read_events():
                if isinstance(element, Element) and element.tag.rpartition("}")[2] == "s":
                    if len(text := " ".join(element.itertext())) > MAX_LINE:
                        raise _too_long(f"sentence {sentences + 1:,}", "Put each sentence in an `s` element")
                    yield "", text
                    element.clear()
                    sentences, waiting = sentences + 1, 0
            if waiting > MAX_LINE:
                raise _too_long(f"sentence {sentences + 1:,}", "Put each sentence in an `s` element")
        parser.close()
    except ParseError as error:
        raise InputError(f"the XML is not well formed: {error}") from error


def conllu(lines: Iterable[str]) -> Iterator[Line]:
    """Each sentence as it was written: multiword tokens whole, and no space where `SpaceAfter=No` says so.

    In scripts with no spaces the treebank's tokens are the words, which makes such languages usable.
    """
    documents, text, covered, word = 0, "", 0, 0
    for number, line in _numbered(chain(lines, [""])):
        if line.startswith("#"):
            documents += line[1:].lstrip().startswith("newdoc")
        elif not line.strip():
            if text:
                yield str(documents), text
            text, covered, word = "", 0, 0
        elif not CONLLU_TOKEN.fullmatch(line):
            raise InputError(f"line {number} is not CoNLL-U, which has an id and nine more fields between tabs")
        else:
            place, form, *_, misc = line.split("\t")
            first, _, last = place.partition("-")
            if place.isdecimal():
                if int(place) <= word:
                    raise InputError(
                        f"line {number} has the id {place} after {word}. End each sentence with a blank line"
                    )
                word = int(place)
            if "." not in place and int(first) > covered:  # neither an empty node nor part of a multiword token
                covered = int(last or first)
                joined = "SpaceAfter=No" in misc and not any(map(is_unspaced, form))
                text += (" " if any(map(is_unspaced, form[:1])) else "") + form + ("" if joined else " ")
                if len(text) > MAX_LINE:
                    raise _too_long(f"the sentence at line {number:,}", "Split it into sentences")


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE and len(line.rstrip("\r\n")) > MAX_LINE:
            raise _too_long(f"line {number:,}", "Give a sentence a line, ended by LF or CRLF")
        yield number, line


def _too_long(place: str, fix: str) -> InputError:
    return InputError(f"{place} is over the limit of {MAX_LINE:,} characters. {fix}")
