"""Causal grouped-query attention with rotary positions, for sentences that lie end to end without padding.

Attention's weights are [keys, queries], for a block of one head's queries at a time. They stay in the cache and are
never stored, since it costs little to compute them again for the gradients.
"""

import numpy as np

from glotlab.arrays import Numbers
from glotlab.learners.pico.engine.kernels import softmax
from glotlab.learners.pico.engine.products import multiply
from glotlab.learners.pico.engine.vectors import LANES, Matrix, fill_first, full, kernel, load, multiply_add, store

QUERY_BLOCK = 2 * LANES


@kernel
def rotate(cos: Matrix, sin: Matrix, positions: Numbers, direction: float, x: Matrix) -> None:
    """RoPE, in place, on each head of `x`. The direction is 1, or −1 to take a gradient back."""
    half = cos.shape[1]
    for head in range(0, x.shape[1], 2 * half):
        firsts, seconds = x[:, head : head + half], x[:, head + half : head + 2 * half]
        for i in range(len(x)):
            for j in range(0, half, LANES):
                c, s = load(cos, positions[i], j), load(sin, positions[i], j) * direction
                first, second = load(firsts, i, j), load(seconds, i, j)
                store(firsts, i, j, first * c - second * s)
                store(seconds, i, j, second * c + first * s)


@kernel
def attend(qkv: Matrix, bounds: Numbers, head_dim: int, back: bool, work: Matrix, y: Matrix, dqkv: Matrix) -> None:
    """Write attention's output to `y`. Or, with `back`, read its gradient from `y`, and add to `dqkv`.

    Sentence i has the rows from `bounds[i]` to `bounds[i + 1]`. `work` has a column for each query of a block, and two
    more rows than twice the longest sentence. Both directions are one kernel, as they start with the same weights.
    """
    width, scale = y.shape[1], 1 / np.sqrt(head_dim)
    kv_width = (qkv.shape[1] - width) // 2
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        for column in range(0, width, head_dim):
            kv_column = width + column // (width // kv_width) // head_dim * head_dim
            for first in range(start, end, QUERY_BLOCK):
                last = min(first + QUERY_BLOCK, end)
                queries, keys = last - first, last - start
                q = slice(first, last), slice(column, column + head_dim)
                k = slice(start, last), slice(kv_column, kv_column + head_dim)
                v = slice(start, last), slice(kv_column + kv_width, kv_column + kv_width + head_dim)
                query, key, value, output = qkv[q], qkv[k], qkv[v], y[q]
                weights, dscores = work[2 : 2 + keys, :queries], work[2 + keys : 2 + 2 * keys, :queries]

                multiply(key, query.T, weights, False)
                for i in range(1, queries):  # The block's key i is in the future of its first i queries.
                    row = keys - queries + i
                    for j in range(0, i, LANES):
                        store(weights, row, j, fill_first(load(weights, row, j), i - j, -np.inf))
                softmax(scale, 1.0, weights, work)
                if not back:
                    multiply(weights.T, value, output, False)
                    continue

                multiply(weights, output, dqkv[v], True)
                multiply(value, output.T, dscores, False)
                for j in range(0, queries, LANES):
                    mean = full(0.0)
                    for i in range(keys):
                        mean = multiply_add(load(weights, i, j), load(dscores, i, j), mean)
                    for i in range(keys):
                        store(dscores, i, j, (load(dscores, i, j) - mean) * load(weights, i, j) * scale)
                multiply(dscores, query, dqkv[k], True)
                multiply(dscores.T, key, dqkv[q], True)
