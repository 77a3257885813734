"""Train one model: AdamW, linear warm-up, linear decay."""

import math
from typing import NamedTuple

import numpy as np
import torch

from glotlab.errors import InputError
from glotlab.lm.batches import IGNORED, Batcher, plan_batches
from glotlab.lm.config import TrainConfig
from glotlab.lm.loss import head_loss
from glotlab.lm.model import Pico
from glotlab.lm.optimizer import AdamW
from glotlab.lm.scoring import token_nats
from glotlab.text.tokens import Sentences


class Evaluation(NamedTuple):
    step: int
    tokens: int  # trained on so far
    train_loss: float  # nats a token, since the last evaluation
    validation_loss: float


def learning_rate(step: int, steps: int, config: TrainConfig) -> float:
    """The rate of step 1 to `steps`. It peaks at the end of the warm-up and would reach zero one step late."""
    peak = max(1, round(config.warmup * steps))
    return config.learning_rate * min(step / peak, (steps + 1 - step) / (steps + 1 - peak))


def train(
    text: Sentences, validation: Sentences, vocab_size: int, config: TrainConfig, rng: np.random.Generator
) -> tuple[Pico, list[Evaluation]]:
    """Train from scratch. `rng` alone decides the initial weights and the batch order."""
    weights_rng, batches_rng = rng.spawn(2)
    model = Pico(config.model, vocab_size)
    model.initialize(weights_rng)
    optimizer = AdamW(model, config.weight_decay)
    plan = [b for _ in range(config.epochs) for b in plan_batches(text.lengths, config.batch_tokens, batches_rng)]
    plan = plan[: config.max_steps]
    evaluate_at = {math.ceil(len(plan) * i / config.evaluations) for i in range(1, config.evaluations + 1)}

    batcher = Batcher(text)
    history: list[Evaluation] = []
    seen, recent_tokens, recent_nats = 0, 0, 0.0
    for step, sentences in enumerate(plan, start=1):
        inputs, targets = map(torch.from_numpy, batcher(sentences))
        real = targets != IGNORED
        tokens = int(real.sum())
        nats = head_loss(model.model(inputs)[real], model.lm_head.weight, targets[real])
        (nats / tokens).backward()
        optimizer.step(learning_rate(step, len(plan), config))

        seen, recent_tokens, recent_nats = seen + tokens, recent_tokens + tokens, recent_nats + nats.item()
        if step in evaluate_at:
            validation_loss = float(token_nats(model, validation).mean())
            if not math.isfinite(recent_nats + validation_loss):
                raise InputError(f"the loss is not finite by step {step}. Lower train.learning_rate")
            history.append(Evaluation(step, seen, recent_nats / recent_tokens, validation_loss))
            recent_tokens, recent_nats = 0, 0.0
    return model, history
