"""Measure vocabularies: the coverage and size of one language's, and the overlap between those of two languages."""

import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Ints
from glotlab.errors import InputError, naming
from glotlab.settings import require_at_least
from glotlab.text.cleaning import Cleaner, CleaningConfig
from glotlab.text.tokens import SMALLEST_VOCABULARY, NumberedWords, TokenizerConfig, Tokens, train_tokenizer
from glotlab.text.words import is_unspaced

# Two vocabularies' overlap is the Jaccard index of their subwords, character n-grams or words.
MEASURES = ("subwords", "characters", "words")
# Punctuation is kept here, because `_letters_only` splits words at every mark, even the apostrophe in l'eau.
CLEANING = CleaningConfig(
    "NFKC", lowercase=True, strip_punctuation=False, max_words=sys.maxsize, rules="unicode", allow_loss=False
)
JOINERS = "\u200c\u200d"  # part of the spelling in Persian and the Indic scripts


@dataclass(frozen=True)
class VocabularyConfig:
    top: int
    max_rank: int
    rank_points: int

    def __post_init__(self) -> None:
        require_at_least(self, top=1, max_rank=2, rank_points=2)


@dataclass(frozen=True)
class Vocabulary:
    measures: dict[str, float]
    coverage: dict[str, list[float]]  # the word and subword curves, at log-spaced ranks


def coverage(counts: Ints, ranks: Ints) -> NDArray[np.float64]:
    """The share of running items held by the `rank` most frequent types. It is 1 past the last type."""
    shares = np.cumsum(np.sort(counts)[::-1]) / counts.sum()
    return np.asarray(shares[np.minimum(ranks, len(shares)) - 1])


def measure_vocabulary(text: NumberedWords, tokens: Tokens, config: VocabularyConfig) -> Vocabulary:
    """The nine vocabulary measures of a training split, and its coverage curves.

    `coverage_integral` is the mean word coverage over log rank, and `coverage_similarity` is the slope of subword
    coverage on word coverage, through the origin.
    """
    words, subwords = np.bincount(text.words), np.bincount(tokens.ids)
    top = np.array([config.top])
    ranks = np.arange(1, config.max_rank + 1)
    spaced = np.unique(np.geomspace(1, config.max_rank, config.rank_points).round().astype(int))
    word_curve, subword_curve = coverage(words, spaced), coverage(subwords, spaced)
    measures = {
        "word_coverage": coverage(words, top).item(),
        "subword_coverage": coverage(subwords, top).item(),
        "coverage_integral": float(np.trapezoid(coverage(words, ranks), np.log(ranks)) / np.log(ranks[-1])),
        "coverage_similarity": float(word_curve @ subword_curve / (word_curve @ word_curve)),
        "words_per_sentence": len(text.words) / len(text.sentence_words),
        "subwords_per_sentence": len(tokens.ids) / len(text.sentence_words),
        "fertility": len(tokens.ids) / len(text.words),
        "word_length": int(words @ list(map(len, text.distinct))) / len(text.words),
        "word_types": len(text.distinct),
    }
    curves = {"rank": spaced.tolist(), "word": word_curve.tolist(), "subword": subword_curve.tolist()}
    return Vocabulary(measures, curves)


@dataclass(frozen=True)
class OverlapConfig:
    subwords: int  # the size of the BPE vocabulary
    characters: int  # how many of the commonest words give their character 1- to 3-grams
    words: int  # how many of the commonest words are compared

    def __post_init__(self) -> None:
        require_at_least(self, subwords=SMALLEST_VOCABULARY + 1, characters=1, words=1)


@dataclass(frozen=True)
class Lexicon:
    sets: dict[str, frozenset[str]]  # by measure
    counts: dict[str, int]  # the size of the text, and how much of each size in `OverlapConfig` it could fill


def lexicons(texts: Mapping[str, Iterable[str]], config: OverlapConfig) -> dict[str, Lexicon]:
    """Each language's lexicon. If the lines come from generators, only one language is in memory at a time."""
    found = {}
    for language, lines in texts.items():
        with naming(f"the text of {language}"):
            found[language] = _lexicon(_letters_only(lines, language), config)
    return found


def overlaps(languages: Mapping[str, Lexicon]) -> dict[str, NDArray[np.float64]]:
    """For each measure, the Jaccard indices as [languages, languages]."""
    sets = [lexicon.sets for lexicon in languages.values()]
    return {name: np.array([[_jaccard(a[name], b[name]) for b in sets] for a in sets]) for name in MEASURES}


def _jaccard(a: frozenset[str], b: frozenset[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared)


def _lexicon(lines: list[str], config: OverlapConfig) -> Lexicon:
    words = Counter[str]()
    for run, count in Counter(run for line in lines for run in line.split()).items():
        for word in _words(run):
            words[word] += count
    # The cut-off falls among words seen once. Ties are broken by a hash, as the alphabet would favour the Latin script.
    ranked = sorted(words, key=lambda word: (-words[word], zlib.crc32(word.encode()), word))
    for_grams, top = ranked[: config.characters], ranked[: config.words]
    grams = (word[i : i + n] for word in for_grams for n in (1, 2, 3) for i in range(len(word) - n + 1))
    vocabulary = train_tokenizer(lines, TokenizerConfig(config.subwords, prefix_space=True)).get_vocab()
    # Every vocabulary starts with the same bytes and special tokens, which would make small ones look alike.
    learned = (token for token, number in vocabulary.items() if number >= SMALLEST_VOCABULARY)
    return Lexicon(
        {"subwords": frozenset(learned), "characters": frozenset(grams), "words": frozenset(top)},
        {
            "lines": len(lines),
            "words": words.total(),
            "subwords_reached": len(vocabulary),
            "characters_reached": len(for_grams),
            "words_reached": len(top),
        },
    )


def _letters_only(lines: Iterable[str], language: str) -> list[str]:
    """Each line as its runs of letters and their marks. Numbers are removed too, since all languages share them."""
    cleaner, kept = Cleaner(CLEANING, language), []
    for line in lines:
        runs = (run.strip(JOINERS) for run in "".join(map(_letter_or_space, cleaner(line))).split())
        if text := " ".join(run for run in runs if any(map(str.isalpha, run))):
            kept.append(text)
    try:
        cleaner.check_encoding()
    except InputError as error:  # Its message suggests `encoding`, which these texts do not have.
        raise InputError(f"{cleaner.dropped['undecodable']:,} lines are not UTF-8. Save it as UTF-8") from error
    if not kept:
        raise InputError("it has no words. Add some, or take it away to leave the language out")
    return kept


def _words(run: str) -> list[str]:
    """Split a run of letters into words. In a script without spaces, each character with its marks is a word."""
    words: list[str] = []
    word_ended = True
    for char in run:
        if char.isalpha():
            if word_ended or is_unspaced(char):
                words.append("")
            word_ended = is_unspaced(char)
        if words:
            words[-1] += char
    return words


@cache
def _letter_or_space(char: str) -> str:
    """A regular expression's `\\w` would break Indic words at every vowel sign."""
    return char if unicodedata.category(char)[0] in "LM" or char in JOINERS else " "
