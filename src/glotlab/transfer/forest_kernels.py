"""The compiled part of `PairForest`: grow regression trees along the paths that the queries take.

Indices are unsigned and sums are cast to 32 bits, without which the inner loops do not vectorise. Numba's cache
notices changes to this file only, so all that the loops use is here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy import float32, int32, int64, uint64
from numpy.typing import NDArray

from glotlab.kernel_cache import CPU_FEATURES, cached_njit

LANES = 32  # blocks are padded to a multiple of this, so that the vector loops have no remainder
MOST_ROWS = 2**16 - 1  # a `size` has 16 bits that count rows, above 16 that count bootstrap draws
# A split's merit is the bit pattern of its float32 gain, which sorts as the gain does, or one of these.
TOO_SMALL, CONSTANT, UNBEATEN = -1, -2, 2**31 - 1
HAS_MASKED_ADDITION = "+avx512bw" in CPU_FEATURES

Ints = NDArray[np.int32]
Indices = NDArray[np.uint32]
Bits = NDArray[np.uint8]
Tallies = NDArray[np.int64]  # Each has a sum of scores in its upper half and a size in its lower, to add both at once.
Floats = NDArray[np.float64]
# The loops allocate nothing, so they need no reference counts. Python never calls a helper, so it needs no wrapper.
HELPER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Callable[[Callable[..., Any]], Any] = njit(error_model="numpy", forceinline=True, **HELPER)


class Columns(NamedTuple):
    """What `arrange` makes of a design. A *slot* holds all the columns that split the rows alike."""

    values: Bits  # [columns, rows]
    slot_of: Indices  # [columns]
    members: Indices  # [columns], sorted by slot
    copies: Ints  # [slots]: how many columns each holds, which is none in the padding
    firsts: Indices  # [slots]: where each starts in `members`
    bounds: Indices  # [blocks + 1]: the slots of each block
    class_bounds: Indices  # [blocks + 1]: the classes of each block
    class_of: Indices  # [blocks, rows]: a row of `masks`
    masks: NDArray[np.int8]  # [classes, widest block]: all bits set where the class has a 1. Class 0 is empty


class Rules(NamedTuple):
    trees: int
    draws: int  # of rows, with replacement, for each tree; 0 takes every row once
    tried: int  # columns at each node
    leaf: int  # the fewest distinct rows
    seed: int


class Scratch(NamedTuple):
    rows: Indices  # this tree's training rows. A node is a range of these, and a range of the queries in `asked`
    asked: Indices
    spare: Indices
    waiting: NDArray[np.int64]  # the nodes still to visit: both ranges, the depth and the random key
    weight: Ints  # [rows]: how often the bootstrap drew each
    row_tally: Tallies  # by place in `rows`
    present: Indices  # the classes of one block in one node
    class_tally: Tallies
    class_halves: Ints  # [classes, 2]: the same memory as a size and a sum, since Numba is little-endian
    slot_sum: Ints  # over the rows that have a 1
    slot_size: Ints
    merits: Ints
    drawn_for: NDArray[np.uint64]  # [columns]: the key of the last node that tried each


def predict_with_trees(columns: Columns, y: Floats, queries: Bits, depths: list[int], rules: Rules) -> Floats:
    """[depths, queries]: the forest's predictions with its trees cut at each of these depths."""
    n, (classes, widest) = len(y), columns.masks.shape
    tally = np.zeros(classes, int64)
    scratch = Scratch(
        rows=np.zeros(n, np.uint32),
        asked=np.arange(len(queries), dtype=np.uint32),
        spare=np.zeros(max(n, len(queries)), np.uint32),
        waiting=np.zeros((n + 1, 6), int64),
        weight=np.zeros(n, int32),
        row_tally=np.zeros(n, int64),
        present=np.zeros(n + 4, np.uint32),
        class_tally=tally,
        class_halves=tally.view(int32).reshape(classes, 2),
        slot_sum=np.zeros(widest, int32),
        slot_size=np.zeros(widest, int32),
        merits=np.zeros(len(columns.copies), int32),
        drawn_for=np.zeros(len(columns.values), uint64),
    )
    total = np.zeros((len(depths), len(queries)))
    _grow(columns, y, np.ascontiguousarray(queries.T), np.array(depths, int64), max(depths), rules, scratch, total)
    return total / rules.trees


