import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glotlab.learners.ngram import KneserNey, Ngram
from glotlab.text.tokens import BOS, EOS, encode
from support import sentences_of, tokens_of

corpora = st.lists(st.lists(st.integers(2, 6), min_size=1, max_size=6), min_size=1, max_size=12)
configs = st.builds(Ngram, st.integers(2, 5), st.sampled_from([0.1, 0.75, 1.0]))


def grams_of(sentences, order):
    padded = [[BOS] * (order - 1) + sentence + [EOS] for sentence in sentences]
    return [tuple(ids[i : i + order]) for ids in padded for i in range(len(ids) - order + 1)]


def textbook_nats(train, test, vocab_size, config):
    counts = {config.order: Counter(grams_of(train, config.order))}
    for order in range(config.order - 1, 0, -1):
        counts[order] = Counter(gram[1:] for gram in counts[order + 1])

    @cache
    def followers_of(context):
        return [count for gram, count in counts[len(context) + 1].items() if gram[:-1] == context]

    def p(gram):
        if not gram:
            return 1 / (vocab_size - 1)
        followers = followers_of(gram[:-1])
        if not followers:
            return p(gram[1:])
        own = max(counts[len(gram)][gram] - config.discount, 0)
        return (own + config.discount * len(followers) * p(gram[1:])) / sum(followers)

    return [-math.log(p(gram)) for gram in grams_of(test, config.order)]


@given(corpora, corpora, configs)
def test_it_equals_a_plain_implementation(train, test, config):
    nats = KneserNey.count(tokens_of(train), 9, config).token_nats(tokens_of(test))
    np.testing.assert_allclose(nats, textbook_nats(train, test, 9, config))


def test_so_it_does_on_real_text(finnish, tokenizer):
    train, test, config = encode(tokenizer, finnish[:300]), encode(tokenizer, finnish[300:304]), Ngram(3, 0.75)
    expected = textbook_nats(sentences_of(train), sentences_of(test), 400, config)
    np.testing.assert_allclose(KneserNey.count(train, 400, config).token_nats(test), expected)


def test_and_with_all_64_bits_in_use():
    train, config = [[65_535, 40_000, 65_535, 2, 7], [65_535, 40_000, 65_535, 3]], Ngram(4, 0.75)
    nats = KneserNey.count(tokens_of(train), 65_536, config).token_nats(tokens_of(train))
    np.testing.assert_allclose(nats, textbook_nats(train, train, 65_536, config))


@given(corpora, st.lists(st.integers(2, 8), min_size=1, max_size=5), configs)
def test_probabilities_sum_to_one_after_any_context(train, context, config):
    model = KneserNey.count(tokens_of(train), 9, config)
    continuations = [context] + [[*context, token] for token in range(2, 9)]  # the end, or any other token
    total = sum(math.exp(-model.token_nats(tokens_of([sentence]))[len(context)]) for sentence in continuations)
    assert total == pytest.approx(1)


def test_a_worked_bigram():
    # Bigrams: s2 twice, 23, 2e, 3e. Tokens 2, 3 and the end follow 1, 1 and 2 distinct tokens.
    model = KneserNey.count(tokens_of([[2, 3], [2]]), 4, Ngram(2, 0.5))
    unigram = {2: 0.25, EOS: 0.5}  # (count − 0.5 + 0.5 · 3 types / 3 entries) / 4
    expected = [(1.5 + 0.5 * unigram[2]) / 2, (0.5 + 0.5 * 2 * unigram[EOS]) / 2]
    np.testing.assert_allclose(np.exp(-model.token_nats(tokens_of([[2]]))), expected)
