"""Matrix products on one thread, in blocks that fit the cache and tiles that fit the registers.

At a small model's sizes this is faster than a call to BLAS. It also starts no threads, and sums each entry in an order
that depends on nothing but the inner dimension.
"""

from typing import Any

from numba.core import cgutils, types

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
    kernel,
    load,
    load_whole,
    multiply_add,
    operation,
    repeat,
    stack_matrix,
    store,
    store_whole,
)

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
