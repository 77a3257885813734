"""A tiny fixed run of training and scoring. If an edit changes its result, the learner needs a new version."""

from typing import Any

import numpy as np

from glotlab.learners.protocol import Learner
from glotlab.order.learning import LanguageData, sentence_sums, surprisal
from glotlab.order.permutations import Permuter
from glotlab.order.variants import Variant
from glotlab.text.cleaning import CleaningConfig
from glotlab.text.tokens import SMALLEST_VOCABULARY, train_tokenizers

WORDS = "a the of is we cat dog saw ran old red river under never mäki über λόγος".split()  # noqa: SIM905
SPLIT_SIZES = {"train": 120, "validation": 4, "test": 8}
MAX_WORDS = 24
TOLERANCE = 0.002  # In nats a sentence. Rounding moves the result far less, and a changed constant far more.


def reference_run(learner: type[Learner[Any]]) -> tuple[float, ...]:
    """Each test sentence's surprisal under the learner's tiny settings.

    The text, the permutation and a byte-level tokenizer are all fixed here. So neither a new perturbation nor another
    version of `tokenizers` changes the result. Those change a model's data, which its key already covers.
    """
    numbers = iter(range(sum(SPLIT_SIZES.values())))
    splits = {name: [_sentence(next(numbers)) for _ in range(size)] for name, size in SPLIT_SIZES.items()}
    cleaning = CleaningConfig(
        "NFC", lowercase=True, strip_punctuation=True, max_words=MAX_WORDS, rules="unicode", allow_loss=False
    )
    data = LanguageData("reference", splits, cleaning, train_tokenizers(splits["train"], [SMALLEST_VOCABULARY]))
    last_word_first = {length: np.roll(np.arange(length), 1) for length in range(1, MAX_WORDS + 1)}
    permuter = Permuter(Variant("original", None, 0), data.language, last_word_first)
    corpus = data.tokenize(SMALLEST_VOCABULARY)
    nats = sentence_sums(surprisal(corpus, learner.tiny(), permuter), corpus.splits["test"].sentence_words)
    return tuple(nats.round(4).tolist())


def agrees(found: tuple[float, ...], stored: tuple[float, ...]) -> bool:
    return len(found) == len(stored) and bool(np.allclose(found, stored, rtol=0, atol=TOLERANCE))


def _sentence(number: int) -> str:
    """Each word follows from the one before, with exceptions, so that there is something to learn."""
    word, words = number, []
    for place in range(1 + number * 7 % MAX_WORDS):
        word = (3 * word + 1 + (number + place) % 5 // 4 * number) % len(WORDS)
        words.append(WORDS[word])
    return " ".join(words)
