"""The nine vocabulary measures of a training split, and its coverage curves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from glotlab.errors import require_at_least
from glotlab.text.tokens import Ints, Tokens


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


def measure_vocabulary(sentences: Sequence[str], tokens: Tokens, config: VocabularyConfig) -> Vocabulary:
    types = Counter(chain.from_iterable(map(str.split, sentences)))
    words, subwords = np.array(list(types.values())), np.bincount(tokens.ids)
    top = np.array([config.top])
    ranks = np.arange(1, config.max_rank + 1)
    spaced = np.unique(np.geomspace(1, config.max_rank, config.rank_points).round().astype(int))
    word_curve, subword_curve = coverage(words, spaced), coverage(subwords, spaced)
    measures = {
        "word_coverage": coverage(words, top).item(),
        "subword_coverage": coverage(subwords, top).item(),
        "coverage_integral": float(np.trapezoid(coverage(words, ranks), np.log(ranks)) / np.log(ranks[-1])),
        "coverage_similarity": float(word_curve @ subword_curve / (word_curve @ word_curve)),
        "words_per_sentence": types.total() / len(sentences),
        "subwords_per_sentence": len(tokens.ids) / len(sentences),
        "fertility": len(tokens.ids) / types.total(),
        "word_length": sum(len(word) * n for word, n in types.items()) / types.total(),
        "word_types": len(types),
    }
    curves = {"rank": spaced.tolist(), "word": word_curve.tolist(), "subword": subword_curve.tolist()}
    return Vocabulary(measures, curves)
