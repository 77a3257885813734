"""Tokenized text, and the byte-level BPE that makes it.

A word has the same tokens wherever it stands, and `Tokens` records the word boundaries. So words can be reordered
without tokenizing again.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from glotlab.arrays import Flags, Ints, span_indices, starts
from glotlab.errors import InputError
from glotlab.settings import require

BOS, EOS = 0, 1
# The brackets lie outside the byte alphabet, so no merge of users' text can spell a special token.
BOS_TOKEN, EOS_TOKEN = "⟨s⟩", "⟨/s⟩"
SMALLEST_VOCABULARY = 258
WORD_START = "Ġ"  # The byte-level tokenizer writes the space before each word like this.
WORDS_AT_ONCE = 200  # The tokenizer takes twice as long over words that it is given one by one.


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentences end to end, without start or end tokens: all that a learner sees."""

    ids: Ints  # [tokens]
    lengths: Ints  # [sentences], in tokens


@dataclass(frozen=True, eq=False)
class Tokens(Sentences):
    """Sentences together with their word boundaries."""

    word_sizes: Ints  # [words], in tokens
    sentence_words: Ints  # [sentences], in words

    def sha256(self) -> str:
        parts = self.ids, self.word_sizes, self.sentence_words
        return hashlib.sha256(b"".join(hashlib.sha256(part.astype("<i4").data).digest() for part in parts)).hexdigest()


@dataclass(frozen=True)
class TokenizerConfig:
    vocab_size: int

    def __post_init__(self) -> None:
        require(
            self, "vocab_size", self.vocab_size >= SMALLEST_VOCABULARY, "at least 258: the bytes and two special tokens"
        )


def train_tokenizer(sentences: Sequence[str], config: TokenizerConfig) -> Tokenizer:
    """Train on the sentences. A small corpus may run out of merges before it fills the vocabulary."""
    tokenizer = Tokenizer(models.BPE())
    # The prefix space makes a sentence's first word like any other. The default regex would split words at
    # combining marks, which triples the tokens of Indic scripts.
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.ByteLevel(add_prefix_space=True, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{BOS_TOKEN} $A {EOS_TOKEN}", special_tokens=[(BOS_TOKEN, BOS), (EOS_TOKEN, EOS)]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=config.vocab_size,
        special_tokens=[BOS_TOKEN, EOS_TOKEN],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),  # or characters unseen in training would vanish
        show_progress=False,
    )
    tokenizer.train_from_iterator(sentences, trainer)
    return tokenizer


def shrink(tokenizer: Tokenizer, vocab_size: int) -> Tokenizer:
    """The tokenizer that training would give at a smaller size. BPE is greedy, so it has just the first merges."""
    content = json.loads(tokenizer.to_str())
    model = content["model"]
    model["vocab"] = {token: number for token, number in model["vocab"].items() if number < vocab_size}
    last = max(model["vocab"], key=model["vocab"].get)
    made = ["".join(pair) for pair in model["merges"]]
    if vocab_size < tokenizer.get_vocab_size():
        model["merges"] = model["merges"][: made.index(last) + 1 if len(last) > 1 else 0]
    return Tokenizer.from_str(json.dumps(content))


def train_tokenizers(sentences: Sequence[str], sizes: Collection[int]) -> dict[int, str]:
    """A tokenizer of each size, as JSON. Only the largest is trained, since it contains the others."""
    largest = train_tokenizer(sentences, TokenizerConfig(max(sizes)))
    return {size: shrink(largest, size).to_str() for size in sizes}


def parse_tokenizer(text: str) -> Tokenizer:
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"tokenizer.json is damaged: {error}") from error


def word_starts(tokenizer: Tokenizer) -> Flags:
    """A mask of the vocabulary's entries that begin a word."""
    mask = np.zeros(tokenizer.get_vocab_size(), bool)
    mask[[number for token, number in tokenizer.get_vocab().items() if token.startswith(WORD_START)]] = True
    return mask


def encode(tokenizer: Tokenizer, sentences: Sequence[str]) -> Tokens:
    """Tokenize cleaned sentences. Each distinct word goes through the tokenizer once."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(str.split, sentences))), np.int32)
    tokenizer.encode_special_tokens = True  # text that looks like a special token stays text
    distinct = list(numbers)
    lines = [" ".join(distinct[i : i + WORDS_AT_ONCE]) for i in range(0, len(distinct), WORDS_AT_ONCE)]
    encoded = tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    ids = np.fromiter(chain.from_iterable(line.ids for line in encoded), np.int32)
    sizes = np.diff(np.flatnonzero(word_starts(tokenizer)[ids]), append=len(ids)).astype(np.int32)
    word_sizes, sentence_words = sizes[words], np.array([sentence.count(" ") + 1 for sentence in sentences])
    return Tokens(
        ids=ids[span_indices(starts(sizes)[words], word_sizes)],
        lengths=np.add.reduceat(word_sizes, starts(sentence_words), dtype=np.int64),
        word_sizes=word_sizes,
        sentence_words=sentence_words,
    )
