"""Batches of sentences of about one length, which waste almost nothing on padding."""

import numpy as np

from glotlab.text.tokens import BOS, EOS, Ints, Sentences, starts

IGNORED = -100  # the target of a padded position


def plan_batches(lengths: Ints, batch_tokens: int, rng: np.random.Generator | None = None) -> list[Ints]:
    """Group sentence numbers so that no padded batch exceeds `batch_tokens`, unless one sentence does.

    With `rng`, both the company a sentence keeps and the order of the batches are random. The plan depends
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


class Batcher:
    def __init__(self, text: Sentences) -> None:
        self.ids, self.lengths, self.starts = text.ids, text.lengths, starts(text.lengths)

    def __call__(self, sentences: Ints) -> tuple[Ints, Ints]:
        """Inputs (the start token, then the sentence) and targets (the sentence, then the end token)."""
        lengths = self.lengths[sentences, None]
        time = np.arange(lengths.max() + 1)
        tokens = self.ids.take(self.starts[sentences, None] + time, mode="clip")
        closed = np.where(time < lengths, tokens, EOS).astype(np.int64)  # [batch, time]
        inputs = np.concatenate([np.full_like(closed[:, :1], BOS), closed[:, :-1]], axis=1)
        return inputs, np.where(time <= lengths, closed, IGNORED)
