"""Train one model: AdamW, linear warm-up, linear decay."""

import hashlib
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from glotlab.learners.pico.backends import score_in_batches, start_backend
from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.hardware import Hardware
from glotlab.learners.pico.model import Pico, Progress
from glotlab.learners.protocol import Diverged, Evaluation
from glotlab.learners.schedule import PlannedTraining, decay_per_step, learning_rate
from glotlab.text.tokens import Ints, Sentences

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
