"""The kernels put together into the forward and backward passes of `definition.py`, and its optimizer."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.learners.pico.config import TrainConfig
from glotlab.learners.pico.engine import kernels
from glotlab.learners.pico.engine.kernels import QUERY_BLOCK, TILE_COLUMNS, attend, multiply, rotate
from glotlab.learners.pico.engine.vectors import Matrix, empty
from glotlab.learners.pico.model import NORM_EPS, ROPE_BASE, Pico, Progress
from glotlab.learners.schedule import BETAS, EPS, MAX_GRADIENT_NORM, Batch

PART_TOKENS = 1024  # A batch goes through the model in parts of about this size, which bounds the activations' memory.
HEAD_TOKENS = 96  # With more, a small model's logits would leave the cache. A wider model takes as many as its width.
Back = Callable[[Matrix], None]  # Turns the gradient of the residual stream after a block into the one before it.


class Part(NamedTuple):
    """Some of a batch's sentences, end to end and without padding."""

    inputs: Numbers
    targets: Numbers
    positions: Numbers  # Each token's place in its sentence.
    bounds: Numbers  # Where each sentence starts, and then where the last one ends.


class Weight:
    """A matrix, or a norm's gain as one row, with the gradient that is summed for it."""

    def __init__(self, value: Matrix) -> None:
        self.value = aligned(value)

    @cached_property
    def gradient(self) -> Matrix:
        return zeros(*self.value.shape)

    def apply(self, x: Matrix, residual: Matrix | None = None) -> Matrix:
        """`x @ weight.T`, added to a copy of the residual stream if that is given."""
        y = empty(len(x), len(self.value)) if residual is None else aligned(residual)
        multiply(x, self.value.T, y, residual is not None)
        return y

    def back(self, x: Matrix, dy: Matrix, total: Matrix | None = None) -> Matrix:
        """Add to the weight's gradient, and return that of `x`, added to the total if there is one."""
        multiply(dy.T, x, self.gradient, True)
        dx = empty(*x.shape) if total is None else total
        multiply(dy, self.value, dx, total is not None)
        return dx


