"""Batches of sentences of about one length, which waste almost nothing on padding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glotlab.text.tokens import BOS, EOS, Ints, Sentences, starts


def plan_batches(lengths: Ints, batch_tokens: int, rng: np.random.Generator | None = None) -> list[Ints]:
    """Group sentence numbers so that no padded batch exceeds `batch_tokens`, unless one sentence does.

    With `rng`, both the members of each batch and the order of the batches are random. The plan depends
    on lengths alone, which permuting does not change, so it is the same for every variant.
    """
    order = rng.permutation(len(lengths)) if rng else np.arange(len(lengths))
    order = order[np.argsort(-lengths[order], kind="stable")]
    batches: list[Ints] = []
    done = 0
    while done < len(order):
        rows = max(1, batch_tokens // (int(lengths[order[done]]) + 1))
        batches.append(order[done : done + rows])
        done += rows
    return [batches[i] for i in rng.permutation(len(batches))] if rng else batches


class Batch(NamedTuple):
    inputs: Ints  # [rows, time]: the start token, then the sentence
    targets: Ints  # the sentence, then the end token
    real: NDArray[np.bool_]  # false at padding, whose tokens mean nothing


class Batcher:
    def __init__(self, text: Sentences) -> None:
        self.sizes = text.lengths + 1
        self.begins = starts(self.sizes)
        self.targets = np.insert(text.ids, np.cumsum(text.lengths), EOS)

    def __call__(self, sentences: Ints) -> Batch:
        """The batch of these sentences, with one row for each."""
        sizes = self.sizes[sentences, None]
        time = np.arange(-1, sizes.max())
        ids = self.targets.take(self.begins[sentences, None] + time, mode="clip").astype(np.int64)
        ids[:, 0] = BOS
        return Batch(ids[:, :-1], ids[:, 1:], time[1:] < sizes)
