import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from glotlab.errors import InputError
from glotlab.order.grid import Curve, plan
from glotlab.order.permutations import Permuter, format_table, parse_table
from glotlab.order.variants import Variant
from glotlab.text.tokens import encode
from support import SAMPLE, sentences_of

VARIANTS = SAMPLE.grid["transformer"].variants() + [
    Variant(name, None, 0) for name in SAMPLE.impossible.perturbations[1:]
]
UNIFORM = Variant("mallows", 0.0, 0)
words = st.text(st.characters(categories=["L", "M", "N", "S"]), min_size=1, max_size=8)


def moved(name, *sentences, seed=0):
    """Letters stand for words."""
    permuted = Permuter(Variant(name, None, seed), "xx").permute_words([" ".join(s) for s in sentences], "train")
    return [sentence.replace(" ", "") for sentence in permuted]


def tokenized(tokenizer, sentences):
    return [tokenizer.encode(sentence, add_special_tokens=False).ids for sentence in sentences]


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_permuting_keeps_each_sentences_words_and_tokens(finnish, tokenizer, variant):
    text = encode(tokenizer, finnish)
    permuted = sentences_of(Permuter(variant, "fi").permute(text, "train"))
    for sentence, before, after in zip(finnish, sentences_of(text), permuted, strict=True):
        assert Counter(after) == Counter(before)
        assert Counter(tokenizer.decode(after).split()) == Counter(sentence.split())
    assert (permuted == sentences_of(text)) == (variant.perturbation == "original")


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_moving_spans_equals_tokenizing_the_shuffled_text(finnish, tokenizer, variant):
    permuter = Permuter(variant, "fi")
    expected = tokenized(tokenizer, permuter.permute_words(finnish, "train"))
    assert sentences_of(permuter.permute(encode(tokenizer, finnish), "train")) == expected


@given(sentences=st.lists(st.lists(words, min_size=1, max_size=12), min_size=1, max_size=5))
def test_so_it_does_in_any_script_and_by_the_table(tokenizer, sentences):
    permuter = Permuter(UNIFORM, "xx")
    table = permuter.table(range(1, 13))
    expected = tokenized(tokenizer, [" ".join(s[place] for place in table[len(s)]) for s in sentences])
    assert sentences_of(permuter.permute(encode(tokenizer, list(map(" ".join, sentences))), "test")) == expected


def test_subword_shuffling_has_one_order_for_each_token_count(finnish, tokenizer):
    permuter, text = Permuter(Variant("mallows", 0.3, 0, "subword"), "fi"), encode(tokenizer, finnish)
    table = permuter.table(set(text.lengths.tolist()))
    expected = [[ids[place] for place in table[len(ids)]] for ids in sentences_of(text)]
    assert sentences_of(permuter.permute(text, "train")) == expected


def test_even_odd_and_reversal():
    assert moved("even_odd", "abcdefg", "ab", "a") == ["acegbdf", "ab", "a"]
    assert moved("reverse", "abc", "de") == ["cba", "ed"]


@pytest.mark.parametrize("seed", range(12))
def test_a_local_shuffle_changes_each_window_and_all_alike(seed):
    long, short = moved("local_3", "abcabcabcde", "abcd", seed=seed)
    window = long[:3]
    assert sorted(window) == list("abc") != list(window)
    assert (long, short) == (3 * window + "ed", window + "d")


def test_partial_reversal_cuts_each_sentence_anywhere():
    found = Counter(moved("partial_reverse", *["abcd"] * 5000))
    expected = {"dcba": 1000, "adcb": 1000, "abdc": 1000, "abcd": 2000}  # the last two cuts reverse nothing
    assert set(found) == set(expected)
    assert stats.chisquare([found[order] for order in expected], list(expected.values())).pvalue > 0.001


def test_a_fresh_shuffle_is_uniform_and_new_in_each_split():
    found = Counter(moved("fresh_shuffle", *["abcd", "xy"] * 6000)[::2])
    assert stats.chisquare([found["".join(order)] for order in itertools.permutations("abcd")]).pvalue > 0.001
    permuter, sizes = Permuter(Variant("fresh_shuffle", None, 0), "xx"), np.array([30])
    assert (
        list(permuter.order(sizes, "train"))
        == list(permuter.order(sizes, "train"))
        != list(permuter.order(sizes, "test"))
    )


def test_draws_are_keyed_by_seed_language_and_length():
    def row(variant, language, lengths=(40,)):
        return list(Permuter(variant, language).table(lengths)[40])

    assert row(UNIFORM, "en") == row(UNIFORM, "en", range(1, 81)) == row(Variant("mallows", 1e-9, 0), "en")
    assert row(UNIFORM, "en") != row(UNIFORM, "fr")
    assert row(UNIFORM, "en") != row(Variant("mallows", 0.0, 1), "en")


def test_tables_are_readable_and_overrule_a_new_draw():
    text = format_table(Permuter(Variant("reverse", None, 0), "en").table([1, 2, 3]))
    assert text == "length\tinversions\torder\n1\t0\t1\n2\t1\t2 1\n3\t3\t3 2 1\n"
    permuter = Permuter(Variant("original", None, 0), "en", parse_table(text))
    assert permuter.permute_words(["a b c", "a b c d"], "test") == ["c b a", "a b c d"]
    with pytest.raises(InputError, match="line 3"):
        parse_table(text.replace("2 1\n", "1 1\n"))


def test_variant_names():
    names = [variant.name for variant in Curve((-0.0, 1.0, 1.0000001, -0.28), (3,), False).variants()]
    thetas = [f"mallows_{theta}_seed3" for theta in ("1.0000001", "1", "0", "-0.28")]
    assert names == ["original_seed3", *thetas, "reverse_seed3"]


def test_the_samples_plan_names_each_model_once():
    models = plan(SAMPLE.grid, 1000, SAMPLE.experiments)
    # A seed of the n-gram: the curve, subwords, the orders other than reversal, and the sweep's other sizes.
    assert Counter(model.learner for model in models) == {"transformer": 9, "ngram": 3 * (29 + 27 + 6 + 5 * 2)}
    assert len({(model.learner, model.name) for model in models}) == len(models)
