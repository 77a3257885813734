"""The gradients of LambdaRank (Burges 2010), with LightGBM's default settings, for labels that are mostly zero.

LightGBM spends most of its training time on these. Only about ten sources of a target have any relevance, and a
target's order changes little from one tree to the next, so most of that work can be skipped. The arithmetic is kept
as LightGBM has it, down to the order of the sums, so that it grows the same trees as with its own objective.
"""

import math
from functools import cache

import numpy as np
from numba import njit
from numpy import float32, uint64
from numpy.typing import NDArray

from glotlab.arrays import Floats, Numbers

TRUNCATION = 30  # A pair of sources counts only if one of them is ranked among this many.
SIGMOID_REACH, SIGMOID_STEPS = 25.0, 2**20  # The sigmoid is read from a table, from minus to plus its reach.
STEPS_PER_UNIT = SIGMOID_STEPS / (2 * SIGMOID_REACH)
Singles = NDArray[np.float32]
Indices = NDArray[np.uint64]


class LambdaRankObjective:
    """A custom objective for `lightgbm.train`. Each target's rows are adjacent, and `sizes` counts them."""

    def __init__(self, relevance: Numbers, sizes: Numbers) -> None:
        self.gains, self.bounds = 2.0**relevance - 1, np.cumsum([0, *sizes], dtype=uint64)
        self.discounts = np.array([1 / math.log2(2 + rank) for rank in range(sizes.max())])
        best_gains = (np.sort(own)[::-1][:TRUNCATION] for own in np.split(self.gains, self.bounds[1:-1]))
        self.inverse_dcg = np.array([1 / np.cumsum(own * self.discounts[: len(own)])[-1] for own in best_gains])
        self.order = np.arange(len(relevance), dtype=uint64)  # each target's rows by rank, as the last call left them

    def __call__(self, output: Floats, _data: object) -> tuple[Singles, Singles]:
        """The first and second derivatives of the loss with respect to the ranker's output for each row."""
        derivatives = np.empty((2, len(output)), float32)
        arguments = self.gains, self.bounds, self.order, self.discounts, self.inverse_dcg, _sigmoid_table()
        _differentiate(output, *arguments, derivatives)
        return derivatives[0], derivatives[1]


@cache
def _sigmoid_table() -> Floats:
    """The chance of the wrong order at each lead. NumPy's `exp` may differ from the C library's in the last bit."""
    return np.array([1 / (1 + math.exp(step / STEPS_PER_UNIT - SIGMOID_REACH)) for step in range(SIGMOID_STEPS)])


@njit(cache=True, error_model="numpy", nogil=True)
def _differentiate(
    all_outputs: Floats,
    all_gains: Floats,
    bounds: Indices,
    order: Indices,
    discounts: Floats,
    inverse_dcg: Floats,
    sigmoid: Floats,
    derivatives: Singles,
) -> None:
    """Indices are unsigned, which spares the inner loop a check for negative ones."""
    widest, one = len(discounts), uint64(1)
    output, gains = np.empty(widest), np.empty(widest)  # These and the next two are by rank within one target.
    first, second = np.empty(widest, float32), np.empty(widest, float32)
    every_rank, relevant_ranks = np.arange(widest).astype(uint64), np.empty(widest, uint64)
    for target in range(len(inverse_dcg)):
        start, count = bounds[target], bounds[target + 1] - bounds[target]
        _sort_again(order, start, start + count, all_outputs)
        relevant = relevant_passed = uint64(0)
        for rank in range(count):
            output[rank], gains[rank] = all_outputs[order[start + rank]], all_gains[order[start + rank]]
            first[rank] = second[rank] = 0
            relevant_ranks[relevant] = rank
            relevant += uint64(gains[rank] > 0)

        is_spread, total = output[0] != output[count - one], 0.0
        for i in range(min(count, uint64(TRUNCATION))):
            # A source with no relevance is paired only with the relevant ones below it.
            relevant_passed += uint64(gains[i] > 0)
            partners = every_rank if gains[i] > 0 else relevant_ranks
            begin, end = (i + one, count) if gains[i] > 0 else (relevant_passed, relevant)
            own_first, own_second = first[i], second[i]
            for place in range(begin, end):
                j = partners[place]
                sign = math.copysign(1.0, gains[i] - gains[j])
                lead = sign * (output[i] - output[j])  # of the more relevant source
                stake = abs(gains[i] - gains[j]) * (discounts[i] - discounts[j]) * inverse_dcg[target]
                if is_spread:
                    stake /= float32(0.01) + abs(lead)
                wrong = sigmoid[uint64(min(max(int((lead + SIGMOID_REACH) * STEPS_PER_UNIT), 0), SIGMOID_STEPS - 1))]
                pull, curvature = float32(sign * wrong * stake), float32(wrong * (1 - wrong) * stake)
                own_first, own_second = own_first - pull, own_second + curvature
                first[j] += pull
                second[j] += curvature
                total += 2 * (wrong * stake)
            first[i], second[i] = own_first, own_second

        scale = math.log2(1 + total) / total if total > 0 else 1.0
        for rank in range(count):
            row = order[start + rank]
            derivatives[0, row], derivatives[1, row] = first[rank] * scale, second[rank] * scale


@njit(error_model="numpy", forceinline=True)
def _sort_again(order: Indices, start: uint64, end: uint64, output: Floats) -> None:
    """Sort a range of rows by falling output, and ties by row. An insertion sort is fast on a nearly sorted list."""
    for unsorted in range(start, end):
        row, place = order[unsorted], uint64(unsorted)
        while place > start:
            above = order[place - uint64(1)]
            if output[above] > output[row] or (output[above] == output[row] and above < row):
                break
            order[place], place = above, place - uint64(1)
        order[place] = row