@cached_njit(error_model="numpy", nogil=True, _nrt=False, no_cfunc_wrapper=True)
def _grow(
    columns: Columns,
    y: Floats,
    queries: Bits,
    depths: NDArray[np.int64],
    deepest: int,
    rules: Rules,
    scratch: Scratch,
    total: Floats,
) -> None:
    """A node's random numbers come from its path, so a tree is the same whichever of its nodes are grown."""
    rows, asked, spare, waiting, weight = scratch.rows, scratch.asked, scratch.spare, scratch.waiting, scratch.weight
    zero = int64(0)  # For a literal 0, Numba would compile a helper once more.
    for tree in range(rules.trees):
        key = _mix(_mix(uint64(rules.seed)) + uint64(tree))
        drawn = _bootstrap(rules.draws, key, weight, rows)
        height = _push(waiting, zero, zero, drawn, zero, len(asked), zero, _mix(~key))
        while height:
            height -= 1
            start, end, first, last = waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3]
            depth, key = waiting[height, 4], uint64(waiting[height, 5])

            draws, moment, low, high = 0, 0.0, np.inf, -np.inf
            for i in range(uint64(start), uint64(end)):
                draws += weight[rows[i]]
                moment += weight[rows[i]] * y[rows[i]]
                low, high = min(low, y[rows[i]]), max(high, y[rows[i]])
            mean, column = moment / draws, -1

            if depth < deepest and end - start >= 2 * rules.leaf and low < high:
                # Scores become whole numbers, as fine as 32 bits allow for this node. Their sums are then exact, so
                # columns that split the node alike tie, in whatever order they were added up.
                scale = 2**30 / draws / max(high - mean, mean - low)
                node_sum = 0
                for i in range(uint64(start), uint64(end)):
                    row_sum = weight[rows[i]] * int32(np.rint((y[rows[i]] - mean) * scale))
                    scratch.row_tally[i] = (row_sum << 32) + (1 << 16) + weight[rows[i]]
                    node_sum += row_sum
                _score_slots(columns, start, end, draws, node_sum, rules.leaf, scratch)
                merit = _best_drawn(
                    scratch.merits, columns.copies, columns.slot_of, scratch.drawn_for, rules.tried, key
                )
                if merit >= 0:
                    place = _any_with(merit, scratch.merits, columns.copies, columns.firsts, _mix(key + uint64(1)))
                    column = columns.members[place]

            for cut in range(len(depths)):
                if depths[cut] == depth or (column < 0 and depths[cut] > depth):
                    for i in range(uint64(first), uint64(last)):
                        total[cut, asked[i]] += mean
            if column >= 0:
                middle = _partition(rows, start, end, columns.values, column, spare)
                between = _partition(asked, first, last, queries, column, spare)
                height = _push(waiting, height, start, middle, first, between, depth + 1, _mix(key + uint64(2)))
                height = _push(waiting, height, middle, end, between, last, depth + 1, _mix(key + uint64(3)))


@inlined
def _bootstrap(draws: int, key: uint64, weight: Ints, rows: Indices) -> int:
    """Fill `weight`, and list the rows that were drawn. Returns how many there are."""
    for row in range(len(weight)):
        weight[row] = draws == 0
    for draw in range(draws):
        weight[_below(len(weight), _mix(key + uint64(draw)))] += 1
    count = 0
    for row in range(len(weight)):
        rows[count] = row
        count += weight[row] > 0
    return count


