"""A Gaussian process over pairs, with what it would predict for each target had it not seen it.

    value(s, t) = columns(s, t) · weights + coordinates(t) · affinities(s) + noise

The weights and each source's affinities have standard normal priors. Sources are independent given the weights, so
Woodbury's identity solves one source at a time, and the time is linear in the number of pairs.
"""

from typing import NamedTuple

import numpy as np

from glotlab.arrays import Floats, Numbers
from glotlab.transfer.ranker.grouping import rows_by_number


class Solution(NamedTuple):
    weights: Floats  # [columns]
    duals: Floats  # [pairs]: a source's affinities are the sum of its duals times their targets' coordinates
    held_out_weights: Floats  # [targets, columns]: the weights when the target's pairs are left out
    held_out_affinity: Floats  # [pairs]: coordinates · affinities when the pair's target is left out


def solve(
    source: Numbers, target: Numbers, columns: Floats, values: Floats, coordinates: Floats, noise: Floats
) -> Solution:
    """Sources and targets are numbered from 0. `coordinates` has a row a target, and `noise` a variance a pair."""
    # Multiply the columns and the values by the inverse of each source's own covariance, and keep its diagonal.
    both = np.column_stack([columns, values])
    scaled, diagonal = both / noise[:, None], 1 / noise
    for rows in rows_by_number(source):
        own = coordinates[target[rows]]
        weighted = own / noise[rows, None]
        gains = np.linalg.solve(np.eye(own.shape[1]) + own.T @ weighted, weighted.T).T
        scaled[rows] -= gains @ (weighted.T @ both[rows])
        diagonal[rows] -= (gains * weighted).sum(axis=1)
    whitened = scaled[:, :-1]
    precision = np.eye(columns.shape[1]) + columns.T @ whitened
    weights = np.asarray(np.linalg.solve(precision, columns.T @ scaled[:, -1]))
    duals = scaled[:, -1] - whitened @ weights  # the inverse of the whole covariance, times the values

    # A target has at most one pair from each source, so leaving it out is a downdate of the weights' precision.
    held_out_weights, residuals = np.empty((len(coordinates), len(weights))), np.empty(len(values))
    for number, rows in enumerate(rows_by_number(target)):
        own = whitened[rows] / diagonal[rows, None]
        change = np.linalg.solve(precision - own.T @ whitened[rows], own.T @ duals[rows])
        held_out_weights[number] = weights - change
        residuals[rows] = duals[rows] / diagonal[rows] + own @ change
    shared = np.einsum("pc,pc->p", columns, held_out_weights[target])
    return Solution(weights, duals, held_out_weights, values - residuals - shared)


def projection(kernel: Floats, most: int) -> Floats:
    """[seen languages, at most `most`]: it turns a language's kernel with the seen ones into coordinates.

    Their inner products approximate the kernel by its leading eigenvectors, which is Nyström's method.
    """
    values, vectors = np.linalg.eigh(kernel)
    kept = (values > 1e-6) & (np.arange(len(values)) >= len(values) - most)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))
