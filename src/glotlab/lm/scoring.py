"""Surprisal under a trained model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from glotlab.lm.batches import IGNORED, Batcher, plan_batches
from glotlab.lm.model import Pico
from glotlab.text.tokens import Sentences, span_indices, starts

SCORING_BATCH_TOKENS = 1024


@torch.inference_mode()
def token_nats(model: Pico, text: Sentences) -> NDArray[np.float64]:
    """The surprisal of each sentence's tokens and then of its end token, sentences end to end."""
    batcher, sizes = Batcher(text), text.lengths + 1
    begins, nats = starts(sizes), np.empty(sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS):
        inputs, targets = map(torch.from_numpy, batcher(sentences))
        real = targets != IGNORED
        scored = F.cross_entropy(model(inputs)[real], targets[real], reduction="none")
        nats[span_indices(begins[sentences], sizes[sentences])] = scored.numpy()
    return nats
