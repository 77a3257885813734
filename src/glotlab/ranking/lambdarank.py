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
Indices = NDArray[np.uint64]  # They are unsigned, which spares the inner loops a check for negative ones.
inlined = njit(error_model="numpy", forceinline=True)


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
@njit(cache=True)
def _sigmoid_table() -> Floats:
    """The chance of the wrong order at each lead. This uses the C library's `exp`, as LightGBM does, not NumPy's."""
    return np.array([1 / (1 + math.exp(step / STEPS_PER_UNIT - SIGMOID_REACH)) for step in range(SIGMOID_STEPS)])


@njit(cache=True, error_model="numpy", nogil=True)
def _differentiate(
    output: Floats,
    gains: Floats,
    bounds: Indices,
    order: Indices,
    discounts: Floats,
    inverse_dcg: Floats,
    sigmoid: Floats,
    derivatives: Singles,
) -> None:
    """Each step is a short loop over one target's pairs, so that it vectorises, or overlaps its reads of the table."""
    most = TRUNCATION * len(discounts)
    upper, lower, step = np.empty(most, uint64), np.empty(most, uint64), np.empty(most, uint64)
    lead, stake, wrong = np.empty(most), np.empty(most), np.empty(most)
    relevant = np.empty(len(discounts), uint64)
    derivatives[:] = 0
    for target in range(len(inverse_dcg)):
        ranked = order[bounds[target] : bounds[target + 1]]
        _sort_again(ranked, output)
        pairs = _list_pairs(ranked, output, gains, discounts, relevant, upper, lower, lead, stake)

        inverse, is_spread = inverse_dcg[target], output[ranked[0]] != output[ranked[-1]]
        for pair in range(pairs):
            own_lead = math.copysign(1.0, stake[pair]) * lead[pair]  # that of the more relevant source
            stake[pair] = stake[pair] * inverse / (float32(0.01) + abs(own_lead) if is_spread else 1.0)
            step[pair] = uint64(min(max((own_lead + SIGMOID_REACH) * STEPS_PER_UNIT, 0.0), SIGMOID_STEPS - 1.0))
        for pair in range(pairs):
            wrong[pair] = sigmoid[step[pair]]

        total = 0.0
        for pair in range(pairs):
            pull, curvature = wrong[pair] * stake[pair], wrong[pair] * (1 - wrong[pair]) * abs(stake[pair])
            derivatives[0, upper[pair]] -= float32(pull)
            derivatives[0, lower[pair]] += float32(pull)
            derivatives[1, upper[pair]] += float32(curvature)
            derivatives[1, lower[pair]] += float32(curvature)
            total += 2 * abs(pull)
        scale = math.log2(1 + total) / total if total > 0 else 1.0
        for row in range(bounds[target], bounds[target + 1]):
            derivatives[0, row], derivatives[1, row] = derivatives[0, row] * scale, derivatives[1, row] * scale


@inlined
def _list_pairs(
    ranked: Indices,
    output: Floats,
    gains: Floats,
    discounts: Floats,
    relevant: Indices,
    upper: Indices,
    lower: Indices,
    lead: Floats,
    stake: Floats,
) -> uint64:
    """Fill the last four arrays for the pairs of one target that can matter, and return how many there are.

    A pair has the rows of its upper and lower source, the upper's lead, and the DCG that swapping the two would lose.
    A source with no relevance is paired only with the relevant ones, whose ranks go into `relevant`.
    """
    count, one = uint64(len(ranked)), uint64(1)
    pairs = relevant_count = relevant_above = uint64(0)
    for rank in range(count):
        relevant[relevant_count] = rank
        relevant_count += uint64(gains[ranked[rank]] > 0)
    for rank in range(min(count, uint64(TRUNCATION))):
        row = ranked[rank]
        own_output, own_gain, own_discount = output[row], gains[row], discounts[rank]
        relevant_above += uint64(own_gain > 0)
        first, last = (rank + one, count) if own_gain > 0 else (relevant_above, relevant_count)
        for place in range(first, last):
            other_rank = uint64(place) if own_gain > 0 else relevant[place]
            other = ranked[other_rank]
            upper[pairs], lower[pairs], lead[pairs] = row, other, own_output - output[other]
            stake[pairs] = (own_gain - gains[other]) * (own_discount - discounts[other_rank])
            pairs += one
    return pairs


@inlined
def _sort_again(rows: Indices, output: Floats) -> None:
    """Sort rows by falling output, and ties by row. An insertion sort is fast on a list that is nearly sorted."""
    for unsorted in range(uint64(len(rows))):
        row, place = rows[unsorted], uint64(unsorted)
        while place > 0:
            above = rows[place - uint64(1)]
            if output[above] > output[row] or (output[above] == output[row] and above < row):
                break
            rows[place], place = above, place - uint64(1)
        rows[place] = row
