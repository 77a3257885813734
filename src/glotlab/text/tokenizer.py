"""Byte-level BPE under which a word has the same tokens wherever it stands."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from glotlab.errors import InputError, require
from glotlab.text.tokens import BOS, EOS, Tokens, span_indices, starts

# The brackets lie outside the byte alphabet, so no merge of users' text can spell a special token.
BOS_TOKEN, EOS_TOKEN = "⟨s⟩", "⟨/s⟩"


@dataclass(frozen=True)
class TokenizerConfig:
    vocab_size: int

    def __post_init__(self) -> None:
        require(self, "vocab_size", self.vocab_size >= 258, "at least 258: the bytes and two special tokens")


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


def parse_tokenizer(text: str) -> Tokenizer:
    try:
        return Tokenizer.from_str(text)
    except Exception as error:  # tokenizers raises nothing narrower
        raise InputError(f"tokenizer.json is damaged: {error}") from error


def encode(tokenizer: Tokenizer, sentences: Sequence[str]) -> Tokens:
    """Tokenize cleaned sentences. Each distinct word goes through the tokenizer once."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(str.split, sentences))), np.int32)
    tokenizer.encode_special_tokens = True  # text that looks like a special token stays text
    pieces = [piece.ids for piece in tokenizer.encode_batch_fast(list(numbers), add_special_tokens=False)]
    sizes = np.fromiter(map(len, pieces), np.int32)
    ids = np.fromiter(chain.from_iterable(pieces), np.int32)
    return Tokens(
        ids=ids[span_indices(starts(sizes)[words], sizes[words])],
        word_sizes=sizes[words],
        sentence_words=np.array([sentence.count(" ") + 1 for sentence in sentences]),
    )
