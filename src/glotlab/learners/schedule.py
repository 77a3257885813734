"""What all neural learners share before training starts: batches, epochs, learning rates and weight decay."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glotlab.arrays import Floats, Ints, starts
from glotlab.learners.protocol import Evaluation
from glotlab.settings import require, require_at_least
from glotlab.text.tokens import BOS, EOS, Sentences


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


# The constants of AdamW, and the norm at which gradients are clipped.
BETAS = (0.9, 0.95)
EPS = 1e-8
MAX_GRADIENT_NORM = 1.0


class Schedule(Protocol):
    """The settings that every neural learner has."""

    @property
    def epochs(self) -> int: ...
    @property
    def batch_tokens(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def warmup(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def weight_decay_steps(self) -> int | None: ...
    @property
    def evaluations(self) -> int: ...
    @property
    def max_steps(self) -> int | None: ...


def check_schedule(config: Schedule) -> None:
    require_at_least(config, epochs=1, batch_tokens=1, evaluations=1)
    require(config, "learning_rate", 0 < config.learning_rate < math.inf, "a positive number")
    require(config, "warmup", 0 <= config.warmup < 1, "a share of the steps, from 0 to below 1")
    require(config, "weight_decay", 0 <= config.weight_decay < math.inf, "zero or a positive number")
    for key, steps in {"weight_decay_steps": config.weight_decay_steps, "max_steps": config.max_steps}.items():
        require(config, key, steps is None or steps >= 1, "null, or at least 1")


def learning_rate(step: int, steps: int, config: Schedule) -> float:
    """The rate of step 1 to `steps`. It peaks at the end of the warm-up and would reach zero one step late."""
    peak = max(1, round(config.warmup * steps))
    return config.learning_rate * min(step / peak, (steps + 1 - step) / (steps + 1 - peak))


def decay_per_step(lengths: Ints, config: Schedule) -> float:
    """AdamW's weight decay for a text with sentences of these lengths.

    Decay acts once a step, so the value that stops a model from memorising a small text would keep it from learning a
    large one. An epoch of more than `weight_decay_steps` steps therefore shares the decay of that many among its own.
    """
    if config.weight_decay_steps is None:
        return config.weight_decay
    return config.weight_decay * min(1, config.weight_decay_steps / len(plan_batches(lengths, config.batch_tokens)))


def plan_epochs(lengths: Ints, config: Schedule, rng: np.random.Generator) -> list[Ints]:
    plan = [batch for _ in range(config.epochs) for batch in plan_batches(lengths, config.batch_tokens, rng)]
    return plan[: config.max_steps]


class PlannedTraining:
    """The batches of one model's training, and the steps after which it is evaluated. Each trainer builds on this."""

    def __init__(self, text: Sentences, config: Schedule, rng: np.random.Generator) -> None:
        self.batcher, self.plan = Batcher(text), plan_epochs(text.lengths, config, rng)
        # The tokens trained on after each number of steps.
        self.tokens = np.cumsum([0, *(self.batcher.sizes[batch].sum() for batch in self.plan)])
        points = range(1, config.evaluations + 1)
        self.evaluate_at = sorted({math.ceil(len(self.plan) * point / config.evaluations) for point in points})
        self.step = 0

    @property
    def finished(self) -> bool:
        return self.step == len(self.plan)

    def learning_curves(self, train_losses: ArrayLike, validation_losses: Floats) -> list[Evaluation]:
        """The evaluations so far, from the loss of every step and of every evaluation."""
        nats = np.cumsum([0, *(np.asarray(train_losses) * np.diff(self.tokens))])
        steps = [0, *self.evaluate_at]
        means = np.diff(nats[steps]) / np.diff(self.tokens[steps])
        columns = self.evaluate_at, self.tokens[self.evaluate_at].tolist(), means.tolist(), validation_losses.tolist()
        return [Evaluation(*row) for row in zip(*columns, strict=True) if row[0] <= self.step]


def tokens_in_training(config: Schedule, train_lengths: Ints, validation_lengths: Ints) -> tuple[int, int]:
    """How many tokens one model is trained on, and how many it is validated on in all."""
    batches = plan_epochs(train_lengths, config, np.random.default_rng(0))
    trained = int((train_lengths[np.concatenate(batches)] + 1).sum())
    return trained, int((validation_lengths + 1).sum()) * min(config.evaluations, len(batches))


def describe_training(network: str, config: Schedule, parameters: Sequence[int]) -> str:
    """Such as `LSTM of 267,496 parameters, 3 epochs`."""
    extremes = dict.fromkeys(f"{extreme(parameters):,}" for extreme in (min, max) if parameters)
    size = f" of {' to '.join(extremes)} parameters" if parameters else ""
    cut = f", cut at {config.max_steps:,} step{'s' * (config.max_steps != 1)}" if config.max_steps else ""
    return f"{network}{size}, {config.epochs:,} epoch{'s' * (config.epochs != 1)}{cut}"
