"""Permutation tables: one order for each sentence length, applied to every sentence of that length."""

from collections.abc import Callable, Sequence

import numpy as np

from glotlab.errors import InputError
from glotlab.order.mallows import inversions, mallows
from glotlab.order.variants import Variant
from glotlab.seeds import stream
from glotlab.text.tokens import Ints, Tokens, span_indices, starts

Table = Sequence[Ints]  # table[n - 1][i] is the original place of the i-th word of a permuted sentence of n

# name → (length, θ, random numbers) → order
PERTURBATIONS: dict[str, Callable[[int, float, np.random.Generator], Ints]] = {
    "original": lambda n, theta, rng: np.arange(n),
    "mallows": lambda n, theta, rng: mallows(rng.random(n), theta),
    "reverse": lambda n, theta, rng: np.arange(n)[::-1],
}


def draw_table(variant: Variant, language: str, max_length: int) -> Table:
    """Random numbers are keyed by seed, language and length, and shared across θ.

    Sharing them across θ makes curves smooth and comparisons paired. Sharing them across languages would make
    the languages dependent, and the tests over languages would reject true null hypotheses far too often.
    """
    draw = PERTURBATIONS[variant.perturbation]
    return [
        draw(n, variant.theta or 0.0, stream("permutation", variant.seed, language, n))
        for n in range(1, max_length + 1)
    ]


def word_order(sentence_words: Ints, table: Table) -> Ints:
    """For each place in the permuted corpus, the number of the word that goes there."""
    if (longest := sentence_words.max()) > len(table):
        raise InputError(f"a sentence has {longest} words, but the permutation table ends at {len(table)}")
    rows = sentence_words * (sentence_words - 1) // 2  # where the row of that length begins in the flat table
    within = np.concatenate(table)[span_indices(rows, sentence_words)]
    return np.repeat(starts(sentence_words), sentence_words) + within


def permute(text: Tokens, table: Table) -> Tokens:
    """Move whole words, each with its tokens."""
    order = word_order(text.sentence_words, table)
    sizes = text.word_sizes[order]
    return Tokens(text.ids[span_indices(starts(text.word_sizes)[order], sizes)], sizes, text.sentence_words)


def format_table(table: Table) -> str:
    """Tab-separated, with places counted from 1: `3 1 2` puts the third word first."""
    rows = (f"{len(order)}\t{inversions(order)}\t{' '.join(map(str, order + 1))}\n" for order in table)
    return "length\tinversions\torder\n" + "".join(rows)


def parse_table(text: str) -> Table:
    table = []
    for length, row in enumerate(text.splitlines()[1:], start=1):
        places = row.split("\t")[-1].split()
        if sorted(places) != sorted(map(str, range(1, length + 1))):
            raise InputError(f"line {length + 1} of the permutation table is not an order of {length} words")
        table.append(np.array(places, dtype=int) - 1)
    return table
