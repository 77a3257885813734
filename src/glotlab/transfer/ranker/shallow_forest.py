"""A forest of shallow trees on a few dozen languages. NumPy grows it in less time than scikit-learn takes to load."""

import numpy as np

from glotlab.arrays import Flags, Floats, Numbers
from glotlab.seeds import stream

TREES, DEPTH, TRIED = 200, 3, 0.5  # TRIED is the share of the columns that a node may split on


def shallow_forest(traits: Flags, known: Numbers, values: Floats) -> tuple[Floats, Floats]:
    """Predictions for every row of `traits`, and for each `known` row from the trees that did not draw it."""
    random, count = stream("shallow forest"), len(known)
    traits = traits[:, traits[known].any(axis=0) & ~traits[known].all(axis=0)]
    draws = random.multinomial(count, np.full(count, 1 / count), TREES).astype(np.float32)  # [trees, known]
    columns = traits[known].astype(np.float32)
    centred = ((values - values.mean()) / (values.std() or 1)).astype(np.float32)
    node, tree = np.zeros((TREES, len(traits)), int), np.arange(TREES)[:, None]
    for depth in range(DEPTH if traits.size else 0):
        # A row for each node of each tree at this depth.
        weights = (draws[:, None] * (node[:, None, known] == np.arange(2**depth)[:, None])).reshape(-1, count)
        size, ones = weights.sum(axis=1, keepdims=True), weights @ columns
        excess = (weights * centred) @ columns - (weights @ centred)[:, None] * ones / np.maximum(size, 1)
        balance = ones * (size - ones)
        luck = random.random(ones.shape, np.float32)  # picks the columns tried, and breaks their many ties
        gains = excess**2 / np.maximum(balance, 1) * (balance > 0) * (luck < TRIED) * (1 + luck / 1000)
        best, splits = gains.argmax(axis=1).reshape(TREES, -1), (gains.max(axis=1) > 1e-9).reshape(TREES, -1)
        node = 2 * node + (traits[np.arange(len(traits)), best[tree, node]] & splits[tree, node])
    neighbours = (node[:, :, None] == node[:, None, known]) * draws[:, None]  # [trees, rows, known]
    leaves = neighbours @ values / neighbours.sum(axis=2)
    return leaves.mean(axis=0), np.average(leaves[:, known], axis=0, weights=draws == 0)
