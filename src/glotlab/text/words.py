"""Find the words of a line by Unicode's properties. These are the `unicode` cleaning rules.

The file covers scripts that have no spaces between words, then languages whose spelling changes the cleaning (the
dotless I, and apostrophes that are letters), and then the `WordFinder` itself.
"""

import html
import html.entities
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from typing import Literal

import regex

from glotlab.errors import InputError

# A language and its word segmenters for each script without spaces. The key starts its characters' Unicode names.
JAPANESE = "Japanese", "fugashi or SudachiPy"
SEGMENTERS = {
    "CJK": ("Chinese", "jieba or pkuseg"),
    "HIRAGANA": JAPANESE,
    "KATAKANA": JAPANESE,
    "THAI": ("Thai", "PyThaiNLP"),
    "LAO": ("Lao", "LaoNLP"),
    "KHMER": ("Khmer", "khmer-nltk"),
    "MYANMAR": ("Burmese", "Pyidaungsu or ICU's word breaker"),
    "TIBETAN": ("Tibetan", "botok"),
}
# Segmented Chinese has about 2 characters a word, and segmented Thai about 5. Unsegmented lines as short as subtitles
# stay under the first limit, so the second one applies where most lines have no space at all.
LONGEST_MEAN_WORD, LONGEST_MEAN_LINE = 7, 4
FEWEST_WORDS_A_LINE = 1.5


@cache
def unspaced_script(char: str) -> str:
    """The character's key in `SEGMENTERS`, or nothing if its script has spaces between words."""
    name = unicodedata.name(char, "")
    return next((script for script in SEGMENTERS if name.startswith(script)), "")


def is_unspaced(char: str) -> bool:
    return bool(unspaced_script(char))


def check_segmentation(sentences: Sequence[str], words: int) -> None:
    """Refuse text that is in a script without spaces and has not been segmented into words.

    `words` counts only the words that spaces separated before cleaning, since punctuation separates only clauses there.
    """
    scripts = Counter[str]()
    for char, count in Counter("".join(sentences)).items():
        if char not in " \u0f0b":  # the tsheg ends every Tibetan syllable
            scripts[unspaced_script(char)] += count
    characters, spaced = scripts.total(), scripts.pop("", 0)
    limit = LONGEST_MEAN_LINE if words < FEWEST_WORDS_A_LINE * len(sentences) else LONGEST_MEAN_WORD
    if spaced >= characters / 2 or characters <= limit * words:
        return
    has_kana = scripts["HIRAGANA"] + scripts["KATAKANA"] > characters / 10
    language, segmenter = JAPANESE if has_kana else SEGMENTERS[scripts.most_common(1)[0][0]]
    raise InputError(
        f"the text is unsegmented ({characters / words:.0f} characters between spaces), so it has no words to permute. "
        f"Put spaces between its words with a segmenter, such as {segmenter} for {language}, or use a treebank. "
        "The choice of what counts as a word changes ΔS, so report the segmenter with your results"
    )


AFTER_LETTER = r"(?<=[\p{L}\p{M}])'"
BETWEEN_LETTERS = AFTER_LETTER + r"(?=\p{L})"


@dataclass(frozen=True)
class Spelling:
    """How a language's spelling changes its cleaning. The default suits most languages, and unknown ones."""

    dotless_i: bool = False  # I is the capital of ı, and not of i
    # Pairs of a pattern that finds an apostrophe where it is a letter, and that letter. At the edge of a word, an
    # apostrophe may also be a quotation mark, so each pattern allows only the edges that the language needs.
    apostrophes: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return "I is the capital of ı" if self.dotless_i else "the apostrophe is a letter"


TURKISH = Spelling(dotless_i=True)
UZBEK = Spelling(apostrophes=(("(?<=[oOgG])'", "ʻ"), (BETWEEN_LETTERS, "ʼ")))
HEBREW = Spelling(apostrophes=((r"(?<=\p{Hebrew})'", "׳"),))
HAUSA = Spelling(apostrophes=((f"{BETWEEN_LETTERS}|'(?=[yY])", "ʼ"),))
OKINA = Spelling(apostrophes=(("'(?=(?i:[aeiouāēīōū]))", "ʻ"),))
CYRILLIC = Spelling(apostrophes=((r"(?<=\p{Cyrillic})'(?=\p{Cyrillic})", "ʼ"),))
NG = Spelling(apostrophes=((f"{BETWEEN_LETTERS}|(?<=[nN][gG])'", "ʼ"),))
MEDIAL = Spelling(apostrophes=((BETWEEN_LETTERS, "ʼ"),))
MEDIAL_OR_FINAL = Spelling(apostrophes=((AFTER_LETTER, "ʼ"),))