class EngineNetwork:
    """Each block returns its output and its backward pass, a function that holds the activations that it needs."""

    def __init__(self, model: Pico) -> None:
        self.shape = model.shape
        self.weights = [Weight(value) for value in model.weights]
        self.table, *layers, self.last_gain, self.head = self.weights
        self.layers = [layers[i : i + 7] for i in range(0, len(layers), 7)]

    @np.errstate(all="ignore")  # A model that has diverged gives NaN, which the trainer reports.
    def nats(self, batch: Batch, any_of: Flags | None = None) -> Floats:
        """The surprisal of each real target."""
        found = []
        for part in self._parts(batch):
            states = normalize(self._forward(part), self.last_gain)[0]
            for chunk, logits in self._logits(states):
                targets = part.targets[chunk]
                right = logits[targets, np.arange(len(targets))] if any_of is None else log_sum_exp(logits[any_of])
                found.append(log_sum_exp(logits) - right)
        return np.concatenate(found)

    def add_gradients(self, batch: Batch) -> float:
        """Return the batch's mean surprisal, and add its gradient to that of each weight."""
        loss, share = 0.0, 1 / np.count_nonzero(batch.real)
        for part in self._parts(batch):
            backs: list[Back] = []
            x = self._forward(part, backs.append)
            states, back_norm = normalize(x, self.last_gain)
            dstates, sums = empty(*x.shape), np.empty((2, len(x)), np.float32)
            for chunk, logits in self._logits(states):
                loss += kernels.cross_entropy(part.targets[chunk], logits, sums[:, chunk])
                shares = np.float32(share) / sums[1, chunk, None]
                multiply(logits, states[chunk] * shares, self.head.gradient, True)
                multiply(logits.T, self.head.value, dstates[chunk], False)
                dstates[chunk] *= shares
            back_norm(dstates, dx := zeros(*x.shape))
            while backs:
                backs.pop()(dx)
            kernels.add_rows(dx, part.inputs, self.table.gradient)
        return float(loss * share)

    def _parts(self, batch: Batch) -> Iterator[Part]:
        # The kernels check no index, so an id from another vocabulary would reach outside the arrays.
        if not 0 <= batch.targets.min() <= batch.targets.max() < len(self.head.value):
            raise IndexError(f"a token's id is outside the model's vocabulary of {len(self.head.value)}")
        rows = len(batch.real)
        count = min(rows, math.ceil(batch.real.size / PART_TOKENS))
        for i in range(count):
            own = slice(rows * i // count, rows * (i + 1) // count)
            real = batch.real[own]
            inputs, targets = (ids[own][real].astype(np.intp) for ids in (batch.inputs, batch.targets))
            positions = real.nonzero()[1].copy()  # The kernels need it contiguous.
            bounds = np.append(np.flatnonzero(positions == 0), len(positions))
            yield Part(inputs, targets, positions, bounds)

    def _logits(self, states: Matrix) -> Iterator[tuple[slice, Matrix]]:
        """The logits as [vocabulary, tokens], a chunk of tokens at a time, so that they never exist all at once."""
        size = TILE_COLUMNS * math.ceil(max(HEAD_TOKENS, self.shape.width) / TILE_COLUMNS)
        memory = empty(len(self.head.value), min(size, len(states)))
        for start in range(0, len(states), size):
            chunk = slice(start, start + size)
            multiply(self.head.value, states[chunk].T, logits := memory[:, : len(states) - start], False)
            yield chunk, logits

    def _forward(self, part: Part, keep: Callable[[Back], None] = lambda back: None) -> Matrix:
        """The residual stream after the last layer. Each block's backward pass is handed to `keep`."""
        x = aligned(self.table.value[part.inputs])
        for layer in self.layers:
            x, back = self._attention(x, part, *layer[:3])
            keep(back)
            x, back = self._feed_forward(x, *layer[3:])
            keep(back)
        return x

    def _attention(self, x: Matrix, part: Part, gain: Weight, project: Weight, out: Weight) -> tuple[Matrix, Back]:
        head_dim, longest = self.shape.head_dim, int(part.positions.max()) + 1
        angles = *rope_tables(head_dim, 1 << longest.bit_length()), part.positions
        queries_and_keys = np.s_[:, : (self.shape.heads + self.shape.kv_heads) * head_dim]
        work = empty(2 * longest + 2, QUERY_BLOCK)

        normal, back_norm = normalize(x, gain)
        qkv, y = project.apply(normal), empty(*x.shape)
        rotate(*angles, 1.0, qkv[queries_and_keys])
        attend(qkv, part.bounds, head_dim, False, work, y, qkv)

        def back(dx: Matrix) -> None:
            dy, dqkv = out.back(y, dx), zeros(*qkv.shape)
            attend(qkv, part.bounds, head_dim, True, work, dy, dqkv)
            rotate(*angles, -1.0, dqkv[queries_and_keys])
            back_norm(project.back(normal, dqkv), dx)

        return out.apply(y, residual=x), back

    def _feed_forward(self, x: Matrix, gain: Weight, gate: Weight, up: Weight, down: Weight) -> tuple[Matrix, Back]:
        normal, back_norm = normalize(x, gain)
        gates, ups = gate.apply(normal), up.apply(normal)
        kernels.swiglu(gates, ups, y := empty(*gates.shape))

        def back(dx: Matrix) -> None:
            kernels.swiglu_back(down.back(y, dx), gates, ups)
            dgates, dups = gates, ups  # The kernel has written the gradients over them.
            back_norm(up.back(normal, dups, total=gate.back(normal, dgates)), dx)

        return down.apply(y, residual=x), back


class EngineTraining:
    """The engine as a `learner.Backend`."""

    def __init__(self, start: Progress, config: TrainConfig) -> None:
        self.network = EngineNetwork(start.model)
        self.means, self.squares = ([aligned(x) for x in moments] for moments in (start.means, start.squares))
        self.losses, self.step = start.losses.copy(), start.step
        self.sizes = [weight.shape for weight in start.model.weights]
        self.decays = [config.weight_decay if len(size) == 2 else 0.0 for size in self.sizes]
        self.rate_factors = [config.embedding_rate] + [1.0] * (len(self.sizes) - 1)
        self.betas = config.momentum, BETAS[1]

    def update(self, batch: Batch, rate: float) -> None:
        self.losses[self.step] = self.network.add_gradients(batch)
        self.step += 1
        weights = self.network.weights
        length = math.sqrt(sum(kernels.sum_of_squares(weight.gradient) for weight in weights))
        clipping = 1 / max(length / MAX_GRADIENT_NORM, 1)
        mean_bias, square_bias = (1 - beta**self.step for beta in self.betas)
        constants = clipping, 1 - self.betas[0], 1 - self.betas[1], square_bias**-0.5, EPS
        each = zip(weights, self.means, self.squares, self.rate_factors, self.decays, strict=True)
        for weight, mean, square, factor, decay in each:
            step_size = factor * rate / mean_bias
            kernels.adamw(*constants, step_size, 1 - rate * decay, weight.gradient, mean, square, weight.value)

    def nats(self, batch: Batch) -> Floats:
        return self.network.nats(batch)

    def train_losses(self) -> Matrix:
        return self.losses

    def progress(self) -> Progress:
        weights, means, squares = (
            [matrix.copy().reshape(size) for matrix, size in zip(matrices, self.sizes, strict=True)]
            for matrices in ([weight.value for weight in self.network.weights], self.means, self.squares)
        )
        return Progress(Pico(self.network.shape, weights), means, squares, self.step, self.losses.copy())


def normalize(x: Matrix, gain: Weight) -> tuple[Matrix, Callable[[Matrix, Matrix], None]]:
    """RMSNorm, and a function of its output's gradient that adds to the gradient of `x`."""
    y, scales = empty(*x.shape), np.empty((1, len(x)), np.float32)
    kernels.norm(x, gain.value, NORM_EPS, y, scales)
    return y, lambda dy, dx: kernels.norm_back(x, gain.value, scales, dy, dx, gain.gradient)


def log_sum_exp(logits: Matrix) -> Floats:
    """The logarithm of each column's sum of exponentials. The logits are overwritten."""
    kernels.exponentiate(1.0, logits, sums := np.empty((2, logits.shape[1]), np.float32))
    result: Floats = sums[0] + np.log(sums[1], dtype=np.float64)
    return result


@lru_cache
def rope_tables(head_dim: int, positions: int) -> tuple[Matrix, Matrix]:
    """The cosines and the sines, as [positions, head_dim / 2]. The angles are rounded as Llama's are."""
    exponents = np.arange(0, head_dim, 2, dtype=np.float32) / head_dim
    frequencies = (ROPE_BASE ** -exponents.astype(np.float64)).astype(np.float32)
    angles = np.outer(np.arange(positions, dtype=np.float32), frequencies)
    return np.cos(angles), np.sin(angles)


def aligned(x: Matrix) -> Matrix:
    """A copy in the engine's layout."""
    copy = empty(x.size // x.shape[-1], x.shape[-1])
    copy[:] = x
    return copy


def zeros(rows: int, columns: int) -> Matrix:
    (matrix := empty(rows, columns)).fill(0)
    return matrix
