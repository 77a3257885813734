"""Train one model: AdamW, linear warm-up, linear decay."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from glotlab.learners.pico.attention import Positions, positions
from glotlab.learners.pico.batches import Batcher, end_to_end, plan_epochs
from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.hardware import Hardware, send, tune_process
from glotlab.learners.pico.model import Pico, gradients
from glotlab.learners.pico.optimizer import AdamW
from glotlab.learners.pico.products import token_multiple
from glotlab.learners.pico.scoring import token_nats
from glotlab.learners.protocol import Diverged, Evaluation
from glotlab.learners.schedule import Schedule
from glotlab.text.tokens import Ints, Sentences

TRIAL_SECONDS = 1.0
TRIAL_BATCH_TOKENS = 1024  # A CPU is no faster with more, and one step of a large model would outlast the trial.


def learning_rate(step: int, steps: int, config: Schedule) -> float:
    """The rate of step 1 to `steps`. It peaks at the end of the warm-up and would reach zero one step late."""
    peak = max(1, round(config.warmup * steps))
    return config.learning_rate * min(step / peak, (steps + 1 - step) / (steps + 1 - peak))


class Trainer:
    """Trains from scratch, a step at a time. `rng` alone decides the initial weights and the batch order."""

    def __init__(
        self, text: Sentences, validation: Sentences, vocab_size: int, config: TrainConfig, rng: np.random.Generator
    ) -> None:
        weights_rng, batches_rng = rng.spawn(2)
        self.validation, self.config, self.hardware = validation, config, Hardware.choose(config)
        self.model = Pico.initial(config.model, vocab_size, weights_rng).to(self.hardware.device)
        self.optimizer = AdamW(self.model.weights, config.weight_decay)
        self.batcher, self.plan = Batcher(text), plan_epochs(text.lengths, config, batches_rng)
        self.tokens = np.cumsum([0, *(self.batcher.sizes[batch].sum() for batch in self.plan)])  # after each step
        points = range(1, config.evaluations + 1)
        self.evaluate_at = sorted({math.ceil(len(self.plan) * i / config.evaluations) for i in points})
        # Losses stay on the device until they are wanted, so that no step waits for it.
        self.train_losses = self.model.head.new_zeros(len(self.plan))
        self.validation_losses = torch.zeros(len(self.evaluate_at), dtype=torch.float64)
        self.step = 0

    @property
    def finished(self) -> bool:
        return self.step == len(self.plan)

    def advance(self) -> None:
        self.update()
        if self.step in self.evaluate_at:
            loss = float(token_nats(self.model, self.validation).mean())
            if not math.isfinite(loss + self.train_losses.sum().item()):
                raise Diverged(f"the loss is not finite by step {self.step}")
            self.validation_losses[self.evaluate_at.index(self.step)] = loss

    def update(self) -> None:
        """One step of the optimizer."""
        device, precision, compiled = self.hardware
        inputs, targets, real = self.batcher(self.plan[self.step])
        arrays = inputs, targets, real / np.float32(np.count_nonzero(real))
        at = positions(self.model.shape, inputs.shape, device)
        # A lone sentence may be longer than a batch, and the compiler would start anew for it.
        compiled = compiled and len(inputs) > 1
        multiple = self.config.batch_tokens if compiled else token_multiple(self.model.head)
        # Inference mode spares each call into torch some work, but the fused attention needs autograd.
        with torch.inference_mode(precision == torch.float32 and not compiled):
            ids, wanted, shares = (send(end_to_end(array, multiple), device) for array in arrays)
            step = compiled_gradients if compiled else gradients
            loss, found = step(self.model, ids, wanted, shares, at, precision)
            self.train_losses[self.step] = loss
            self.step += 1
            self.optimizer.step(found, learning_rate(self.step, len(self.plan), self.config))

    def history(self) -> list[Evaluation]:
        nats = np.cumsum([0, *(self.train_losses.cpu().numpy() * np.diff(self.tokens))])
        steps = [0, *self.evaluate_at]
        means = np.diff(nats[steps]) / np.diff(self.tokens[steps])
        columns = self.evaluate_at, self.tokens[steps[1:]].tolist(), means.tolist(), self.validation_losses.tolist()
        return [Evaluation(*row) for row in zip(*columns, strict=True) if row[0] <= self.step]

    def state(self) -> bytes:
        """All that a trainer with the same arguments needs to go on from here, as safetensors."""
        tensors = [tensor.cpu() for tensor in self._tensors()]
        return safetensors.torch.save({str(i): x for i, x in enumerate(tensors)} | {"seal": self._checksum(tensors)})

    def restore(self, state: bytes) -> None:
        """A state that is damaged, or was trained in another precision, is ignored."""
        try:
            saved = safetensors.torch.load(state)
            tensors = [saved[str(i)] for i in range(len(self._tensors()))]
            whole = torch.equal(saved["seal"], self._checksum(tensors))
        except (SafetensorError, KeyError, TypeError):
            return
        if whole:
            for own, tensor in zip(self._tensors(), tensors, strict=True):
                own.copy_(tensor)
            self.step = int(self.optimizer.steps)

    def _tensors(self) -> list[Tensor]:
        adam = self.optimizer
        return [*adam.weights, *adam.means, *adam.squares, adam.steps, self.train_losses, self.validation_losses]

    def _checksum(self, tensors: list[Tensor]) -> Tensor:
        digest = hashlib.sha256(self.hardware.name.encode())
        for tensor in tensors:
            digest.update(tensor.numpy().data)
        return torch.tensor(list(digest.digest()), dtype=torch.uint8)


def compiled_gradients(
    model: Pico, ids: Tensor, targets: Tensor, shares: Tensor, at: Positions, precision: torch.dtype
) -> tuple[Tensor, list[Tensor]]:
    """The gradients through torch's compiler.

    Batches come padded to one number of tokens, so only attention sees their shape, and sees it as symbols.
    The weights are arguments, so one compilation serves every batch of every variant.
    """
    torch._dynamo.mark_dynamic(at.rows, (0, 1))
    return _compile()(model, ids, targets, shares, at, precision)


@cache
def _compile() -> Callable[..., tuple[Tensor, list[Tensor]]]:
    torch._dynamo.config.recompile_limit = 64  # each vocabulary size is a compilation
    return torch.compile(gradients, dynamic=False, fullgraph=True)


def tokens_per_second(config: TrainConfig, vocab_size: int, lengths: Ints) -> float:
    """Time a moment's training on random sentences of these lengths, without compiling, which would take minutes."""
    tune_process()
    config = replace(config, compile=False, epochs=10, max_steps=None)
    if Hardware.choose(config).device.type == "cpu":
        config = replace(config, batch_tokens=min(config.batch_tokens, TRIAL_BATCH_TOKENS))
    rng = np.random.default_rng(0)
    text = Sentences(rng.integers(vocab_size, size=lengths.sum()), lengths)
    trainer = Trainer(text, text, vocab_size, config, rng)
    trainer.update()  # the first step is slow
    trainer.train_losses[0].item()
    started = time.perf_counter()
    while not trainer.finished and time.perf_counter() - started < TRIAL_SECONDS:
        trainer.update()
    trainer.train_losses[0].item()  # waits for a GPU
    return float(trainer.tokens[trainer.step] - trainer.tokens[1]) / (time.perf_counter() - started)
