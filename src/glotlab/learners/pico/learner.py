"""The Pico transformer as a learner."""

import hashlib
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from glotlab.arrays import Flags, Floats, Ints, span_indices
from glotlab.fingerprints import file_fingerprint
from glotlab.learners.devices import keep_freed_memory
from glotlab.learners.pico.config import Hardware, Shape, TrainConfig
from glotlab.learners.pico.model import Array, Pico, Progress, load_llama, save_llama
from glotlab.learners.protocol import Cost, Diverged, Evaluation, Fitted, SavedModel, SavedState, TrainingData, Version
from glotlab.learners.schedule import (
    Batch,
    Batcher,
    PlannedTraining,
    decay_per_step,
    describe_training,
    learning_rate,
    plan_batches,
    tokens_in_training,
)
from glotlab.text.tokens import Sentences


@dataclass(frozen=True)
class Transformer(TrainConfig):
    title: ClassVar[str] = "Transformer"
    section: ClassVar[str] = "train"
    version: ClassVar[Version] = Version(1, (24.3724, 62.008, 97.6992, 12.7636, 46.8386, 80.171, 118.485, 31.8237))

    @classmethod
    def tiny(cls) -> Self:
        """No setting has a value that would hide its code, as an `embedding_rate` of 1 would."""
        return cls(
            Shape(layers=2, width=32, heads=4, kv_heads=2, feed_forward=48),
            epochs=2,
            batch_tokens=512,
            learning_rate=0.01,
            warmup=0.2,
            weight_decay=1,
            weight_decay_steps=8,
            evaluations=2,
            max_steps=None,
            device="cpu",
            precision="float32",
            compile=False,
            embedding_rate=15,
            momentum=0.5,
        )

    def fit(self, data: TrainingData, state: SavedState | None = None) -> Fitted[Pico]:
        keep_freed_memory()
        trainer = Trainer(data.train, data.validation, data.vocab_size, self, data.rng)
        if state and (saved := state.load()):
            trainer.restore(saved)
        while not trainer.finished:
            trainer.advance()
            if state:
                state.save_if_due(trainer.state)
        versions = {name: version(name) for name in ("torch", "numpy", "numba")}
        return Fitted(trainer.model, trainer.history(), {"hardware": trainer.hardware.name, "versions": versions})

    @staticmethod
    def score(model: Pico, text: Sentences, any_of: Flags | None = None) -> Floats:
        keep_freed_memory()
        return token_nats(model, text, any_of)

    @staticmethod
    def save(model: Pico) -> SavedModel:
        return save_llama(model)

    @staticmethod
    def load(saved: SavedModel) -> Pico:
        return load_llama(saved)

    def describe(self, *vocab_sizes: int) -> str:
        return describe_training("transformer", self, [self.model.parameters(size) for size in vocab_sizes])

    def check_vocab_size(self, vocab_size: int) -> None:
        """Any size will do."""

    def resized(self, layers: int | None, width: int | None) -> Self:
        """A new width brings heads of 32 dimensions where it allows them, and a feed-forward twice as wide.

        A step moves the output of a wider or deeper model further, so the learning rate falls as the model grows.
        """
        shape = self.model if layers is None else replace(self.model, layers=layers)
        if width is not None:
            shape = Shape(shape.layers, width, 1 if width % 32 else width // 32, 1, 2 * width)
        growth = shape.layers * shape.width / (self.model.layers * self.model.width)
        return replace(self, model=shape, learning_rate=self.learning_rate / max(growth, 1))

    def may_use_gpu(self) -> bool:
        return self.device != "cpu"

    def cost(self, train_lengths: Ints, validation_lengths: Ints, vocab_size: int) -> Cost:
        return Cost(*tokens_in_training(self, train_lengths, validation_lengths), 4 * self.model.parameters(vocab_size))

    def tokens_per_second(self, lengths: Ints, vocab_size: int) -> float:
        keep_freed_memory()
        return tokens_per_second(self, vocab_size, lengths)


TRIAL_SECONDS = 1.0
TRIAL_BATCH_TOKENS = 1024  # A CPU is no faster with more, and one step of a large model would outlast the trial.


class Trainer(PlannedTraining):
    """Trains from scratch, a step at a time. `rng` alone decides the initial weights and the batch order."""

    def __init__(
        self, text: Sentences, validation: Sentences, vocab_size: int, config: TrainConfig, rng: np.random.Generator
    ) -> None:
        weights_rng, batches_rng = rng.spawn(2)
        config = replace(config, weight_decay=decay_per_step(text.lengths, config), weight_decay_steps=None)
        self.validation, self.config, self.hardware = validation, config, Hardware.choose(config)
        super().__init__(text, config, batches_rng)
        self.validation_losses = np.zeros(len(self.evaluate_at))
        start = Progress.start(Pico.initial(config.model, vocab_size, weights_rng), len(self.plan))
        self.backend = start_backend(start, config, self.hardware)

    @property
    def model(self) -> Pico:
        return self.backend.progress().model

    def advance(self) -> None:
        """One step, and an evaluation if one is due."""
        self.update()
        if self.step in self.evaluate_at:
            loss = float(score_in_batches(self.backend.nats, self.validation).mean())
            if not (math.isfinite(loss) and np.isfinite(self.backend.train_losses()).all()):
                raise Diverged(f"the loss is not finite by step {self.step}")
            self.validation_losses[self.evaluate_at.index(self.step)] = loss

    def update(self) -> None:
        """One step of the optimizer."""
        batch = self.batcher(self.plan[self.step])
        self.step += 1
        self.backend.update(batch, learning_rate(self.step, len(self.plan), self.config))

    def history(self) -> list[Evaluation]:
        return self.learning_curves(self.backend.train_losses(), self.validation_losses)

    def state(self) -> bytes:
        """All that a trainer with the same arguments needs to go on from here, as safetensors."""
        arrays = self._arrays()
        return safetensors.numpy.save({str(i): x for i, x in enumerate(arrays)} | {"seal": self._checksum(arrays)})

    def restore(self, state: bytes) -> None:
        """A state that is damaged, or is of another model's sizes, device or precision, is ignored."""
        try:
            saved = safetensors.numpy.load(state)
            arrays = [saved[str(i)] for i in range(len(saved) - 1)]
            whole = np.array_equal(saved["seal"], self._checksum(arrays))
        except (SafetensorError, KeyError, TypeError):
            return
        if whole and [x.shape for x in arrays] == [x.shape for x in self._arrays()]:
            *tensors, step, losses, validation_losses = arrays
            count = len(tensors) // 3
            weights, means, squares = tensors[:count], tensors[count : 2 * count], tensors[2 * count :]
            self.step, self.validation_losses = int(step), validation_losses.copy()
            progress = Progress(Pico(self.config.model, weights), means, squares, self.step, losses)
            self.backend = start_backend(progress, self.config, self.hardware)

    def _arrays(self) -> list[NDArray[Any]]:
        """Their order is part of the format of a saved state."""
        model, means, squares, step, losses = self.backend.progress()
        return [*model.weights, *means, *squares, np.array(step, np.float32), losses, self.validation_losses]

    def _checksum(self, arrays: list[NDArray[Any]]) -> NDArray[np.uint8]:
        digest = hashlib.sha256(self.hardware.name.encode())
        for array in arrays:
            digest.update(array.data)
        return np.frombuffer(digest.digest(), np.uint8)


def tokens_per_second(config: TrainConfig, vocab_size: int, lengths: Ints) -> float:
    """Time a moment's training on random sentences of these lengths, without compiling, which would take minutes."""
    config = replace(config, compile=False, epochs=10, max_steps=None)
    if Hardware.choose(config).device == "cpu":
        config = replace(config, batch_tokens=min(config.batch_tokens, TRIAL_BATCH_TOKENS))
    rng = np.random.default_rng(0)
    text = Sentences(rng.integers(vocab_size, size=lengths.sum()), lengths)
    trainer = Trainer(text, text, vocab_size, config, rng)
    trainer.update()  # The first step is slow.
    trainer.backend.train_losses()
    started = time.perf_counter()
    while not trainer.finished and time.perf_counter() - started < TRIAL_SECONDS:
        trainer.update()
    trainer.backend.train_losses()  # This waits for a GPU.
    return float(trainer.tokens[trainer.step] - trainer.tokens[1]) / (time.perf_counter() - started)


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
