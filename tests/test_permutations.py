from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glotlab.errors import InputError
from glotlab.order.permutations import draw_table, format_table, parse_table, permute
from glotlab.order.variants import GridConfig, Variant
from glotlab.text.tokenizer import encode
from support import SAMPLE, sentences_of

VARIANTS = SAMPLE.permutations.variants()
UNIFORM = Variant("mallows", 0.0, 0)
words = st.text(st.characters(categories=["L", "M", "N", "S"]), min_size=1, max_size=8)


def shuffled(sentence, table):
    split = sentence.split()
    return " ".join(split[place] for place in table[len(split) - 1])


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_permuting_keeps_each_sentences_words_and_tokens(finnish, tokenizer, variant):
    text = encode(tokenizer, finnish)
    moved = sentences_of(permute(text, draw_table(variant, "fi", 80)))
    for sentence, before, after in zip(finnish, sentences_of(text), moved, strict=True):
        assert Counter(after) == Counter(before)
        assert Counter(tokenizer.decode(after).split()) == Counter(sentence.split())
    assert (moved == sentences_of(text)) == (variant.perturbation == "original")


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_moving_spans_equals_tokenizing_the_shuffled_text(finnish, tokenizer, variant):
    table = draw_table(variant, "fi", 80)
    expected = [tokenizer.encode(shuffled(s, table), add_special_tokens=False).ids for s in finnish]
    assert sentences_of(permute(encode(tokenizer, finnish), table)) == expected


@given(sentences=st.lists(st.lists(words, min_size=1, max_size=12).map(" ".join), min_size=1, max_size=5))
def test_so_it_does_in_any_script(tokenizer, sentences):
    table = draw_table(UNIFORM, "xx", 12)
    expected = [tokenizer.encode(shuffled(s, table), add_special_tokens=False).ids for s in sentences]
    assert sentences_of(permute(encode(tokenizer, sentences), table)) == expected


def test_draws_are_keyed_by_seed_language_and_length():
    def row(variant, language, max_length=40):
        return list(draw_table(variant, language, max_length)[39])

    assert row(UNIFORM, "en") == row(UNIFORM, "en", 80) == row(Variant("mallows", 1e-9, 0), "en")
    assert row(UNIFORM, "en") != row(UNIFORM, "fr")
    assert row(UNIFORM, "en") != row(Variant("mallows", 0.0, 1), "en")


def test_tables_are_readable_and_read_back():
    assert format_table(draw_table(Variant("reverse", None, 0), "en", 3)) == (
        "length\tinversions\torder\n1\t0\t1\n2\t1\t2 1\n3\t3\t3 2 1\n"
    )
    table = draw_table(UNIFORM, "en", 80)
    assert all(map(np.array_equal, table, parse_table(format_table(table))))


def test_damaged_and_short_tables_are_refused(tokenizer):
    with pytest.raises(InputError, match="line 3"):
        parse_table("length\tinversions\torder\n1\t0\t1\n2\t0\t1 1\n")
    with pytest.raises(InputError, match=r"3 words.*ends at 2"):
        permute(encode(tokenizer, ["a b c"]), draw_table(UNIFORM, "en", 2))


def test_variant_names():
    names = [variant.name for variant in GridConfig((-0.0, 1.0, 1.0000001, -0.28), (3,)).variants()]
    thetas = [f"mallows_{theta}_seed3" for theta in ("1.0000001", "1", "0", "-0.28")]
    assert names == ["original_seed3", *thetas, "reverse_seed3"]
