"""Tokenized text that remembers its words, so that they can be moved without tokenizing again."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
BOS, EOS = 0, 1


@dataclass(frozen=True, eq=False)
class Tokens:
    """Sentences end to end, without start or end tokens."""

    ids: Ints  # [tokens]
    word_sizes: Ints  # [words], in tokens
    sentence_words: Ints  # [sentences], in words

    @cached_property
    def lengths(self) -> Ints:
        """Tokens in each sentence."""
        return np.add.reduceat(self.word_sizes, starts(self.sentence_words), dtype=np.int64)

    def sha256(self) -> str:
        parts = self.ids, self.word_sizes, self.sentence_words
        return hashlib.sha256(b"".join(hashlib.sha256(part.astype("<i4").data).digest() for part in parts)).hexdigest()


def starts(sizes: Ints) -> Ints:
    """Where each span begins, when spans of these sizes lie end to end."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def span_indices(begins: Ints, sizes: Ints) -> Ints:
    """`begin, begin + 1, …, begin + size - 1` for each span, end to end."""
    indices = np.repeat(begins - starts(sizes), sizes)
    indices += np.arange(len(indices))
    return indices
