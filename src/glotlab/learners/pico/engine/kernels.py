"""The engine's kernels: matrix products, the elementwise passes between them, and attention.

States are [tokens, features], and `dx` is the loss's gradient for `x`. A kernel writes to its last arguments.
"""

from typing import Any

import numpy as np
from numba.core import cgutils, types

from glotlab.arrays import Numbers
from glotlab.learners.pico.engine.vectors import (
    FLOATS,
    INDEX,
    INT32,
    LANES,
    REGISTERS,
    VECTOR,
    Matrix,
    MatrixValue,
    Value,
    call_llvm,
    constant,
    exp,
    fill_first,
    full,
    kernel,
    lane_sum,
    load,
    load_whole,
    maximum,
    multiply_add,
    operation,
    repeat,
    sqrt,
    stack_matrix,
    store,
    store_whole,
)

# Matrix products run on one thread, in blocks that fit the cache and tiles that fit the registers. At a small model's
# sizes this is faster than a call to BLAS. It also starts no threads, and sums each entry in an order that depends on
# nothing but the inner dimension.

# A tile of the result is summed in registers, of which it takes three quarters.
TILE_ROWS, TILE_VECTORS = REGISTERS // 4, 3
TILE_COLUMNS = TILE_VECTORS * LANES
# A block of the right factor stays in the second-level cache, as one panel for each tile's columns.
BLOCK_DEPTH, BLOCK_COLUMNS = 384, 192
PANEL_ROWS = BLOCK_DEPTH * BLOCK_COLUMNS // TILE_COLUMNS


@operation(VECTOR)
def load_any(builder: Any, matrix: MatrixValue, row: Value, column: Value) -> Value:
    """`load` from a matrix that may be transposed. Its last column then stands in for those past the end."""
    result, last = cgutils.alloca_once(builder, FLOATS), builder.sub(matrix.shape[1], INDEX(1))
    with builder.if_else(builder.icmp_signed("==", matrix.strides[1], INDEX(4))) as (adjacent, apart):
        with adjacent:
            builder.store(load(builder, matrix, row, column), result)
        with apart:
            vector = constant(0)
            for lane in range(LANES):
                place = call_llvm(builder, "smin.i64", INDEX, builder.add(column, INDEX(lane)), last)
                vector = builder.insert_element(vector, matrix.entry(builder, row, place), INT32(lane))
            builder.store(vector, result)
    return builder.load(result)


@operation(types.none)
def multiply_tile(
    builder: Any, a: MatrixValue, panel: MatrixValue, c: MatrixValue, i: Value, j: Value, add: Value
) -> None:
    """The tile of `c` that starts at row `i` and column `j`. There is a version for each number of vectors."""
    columns = builder.sub(c.shape[1], j)
    end = builder.append_basic_block()
    for vectors in range(TILE_VECTORS, 0, -1):
        with builder.if_then(builder.icmp_signed(">", columns, INDEX((vectors - 1) * LANES))):
            _store_tile(builder, _sum_tile(builder, a, panel, i, vectors), c, i, j, add)
            builder.branch(end)
    builder.branch(end)
    builder.position_at_end(end)


def _sum_tile(builder: Any, a: MatrixValue, panel: MatrixValue, i: Value, vectors: int) -> list[list[Value]]:
    """The loops in Python are unrolled. Where `a` ends within the tile, its last row stands in for the missing ones."""
    last = builder.sub(a.shape[0], INDEX(1))
    rows = [call_llvm(builder, "smin.i64", INDEX, builder.add(i, INDEX(row)), last) for row in range(TILE_ROWS)]
    sums = [[cgutils.alloca_once_value(builder, constant(0)) for _ in range(vectors)] for _ in rows]
    with cgutils.for_range(builder, a.shape[1]) as loop:
        rights = [load_whole(builder, panel, loop.index, INDEX(vector * LANES)) for vector in range(vectors)]
        for row, row_sums in zip(rows, sums, strict=True):
            left = repeat(builder, a.entry(builder, row, loop.index))
            for right, total in zip(rights, row_sums, strict=True):
                builder.store(multiply_add(builder, left, right, builder.load(total)), total)
    return sums


