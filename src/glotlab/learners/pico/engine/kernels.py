"""The passes over arrays that come between matrix products. Each does in one pass what takes torch several.

States are [tokens, features], and `dx` is the loss's gradient for `x`. A kernel writes to its last arguments.
"""

import numpy as np

from glotlab.arrays import Numbers
from glotlab.learners.pico.engine.vectors import (
    LANES,
    Matrix,
    exp,
    full,
    kernel,
    lane_sum,
    load,
    maximum,
    multiply_add,
    sqrt,
    store,
)

SUM_BLOCK = 256  # A long sum is made of partial sums of this many terms, so that small terms are not rounded away.


@kernel
def norm(x: Matrix, gain: Matrix, eps: float, y: Matrix, scales: Matrix) -> None:
    """RMSNorm. The gain is one row, and `scales` is one row of each token's reciprocal root mean square."""
    tokens, width = x.shape
    for i in range(tokens):
        squares = full(0.0)
        for j in range(0, width, LANES):
            squares = multiply_add(load(x, i, j), load(x, i, j), squares)
        scales[0, i] = lane_sum(squares)
    for i in range(0, tokens, LANES):
        store(scales, 0, i, 1 / sqrt(load(scales, 0, i) / width + eps))
    for i in range(tokens):
        for j in range(0, width, LANES):
            store(y, i, j, load(x, i, j) * scales[0, i] * load(gain, 0, j))


@kernel
def norm_back(x: Matrix, gain: Matrix, scales: Matrix, dy: Matrix, dx: Matrix, dgain: Matrix) -> None:
    """Adds to both gradients."""
    tokens, width = x.shape
    for i in range(tokens):
        scale, along = scales[0, i], full(0.0)
        for j in range(0, width, LANES):
            own_dgain = load(dy, i, j) * load(x, i, j) * scale
            store(dgain, 0, j, load(dgain, 0, j) + own_dgain)
            along = multiply_add(own_dgain, load(gain, 0, j), along)
        radial = lane_sum(along) * scale / width  # The norm ignores a change of length, so that part is taken out.
        for j in range(0, width, LANES):
            store(dx, i, j, load(dx, i, j) + (load(dy, i, j) * load(gain, 0, j) - load(x, i, j) * radial) * scale)


@kernel
def swiglu(gate: Matrix, up: Matrix, y: Matrix) -> None:
    for i in range(len(y)):
        for j in range(0, y.shape[1], LANES):
            g = load(gate, i, j)
            store(y, i, j, g / (1 + exp(0 - g)) * load(up, i, j))


@kernel
def swiglu_back(dy: Matrix, gate: Matrix, up: Matrix) -> None:
    """Replaces `gate` and `up` with their gradients."""
    for i in range(len(dy)):
        for j in range(0, dy.shape[1], LANES):
            g = load(gate, i, j)
            sigmoid = 1 / (1 + exp(0 - g))
            silu, d = g * sigmoid, load(dy, i, j)
            store(gate, i, j, d * load(up, i, j) * multiply_add(silu, 1 - sigmoid, sigmoid))
            store(up, i, j, d * silu)


@kernel
def softmax(scale: float, factor: float, x: Matrix, sums: Matrix) -> None:
    """Replace each column with `factor * softmax(scale * column)`. Columns need no sums across a vector's lanes.

    The two rows of `sums` get each column's maximum, and its total of `exp(scale * (entry - maximum))`.
    """
    rows = len(x)
    for j in range(0, x.shape[1], LANES):
        top, total = full(-np.inf), full(0.0)
        for i in range(rows):
            top = maximum(load(x, i, j), top)
        for first in range(0, rows, SUM_BLOCK):
            partial = full(0.0)
            for i in range(first, min(first + SUM_BLOCK, rows)):
                odds = exp((load(x, i, j) - top) * scale)
                store(x, i, j, odds)
                partial = partial + odds
            total = total + partial
        share = factor / total
        for i in range(rows):
            store(x, i, j, load(x, i, j) * share)
        store(sums, 0, j, top)
        store(sums, 1, j, total)


@kernel
def cross_entropy(targets: Numbers, share: float, logits: Matrix, sums: Matrix) -> float:
    """Return the sum of the targets' surprisals, and replace [vocabulary, tokens] logits with `share` of its gradient.

    `sums` is working space of two rows.
    """
    nats = 0.0
    for i in range(len(targets)):
        nats -= logits[targets[i], i]
    softmax(1.0, share, logits, sums)
    for i in range(len(targets)):
        nats += sums[0, i] + np.log(np.float64(sums[1, i]))
        logits[targets[i], i] -= share
    return nats


@kernel
def add_rows(rows: Matrix, places: Numbers, table: Matrix) -> None:
    """`table[places] += rows`, where a place may occur more than once."""
    for i in range(len(places)):
        for j in range(0, table.shape[1], LANES):
            store(table, places[i], j, load(table, places[i], j) + load(rows, i, j))


@kernel
def sum_of_squares(x: Matrix) -> float:
    total = 0.0
    for i in range(len(x)):
        squares = full(0.0)
        for j in range(0, x.shape[1], LANES):
            squares = multiply_add(load(x, i, j), load(x, i, j), squares)
        total += lane_sum(squares)
    return total


@kernel
def adamw(
    clipping: float,
    mean_rate: float,
    square_rate: float,
    square_correction: float,
    eps: float,
    step_size: float,
    decay: float,
    gradient: Matrix,
    mean: Matrix,
    square: Matrix,
    weight: Matrix,
) -> None:
    """Update a weight and its two moments, and set its gradient back to zero. A rate is one minus a beta."""
    for i in range(len(weight)):
        for j in range(0, weight.shape[1], LANES):
            g, m, v = load(gradient, i, j) * clipping, load(mean, i, j), load(square, i, j)
            m, v = multiply_add(g - m, mean_rate, m), multiply_add(g * g - v, square_rate, v)
            store(weight, i, j, load(weight, i, j) * decay - step_size * m / (sqrt(v) * square_correction + eps))
            store(mean, i, j, m)
            store(square, i, j, v)
            store(gradient, i, j, 0.0)
