"""Apply a variant to text, by way of its permutation table: one order for each sentence length."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from glotlab.arrays import Ints, span_indices, starts
from glotlab.errors import InputError
from glotlab.order.markers import TOKEN_MOVES
from glotlab.order.perturbations import ByLength, BySentence, inversions, perturbation
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.tokens import Sentences, Tokens, word_counts

Table = Mapping[int, Ints]  # table[n][i] is the original place of the i-th unit of a permuted sentence of n


@dataclass(frozen=True)
class Permuter:
    """Reorders the text of one language into one variant.

    Random numbers are keyed by seed, language and length, and shared across θ, which makes curves smooth and
    comparisons paired. Sharing them across languages would make the languages dependent, and the tests over
    languages would reject true null hypotheses far too often.
    """

    variant: Variant
    language: str
    stored: Table = field(default_factory=dict)  # Orders that are drawn already, or read from a checkpoint.
    given: Mapping[str, Ints] = field(default_factory=dict)  # Each split's `order`, from a rule that sees the words.
    keys: Sequence[str] = ()  # If given, each sentence's draw depends on its key, and not on its place in the split.

    def table(self, lengths: Iterable[int]) -> Table:
        """The order for each length. It is empty if sentences of one length can get different orders."""
        if self.given or self._moves_marked_tokens:
            return {}
        if isinstance(rule := perturbation(self.variant.perturbation), BySentence):
            return {}
        draw = partial(_drawn, rule, self.variant.theta or 0.0, self.variant.seed, self.language)
        return {n: self.stored[n] if n in self.stored else draw(n) for n in lengths}

    def sizes(self, text: Tokens) -> Ints:
        """Each sentence's length in the units that this variant moves."""
        return text.lengths if self.variant.unit == "subword" else text.sentence_words

    def drawn_for(self, splits: Mapping[str, Tokens]) -> "Permuter":
        """The same variant with the orders that these splits need stored, so that they are drawn only once."""
        lengths = np.unique(np.concatenate([self.sizes(text) for text in splits.values()]))
        return replace(self, stored=self.table(lengths.tolist()))

    def sha256(self, splits: Mapping[str, Tokens]) -> str:
        """A hash of the orders that these splits get, which changes exactly when an edited rule changes one of them."""
        orders = list(self.drawn_for(splits).stored.values())
        orders = orders or [self._order_of(text, name) for name, text in splits.items()]
        return hashlib.sha256(np.concatenate(orders).astype("<i4").data).hexdigest()

    def order(self, sizes: Ints, split: str) -> Ints:
        """For each place in the permuted corpus, the number of the unit that goes there."""
        if self.given:
            return self.given[split]
        rule = perturbation(self.variant.perturbation)
        if isinstance(rule, BySentence) and self.keys:
            draws = zip(sizes[:, None], keyed_streams(self.variant.seed, self.language, self.keys), strict=True)
            return np.concatenate([begin + rule.order(*draw) for begin, draw in zip(starts(sizes), draws, strict=True)])
        if isinstance(rule, BySentence):
            return rule.order(sizes, stream("sentences", self.variant.seed, self.language, split))
        lengths, row = np.unique(sizes, return_inverse=True)
        flat = np.concatenate(list(self.table(lengths.tolist()).values()))
        order: Ints = flat[span_indices(starts(lengths)[row], sizes)]
        order += np.repeat(starts(sizes), sizes)
        return order

    def _order_of(self, text: Tokens, split: str) -> Ints:
        if self._moves_marked_tokens:
            return TOKEN_MOVES[self.variant.perturbation](text.lengths, np.isin(text.ids, text.marker_ids))
        return self.order(self.sizes(text), split)

    @property
    def _moves_marked_tokens(self) -> bool:
        return self.variant.unit == "subword" and self.variant.perturbation in TOKEN_MOVES

    def permute(self, text: Tokens, split: str) -> Sentences:
        """A word moves with all of its tokens, unless the unit is the subword."""
        order = self._order_of(text, split)
        return Sentences(text.ids[order], text.lengths) if self.variant.unit == "subword" else text.reordered(order)

    def token_words(self, text: Tokens, split: str) -> Ints:
        """For each token of the permuted text, the number that its word has in the original."""
        order = self._order_of(text, split)
        if self.variant.unit == "subword":
            return np.repeat(np.arange(len(text.word_sizes)), text.word_sizes)[order]
        return np.repeat(order, text.reordered(order).word_sizes)

    def permute_words(self, sentences: Sequence[str], split: str) -> list[str]:
        return reordered_sentences(sentences, self.order(word_counts(sentences), split))


def keyed_streams(seed: int, language: str, keys: Iterable[str]) -> Iterator[np.random.Generator]:
    """A generator for each sentence that is scored on its own. Training draws from one for the whole split."""
    return (stream("sentence", seed, language, key) for key in keys)


def reordered_sentences(sentences: Sequence[str], order: Ints) -> list[str]:
    """`order` has, for each place in the whole text, the number of the word of the same sentence that goes there."""
    sizes = word_counts(sentences)
    places = iter((order - np.repeat(starts(sizes), sizes)).tolist())
    return [" ".join(map(words.__getitem__, islice(places, len(words)))) for words in map(str.split, sentences)]


@lru_cache(maxsize=2**14)  # Every learner and vocabulary size of a language needs the same orders.
def _drawn(rule: ByLength, theta: float, seed: int, language: str, length: int) -> Ints:
    return rule.order(length, theta, partial(_uniforms, seed, language))


@lru_cache(maxsize=4096)
def _uniforms(seed: int, language: str, length: int) -> NDArray[np.float64]:
    return stream("permutation", seed, language, length).random(length)


def format_table(table: Table) -> str:
    """Tab-separated, with places counted from 1: `3 1 2` puts the third word first."""
    rows = (f"{n}\t{inversions(order)}\t{' '.join(map(str, (order + 1).tolist()))}\n" for n, order in table.items())
    return "length\tinversions\torder\n" + "".join(rows)


def parse_table(text: str) -> Table:
    table = {}
    for length, row in enumerate(text.splitlines()[1:], start=1):
        places = row.split("\t")[-1].split()
        if sorted(places) != sorted(map(str, range(1, length + 1))):
            raise InputError(f"line {length + 1} of the permutation table is not an order of {length}")
        table[length] = np.array(places, dtype=int) - 1
    return table
