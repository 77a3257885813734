"""Choose between the CPU engine and the plain definition, and score text with either. Each is imported only if used."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Protocol

import numpy as np

from glotlab.arrays import Flags, Floats
from glotlab.fingerprints import file_fingerprint
from glotlab.learners.batches import Batch, Batcher, plan_batches
from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.hardware import Hardware
from glotlab.learners.pico.model import Array, Pico, Progress
from glotlab.text.tokens import Sentences, span_indices

DEFINITION = Path(__file__).with_name("definition.py")
# The `file_fingerprint` of the definition that the engine computes. Change it only when tests/learners/test_model.py says to.
ENGINE_MIRRORS = "e47efe950e104b66e897eb13fe5bc8684f1715ad4200673e4830978d99befeb9"
SCORING_BATCH_TOKENS = 4096


class Backend(Protocol):
    """Holds a model in training, in its own kind of arrays."""

    def update(self, batch: Batch, rate: float) -> None:
        """Take one step of the optimizer at this learning rate."""

    def nats(self, batch: Batch) -> Floats:
        """The surprisal of each real target."""

    def train_losses(self) -> Array:
        """The same as `progress().losses`. On a GPU it waits for the steps so far."""

    def progress(self) -> Progress:
        """A copy, which later steps do not change."""


def start_backend(start: Progress, config: TrainConfig, hardware: Hardware) -> Backend:
    if hardware == ("cpu", "float32", False) and engine_is_current():
        from glotlab.learners.pico.engine.network import EngineTraining

        return EngineTraining(start, config)
    from glotlab.learners.pico.autograd import TorchTraining

    return TorchTraining(start, config, hardware)


def token_nats(model: Pico, text: Sentences, any_of: Flags | None = None) -> Floats:
    """What `Learner.score` returns. It is computed on the CPU in float32, however the model was trained."""
    if engine_is_current():
        from glotlab.learners.pico.engine.network import Network

        return score_in_batches(partial(Network(model).nats, any_of=any_of), text)
    from glotlab.learners.pico.autograd import TorchNetwork

    return score_in_batches(partial(TorchNetwork(model).nats, any_of=any_of), text)


def score_in_batches(nats_of: Callable[[Batch], Floats], text: Sentences) -> Floats:
    batcher = Batcher(text)
    nats = np.empty(batcher.sizes.sum())
    for sentences in plan_batches(text.lengths, SCORING_BATCH_TOKENS):
        nats[span_indices(batcher.begins[sentences], batcher.sizes[sentences])] = nats_of(batcher(sentences))
    return nats


@cache
def engine_is_current() -> bool:
    """An edit to the definition must never be ignored, so it sets the engine aside."""
    if file_fingerprint(DEFINITION) == ENGINE_MIRRORS:
        return True
    print(
        f"warning: {DEFINITION} has been edited, so it runs in place of the CPU engine, and is several times slower. "
        "See docs/architecture.md#changing-the-model",
        file=sys.stderr,
    )
    return False
