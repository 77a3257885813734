"""A 0/1 design, rearranged so that a tree can score all its columns at once.

Two things make a pair design cheap. Many columns repeat or complement one another, and so split the rows alike.
And a run of source columns has one pattern for each language, not for each pair: such a run is a *block*, and the
rows that agree on it are a *class*. Both are found from the design itself, and affect nothing but speed.
"""

import math

import numpy as np
from numba import njit
from numpy import uint64
from numpy.typing import NDArray

from glotlab.transfer.forest.trees import LANES, Columns

NARROWEST_BLOCK = 16


def arrange(design: NDArray[np.uint8]) -> Columns:
    values = _transposed(design)
    splits = values ^ values[:, :1]  # a column and its complement become the same
    first, split_of = _distinct_rows(splits)
    splits = splits[first]

    most_classes = int(1.5 * np.sqrt(len(design))) + 1  # n pairs have about √n languages
    run_of = _runs(splits, most_classes)
    run_of[np.bincount(run_of)[run_of] < NARROWEST_BLOCK] = -1  # these share one block, which has many classes
    blocks = [np.flatnonzero(run_of == run) for run in np.unique(run_of)]
    padded_widths = [math.ceil(len(block) / LANES) * LANES for block in blocks]
    bounds = np.cumsum([0, *padded_widths], dtype=np.uint32)

    slots = np.empty(len(splits), np.uint32)
    class_of = np.empty((len(blocks), len(design)), np.uint32)
    masks = np.zeros((1 + len(blocks) * len(design), np.diff(bounds).max()), np.int8)
    used = 1
    for number, block in enumerate(blocks):
        slots[block] = bounds[number] + np.arange(len(block))
        patterns = _transposed(splits[block])
        examples, classes = _distinct_rows(patterns)
        class_of[number] = used + classes
        masks[used : used + len(examples), : len(block)] = -patterns[examples].view(np.int8)
        used += len(examples)
    slot_of = slots[split_of]
    members = np.argsort(slot_of, kind="stable").astype(np.uint32)
    copies = np.bincount(slot_of, minlength=bounds[-1]).astype(np.int32)
    firsts = (np.cumsum(copies) - copies).astype(np.uint32)
    return Columns(values, slot_of, members, copies, firsts, bounds, class_of, masks[:used])


def _distinct_rows(bits: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first appears, in that order, and which of them each row is."""
    packed = np.packbits(bits, axis=1)
    _, first, kind = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[kind]


@njit(cache=True, nogil=True)
def _transposed(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A contiguous transpose. Going through a few rows at a time keeps them in the cache, which NumPy does not."""
    height, width = bits.shape
    result = np.empty((width, height), np.uint8)
    for top in range(0, height, 64):
        for column in range(uint64(width)):
            for row in range(uint64(top), uint64(min(top + 64, height))):
                result[column, row] = bits[row, column]
    return result


@njit(cache=True, nogil=True)
def _runs(splits: NDArray[np.uint8], most_classes: int) -> NDArray[np.int64]:
    """Number the runs of adjacent columns on which the rows fall into at most `most_classes` classes."""
    run_of = np.zeros(len(splits), np.int64)
    classes = np.zeros(splits.shape[1], np.uint32)  # Unsigned indices need no check for negative ones.
    run = 0
    for column in range(len(splits)):
        renamed, count = np.zeros(2 * most_classes, np.int64), 0
        for row in range(uint64(len(classes))):
            key = uint64(2 * classes[row] + splits[column, row])
            if not renamed[key]:
                count += 1
                renamed[key] = count
            classes[row] = renamed[key] - 1
        if count > most_classes:
            run += 1
            for row in range(len(classes)):
                classes[row] = splits[column, row]
        run_of[column] = run
    return run_of
