"""Surprisal under a trained model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from glotlab.lm.batches import IGNORED, Batcher, plan_batches
from glotlab.lm.model import Pico
from glotlab.text.tokens import Ints, Tokens, span_indices, starts

SCORING_BATCH_TOKENS = 1024


def batch_nats(model: Pico, inputs: Ints, targets: Ints) -> Tensor:
    """-log p of each target, [batch * time], and zero at padding."""
    logits = model(torch.from_numpy(inputs)).flatten(0, 1)
    return F.cross_entropy(logits, torch.from_numpy(targets).flatten(), ignore_index=IGNORED, reduction="none")


@torch.inference_mode()
def token_nats(model: Pico, text: Tokens) -> NDArray[np.float64]:
    """The surprisal of each sentence's tokens and then of its end token, sentences end to end."""
    batcher, sizes = Batcher(text), text.lengths + 1
    begins, nats = starts(sizes), np.empty(sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS):
        inputs, targets = batcher(sentences)
        scored = batch_nats(model, inputs, targets).numpy()
        nats[span_indices(begins[sentences], sizes[sentences])] = scored[targets.ravel() != IGNORED]
    return nats
