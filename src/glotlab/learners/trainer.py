"""The training loop that all neural learners share, and the state from which it resumes after an interruption.

A saved state is a safetensors file whose arrays are named 0, 1, 2 and so on. The weights and the optimizer's state come
first, and then the number of steps taken, the training losses and the validation losses. One more array, `seal`, is the
SHA-256 of the hardware's name and of all those arrays. Users store these files, so their layout must not change.
"""

import hashlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from glotlab.arrays import Floats, Ints
from glotlab.learners.protocol import Diverged, HistoryRow, SavedState, TrainingData
from glotlab.learners.schedule import Batch, Batcher, Schedule, learning_rate, plan_epochs
from glotlab.text.tokens import Sentences

TRIAL_SECONDS = 1.0


class Trainer(ABC):
    """Trains one model from scratch, a step at a time. The data's `rng` alone decides weights and batches.

    A subclass holds the network and its optimizer, and draws the initial weights from `weights_rng`.
    """

    hardware_name: str  # Such as `cpu float32`.

    def __init__(self, data: TrainingData, schedule: Schedule) -> None:
        self.weights_rng, batches_rng = data.rng.spawn(2)
        self.schedule, self.validation = schedule, data.validation
        self.batcher, self.plan = Batcher(data.train), plan_epochs(data.train.lengths, schedule, batches_rng)
        # The tokens trained on after each number of steps.
        self.tokens = np.cumsum([0, *(self.batcher.sizes[batch].sum() for batch in self.plan)])
        points = range(1, schedule.evaluations + 1)
        self.evaluate_at = sorted({math.ceil(len(self.plan) * point / schedule.evaluations) for point in points})
        self.validation_losses = np.zeros(len(self.evaluate_at))
        self.step = 0

    @abstractmethod
    def token_nats(self, text: Sentences) -> Floats:
        """The surprisal of each token and end token, under the model as it is now."""

    @abstractmethod
    def train_losses(self) -> NDArray[Any]:
        """The loss of each step, and zero for those still to come. On a GPU this waits for the steps so far."""

    @abstractmethod
    def _descend(self, batch: Batch, rate: float) -> None:
        """Take step number `self.step`, counted from 1, at this learning rate, and record its loss."""

    @abstractmethod
    def _model_arrays(self) -> list[NDArray[Any]]:
        """The weights and the optimizer's state. Their order and shapes are the same at every step."""

    @abstractmethod
    def _load(self, model_arrays: Sequence[NDArray[Any]], train_losses: NDArray[Any]) -> None:
        """Take back what `_model_arrays` and `train_losses` returned after `self.step` steps."""

    @property
    def finished(self) -> bool:
        return self.step == len(self.plan)

    def run(self, state: SavedState | None = None) -> Self:
        """Train to the end. With `state`, start from the last saved step, and save at intervals."""
        if state and (saved := state.load()):
            self.restore(saved)
        while not self.finished:
            self.advance()
            if state:
                state.save_if_due(self.state)
        return self

    def advance(self) -> None:
        """One step, and an evaluation if one is due."""
        self.update()
        if self.step in self.evaluate_at:
            loss = float(self.token_nats(self.validation).mean())
            self._check_finite(loss, *self.train_losses())
            self.validation_losses[self.evaluate_at.index(self.step)] = loss

    def update(self) -> None:
        """One step of the optimizer."""
        batch = self.batcher(self.plan[self.step])
        self.step += 1
        self._descend(batch, learning_rate(self.step, len(self.plan), self.schedule))

    def _check_finite(self, *losses: float) -> None:
        if not np.isfinite(losses).all():
            raise Diverged(f"the loss is not finite by step {self.step}")

    def history(self) -> list[HistoryRow]:
        """The evaluations so far."""
        nats = np.cumsum([0, *(self.train_losses() * np.diff(self.tokens))])
        steps = [0, *self.evaluate_at]
        means = np.diff(nats[steps]) / np.diff(self.tokens[steps])
        tokens = self.tokens[self.evaluate_at]
        rows = zip(self.evaluate_at, tokens.tolist(), means.tolist(), self.validation_losses.tolist(), strict=True)
        return [HistoryRow(*row) for row in rows if row[0] <= self.step]

    def tokens_per_second(self) -> float:
        """Train a new model for about a second, and return the speed. The first step is slow, and is not timed."""
        self.update()
        self.train_losses()  # This waits for a GPU.
        started = time.perf_counter()
        while not self.finished and time.perf_counter() - started < TRIAL_SECONDS:
            self.update()
        self.train_losses()
        return float(self.tokens[self.step] - self.tokens[1]) / (time.perf_counter() - started)

    def state(self) -> bytes:
        """All that a trainer with the same arguments needs to go on from here."""
        arrays = self._state_arrays()
        return safetensors.numpy.save({str(i): x for i, x in enumerate(arrays)} | {"seal": self._checksum(arrays)})

    def restore(self, state: bytes) -> None:
        """Go on from a state. One that is damaged, or comes from other sizes or other hardware, is ignored."""
        arrays = self._read_state(state)
        if [x.shape for x in arrays] == [x.shape for x in self._state_arrays()]:
            *model_arrays, step, train_losses, validation_losses = arrays
            self.step, self.validation_losses = int(step), validation_losses.copy()
            self._load(model_arrays, train_losses)

    def _state_arrays(self) -> list[NDArray[Any]]:
        return [*self._model_arrays(), np.array(self.step, np.float32), self.train_losses(), self.validation_losses]

    def _read_state(self, state: bytes) -> list[NDArray[Any]]:
        """The state's arrays, or none if they do not match its checksum."""
        try:
            saved = safetensors.numpy.load(state)
            arrays = [saved[str(i)] for i in range(len(saved) - 1)]
            return arrays if np.array_equal(saved["seal"], self._checksum(arrays)) else []
        except (SafetensorError, KeyError, TypeError):
            return []

    def _checksum(self, arrays: Sequence[NDArray[Any]]) -> NDArray[np.uint8]:
        digest = hashlib.sha256(self.hardware_name.encode())
        for array in arrays:
            digest.update(array.data)
        return np.frombuffer(digest.digest(), np.uint8)


def random_data(lengths: Ints, vocab_size: int) -> TrainingData:
    """Sentences of these lengths and of random tokens, on which to time a trainer."""
    rng = np.random.default_rng(0)
    text = Sentences(rng.integers(vocab_size, size=lengths.sum()), lengths)
    return TrainingData(text, text, vocab_size, rng)
