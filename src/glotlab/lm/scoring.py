"""Surprisal under a trained model: in float32, whatever the precision of its training."""

import numpy as np
import torch
from numpy.typing import NDArray

from glotlab.lm.attention import positions
from glotlab.lm.batches import Batcher, plan_batches
from glotlab.lm.hardware import send
from glotlab.lm.loss import head_nats
from glotlab.lm.model import Pico
from glotlab.text.tokens import Sentences, span_indices

SCORING_BATCH_TOKENS = 512


@torch.inference_mode()
def token_nats(model: Pico, text: Sentences) -> NDArray[np.float64]:
    """The surprisal of each sentence's tokens and then of its end token, sentences end to end."""
    batcher, device = Batcher(text), model.head.device
    nats = np.empty(batcher.sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS * (1 if device.type == "cpu" else 16)):
        inputs, targets, real = batcher(sentences)
        states = model.states(send(inputs.flatten(), device), positions(model.shape, inputs.shape, device))[0]
        scored = head_nats(states, model.head, send(targets.flatten(), device)).cpu().numpy()
        nats[span_indices(batcher.begins[sentences], batcher.sizes[sentences])] = scored[real.ravel()]
    return nats
