"""Turn raw lines into sentences of words separated by single spaces, and count what that drops."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from glotlab.errors import InputError, require_at_least
from glotlab.text.formats import is_unspaced
from glotlab.text.reading import UNDECODABLE

MARKUP = re.compile(r"\s*(<[^<>]*>\s*)+")
# Inside a line: an XML tag, which separates words, or a terminal's colour code.
TAG, COLOUR = re.compile(r"</?(?!unk>|UNK>)[A-Za-z]+(?: +[\w:-]+=[^<>]*)? ?/?>"), re.compile(r"\x1b\[[\d;]*m")
ENTITY = re.compile(r"&(?:[a-z]+|#\d{1,7});")  # Moses's tokenizer writes these
# Soft hyphen, byte-order mark, zero-width space and direction marks. The joiners, which spell, stay.
INVISIBLE = re.compile("[\xad\ufeff\u200b\u2060\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# Europarl marks the language a speech was given in: "on behalf of the group. - (FR) Madam President".
# Only that position counts, since "(ES)" and "(EL)" also abbreviate the Community in Czech and Estonian.
LANGUAGE_TAG = re.compile(
    r"(^|[.\-–—])\s*\((?:BG|CS|DA|DE|EL|EN|ES|ET|FI|FR|GA|HR|HU|IT|LT|LV|MT|NL|PL|PT|RO|SK|SL|SV)\)"
)
REASONS = ("undecodable", "markup", "empty", "too_long")
WORD_LENGTH = 50  # characters for each of `max_words`. Pasted base64 is one word, but thousands of tokens
SAMPLE_SIZE = 5000  # sentences kept to judge the segmentation by


@dataclass(frozen=True)
class CleaningConfig:
    normalization: Literal["NFC", "NFKC"]
    lowercase: bool
    strip_punctuation: bool
    max_words: int

    def __post_init__(self) -> None:
        require_at_least(self, max_words=2)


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


class Cleaner:
    """Cleans a line at a time, and keeps the counts that `check` needs once all have passed."""

    def __init__(self, config: CleaningConfig) -> None:
        self.config, self.deletions = config, _Deletions(config.strip_punctuation)
        self.dropped = dict.fromkeys(REASONS, 0)
        self.kept = self.words = self.beyond_ascii = 0
        self.judged = 0, 0, 0
        self.sample: list[str] = []

    def __call__(self, line: str) -> str:
        """The line's sentence, or nothing if it is dropped."""
        if UNDECODABLE in line:
            self.dropped["undecodable"] += 1
            return ""
        self.beyond_ascii += not line.isascii()
        if MARKUP.fullmatch(line):
            self.dropped["markup"] += 1
        elif not (words := self._words(line)):
            self.dropped["empty"] += 1
        elif len(words) > self.config.max_words or sum(map(len, words)) > WORD_LENGTH * self.config.max_words:
            self.dropped["too_long"] += 1
        else:
            self.kept, self.words, sentence = self.kept + 1, self.words + len(words), " ".join(words)
            if len(self.sample) < SAMPLE_SIZE:
                self.sample.append(sentence)
            return sentence
        return ""

    def check(self) -> None:
        """Refuse text that was not read as its author meant it."""
        self.check_encoding()
        if not self.kept and not any(self.dropped.values()):
            raise InputError("the file is empty")
        if not self.kept:
            raise InputError(
                f"the file is empty once cleaned (lines dropped: {describe(self.dropped)}). "
                "Give a sentence a line, ended by LF or CRLF"
            )
        self._check_segmentation()

    def _words(self, line: str) -> list[str]:
        line = unicodedata.normalize(self.config.normalization, line)
        if "<" in line or "\x1b" in line:
            line = TAG.sub(" ", COLOUR.sub("", line))
        if "&" in line:
            line = ENTITY.sub(lambda entity: html.unescape(entity[0]), line)
        if "(" in line:
            line = LANGUAGE_TAG.sub(r"\1 ", line)
        if self.config.lowercase:
            line = line.replace("İ", "i").lower()  # Python would leave a second dot
        # Lowercasing and deleting can each leave a letter and a mark that compose.
        return unicodedata.normalize(self.config.normalization, line.translate(self.deletions)).split()

    def check_encoding(self) -> None:
        """Judge the lines since the last call: a few damaged ones can be dropped, but another encoding cannot."""
        now = self.dropped["undecodable"], self.kept, self.beyond_ascii
        undecodable, kept, beyond_ascii = (total - before for total, before in zip(now, self.judged, strict=True))
        self.judged, lines = now, kept + undecodable
        widespread = undecodable > max(1, 0.1 * lines) or (undecodable > 0 and not self.kept)
        # In mostly-ASCII text few lines fail, but they are then the only lines with characters beyond ASCII.
        systematic = undecodable > max(3, 0.001 * lines, beyond_ascii)
        if widespread or systematic:
            raise InputError(
                f"{undecodable:,} of {lines:,} lines do not decode. Set the `encoding` option to the file's own, "
                "such as cp1252 or iso-8859-2, or save it as UTF-8"
            )

    def _check_segmentation(self) -> None:
        chars = Counter("".join(self.sample))
        word_length = (chars.total() - chars[" "]) / (chars.pop(" ", 0) + len(self.sample))
        unspaced = sum(n for char, n in chars.items() if is_unspaced(char))
        # Segmented Chinese has about 2 characters a word and segmented Thai about 5.
        if unspaced > chars.total() / 2 and word_length > 7:
            raise InputError(
                f"the text is unsegmented ({word_length:.0f} characters between spaces), so it has no words to "
                "permute. Put spaces between its words with a segmenter first"
            )


def describe(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items() if count) or "none"