@inlined
def _score_slots(
    columns: Columns, start: int, end: int, draws: int, node_sum: int, leaf: int, scratch: Scratch
) -> None:
    """Fill `merits`. With centred scores the gain is proportional to (left sum - right sum)² / (left × right)."""
    rows, present, class_tally = scratch.rows, scratch.present, scratch.class_tally
    sums, sizes, merits = scratch.slot_sum, scratch.slot_size, scratch.merits
    for block in range(len(columns.class_of)):
        offset, width = uint64(columns.bounds[block]), uint64(columns.bounds[block + 1] - columns.bounds[block])
        count, first, last = 0, uint64(columns.class_bounds[block]), uint64(columns.class_bounds[block + 1])
        # With many rows to a class, it is faster to list the classes afterwards.
        if uint64(end - start) > last - first:
            for i in range(uint64(start), uint64(end)):
                class_tally[columns.class_of[block, rows[i]]] += scratch.row_tally[i]
            for kind in range(first, last):
                present[uint64(count)] = kind
                count += class_tally[kind] != 0
        else:
            for i in range(uint64(start), uint64(end)):
                kind = present[uint64(count)] = columns.class_of[block, rows[i]]
                count += class_tally[kind] == 0
                class_tally[kind] += scratch.row_tally[i]
        if count > 1:
            _add_up(columns.masks, width, present, count, scratch.class_halves, sums, sizes)
            for slot in range(width):
                left, left_rows = int32(sizes[slot] & 0xFFFF), int32(sizes[slot] >> 16 & 0xFFFF)
                # The right sum has its own cast, or the compiler would subtract in 64 bits, with half the lanes.
                contrast = float32(int32(sums[slot] - int32(node_sum - sums[slot])))
                gain = float32(contrast * contrast / (float32(left) * float32(int32(draws - left))))
                fewer = min(left_rows, int32(end - start - left_rows))
                refusal = int32(TOO_SMALL) if fewer > int32(0) else int32(CONSTANT)
                merits[offset + slot] = gain.view(int32) if fewer >= int32(leaf) else refusal
        else:
            for slot in range(width):
                merits[offset + slot] = CONSTANT
        for i in range(uint64(count)):
            class_tally[present[i]] = 0


@inlined
def _add_up(
    masks: NDArray[np.int8],
    width: uint64,
    present: Indices,
    count: int,
    halves: Ints,
    sums: Ints,
    sizes: Ints,
) -> None:
    """For each slot of a block, the sum and the size of the classes that have a 1 there. Four classes a pass."""
    for i in range(count, count + 3):
        present[i] = 0  # the empty class
    for i in range(0, count, 4):
        a, b, c, d = present[i], present[i + 1], present[i + 2], present[i + 3]
        sum_a, sum_b, sum_c, sum_d = halves[a, 1], halves[b, 1], halves[c, 1], halves[d, 1]
        size_a, size_b, size_c, size_d = halves[a, 0], halves[b, 0], halves[c, 0], halves[d, 0]
        for slot in range(width):
            tally = (sums[slot], sizes[slot]) if i else (int32(0), int32(0))
            tally = _add_class(tally, masks[a, slot], sum_a, size_a)
            tally = _add_class(tally, masks[b, slot], sum_b, size_b)
            tally = _add_class(tally, masks[c, slot], sum_c, size_c)
            sums[slot], sizes[slot] = _add_class(tally, masks[d, slot], sum_d, size_d)


@inlined
def _add_class(tally: tuple[int32, int32], mask: np.int8, its_sum: int32, its_size: int32) -> tuple[int32, int32]:
    # The shift changes no mask. It tells the compiler that the mask is a flag, which pays only with masked additions.
    bits = int32(mask >> 7 if HAS_MASKED_ADDITION else mask)
    return int32(tally[0] + int32(its_sum & bits)), int32(tally[1] + int32(its_size & bits))


