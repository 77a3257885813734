"""Surprisal under a trained model: in float32, whatever the precision of its training."""

import numpy as np
import torch

from glotlab.arrays import Flags, Floats
from glotlab.learners.pico.attention import positions
from glotlab.learners.pico.batches import Batcher, end_to_end, plan_batches
from glotlab.learners.pico.hardware import send
from glotlab.learners.pico.loss import head_nats, head_nats_of_any
from glotlab.learners.pico.model import Pico
from glotlab.learners.pico.products import token_multiple
from glotlab.text.tokens import Sentences, span_indices

SCORING_BATCH_TOKENS = 512


@torch.inference_mode()
def token_nats(model: Pico, text: Sentences, any_of: Flags | None = None) -> Floats:
    """What `Learner.score` returns."""
    batcher, device = Batcher(text), model.head.device
    nats = np.empty(batcher.sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS * (1 if device.type == "cpu" else 16)):
        inputs, targets, real = batcher(sentences)
        ids, wanted = (send(end_to_end(rows, token_multiple(model.head)), device) for rows in (inputs, targets))
        states = model.states(ids, positions(model.shape, inputs.shape, device))[0]
        if any_of is None:
            found = head_nats(states, model.head, wanted)
        else:
            found = head_nats_of_any(states, model.head, send(any_of, device))
        scored = found[: real.size].cpu().numpy()
        nats[span_indices(batcher.begins[sentences], batcher.sizes[sentences])] = scored[real.ravel()]
    return nats
