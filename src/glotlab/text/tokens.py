"""Tokenized text that remembers its words, so that they can be moved without tokenizing again."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
BOS, EOS = 0, 1


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentences end to end, without start or end tokens: all that a learner sees."""

    ids: Ints  # [tokens]
    lengths: Ints  # [sentences], in tokens


@dataclass(frozen=True, eq=False)
class Tokens(Sentences):
    word_sizes: Ints  # [words], in tokens
    sentence_words: Ints  # [sentences], in words

    def sha256(self) -> str:
        parts = self.ids, self.word_sizes, self.sentence_words
        return hashlib.sha256(b"".join(hashlib.sha256(part.astype("<i4").data).digest() for part in parts)).hexdigest()


def starts(sizes: Ints) -> Ints:
    """Where each span begins, when spans of these sizes lie end to end."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def span_indices(begins: Ints, sizes: Ints) -> Ints:
    """`begin, begin + 1, …, begin + size - 1` for each span, end to end."""
    total = int(sizes.sum())
    dtype = np.int32 if max(total, int((begins + sizes).max(initial=0))) < 2**31 else np.int64  # half the memory
    indices: Ints = np.repeat((begins - starts(sizes)).astype(dtype), sizes)
    indices += np.arange(total, dtype=indices.dtype)
    return indices