@inlined
def _best_drawn(
    merits: Ints, copies: Ints, slot_of: Indices, drawn_for: NDArray[np.uint64], tried: int, node: uint64
) -> int32:
    """The best merit among `tried` columns drawn without replacement. As in scikit-learn, constant columns count
    as tried, and if all were constant the draw goes on to the first that is not."""
    n, best, key = len(slot_of), int32(CONSTANT), _mix(node)
    if tried * tried <= 2 * n:
        for _ in range(tried):
            key = _mix(key)
            while drawn_for[_below(n, key)] == node:
                key = _mix(key)
            drawn_for[_below(n, key)] = node
            best = max(best, merits[slot_of[_below(n, key)]])
    else:  # The same in distribution, and faster: go down the ranking until a column turns out to be in the draw.
        missed = 0
        while _below(n - missed, key) >= uint64(tried):
            key = _mix(key)
            missed += 1
        best = _best_below(int32(UNBEATEN), merits)
        while missed > 0:
            missed -= _count(best, merits, copies, 0, len(merits))
            if missed >= 0:
                best = _best_below(best, merits)
    if best == CONSTANT and _best_below(int32(UNBEATEN), merits) > CONSTANT:
        while best == CONSTANT:
            key = _mix(key)
            best = merits[slot_of[_below(n, key)]]
    return best


@inlined
def _any_with(merit: int32, merits: Ints, copies: Ints, firsts: Indices, key: uint64) -> int:
    """A place in `members`, uniform over the columns with this merit. They may tie here and differ for a query."""
    start, end = 0, len(merits)
    skip = int64(_below(_count(merit, merits, copies, start, end), key))
    while end - start > LANES:
        middle = (start + end) // (2 * LANES) * LANES
        before = _count(merit, merits, copies, start, middle)
        start, end, skip = (start, middle, skip) if skip < before else (middle, end, skip - before)
    slot = uint64(start)
    while merits[slot] != merit or skip >= copies[slot]:
        skip, slot = skip - copies[slot] * (merits[slot] == merit), slot + uint64(1)
    return int(firsts[slot] + skip)


@inlined
def _best_below(ceiling: int32, merits: Ints) -> int32:
    best = int32(CONSTANT)
    for slot in range(uint64(len(merits))):
        best = max(best, merits[slot] if merits[slot] < ceiling else int32(CONSTANT))
    return best


@inlined
def _count(merit: int32, merits: Ints, copies: Ints, start: int, end: int) -> int:
    """How many columns in this range of slots have the merit."""
    count = int32(0)
    for slot in range(uint64(start), uint64(end)):
        count = int32(count + (copies[slot] & -int32(merits[slot] == merit)))
    return int(count)


@inlined
def _partition(rows: Indices, start: int, end: int, values: Bits, column: int, spare: Indices) -> int:
    """Move the rows with a 0 in this column to the front, and return where the others begin."""
    zeros, ones = uint64(start), uint64(0)
    for i in range(uint64(start), uint64(end)):
        row = rows[zeros] = spare[ones] = rows[i]
        ones += uint64(values[uint64(column), row])
        zeros = i + uint64(1) - ones
    for i in range(ones):
        rows[zeros + i] = spare[i]
    return int(int64(zeros))


@inlined
def _push(
    waiting: NDArray[np.int64], height: int, start: int, end: int, first: int, last: int, depth: int, key: uint64
) -> int:
    """Returns the stack's new height. A node that no query reaches is dropped."""
    waiting[height, 0], waiting[height, 1], waiting[height, 2], waiting[height, 3] = start, end, first, last
    waiting[height, 4], waiting[height, 5] = depth, key
    return height + (first < last)


@inlined
def _mix(key: uint64) -> uint64:
    """A step of SplitMix64 (Steele, Lea and Flood 2014)."""
    key += uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> uint64(27))) * uint64(0x94D049BB133111EB)
    return key ^ (key >> uint64(31))


@inlined
def _below(n: int, key: uint64) -> uint64:
    return ((key >> uint64(32)) * uint64(n)) >> uint64(32)