# By ISO 639-1 code, or by ISO 639-3 code where there is none. `FAMILIES` is not used for two-letter codes.
CODES = {
    TURKISH: "tr az azj azb crh gag tt zza diq kiu",
    UZBEK: "uz uzn",
    HEBREW: "he hbo yi ydd",
    HAUSA: "ha ff",
    OKINA: "sm to ty",
    CYRILLIC: "uk be rue",
    NG: "sw swh swc luo lg ny kam mas",
    MEDIAL: "br om gaz gn qu ay tet",
    MEDIAL_OR_FINAL: "mt so nv ch brx doi dgo mai",
}
# By Glottolog's name of a family or branch.
FAMILIES = {
    OKINA: ["Polynesian"],
    MEDIAL: ["Quechuan", "Aymaran", "Tupian"],
    MEDIAL_OR_FINAL: ["Mayan", "Athabaskan-Eyak-Tlingit", "Salishan", "Otomanguean", "Cushitic", "Ta-Ne-Omotic"],
}
BY_CODE = {code: spelling for spelling, codes in CODES.items() for code in codes.split()}
BY_FAMILY = {family: spelling for spelling, families in FAMILIES.items() for family in families}


@cache
def spelling_of(language: str) -> Spelling:
    """The spelling of the language with this code, tag or name. Any other name gets the default."""
    if re.fullmatch("([a-z]{2})?", language):
        return BY_CODE.get(language, Spelling())
    from glotlab.languages.names import lookup  # This takes half a second, so two-letter codes avoid it.

    if not (found := lookup(language)):
        return Spelling()
    if len(code := found.language.code) == 2 or code in BY_CODE:
        return BY_CODE.get(code, Spelling())
    return next((BY_FAMILY[name] for name in found.language.lineage if name in BY_FAMILY), Spelling())


def language_of_file(name: str, lines: Iterable[str]) -> tuple[str, str]:
    """The language whose spelling a file of this name should get, and a note for the user. Either may be empty.

    A name can be a language's code by chance: `tr` also stands for training, and `ton` and `som` are words. So the
    dotless I must be found in the text, and other spellings need a whole name such as uz, Uzbek or uzn_Latn.
    """
    code = re.split("[-_.]", name.removeprefix("UD_"))[0]  # as in tr_pud-ud-test and UD_Turkish-PUD
    spelling = spelling_of(code)
    if spelling.dotless_i:
        if not any("ı" in line for line in islice(lines, 1000)):
            return "", ""
    elif not spelling.apostrophes:
        return "", ""
    elif len(name) == 3 or not re.fullmatch(r"[A-Za-z]+([-_][A-Z][a-z]{3})?|UD_.*", name):
        return "", f"{code} may name a language in which {spelling}, but that is not assumed"
    return code, f"{code} is taken for a language in which {spelling}"


# Between two letters, a punctuation mark does one of three things. It is part of the spelling and is kept, like the
# Tibetan tsheg. It is inside a word and is dropped, like a hyphen. Or it separates two words, as any other mark does.

# A cleaned sentence has one space between words, so a space inside a treebank's word is stored as this sign.
INNER_SPACE = "␣"
CACHED_WORDS = 2**18

# An HTML parser would take `a<b and c>d` for a tag, and swallow the words. Here a tag's first attribute needs a value.
# `<unk>` is a word in corpora that were prepared for language models.
TAG = regex.compile(r"</?(?!(?i:unk)>)(?P<name>[A-Za-z][\w:-]*+)(?:\s+[\w:-]+\s*=[^<>]*+)?\s*/?>|<!--.{0,1000}?-->")
TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Tokenizers put spaces into the commonest entities. Without its semicolon, an entity is ordinary text: `cut&copy`.
ENTITY = regex.compile(r"&(#\d{1,7}|#[xX]\p{AHex}{1,6}|[A-Za-z]\w{1,31});|& (amp|quot|apos|lt|gt|nbsp|# ?\d{1,7}) ;")
# The `simple` rules also use LANGUAGE_TAG and TERMINAL_COLOUR, so neither may change.
# Europarl marks the language a speech was given in: "on behalf of the group. - (FR) Madam President".
# Only that position counts, since "(ES)" and "(EL)" also abbreviate the Community in Czech and Estonian.
LANGUAGE_TAG = re.compile(
    r"(^|[.\-–—])\s*\((?:BG|CS|DA|DE|EL|EN|ES|ET|FI|FR|GA|HR|HU|IT|LT|LV|MT|NL|PL|PT|RO|SK|SL|SV)\)"
)