def _store_tile(builder: Any, sums: list[list[Value]], c: MatrixValue, i: Value, j: Value, add: Value) -> None:
    for number, row_sums in enumerate(sums):
        row = builder.add(i, INDEX(number))
        with builder.if_then(builder.icmp_signed("<", row, c.shape[0]), likely=True):
            for vector, total in enumerate(row_sums):
                place = c, row, builder.add(j, INDEX(vector * LANES))
                read, write = (load, store) if total is row_sums[-1] else (load_whole, store_whole)
                with builder.if_then(add):
                    builder.store(builder.fadd(builder.load(total), read(builder, *place)), total)
                write(builder, *place, builder.load(total))


@kernel
def multiply(a: Matrix, b: Matrix, c: Matrix, add: bool) -> None:
    """`c = a @ b`, or `c += a @ b`. The factors may be transposed views."""
    panels = stack_matrix(PANEL_ROWS, TILE_COLUMNS)
    for k in range(0, len(b), BLOCK_DEPTH):
        left, right = a[:, k : k + BLOCK_DEPTH], b[k : k + BLOCK_DEPTH]
        for first in range(0, b.shape[1], BLOCK_COLUMNS):
            columns = min(BLOCK_COLUMNS, b.shape[1] - first)
            for j in range(0, columns, LANES):
                panel = panels[j // TILE_COLUMNS * len(right) :]
                for row in range(len(right)):
                    store_whole(panel, row, j % TILE_COLUMNS, load_any(right, row, first + j))
            for i in range(0, len(a), TILE_ROWS):
                for j in range(0, columns, TILE_COLUMNS):
                    multiply_tile(left, panels[j // TILE_COLUMNS * len(right) :], c, i, first + j, add or k > 0)


# Each of the next kernels does in one pass over its arrays what takes torch several.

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
def exponentiate(scale: float, x: Matrix, sums: Matrix) -> None:
    """Softmax over each column, but for its division: replace an entry with `exp(scale * (entry - maximum))`.

    The two rows of `sums` get each column's maximum and its total. Columns need no sums across a vector's lanes.
    """
    rows, columns = x.shape
    for j in range(0, columns, LANES):
        store(sums, 0, j, -np.inf)
        store(sums, 1, j, 0.0)
    # Both passes take a block of rows at a time, which stays in the cache while its columns are read.
    for first in range(0, rows, SUM_BLOCK):
        for j in range(0, columns, LANES):
            top = load(sums, 0, j)
            for i in range(first, min(first + SUM_BLOCK, rows)):
                top = maximum(load(x, i, j), top)
            store(sums, 0, j, top)
    for first in range(0, rows, SUM_BLOCK):
        for j in range(0, columns, LANES):
            top, partial = load(sums, 0, j), full(0.0)
            for i in range(first, min(first + SUM_BLOCK, rows)):
                odds = exp((load(x, i, j) - top) * scale)
                store(x, i, j, odds)
                partial = partial + odds
            store(sums, 1, j, load(sums, 1, j) + partial)


@kernel
def cross_entropy(targets: Numbers, logits: Matrix, sums: Matrix) -> float:
    """Return the sum of the targets' surprisals, and replace the logits with a multiple of its gradient.

    The logits are [vocabulary, tokens]. Each token's multiple is left in `sums[1]`, since it is far cheaper to divide a
    token's state by it than its logits.
    """
    nats = 0.0
    for i in range(len(targets)):
        nats -= logits[targets[i], i]
    exponentiate(1.0, logits, sums)
    for i in range(len(targets)):
        nats += sums[0, i] + np.log(np.float64(sums[1, i]))
        logits[targets[i], i] -= sums[1, i]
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


# Causal grouped-query attention with rotary positions, for sentences that lie end to end without padding. Attention's
# weights are [keys, queries], for a block of one head's queries at a time. They stay in the cache and are never stored,
# since it costs little to compute them again for the gradients.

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
                exponentiate(scale, weights, work)
                for j in range(0, queries, LANES):
                    share = 1 / load(work, 1, j)
                    for i in range(keys):
                        store(weights, i, j, load(weights, i, j) * share)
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
