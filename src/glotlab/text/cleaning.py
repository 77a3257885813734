"""Turn raw lines into sentences of words separated by single spaces, and count what that drops."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from glotlab.errors import InputError, require_at_least
from glotlab.text.reading import UNDECODABLE

MARKUP = re.compile(r"\s*(<[^<>]*>\s*)+")
# Inside a line: an XML tag, which separates words, or a terminal's colour code.
TAG, COLOUR = re.compile(r"</?[A-Za-z]+(?: +[\w:-]+=[^<>]*)? ?/?>"), re.compile(r"\x1b\[[\d;]*m")
# Soft hyphen, byte-order mark, zero-width space and direction marks. The joiners, which spell, stay.
INVISIBLE = re.compile("[\xad\ufeff\u200b\u2060\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# Europarl marks the language a speech was given in: "on behalf of the group. - (FR) Madam President".
# Only that position counts, since "(ES)" and "(EL)" also abbreviate the Community in Czech and Estonian.
LANGUAGE_TAG = re.compile(
    r"(^|[.\-–—])\s*\((?:BG|CS|DA|DE|EL|EN|ES|ET|FI|FR|GA|HR|HU|IT|LT|LV|MT|NL|PL|PT|RO|SK|SL|SV)\)"
)
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
REASONS = ("undecodable", "markup", "empty", "too_long")


@dataclass(frozen=True)
class CleaningConfig:
    normalization: Literal["NFC", "NFKC"]
    lowercase: bool
    strip_punctuation: bool
    max_words: int

    def __post_init__(self) -> None:
        require_at_least(self, max_words=2)


@dataclass(frozen=True)
class Cleaned:
    sentences: list[str]
    dropped: dict[str, int]  # lines, for each of REASONS


class _Deletions(dict[int, int | None]):
    """A table for `str.translate` that fills itself as it meets characters."""

    def __init__(self, punctuation: bool) -> None:
        super().__init__()
        self.punctuation = punctuation

    def __missing__(self, code: int) -> int | None:
        char = chr(code)
        category = unicodedata.category(char)
        invisible = INVISIBLE.match(char) or (category == "Cc" and not char.isspace())
        self[code] = None if invisible or (self.punctuation and category[0] == "P") else code
        return self[code]


def clean(lines: Iterable[str], config: CleaningConfig) -> Cleaned:
    """Clean every line, and refuse text that cannot give a meaningful word-order curve."""
    deletions = _Deletions(config.strip_punctuation)
    sentences: list[str] = []
    dropped = dict.fromkeys(REASONS, 0)
    for line in lines:
        if UNDECODABLE in line:
            dropped["undecodable"] += 1
        elif MARKUP.fullmatch(line):
            dropped["markup"] += 1
        elif not (words := _words(line, config, deletions)):
            dropped["empty"] += 1
        elif len(words) > config.max_words:
            dropped["too_long"] += 1
        else:
            sentences.append(" ".join(words))
    _check_encoding(sentences, dropped["undecodable"])
    if not sentences:
        counts = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count)
        raise InputError(
            f"no sentence is left after cleaning (lines: {counts}). Give a sentence a line, ended by LF or CRLF"
            if counts
            else "the file is empty"
        )
    _check_segmentation(sentences)
    return Cleaned(sentences, dropped)


def _words(line: str, config: CleaningConfig, deletions: _Deletions) -> list[str]:
    line = unicodedata.normalize(config.normalization, line)
    if "<" in line or "\x1b" in line:
        line = TAG.sub(" ", COLOUR.sub("", line))
    if "(" in line:
        line = LANGUAGE_TAG.sub(r"\1 ", line)
    if config.lowercase:
        line = line.lower()
    # Lowercasing and deleting can each leave a letter and a mark that compose.
    return unicodedata.normalize(config.normalization, line.translate(deletions)).split()


def _check_encoding(sentences: list[str], undecodable: int) -> None:
    """Tell a few damaged lines, which can be dropped, from a file in another encoding, which would be biased."""
    lines = len(sentences) + undecodable
    widespread = undecodable > max(1, 0.1 * lines) or undecodable == lines > 0
    # In mostly-ASCII text few lines fail, but they are then the only lines with letters beyond ASCII.
    systematic = undecodable > max(3, 0.001 * lines) and undecodable > sum(not s.isascii() for s in sentences)
    if widespread or systematic:
        raise InputError(
            f"{undecodable:,} of {lines:,} lines do not decode. Set `encoding` to the file's own, "
            "such as cp1252 or iso-8859-2, or save it as UTF-8"
        )


def _check_segmentation(sentences: list[str]) -> None:
    sample = sentences[:: max(1, len(sentences) // 2000)]
    chars = Counter("".join(sample))
    words = chars.pop(" ", 0) + len(sample)
    unspaced = sum(n for char, n in chars.items() if unicodedata.name(char, "").startswith(UNSPACED_SCRIPTS))
    word_length = chars.total() / words
    # Segmented Chinese has about 2 characters a word and segmented Thai about 5.
    if unspaced > chars.total() / 2 and word_length > 7:
        raise InputError(
            f"the text is unsegmented ({word_length:.0f} characters between spaces), so it has no words to "
            "permute. Put spaces between its words with a segmenter first"
        )
    if words < 1.5 * len(sample):
        raise InputError(
            "most lines hold a single word, so there is no order to permute. "
            "Give one sentence a line, with spaces between its words"
        )