# The Penn Treebank spells brackets out, and WikiText writes 1,200 as `1 @,@ 200`.
PENN_BRACKETS = {"lrb": "(", "rrb": ")", "lsb": "[", "rsb": "]", "lcb": "{", "rcb": "}"}
PENN_BRACKET = re.compile(f"-({'|'.join(PENN_BRACKETS)})-", re.IGNORECASE | re.ASCII)
WIKITEXT_JOIN = re.compile(r"\s?@([-,.])@\s?")
# A bar and a Bengali fraction sign are typed for the danda. Before a Latin letter, a bar may stand for a click.
TYPED_DANDA = regex.compile(r"\|++(?!\p{Latin})|(?<!\d)৷")

# Characters that are typed for an apostrophe. U+0091 and U+0092 are Windows's quotation marks, misread as Latin-1.
APOSTROPHES = "’‘‛ʼʻ`´′＇՚׳\u1fbd\u1fbf\x91\x92"
SALTILLOS = "ꞌꞋ"  # These are never punctuation, so they count as apostrophes only where those are letters too.
# Format characters that show nothing, such as the soft hyphen and direction marks. The joiners and the Mongolian
# vowel separator are part of the spelling, so they stay. After a virama in a script with spaces, U+200B is a mistyped
# non-joiner.
INVISIBLE = regex.compile(
    r"[[\p{Default_Ignorable_Code_Point}&&\p{Cf}]--[\p{Join_Control}\u180e\u200b]]"
    r"|(?<=[\p{ccc=Virama}--\p{Line_Break=SA}--\p{Tibetan}])\u200b",
    regex.V1,
)
# Control characters, the zero-width space and the Ethiopic wordspace separate words even when punctuation is kept.
SPACES = regex.compile(r"[\p{Cc}\u200b\u1361]")

# Unicode calls the Hebrew geresh and four Burmese grammatical words punctuation, but they are always kept.
MARK = r"[\p{P}--[\u05f3\u104c-\u104f]]"
IN_WORD = r"[\p{L}\p{M}\p{N}\p{Join_Control}\u05f3]"
LETTER = r"(?:\p{L}\p{M}*+)"
NEXT = r"(?=[\p{L}\p{N}])"
HYPHEN = r"[\p{Hyphen}&&\p{Dash_Punctuation}]"
INDIC = r"[\p{Devanagari}\p{Bengali}\p{Gujarati}]"
KEPT_IN_WORD = [
    r"(?<=\d)[.,:．،٫٬](?=\d)",  # 3.5 is not 35
    r"(?<=\p{Latin}\p{M}*)[·‧](?=\p{Latin})",  # Catalan col·legi
    rf"(?<={IN_WORD})[\u0f0b\u0f0c]{NEXT}",  # the tsheg, between Tibetan syllables
    rf"(?<={IN_WORD})\p{{Connector_Punctuation}}{NEXT}",  # học_sinh, as a segmenter writes one word
]
DROPPED_IN_WORD = [
    rf"(?<={IN_WORD})(?<!\d){HYPHEN}{NEXT}|(?<=\d){HYPHEN}(?=\p{{L}})",  # well-known and 3-fold, but not 1990-95
    rf"(?<={IN_WORD})'{NEXT}",
    rf"(?<={IN_WORD})[\p{{Word_Break=ALetter}}\u055f\u180a]{NEXT}",  # Armenian ինչո՞ւ, and Mongolian's stem extender
    r'(?<=\p{Hebrew})["”״](?=\p{Hebrew})',  # Hebrew acronyms
    rf"(?<={IN_WORD})[\p{{Pe}}\p{{Pf}}\"'%]+(?=\p{{Hangul}})",  # before a Korean particle
    rf"(?<={INDIC}):(?={INDIC})",  # a colon typed for the visarga
    r"(?<=[\p{Lu}\d]):(?=\p{Ll})",  # Finnish EU:ssa
    r"(?<=\p{Lu})&(?=\p{Lu})",  # R&D
    rf"(?<=(?<!{IN_WORD}){LETTER})\.(?={LETTER}{{1,3}}(?!{IN_WORD}))",  # U.S., and Danish f.eks.
    rf"(?<=(?<!{IN_WORD}){LETTER}{{2}})\.(?!\p{{Lu}})(?={LETTER}(?!{IN_WORD}))",  # Swedish bl.a.
]
BETWEEN_WORDS = rf"(?:{MARK}[\p{{M}}\p{{Join_Control}}]*)+"
PUNCTUATION = regex.compile(
    f"(?={MARK})(?:(?P<kept>{'|'.join(KEPT_IN_WORD)})|(?P<dropped>{'|'.join(DROPPED_IN_WORD)})|{BETWEEN_WORDS})",
    regex.V1,
)
WORD_CHARACTER = regex.compile(IN_WORD)
VISIBLE = regex.compile(r"\P{Default_Ignorable_Code_Point}")


