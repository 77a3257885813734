"""An interpolated Kneser-Ney n-gram model, in NumPy.

An n-gram is one 64-bit number with its oldest token in the highest bits. Sorting then counts the n-grams and
groups them by context, a shift gives the context, and a mask gives the next lower order.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glotlab.learners.pico.config import NgramConfig
from glotlab.text.tokens import BOS, EOS, Ints, Sentences, starts

Keys = NDArray[np.uint64]


@dataclass(frozen=True)
class Level:
    """The counts of one order, with keys sorted."""

    grams: Keys
    counts: Ints
    contexts: Keys
    totals: Ints  # of the counts in each context
    followers: Ints  # distinct tokens after each context


class KneserNey:
    """The highest order counts occurrences, and each lower one the distinct tokens that precede its n-grams.

    Sentences are padded with start tokens. Below the unigrams lies the uniform distribution over every entry
    but the start token, which is never predicted.
    """

    def __init__(self, text: Sentences, vocab_size: int, config: NgramConfig) -> None:
        self.config, self.vocab_size, self.bits = config, vocab_size, config.bits_per_token(vocab_size)
        self.levels: list[Level] = []
        grams = self._grams(text)
        for order in range(config.order, 0, -1):
            grams = self._last(grams, order)
            grams.sort()
            grams, counts = _runs(grams)
            contexts, followers = _runs(grams >> np.uint64(self.bits))
            self.levels.insert(0, Level(grams, counts, contexts, np.add.reduceat(counts, starts(followers)), followers))

    def token_nats(self, text: Sentences) -> NDArray[np.float64]:
        """The surprisal of each sentence's tokens and then of its end token, sentences end to end."""
        grams, discount = self._grams(text), self.config.discount
        p = np.full(len(grams), 1 / (self.vocab_size - 1))
        for order, level in enumerate(self.levels, start=1):
            keys = self._last(grams, order)
            gram, known = _find(level.grams, keys)
            context, seen = _find(level.contexts, keys >> np.uint64(self.bits))
            own = known * (level.counts[gram] - discount)
            p = np.where(seen, (own + discount * level.followers[context] * p) / level.totals[context], p)
        return np.asarray(-np.log(p))

    def _grams(self, text: Sentences) -> Keys:
        """The n-gram that ends at each token and end token."""
        sizes = text.lengths + 1
        ids = np.insert(text.ids, np.cumsum(text.lengths), EOS).astype(np.uint32)
        grams, begins = ids.astype(np.uint64), starts(sizes)
        for back in range(1, self.config.order):
            ids = np.roll(ids, 1)
            ids[begins] = BOS
            grams |= np.left_shift(ids, back * self.bits, dtype=np.uint64)
        return grams

    def _last(self, grams: Keys, tokens: int) -> Keys:
        return grams & np.uint64(2 ** (tokens * self.bits) - 1)


def _runs(keys: Keys) -> tuple[Keys, Ints]:
    """The distinct values of sorted keys, and how often each stands."""
    first = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return keys[first], np.diff(first, append=len(keys))


def _find(keys: Keys, wanted: Keys) -> tuple[Ints, NDArray[np.bool_]]:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted
