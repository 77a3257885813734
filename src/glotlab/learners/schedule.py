"""How long and how fast a neural learner trains, whatever its network."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from glotlab.errors import require, require_at_least
from glotlab.learners.pico.batches import plan_epochs
from glotlab.text.tokens import Ints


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
    def evaluations(self) -> int: ...
    @property
    def max_steps(self) -> int | None: ...


def check_schedule(config: Schedule) -> None:
    require_at_least(config, epochs=1, batch_tokens=1, evaluations=1)
    require(config, "learning_rate", 0 < config.learning_rate < math.inf, "a positive number")
    require(config, "warmup", 0 <= config.warmup < 1, "a share of the steps, from 0 to below 1")
    require(config, "weight_decay", 0 <= config.weight_decay < math.inf, "zero or a positive number")
    require(config, "max_steps", config.max_steps is None or config.max_steps >= 1, "null, or at least 1")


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