def with_spaces(text: str) -> str:
    """A cleaned word or sentence as it is shown to the user."""
    return text.replace(INNER_SPACE, " ")


class WordFinder:
    """Turns a line into its cleaned words, with one space between them. Doing so again changes nothing."""

    def __init__(
        self, normalization: Literal["NFC", "NFKC"], spelling: Spelling, *, lowercase: bool, strip_punctuation: bool
    ) -> None:
        self.normalization, self.lowercase, self.strip_punctuation = normalization, lowercase, strip_punctuation
        self.apostrophes = re.compile(f"[{APOSTROPHES}{SALTILLOS if spelling.apostrophes else ''}]")
        self.letters = [(regex.compile(pattern), letter) for pattern, letter in spelling.apostrophes]
        self.small_i = "ı" if spelling.dotless_i else "i"
        self.removed_tags = Counter[str]()  # by name, such as <b>
        # No rule looks past a space, and most words of a corpus are repeats.
        self._clean_cached = lru_cache(CACHED_WORDS)(self._clean)

    def __call__(self, line: str) -> str:
        line = self._without_markup(unicodedata.normalize("NFC", line))
        while True:
            sentence = " ".join(filter(None, map(self._clean_cached, line.split())))
            # Cleaning can uncover markup, as when NFKC turns full-width brackets into those of a tag.
            if (line := self._without_markup(sentence)) == sentence:
                return sentence

    def _without_markup(self, line: str) -> str:
        """Undo escapes, and remove tags and colour codes. Scraped text may have been escaped several times."""
        while "&" in line and (unescaped := ENTITY.sub(_unescaped, line)) != line:
            line = unescaped
        if "\x1b" in line:
            line = TERMINAL_COLOUR.sub("", line)
        if "<" in line:
            line = TAG.sub(self._removed, line)
        if "(" in line:
            line = LANGUAGE_TAG.sub(r"\1 ", line)
        if "@" in line:
            line = WIKITEXT_JOIN.sub(r"\1", line)
        if "B-" in line or "b-" in line:
            line = PENN_BRACKET.sub(lambda found: PENN_BRACKETS[found[1].lower()], line)
        return line

    def _removed(self, tag: regex.Match[str]) -> str:
        self.removed_tags[f"<{tag['name'] or '!--'}>"] += 1
        return " "

    def _clean(self, text: str) -> str:
        """Clean the text between two spaces. The steps repeat until nothing changes, as one can enable another."""
        if text.isascii() and text.isalnum() and text.islower():  # by far the commonest case
            return text
        while (cleaned := self._steps(text)) != text:
            text = cleaned
        return text

    def _steps(self, text: str) -> str:
        # Apostrophes come first, because NFKC would turn the acute accent into a space and a mark.
        text = unicodedata.normalize(self.normalization, self.apostrophes.sub("'", text))
        if self.strip_punctuation and ("|" in text or "৷" in text):
            text = TYPED_DANDA.sub("।", text)
        if not text.isalnum():
            text = self._find_boundaries(text)
        # Python would lowercase İ to an i with a second dot.
        return text.replace("İ", "i").replace("I", self.small_i).lower() if self.lowercase else text

    def _find_boundaries(self, text: str) -> str:
        if self.strip_punctuation and (word := text.rstrip(",.;:?!")).isalpha():  # by far the commonest case
            return word
        text = SPACES.sub(" ", INVISIBLE.sub("", text))
        for pattern, letter in self.letters:
            text = pattern.sub(letter, text)
        text = PUNCTUATION.sub(_stripped if self.strip_punctuation else _spaced, text)
        if (word := text.strip()).isalnum():
            return word
        words = (INNER_SPACE.join(filter(VISIBLE.search, word.split(INNER_SPACE))) for word in text.split())
        return " ".join(filter(None, words))


def _stripped(marks: regex.Match[str]) -> str:
    return marks["kept"] or ("" if marks["dropped"] else " ")


def _spaced(marks: regex.Match[str]) -> str:
    """Keep the marks, and add a space if they separate two words. An opening bracket goes with the second word."""
    text, start, end = marks.string, marks.start(), marks.end()
    between_words = start > 0 and WORD_CHARACTER.match(text[start - 1]) and WORD_CHARACTER.match(text[end : end + 1])
    # The colon and ampersand of an abbreviation are known by its capitals, which lowercasing removes.
    if marks.lastgroup or marks[0] in (":", "&") or not between_words:
        return marks[0]
    return f" {marks[0]}" if unicodedata.category(text[start]) in ("Ps", "Pi") else f"{marks[0]} "


def _unescaped(entity: regex.Match[str]) -> str:
    name = (entity[1] or entity[2]).replace(" ", "")
    return html.unescape(f"&{name};") if name[0] == "#" else html.entities.html5.get(f"{name};", entity[0])
