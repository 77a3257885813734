import gzip
import random
import unicodedata
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glotlab.errors import InputError
from glotlab.text.cleaning import clean
from glotlab.text.corpus import SplitConfig, load_corpus, split
from glotlab.text.reading import find_corpus, read_lines
from support import EUROPARL, SAMPLE

CLEANING = SAMPLE.corpus.cleaning
SMALL = replace(SAMPLE.corpus, split=SplitConfig(train=100, validation=10, test=20, allow_short=False, seed=0))
TEXT = "".join(list(read_lines(EUROPARL / "fr.txt.gz", "utf-8"))[:200])


def load(tmp_path, content, name="text.txt", config=SMALL):
    (tmp_path / name).write_bytes(content)
    return load_corpus(tmp_path / name, config)


@pytest.mark.parametrize(
    ("line", "sentence"),
    [
        ("L’Europe, c'est  «nous» - 3,5 €!\n", "leurope cest nous 35 €"),
        ("E\u0301te\u0301 co\xadop\tok\r\n", "été coop ok"),
        ("one\u2028two\x85three\rfour\n", "one two three four"),
        ("for the group. - (FR) Madam President", "for the group madam president"),
        ("(EN) Thank you", "thank you"),
        ("nařízení (ES) č. 915", "nařízení es č 915"),
        ("null nan", "null nan"),
        ('<s id="1">a \u200e b<br/>c\u200b \x1b[31mred\x1b[0m 1 < 2 > 0</s>', "a b c red 1 < 2 > 0"),
    ],
)
def test_cleaning(line, sentence):
    assert clean([line], CLEANING).sentences == [sentence]


def test_cleaning_can_keep_case_and_punctuation():
    assert clean(["Yes, No."], replace(CLEANING, lowercase=False, strip_punctuation=False)).sentences == ["Yes, No."]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufffd"), max_size=20))
def test_cleaning_twice_changes_nothing_and_nfd_does_not_matter(text):
    line = "plain words come first here and outweigh the rest " + text
    once = clean([line], CLEANING).sentences
    assert clean(once, CLEANING).sentences == once
    assert clean([unicodedata.normalize("NFD", line)], CLEANING).sentences == once


def test_every_line_is_kept_or_counted(tmp_path):
    junk = b'<SPEAKER ID=1 NAME="X">\n<P>\n\n...\nbad \xff byte\n' + b"word " * 81 + b"\n"
    plain, corpus = load(tmp_path, TEXT.encode()), load(tmp_path, junk + TEXT.encode())
    assert corpus.splits == plain.splits
    assert Counter(corpus.dropped) - Counter(plain.dropped) == {
        "markup": 2,
        "empty": 2,
        "undecodable": 1,
        "too_long": 1,
    }
    assert sum(corpus.dropped.values()) + sum(map(len, corpus.splits.values())) == 206


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-32"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\n\n").encode(),
        TEXT.rstrip().encode(),
        unicodedata.normalize("NFD", TEXT).encode(),
    ],
    ids=["bom", "utf-16", "utf-32", "big-endian", "crlf", "blank lines", "no last newline", "nfd"],
)
def test_ways_of_saving_give_the_same_splits(tmp_path, content):
    assert load(tmp_path, content).splits == load(tmp_path, gzip.compress(TEXT.encode()), "text.txt.gz").splits


def test_a_legacy_encoding_is_refused_until_it_is_named(tmp_path):
    content = TEXT.encode("cp1252", "ignore")
    with pytest.raises(InputError, match=r"text\.txt: .* do not decode.*`encoding`"):
        load(tmp_path, content)
    named = load(tmp_path, content, config=replace(SMALL, encoding="cp1252"))
    assert named == load(tmp_path, content.decode("cp1252").encode())


def test_so_is_mostly_ascii_text_in_one(tmp_path):
    lines = [f"line {i} of the {'café' if i % 50 == 0 else 'menu'}\n" for i in range(1000)]
    with pytest.raises(InputError, match="20 of 1,000 lines do not decode"):
        load(tmp_path, "".join(lines).encode("latin-1"))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.txt", "is empty"),
        (b"<P>\n\n", "a.txt", "no sentence is left.*1 markup, 1 empty"),
        (bytes(range(256)) * 9, "a.txt", "binary"),
        (gzip.compress(TEXT.encode())[:900], "a.txt.gz", "cannot be read"),
        ("人人生而自由，在尊严和权利上一律平等。\n".encode() * 300, "a.txt", "unsegmented"),
        (b"one\nword\neach\n", "a.txt", "single word"),
        (b"too few\nlines here\n", "a.txt", "too small: 2 distinct"),
    ],
    ids=["empty", "only markup", "binary", "truncated", "unsegmented", "word list", "too small"],
)
def test_unusable_files_say_why(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, name)


def test_segmented_chinese_is_accepted():
    assert clean(["人人 生 而 自由 ， 在 尊严 和 权利 上 一律 平等"], CLEANING).sentences[0].count(" ") == 10


def test_a_language_needs_exactly_one_file(tmp_path):
    with pytest.raises(InputError, match="no text for 'no'"):
        find_corpus(tmp_path, "no")
    (tmp_path / "no.txt").touch()
    (tmp_path / "no.txt.gz").touch()
    with pytest.raises(InputError, match="keep one"):
        find_corpus(tmp_path, "no")


@given(st.lists(st.integers(0, 40).map("sentence {}".format), min_size=30), st.integers(0, 9))
def test_held_out_sentences_never_occur_in_training(repeats, seed):
    sentences = repeats + [f"other {i}" for i in range(10)]
    corpus = split(sentences, SplitConfig(train=20, validation=3, test=4, allow_short=True, seed=seed))
    train, validation, test = corpus.splits.values()
    assert len(set(validation + test)) == 7
    assert not set(train) & set(validation + test)
    assert Counter(train + validation + test) <= Counter(sentences)
    assert len(train) + 7 + sum(corpus.dropped.values()) == len(sentences)


def test_splits_ignore_line_order_and_grow_without_moving(finnish):
    splits = split(finnish, SMALL.split).splits
    assert split(random.Random(0).sample(finnish, len(finnish)), SMALL.split).splits == splits
    larger = split(finnish, replace(SMALL.split, train=200)).splits
    assert larger | {"train": larger["train"][:100]} == splits
    assert split(finnish, replace(SMALL.split, seed=1)).splits["test"] != splits["test"]


def test_a_short_language_is_refused_with_the_size_that_fits():
    sentences = [f"sentence {i}" for i in range(100)]
    with pytest.raises(InputError, match=r"corpus\.split\.train to 70 or less"):
        split(sentences, SMALL.split)
    assert len(split(sentences, replace(SMALL.split, train=70)).splits["train"]) == 70
    assert len(split(sentences, replace(SMALL.split, allow_short=True)).splits["train"]) == 70


@pytest.mark.parametrize("language", SAMPLE.languages)
def test_the_sample_fills_equal_splits(language):
    splits = load_corpus(find_corpus(EUROPARL, language), SAMPLE.corpus).splits
    assert {name: len(part) for name, part in splits.items()} == {"train": 1600, "validation": 50, "test": 200}
